/* Where an item of work lies in the result, and in the workspace. */
constexpr int SUM_BYTES = OUT_VECTOR * 4;

struct tile_place {
    kg_int batch, split, m, n;

    /* Neighbouring items walk down GROUP_M tiles before they step along n, to share operands. */
    KG_INLINE tile_place(const struct arguments *args, kg_int item) {
        kg_int rows = KG_DIV(M_SIZE + TILE_M - 1, TILE_M),
               columns = KG_DIV(N_SIZE + TILE_N - 1, TILE_N);
        kg_int tile = KG_MOD(item, rows * columns), rest = KG_DIV(item, rows * columns);
        kg_int top = KG_DIV(tile, GROUP_M * columns) * GROUP_M;
        kg_int height = GROUP_M == 1 ? 1 : KG_MIN(rows - top, GROUP_M);
        tile -= top * columns;
        m = kg_uniform((top + KG_MOD(tile, height)) * TILE_M);
        n = kg_uniform(KG_DIV(tile, height) * TILE_N);
        split = kg_uniform(SPLIT ? KG_MOD(rest, SPLITS) : 0);
        batch = kg_uniform(BATCH_AXES == 0 ? 0 : KG_DIV(rest, SPLITS));
    }
};

#if SPLIT
/* Partial sums lie in the workspace as [split][batch][m][n]. */
KG_INLINE sum_type *partial_at(const struct arguments *args, long long split, long long place) {
    return (sum_type *)((char *)args->workspace + PARTIALS_OFFSET) +
           split * BATCH_SIZE * M_SIZE * N_SIZE + place;
}
#endif
