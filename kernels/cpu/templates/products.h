/* Products of 32-bit words, each of which holds GROUP neighbours along k. PRODUCT says how. */
#define FLOATS 0     /* one f32 */
#define INTEGERS 1   /* one i32 that fits in 16 bits */
#define INT_PAIRS 2  /* two i16 */
#define BYTE_QUADS 3 /* four i8 in b, and in a four i8 with 128 added */
#define BF16_PAIRS 4

#define GROUP (PRODUCT == BYTE_QUADS ? 4 : PRODUCT >= INT_PAIRS ? 2 : 1)
#define INTEGER_SUMS (PRODUCT != FLOATS && PRODUCT != BF16_PAIRS)
#define BYTE_OFFSETS ((int)0x80808080)

INLINE vf32 add_sums(vf32 a, vf32 b) {
    return INTEGER_SUMS ? (vf32)((vu32)a + (vu32)b) : a + b;
}

#define ONE_AWAY(l) (l ^ 1)
#define TWO_AWAY(l) (l ^ 2)
#define FOUR_AWAY(l) ((l ^ 4) % LANES)
#define EIGHT_AWAY(l) ((l ^ 8) % LANES)

/* Gives each lane the sum of its group of `count`, which is a power of two from 2. */
INLINE vf32 add_neighbours(vf32 v, int count) {
    if (count > 8)
        v = add_sums(v, SHUFFLE(v, v, EIGHT_AWAY));
    if (count > 4)
        v = add_sums(v, SHUFFLE(v, v, FOUR_AWAY));
    if (count > 2)
        v = add_sums(v, SHUFFLE(v, v, TWO_AWAY));
    return add_sums(v, SHUFFLE(v, v, ONE_AWAY));
}

/* The signed field of `width` bits at place `place` of each word. */
INLINE vi32 field(vf32 words, int place, int width) {
    return (vi32)((vu32)words << (32 - (place + 1) * width)) >> (32 - width);
}

/* Keeps its place. Left to itself, gcc moves products away from their loads and then spills. */
#define INSTRUCTION __asm__ volatile

INLINE vf32 multiply_add(vf32 sums, vf32 a, vf32 b) {
#if PRODUCT == FLOATS && X86
    INSTRUCTION("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif PRODUCT == FLOATS
    sums += a * b;
#elif PRODUCT == BF16_PAIRS && X86 && defined(__AVX512BF16__)
    INSTRUCTION("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif PRODUCT == BF16_PAIRS
    sums += (vf32)((vu32)a << 16) * (vf32)((vu32)b << 16);
    sums += (vf32)((vu32)a & 0xffff0000) * (vf32)((vu32)b & 0xffff0000);
#elif PRODUCT == BYTE_QUADS && X86 && defined(__AVX512VNNI__)
    INSTRUCTION("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#elif PRODUCT == BYTE_QUADS && X86 && defined(__AVXVNNI__)
    INSTRUCTION("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
#elif PRODUCT == BYTE_QUADS
    for (int place = 0; place < 4; place++)
        sums = add_sums(sums, (vf32)((field(a, place, 8) & 0xff) * field(b, place, 8)));
#elif X86
    /* One statement, or the compiler forms every product first and runs out of registers. */
    vf32 products, factors = PRODUCT == INTEGERS ? (vf32)((vu32)a & 0xffff) : a;
    INSTRUCTION("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                : "+v"(sums), "=&v"(products)
                : "v"(factors), "v"(b));
#else
    for (int place = 0; place < GROUP; place++)
        sums = add_sums(sums, (vf32)(field(a, place, 16) * field(b, place, 16)));
#endif
    return sums;
}

/* The same with one word of a in every lane, which AVX-512 reads as part of the instruction. */
INLINE vf32 multiply_add_word(vf32 sums, const float *a, vf32 b) {
#if PRODUCT == FLOATS && X86 == 512 && LANES == 16
    INSTRUCTION("vfmadd231ps %1%{1to16%}, %2, %0" : "+v"(sums) : "m"(*a), "v"(b));
    return sums;
#else
    return multiply_add(sums, splat(*a), b);
#endif
}

/* One row of a register tile, for one step of k. */
INLINE void multiply_row(vf32 *sums, const float *word, const vf32 *right, int width) {
    vf32 left = splat(*word);
    UNROLLED for (int v = 0; v < width; v++) {
        sums[v] = width == 1 ? multiply_add_word(sums[v], word, right[v])
                             : multiply_add(sums[v], left, right[v]);
    }
}

/* The words of GROUP * LANES elements that are neighbours in memory. */
INLINE vf32 load_words(const void *from, int dtype) {
#if PRODUCT == INT_PAIRS && X86
    vf32 words;
    __asm__("vpmovsxbw %1, %0" : "=v"(words) : "m"(*(const vu16 *)from));
    return words;
#elif PRODUCT == INT_PAIRS
    typedef signed char bytes VECTOR(2 * LANES);
    typedef short halves VECTOR(4 * LANES);
    return (vf32) __builtin_convertvector(*(const bytes *)from, halves);
#else
    return GROUP == 1 ? load(from, dtype) : *(const vf32 *)from;
#endif
}

/* Lanes as `load` gives them, as fields in the low bits. */
INLINE vu32 to_fields(vf32 lanes) {
    return PRODUCT == BF16_PAIRS ? (vu32)lanes >> 16 : (vu32)lanes & (~0U >> (32 - 32 / GROUP));
}
