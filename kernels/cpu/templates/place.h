/* An operand that is read where it lies. It is view A, with its rows or columns as index M. */
INLINE const char *SCOPED(place)(ARGS, kg_int batch, kg_int m, kg_int k) {
    return AT(args->operands[A_OPERAND], A_BASE + A_BATCH(batch) + A_M(m) + A_K(k), A_DTYPE);
}

#if INDIRECT
/* Lists where each row begins in each `segment` steps of k; one in the padding begins at `zeros`.
 * The lists of `height` rows are interleaved, `segments` to a tile. With `skips`, a null
 * pointer marks a segment in which all rows are padding. */
NOINLINE void SCOPED(point)(ARGS, kg_int batch, kg_int m, kg_int rows, kg_int k, kg_int depth,
                            kg_int segment, kg_int segments, int height, int skips,
                            const char *zeros, const char **table) {
    for (kg_int row = 0; row < rows; row += height, table += segments * height) {
        kg_int offsets[MAX_ROWS], positions[3][MAX_ROWS];
        ROLLED for (int r = 0; r < height; r++) {
            kg_int i = m + least(row + r, rows - 1);
            offsets[r] = A_BASE + A_BATCH(batch) + A_M(i);
            positions[0][r] = A_BOUND0_BASE + A_BOUND0_BATCH(batch) + A_BOUND0_M(i);
            positions[1][r] = A_BOUND1_BASE + A_BOUND1_BATCH(batch) + A_BOUND1_M(i);
            positions[2][r] = A_BOUND2_BASE + A_BOUND2_BATCH(batch) + A_BOUND2_M(i);
        }
        const char **entry = table;
        ROLLED for (kg_int j = k; j < k + depth; j += segment) {
            const char *start = AT(args->operands[A_OPERAND], A_K(j), A_DTYPE);
            int any = 0;
            UNROLLED for (int r = 0; r < height; r++) {
                int valid =
                    (A_BOUNDS < 1 || BELOW(positions[0][r] + A_BOUND0_K(j), A_BOUND0_LIMIT)) &
                    (A_BOUNDS < 2 || BELOW(positions[1][r] + A_BOUND1_K(j), A_BOUND1_LIMIT)) &
                    (A_BOUNDS < 3 || BELOW(positions[2][r] + A_BOUND2_K(j), A_BOUND2_LIMIT));
                *entry++ = valid ? AT(start, offsets[r], A_DTYPE) : zeros;
                any |= valid;
            }
            if (skips && !any)
                entry[-height] = 0;
        }
    }
}
#endif
