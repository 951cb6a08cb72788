/* A warp holds 16 rows of each wgmma, scattered in pairs. It passes them through shared memory a
 * strip at a time, so that its lanes store neighbouring runs. */
constexpr int SUMS = TILE_N / 2, ROW_LANES = STRIP / OUT_VECTOR, RUNS = ROW_LANES / 2;
constexpr int BATCHED_RUNS = KG_MIN(RUNS, 4); /* whose c is loaded together */
typedef kg_sum<STAGED_DTYPE> staged_type;

KG_INLINE void stage_strip(char *strip, const sum_type *sums) {
    int lane = kg_thread() % 32;
    __syncwarp();
    KG_UNROLL
    for (int pair = 0; pair < STRIP / 4; pair++) {
        const staged_type values[] = {(staged_type)sums[2 * pair], (staged_type)sums[2 * pair + 1]};
        unsigned words[2];
        kg_pack<STAGED_DTYPE, 2>(values, words);
        kg_store<2 * STAGED_SIZE>(
            KG_ADDRESS(strip, STAGE, lane, pair % 2 * 8 * STRIP + pair / 2 * 8), words);
    }
    __syncwarp();
}

KG_INLINE void unstage_run(const char *strip, int run, unsigned *words) {
    constexpr int BYTES = KG_MIN(OUT_VECTOR * STAGED_SIZE, 16);
    int lane = kg_thread() % 32;
    KG_UNROLL
    for (int at = 0; at < OUT_VECTOR; at += BYTES / STAGED_SIZE)
        kg_load<BYTES>(KG_ADDRESS(strip, UNSTAGE, lane, run * 32 * OUT_VECTOR + at),
                       words + at * STAGED_SIZE / 4);
}

/* `m` and `n` are where this lane's first run starts. */
KG_INLINE void store_strip(const struct arguments *args, const tile_place &tile, kg_int m, kg_int n,
                           char *strip, const sum_type *sums) {
    constexpr int ROW_STEP = 32 / ROW_LANES;
    unsigned words[KG_WORDS(OUT_VECTOR * STAGED_SIZE)];
#if SPLIT
    stage_strip(strip, sums);
    KG_UNROLL
    for (int run = 0; run < RUNS; run++, m += ROW_STEP) {
        unstage_run(strip, run, words);
        if (m < M_SIZE && n < N_SIZE)
            kg_store<SUM_BYTES>(
                partial_at(args, tile.split, (tile.batch * M_SIZE + m) * N_SIZE + n), words);
    }
#else
    out_column column;
    column.locate(args, tile.batch, n);
    stage_strip(strip, sums);
    KG_NO_UNROLL
    for (int first = 0; first < RUNS; first += BATCHED_RUNS) {
        out_row rows[BATCHED_RUNS];
        out_run runs[BATCHED_RUNS];
        KG_UNROLL
        for (int run = 0; run < BATCHED_RUNS; run++) {
            rows[run].locate(args, tile.batch, m + (first + run) * ROW_STEP);
            runs[run].load(args, rows[run], column);
        }
        KG_UNROLL
        for (int run = 0; run < BATCHED_RUNS; run++) {
            staged_type values[OUT_VECTOR];
            unstage_run(strip, first + run, words);
            KG_UNROLL
            for (int at = 0; at < OUT_VECTOR; at++)
                values[at] = kg_unpack<STAGED_DTYPE>(words, at);
            runs[run].store(args, rows[run], column, values);
        }
    }
#endif
}

/* Stores what one wgmma summed, from row `m` on. */
KG_INLINE void store_sums(const struct arguments *args, const tile_place &tile, kg_int m,
                          const sum_type *sums) {
    int lane = kg_thread() % 32, warp = kg_thread() / 32 - 4;
    KG_UNROLL
    for (int left = 0; left < TILE_N; left += STRIP)
        store_strip(args, tile, m + warp % 4 * 16 + lane / ROW_LANES,
                    tile.n + left + lane % ROW_LANES * OUT_VECTOR,
                    kg_shared + STRIPS_START + warp * STRIP_BYTES, sums + left / 2);
}
