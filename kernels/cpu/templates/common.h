/* What the contraction templates share. */
#define ARGS const struct arguments *restrict args
#define BELOW(value, limit) ((unsigned long long)(value) < (unsigned long long)(limit))
#define CEIL_DIV(a, b) KG_DIV((a) + (b)-1, b)
#define LINE_BYTES 64
#define STEPS_AHEAD 16 /* of k, which is about the time that the last cache takes to answer */

/* Takes a copy, which can live in registers although `square` was filled by a loop. */
INLINE void store_transposed(float *to, kg_int stride, const vf32 square[LANES]) {
    vf32 rows[LANES];
    UNROLLED for (int l = 0; l < LANES; l++) {
        rows[l] = square[l];
    }
    transpose_lanes(rows);
    UNROLLED for (int l = 0; l < LANES; l++) {
        *(vf32 *)(to + l * stride) = rows[l];
    }
}

/* The first of `count` things that falls to a part. */
INLINE kg_int share_start(kg_int count, int part, kg_int parts) {
    return KG_DIV(count, parts) * part + least(part, KG_MOD(count, parts));
}

/* `count` lanes that lie `step` elements apart. */
INLINE vf32 load_run(const void *from, kg_int step, int count, int dtype) {
    if (IS_CONSTANT(step, 0))
        return load_splat(from, dtype);
    if (IS_CONSTANT(step, 1))
        return load_first(from, count, dtype);
    return count == LANES ? load_stepped(from, step, dtype)
                          : load_where(from, step, LANE_INDEX < count, dtype);
}

/* Rows of memory that are wanted soon, and are fetched a few after each tile. */
#define NO_FETCH 0
#define FETCH_ALONG_K 1
#define FETCH_ACROSS_K 2
struct fetch {
    const char *row;
    kg_int rows, rows_per_tile, bytes, stride;
};

INLINE const char *line_of(const char *byte) {
    return (const char *)((__UINTPTR_TYPE__)byte & -LINE_BYTES);
}

INLINE void fetch_some(struct fetch *fetch) {
    kg_int rows = least(fetch->rows_per_tile, fetch->rows);
    fetch->rows -= rows;
    ROLLED for (; rows > 0; rows--, fetch->row += fetch->stride) {
        const char *line = line_of(fetch->row);
        ROLLED for (; line < fetch->row + fetch->bytes; line += LINE_BYTES) {
            __builtin_prefetch(line, 0, 2);
        }
    }
}

/* The part of a contraction that one job computes. */
struct job {
    kg_int batch, slice, m, m_end, n, n_end, k, k_end;
};
