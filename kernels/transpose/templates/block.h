/* A block of a CPU transpose: where its rows are, and how bytes are copied. */
#define RUNS 0
#define SQUARE 1
#define SPLIT 2
#define JOIN 3

#define LINE 64
#define LINE_ELEMENTS (LINE / ELEMENT_BYTES)

/* The last block of a row also takes what the skew cut from the first. */
#define MOST_M (BLOCK_M + LINE_ELEMENTS)
#define MOST_N (BLOCK_N + LINE_ELEMENTS)

/* Tiles that stream their result gather it in a buffer first, so that it leaves in whole lines. */
#define STAGED (STREAM && FORM != RUNS)
#define STAGE_PITCH (FORM == JOIN ? ROWS : MOST_M)
#define STAGE_ROWS (FORM == SPLIT ? ROWS : MOST_N)

#if ELEMENT_BYTES == 1
typedef unsigned char element;
#elif ELEMENT_BYTES == 2
typedef unsigned short element;
#elif ELEMENT_BYTES == 4
typedef unsigned element;
#else
typedef unsigned long long element;
#endif

struct range {
    kg_int first, end;
};

struct block {
    const struct arguments *args;
    const element *in; /* of the whole matrix */
    element *out;
    struct range m, n;
    /* Where an index has several axes, its offsets are worked out once per block. */
    const kg_int *in_rows, *out_rows;
    element *stage;
};

INLINE const element *source_row(const struct block *block, kg_int m) {
    const struct arguments *args = block->args;
    if (M_AXES > 1 && FORM != SPLIT)
        return block->in + block->in_rows[m - block->m.first];
    return block->in + m * (FORM == SPLIT ? ROWS : A_M_STEP0);
}

INLINE element *result_row(const struct block *block, kg_int n) {
    const struct arguments *args = block->args;
    if (N_AXES > 1 && FORM != JOIN)
        return block->out + block->out_rows[n - block->n.first];
    return block->out + n * (FORM == JOIN ? ROWS : OUT_N_STEP0);
}

INLINE element *target_row(const struct block *block, kg_int n) {
    if (STAGED)
        return block->stage + ((n - block->n.first) * STAGE_PITCH - block->m.first);
    return result_row(block, n);
}

/* The last move overlaps the one before it, so there is no tail. */
INLINE void copy_bytes(char *to, const char *from, kg_int bytes) {
    if (bytes >= 4 * LANES) {
        for (kg_int at = 0; at < bytes - 4 * LANES; at += 4 * LANES)
            *(vi32 *)(to + at) = *(const vi32 *)(from + at);
        *(vi32 *)(to + bytes - 4 * LANES) = *(const vi32 *)(from + bytes - 4 * LANES);
        return;
    }
    UNROLLED for (int shift = __builtin_ctz(2 * LANES); shift >= 0; shift--) {
        if (bytes >= 1 << shift) {
            __builtin_memcpy(to, from, 1 << shift);
            __builtin_memcpy(to + bytes - (1 << shift), from + bytes - (1 << shift), 1 << shift);
            return;
        }
    }
}

/* Whole lines bypass the cache, which spares reading them first. */
INLINE void stream_bytes(char *to, const char *from, kg_int bytes) {
    kg_int at = least(-(unsigned long long)to % LINE, bytes);
    if (at)
        copy_bytes(to, from, at);
    for (; at + LINE <= bytes; at += LINE) {
        UNROLLED for (int i = 0; i < LINE; i += 4 * LANES) {
            vi32 bits = *(const vi32 *)(from + at + i);
#if X86
            __asm__ volatile("vmovntdq %1, %0" : "=m"(*(vi32 *)(to + at + i)) : "v"(bits));
#else
            *(vi32 *)(to + at + i) = bits;
#endif
        }
    }
    if (at < bytes)
        copy_bytes(to + at, from + at, bytes - at);
}

/* Streamed stores are not ordered before the one that tells the caller we have finished. */
INLINE void finish_streaming(void) {
#if X86 && STREAM
    __asm__ volatile("sfence" ::: "memory");
#endif
}
