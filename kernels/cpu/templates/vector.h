/* Vectors of LANES 32-bit lanes, for gcc and clang. */
typedef long long kg_int;

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline, unused))
#define ENTRY __attribute__((visibility("default")))
#define UNROLLED _Pragma("GCC unroll 64")
#define ROLLED _Pragma("GCC unroll 1")
#define IS_CONSTANT(value, wanted) (__builtin_constant_p(value) && (value) == (wanted))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* Any store may change the arguments, for all that a compiler knows. From here to the end of the
 * block they are a copy, whose sizes and pointers can stay in registers. */
#define HOLD_ARGS(given) const struct arguments held = *(given), *args = &held

/* Single instructions are inline assembly, which both compilers spell alike. Each has plain C
 * beside it, so any LANES runs on any processor. */
#if defined(__AVX512VL__) && LANES >= 8
#define X86 512
#elif defined(__AVX2__) && LANES == 8
#define X86 256
#else
#define X86 0
#endif

/* All may be read from and written to any address, as kernels compile without strict aliasing. */
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(1)))
#define ALIGNED __attribute__((aligned(4 * LANES)))
typedef float vf32 VECTOR(4 * LANES);
typedef int vi32 VECTOR(4 * LANES);
typedef unsigned vu32 VECTOR(4 * LANES);
typedef unsigned short vu16 VECTOR(2 * LANES);
typedef signed char vi8 VECTOR(LANES);

/* f(0), f(1) and so on. */
#define FOUR_LANES(f, l) f((l)), f((l + 1)), f((l + 2)), f((l + 3))
#if LANES == 4
#define EACH_LANE(f) FOUR_LANES(f, 0)
#elif LANES == 8
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#else
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#endif

#define LANE_INDEX ((vi32){EACH_LANE()})

/* Lane l of the result is lane pick(l) of a followed by b. */
#ifdef __clang__
#define SHUFFLE(a, b, pick) __builtin_shufflevector(a, b, EACH_LANE(pick))
#else
#define SHUFFLE(a, b, pick) __builtin_shuffle(a, b, (vi32){EACH_LANE(pick)})
#endif

INLINE kg_int least(kg_int a, kg_int b) {
    return a < b ? a : b;
}

INLINE kg_int most(kg_int a, kg_int b) {
    return a > b ? a : b;
}

INLINE vf32 splat(float value) {
    return value - (vf32){0};
}

INLINE vi32 splat_int(int value) {
    return value + (vi32){0};
}

/* `count` floats, a power of two from 2, over and over. */
INLINE vf32 load_repeated(const float *from, int count) {
    if (count == LANES)
        return *(const vf32 *)from;
#if X86
    vf32 lanes;
#define BROADCAST(name, floats) \
    __asm__(name " %1, %0" : "=v"(lanes) : "m"(*(const float(*)[floats])from))
    if (count == 2)
        BROADCAST("vbroadcastsd", 2);
    else if (count == 4 && X86 == 256)
        BROADCAST("vbroadcastf128", 4);
    else if (count == 4)
        BROADCAST("vbroadcastf32x4", 4);
    else
        BROADCAST("vbroadcastf32x8", 8);
    return lanes;
#else
#define REPEATED(l) from[l % count]
    return (vf32){EACH_LANE(REPEATED)};
#endif
}

/* The low three bits of each lane choose its entry. */
INLINE vf32 look_up(const float table[8], vi32 places) {
#if X86
    vf32 entries;
    __asm__("vpermps %2, %1, %0" : "=v"(entries) : "v"(places), "v"(load_repeated(table, 8)));
    return entries;
#else
#define ENTRY_AT(l) table[places[l] & 7]
    return (vf32){EACH_LANE(ENTRY_AT)};
#endif
}

/* A mask is what a comparison gives: all ones or all zeros in each lane. */
INLINE vi32 choose_int(vi32 mask, vi32 yes, vi32 no) {
    return (yes & mask) | (no & ~mask);
}

INLINE vf32 choose(vi32 mask, vf32 yes, vf32 no) {
    return (vf32)choose_int(mask, (vi32)yes, (vi32)no);
}

#define LOW_SINGLES(l) (l / 4 * 4 + l % 4 / 2 + l % 2 * LANES)
#define HIGH_SINGLES(l) (LOW_SINGLES(l) + 2)
#define LOW_PAIRS(l) (l / 4 * 4 + l % 2 + l % 4 / 2 * LANES)
#define HIGH_PAIRS(l) (LOW_PAIRS(l) + 2)
#define EVEN_QUADS(l) (l / 4 * 8 + l % 4)
#define ODD_QUADS(l) (EVEN_QUADS(l) + 4)

/* Transposes each 4 x 4 block of four vectors. */
INLINE void transpose_quads(vf32 rows[4]) {
    vf32 low01 = SHUFFLE(rows[0], rows[1], LOW_SINGLES);
    vf32 high01 = SHUFFLE(rows[0], rows[1], HIGH_SINGLES);
    vf32 low23 = SHUFFLE(rows[2], rows[3], LOW_SINGLES);
    vf32 high23 = SHUFFLE(rows[2], rows[3], HIGH_SINGLES);
    rows[0] = SHUFFLE(low01, low23, LOW_PAIRS);
    rows[1] = SHUFFLE(low01, low23, HIGH_PAIRS);
    rows[2] = SHUFFLE(high01, high23, LOW_PAIRS);
    rows[3] = SHUFFLE(high01, high23, HIGH_PAIRS);
}

/* Moves bits only, so it serves any 32-bit type. */
INLINE void transpose_lanes(vf32 rows[LANES]) {
    UNROLLED for (int row = 0; row < LANES; row += 4) {
        transpose_quads(rows + row);
    }
    UNROLLED for (int apart = 4; apart < LANES; apart *= 2) {
        UNROLLED for (int pair = 0; pair < LANES / 2; pair++) {
            int row = pair / apart * 2 * apart + pair % apart;
            vf32 first = rows[row], second = rows[row + apart];
            rows[row] = SHUFFLE(first, second, EVEN_QUADS);
            rows[row + apart] = SHUFFLE(first, second, ODD_QUADS);
        }
    }
}

/* Copies up to one vector's bytes, in as few pieces as their number has bits. */
INLINE void copy_short(void *to, const void *from, int bytes) {
    int done = 0;
    UNROLLED for (int shift = 6; shift >= 0; shift--) {
        if (1 << shift <= 4 * LANES && (bytes & 1 << shift)) {
            __builtin_memcpy((char *)to + done, (const char *)from + done, 1 << shift);
            done += 1 << shift;
        }
    }
}

/* Reads `bytes` bytes, from 0 to a whole vector, and no others. The rest of the result is 0. */
INLINE vi32 load_bytes(const void *from, int bytes) {
    vi32 bits = {0};
#if X86 == 512
    unsigned long long mask = bytes < 64 ? (1ULL << bytes) - 1 : ~0ULL;
    __asm__("vmovdqu8 %1, %0%{%2%}%{z%}" : "=v"(bits) : "m"(*(const vi32 *)from), "Yk"(mask));
    return bits;
#elif X86
    if (__builtin_constant_p(bytes % 4 == 0) && bytes % 4 == 0) {
        vi32 mask = LANE_INDEX < bytes / 4;
        __asm__("vmaskmovps %1, %2, %0" : "=x"(bits) : "m"(*(const vi32 *)from), "x"(mask));
        return bits;
    }
#endif
    copy_short(&bits, from, bytes);
    return bits;
}

/* Writes a vector's first `bytes` bytes. AVX2's masked store is slower than pieces on AMD. */
INLINE void store_bytes(void *to, vi32 bits, int bytes) {
#if X86 == 512
    if (!__builtin_constant_p(bytes) || bytes & (bytes - 1)) {
        unsigned long long mask = bytes < 64 ? (1ULL << bytes) - 1 : ~0ULL;
        __asm__("vmovdqu8 %1, %0%{%2%}" : "+m"(*(vi32 *)to) : "v"(bits), "Yk"(mask));
        return;
    }
#endif
    copy_short(to, &bits, bytes);
}
