/* Loads and stores that convert. A lane holds an f32 for the floating types, and the bits of an
 * i32 for the integer ones. Every `dtype` is a constant with its bit set in DTYPES, which spares
 * the compiler the other types. */
#define IS(dtype, wanted) ((DTYPES >> (wanted)&1) && (dtype) == (wanted))
#define SIZE_OF(dtype) \
    ((dtype) == KG_F32 || (dtype) == KG_I32 ? 4 : (dtype) == KG_F16 || (dtype) == KG_BF16 ? 2 : 1)
#define AT(base, offset, dtype) ((char *)(base) + (offset)*SIZE_OF(dtype))

INLINE vi32 widen_halves(vu16 halves) {
#if X86
    vi32 lanes;
    __asm__("vpmovzxwd %1, %0" : "=v"(lanes) : "v"(halves));
    return lanes;
#else
    return __builtin_convertvector(halves, vi32);
#endif
}

INLINE vi32 widen_bytes(const void *from) {
#if X86
    vi32 lanes;
    __asm__("vpmovsxbd %1, %0" : "=v"(lanes) : "m"(*(const vi8 *)from));
    return lanes;
#else
    return __builtin_convertvector(*(const vi8 *)from, vi32);
#endif
}

/* A float of `width` bits with `fraction` fraction bits, in the low bits of each lane. Magnitudes
 * from `special` up are infinite or NaN. It forms no subnormal f32, which a caller may flush. */
INLINE vf32 decode_float(vi32 bits, int width, int fraction, int bias, int special) {
    vi32 magnitude = bits & ((1 << (width - 1)) - 1);
    vi32 normal = (magnitude << (23 - fraction)) + ((127 - bias) << 23);
    vf32 unit = (vf32)splat_int((128 - bias - fraction) << 23);
    vf32 subnormal = __builtin_convertvector(magnitude, vf32) * unit;
    vi32 value = choose_int(magnitude < 1 << fraction, (vi32)subnormal, normal);
    value |= (magnitude >= special) & 0x7f800000;
    return (vf32)((vu32)value | (vu32)bits >> (width - 1) << 31);
}

INLINE vf32 decode_f16(vu16 halves) {
#if X86
    vf32 lanes;
    __asm__("vcvtph2ps %1, %0" : "=v"(lanes) : "v"(halves));
    return lanes;
#else
    return decode_float(widen_halves(halves), 16, 10, 15, 0x7c00);
#endif
}

INLINE vu16 encode_f16(vf32 lanes) {
#if X86
    vu16 halves;
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(halves) : "v"(lanes));
    return halves;
#else
    vu32 magnitude = (vu32)lanes & 0x7fffffff;
    vu32 normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* The last place of 0.5 is that of an f16 subnormal, so the addition rounds it. */
    vu32 subnormal = (vu32)((vf32)magnitude + 0.5f) - (126 << 23);
    vi32 bits = choose_int(magnitude < 113 << 23, (vi32)subnormal, (vi32)normal);
    bits = choose_int(magnitude >= 143 << 23, splat_int(0x7c00), bits);
    bits |= ((magnitude > 0x7f800000) & 0x200) | ((vi32)lanes >> 16 & 0x8000);
    return __builtin_convertvector(bits, vu16);
#endif
}

INLINE vu16 encode_bf16(vf32 lanes) {
    vu32 bits = (vu32)lanes, rounded = bits + 0x7fff + (bits >> 16 & 1);
    vi32 kept = choose_int(lanes == lanes, (vi32)rounded, (vi32)bits | 0x400000);
    return __builtin_convertvector((vu32)kept >> 16, vu16);
}

INLINE vf32 load(const void *from, int dtype) {
    if (IS(dtype, KG_F16))
        return decode_f16(*(const vu16 *)from);
    if (IS(dtype, KG_BF16))
        return (vf32)((vu32)widen_halves(*(const vu16 *)from) << 16);
    if (IS(dtype, KG_I8))
        return (vf32)widen_bytes(from);
    if (IS(dtype, KG_F8E4M3))
        return decode_float(widen_bytes(from), 8, 3, 7, 0x7f);
    if (IS(dtype, KG_F8E5M2))
        return decode_float(widen_bytes(from), 8, 2, 15, 0x7c);
    if (IS(dtype, KG_F8E4M3FNUZ) || IS(dtype, KG_F8E5M2FNUZ)) {
        vi32 bits = widen_bytes(from);
        vf32 value = dtype == KG_F8E4M3FNUZ ? decode_float(bits, 8, 3, 8, 0x80)
                                            : decode_float(bits, 8, 2, 16, 0x80);
        return (vf32)((vi32)value | (bits == -128));
    }
    return *(const vf32 *)from;
}

/* For the types of a result: f32, i32, f16 and bf16. */
INLINE void store(void *to, vf32 lanes, int dtype) {
    if (IS(dtype, KG_F16))
        *(vu16 *)to = encode_f16(lanes);
    else if (IS(dtype, KG_BF16))
        *(vu16 *)to = encode_bf16(lanes);
    else
        *(vf32 *)to = lanes;
}

/* The first `count` lanes; the others are 0, and their addresses are not touched. */
INLINE vf32 load_first(const void *from, int count, int dtype) {
    if (count == LANES)
        return load(from, dtype);
    vi32 bits = load_bytes(from, count * SIZE_OF(dtype));
    return load(&bits, dtype);
}

INLINE void store_first(void *to, vf32 lanes, int count, int dtype) {
    if (count == LANES) {
        store(to, lanes, dtype);
        return;
    }
    vi32 bits = {0};
    store(&bits, lanes, dtype);
    store_bytes(to, bits, count * SIZE_OF(dtype));
}

/* One element in every lane. */
INLINE vf32 load_splat(const void *from, int dtype) {
    if (DTYPES >> KG_F16 & 3 && SIZE_OF(dtype) == 2) {
        vu16 halves = *(const unsigned short *)from + (vu16){0};
        return load(&halves, dtype);
    }
    if (DTYPES >> KG_I8 & 31 && SIZE_OF(dtype) == 1) {
        vi8 bytes = *(const signed char *)from + (vi8){0};
        return load(&bytes, dtype);
    }
    return dtype == KG_I32 ? (vf32)splat_int(*(const int *)from) : splat(*(const float *)from);
}

/* Every other element, from two vectors that overlap by one. With 8 lanes two cheap shuffles do. */
#define EVERY_OTHER(l) (2 * l + (l >= LANES / 2))
#define EVERY_OTHER_IN_QUADS(l) (l / 4 * 4 + l % 2 * 2 + l % 4 / 2 * (LANES + 1))
#define MIDDLE_PAIRS_SWAPPED(l) (l % 2 + l / 4 % 2 * 2 + l / 2 % 2 * 4)

INLINE vf32 every_other(vf32 first, vf32 second) {
    if (LANES != 8)
        return SHUFFLE(first, second, EVERY_OTHER);
    vf32 pairs = SHUFFLE(first, second, EVERY_OTHER_IN_QUADS);
#if X86 && LANES == 8
    __asm__("vpermpd $0xd8, %0, %0" : "+v"(pairs));
    return pairs;
#else
    return SHUFFLE(pairs, pairs, MIDDLE_PAIRS_SWAPPED);
#endif
}

/* Lanes that lie `step` elements apart. It reads nothing outside the first and the last. */
INLINE vf32 load_stepped(const void *from, kg_int step, int dtype) {
    if (IS_CONSTANT(step, 1))
        return load(from, dtype);
    if (step == 2)
        return every_other(load(from, dtype), load(AT(from, LANES - 1, dtype), dtype));
#define STEPPED_HALF(l) ((const unsigned short *)from)[l * step]
    if (DTYPES >> KG_F16 & 3 && SIZE_OF(dtype) == 2)
        return load(&(vu16){EACH_LANE(STEPPED_HALF)}, dtype);
#define STEPPED_BYTE(l) ((const signed char *)from)[l * step]
    if (DTYPES >> KG_I8 & 31 && SIZE_OF(dtype) == 1)
        return load(&(vi8){EACH_LANE(STEPPED_BYTE)}, dtype);
#define STEPPED_WORD(l) ((const float *)from)[l * step]
    return (vf32){EACH_LANE(STEPPED_WORD)};
}

/* Only the lanes in `mask` are touched; the others are 0. Slow: for edges and odd strides. */
INLINE vf32 load_where(const void *from, kg_int step, vi32 mask, int dtype) {
    vi32 bits = {0};
    ROLLED for (int l = 0; l < LANES; l++) {
        if (mask[l])
            __builtin_memcpy(AT(&bits, l, dtype), AT(from, l * step, dtype), SIZE_OF(dtype));
    }
    return load(&bits, dtype);
}

/* Writes the lanes from `first` up to `end`; `to` is the address of lane 0. */
INLINE void store_stepped(void *to, kg_int step, vf32 lanes, int first, int end, int dtype) {
    vi32 bits = {0};
    store(&bits, lanes, dtype);
#if X86 == 512
    /* The phases of a strided backward convolution interleave. */
    if (step == 2 && SIZE_OF(dtype) == 4) {
#define LOW_DOUBLED(l) (l / 2)
#define HIGH_DOUBLED(l) (l / 2 + LANES / 2)
#define STORE_MASKED(half, pick)       \
    __asm__("vmovups %1, %0%{%2%}"     \
            : "+m"(((vi32 *)to)[half]) \
            : "v"(SHUFFLE(bits, bits, pick)), "Yk"((unsigned short)(mask >> half * LANES)))
        unsigned long long mask =
            0x55555555 & ((1ULL << 2 * most(end, 0)) - 1) & -(1ULL << 2 * first);
        STORE_MASKED(0, LOW_DOUBLED);
        STORE_MASKED(1, HIGH_DOUBLED);
        return;
    }
#endif
    if (first == 0 && end == LANES) {
        UNROLLED for (int l = 0; l < LANES; l++) {
            __builtin_memcpy(AT(to, l * step, dtype), AT(&bits, l, dtype), SIZE_OF(dtype));
        }
        return;
    }
    ROLLED for (int l = first; l < end; l++) {
        __builtin_memcpy(AT(to, l * step, dtype), AT(&bits, l, dtype), SIZE_OF(dtype));
    }
}
