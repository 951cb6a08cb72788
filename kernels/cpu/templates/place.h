/* An operand that is read where it lies. It is view A, with its rows or columns as index M. */
INLINE const char *SCOPED(place)(ARGS, kg_int batch, kg_int m, kg_int k) {
    return AT(args->operands[A_OPERAND], A_BASE + A_BATCH(batch) + A_M(m) + A_K(k), A_DTYPE);
}

#if INDIRECT
struct SCOPED(spot) {
    kg_int bound[3];
};

INLINE struct SCOPED(spot) SCOPED(along_k)(ARGS, struct SCOPED(spot) at, kg_int k) {
    return (struct SCOPED(spot)){
        {at.bound[0] + A_BOUND0_K(k), at.bound[1] + A_BOUND1_K(k), at.bound[2] + A_BOUND2_K(k)}};
}

/* Whether the spot `k` further on is inside a. Each bound follows one axis of k, so all that lies
 * between two such spots is inside too. */
INLINE int SCOPED(is_inside)(ARGS, struct SCOPED(spot) at, kg_int k) {
    at = SCOPED(along_k)(args, at, k);
    return (A_BOUNDS < 1 || BELOW(at.bound[0], A_BOUND0_LIMIT)) &
           (A_BOUNDS < 2 || BELOW(at.bound[1], A_BOUND1_LIMIT)) &
           (A_BOUNDS < 3 || BELOW(at.bound[2], A_BOUND2_LIMIT));
}

INLINE struct SCOPED(spot) SCOPED(row_spot)(ARGS, kg_int batch, kg_int m) {
    return (struct SCOPED(spot)){{A_BOUND0_BASE + A_BOUND0_BATCH(batch) + A_BOUND0_M(m),
                                  A_BOUND1_BASE + A_BOUND1_BATCH(batch) + A_BOUND1_M(m),
                                  A_BOUND2_BASE + A_BOUND2_BATCH(batch) + A_BOUND2_M(m)}};
}

INLINE int SCOPED(meets_no_padding)(ARGS, struct SCOPED(spot) row) {
    return SCOPED(is_inside)(args, row, 0) & SCOPED(is_inside)(args, row, K_SIZE - 1);
}

/* Whether `height` rows from `m` are evenly spaced, and meet no padding. */
INLINE int SCOPED(are_in_line)(ARGS, kg_int batch, kg_int m, int height) {
#if M_AXES > 1
    if (M_EXTENT0 - M_DIGIT0(m) < height)
        return 0;
#endif
    struct SCOPED(spot) first = SCOPED(row_spot)(args, batch, m);
    struct SCOPED(spot) last = {{first.bound[0] + (height - 1) * A_BOUND0_M(1),
                                 first.bound[1] + (height - 1) * A_BOUND1_M(1),
                                 first.bound[2] + (height - 1) * A_BOUND2_M(1)}};
    return SCOPED(meets_no_padding)(args, first) & SCOPED(meets_no_padding)(args, last);
}

/* Copies a segment that crosses the edge of a. All or none of each PIECE values are padding.
 * Returns whether any were not. */
INLINE int SCOPED(copy_edge)(ARGS, const char *from, struct SCOPED(spot) at, kg_int segment,
                             char *to) {
    int any = 0;
    _Pragma("GCC unroll 7") for (kg_int i = 0; i < segment; i += PIECE) {
        int is_inside = SCOPED(is_inside)(args, at, i);
        if (is_inside)
            __builtin_memcpy(AT(to, i, A_DTYPE), AT(from, i, A_DTYPE), SIZE_OF(A_DTYPE) * PIECE);
        else
            __builtin_memset(AT(to, i, A_DTYPE), 0, SIZE_OF(A_DTYPE) * PIECE);
        any |= is_inside;
    }
    return any;
}

/* Lists where each row begins in each `segment` steps of k. One in the padding begins at `zeros`,
 * and one that may be partly so is copied to `edges`. The lists of `height` rows are interleaved,
 * `segments` to a tile. With `skips`, a null pointer marks a segment in which all rows are padding.
 */
INLINE void SCOPED(point)(ARGS, kg_int batch, kg_int m, kg_int rows, kg_int k, kg_int depth,
                          kg_int segment, kg_int segments, int height, int skips, const char *zeros,
                          char *edges, const char **table) {
    ROLLED for (kg_int row = 0; row < rows; row += height, table += segments * height) {
        const char **entry = table;
        if (row + height <= rows && SCOPED(are_in_line)(args, batch, m + row, height)) {
            const char *first = SCOPED(place)(args, batch, m + row, 0);
            ROLLED for (kg_int j = k; j < k + depth; j += segment, entry += height) {
                UNROLLED for (int r = 0; r < height; r++) entry[r] =
                    AT(first, A_K(j) + r * A_M_STEP0, A_DTYPE);
            }
            continue;
        }
        kg_int offsets[MAX_ROWS];
        struct SCOPED(spot) spots[MAX_ROWS];
        unsigned near_edge = 0;
        ROLLED for (int r = 0; r < height; r++) {
            kg_int i = m + least(row + r, rows - 1);
            offsets[r] = A_BASE + A_BATCH(batch) + A_M(i);
            spots[r] = SCOPED(row_spot)(args, batch, i);
            near_edge |= !SCOPED(meets_no_padding)(args, spots[r]) << r;
        }
        ROLLED for (kg_int j = k; j < k + depth; j += segment, entry += height) {
            const char *start = AT(args->operands[A_OPERAND], A_K(j), A_DTYPE);
            int padded = 0;
            UNROLLED for (int r = 0; r < height; r++) entry[r] = AT(start, offsets[r], A_DTYPE);
            ROLLED for (unsigned left = near_edge; left; left &= left - 1) {
                int r = __builtin_ctz(left);
                struct SCOPED(spot) at = SCOPED(along_k)(args, spots[r], j);
                if (SCOPED(is_inside)(args, at, 0) &&
                    (!PIECE || SCOPED(is_inside)(args, at, segment - 1)))
                    continue;
                padded += !PIECE || !SCOPED(copy_edge)(args, entry[r], at, segment, edges);
                entry[r] = PIECE ? edges : zeros;
                edges = AT(edges, segment, A_DTYPE);
            }
            if (skips && padded == height)
                entry[0] = 0;
        }
    }
}
#endif
