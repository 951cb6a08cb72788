/* A team of waves works out one TILE_M x TILE_N tile of one batch, over one split of k. A block is
 * one team, or several where tiles are tiny. A coordinate in the tile is m * TILE_N + n. */
constexpr int THREAD_SUMS = TILE_M * TILE_N / TEAM_THREADS;
constexpr int STORE_ROWS = THREAD_SUMS / OUT_VECTOR / STORE_COLUMNS;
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

/* Dies take blocks in turn. This gives each die one stretch of the work, for its own L2 to keep. */
KG_INLINE kg_int block_by_die(kg_int block, kg_int blocks) {
    kg_int die = KG_MOD(block, DIES);
    return die * KG_DIV(blocks, DIES) + KG_MIN(die, KG_MOD(blocks, DIES)) + KG_DIV(block, DIES);
}

KG_INLINE sum_type sum_at(const matrix_sums *sums, int place) {
    return sums[SUM_ORDER(place) / MATRIX_SUMS][SUM_ORDER(place) % MATRIX_SUMS];
}

#if SPLIT
/* Partial sums lie in the workspace as [split][batch][m][n]. */
KG_INLINE sum_type *partial_at(const struct arguments *args, long long split, long long place) {
    return (sum_type *)((char *)args->workspace + PARTIALS_OFFSET) +
           split * BATCH_SIZE * M_SIZE * N_SIZE + place;
}
#endif

/* The run of sums that a thread stores next. With STAGED_OUT it comes through shared memory. */
KG_INLINE void take_run(const matrix_sums *sums, const char *shared, int thread, int run,
                        sum_type *values) {
    unsigned words[OUT_VECTOR];
#if STAGED_OUT
    constexpr int PART = KG_MIN(OUT_VECTOR, 4);
    KG_UNROLL
    for (int at = 0; at < OUT_VECTOR; at += PART)
        kg_load<PART * 4>(shared + KG_XOR(UNSTAGE_THREAD(thread), UNSTAGE_THREAD_MASK,
                                          UNSTAGE(run * OUT_VECTOR + at)),
                          words + at);
#endif
    KG_UNROLL
    for (int at = 0; at < OUT_VECTOR; at++)
        values[at] =
            STAGED_OUT ? kg_bit_cast<sum_type>(words[at]) : sum_at(sums, run * OUT_VECTOR + at);
}

/* Passes a share of the sums to the threads that store them. */
KG_INLINE void stage_sums(const matrix_sums *sums, char *shared, int thread, int pass) {
#if STAGED_OUT
    kg_barrier();
    KG_UNROLL
    for (int first = 0; first < THREAD_SUMS / PASSES; first += STAGE_VECTOR) {
        unsigned words[STAGE_VECTOR];
        KG_UNROLL
        for (int at = 0; at < STAGE_VECTOR; at++)
            words[at] =
                kg_bit_cast<unsigned>(sum_at(sums, pass * THREAD_SUMS / PASSES + first + at));
        kg_store<STAGE_VECTOR * 4>(
            shared + KG_XOR(STAGE_THREAD(thread), STAGE_THREAD_MASK, STAGE(first)), words);
    }
    kg_barrier();
#endif
}

template <int FIRST>
KG_INLINE void store_rows(const struct arguments *args, const matrix_sums *sums, char *shared,
                          int thread, const tile_place &tile, const out_column *columns,
                          bool active) {
    /* Rows go in groups, so that their loads of c and the factors are in flight together. */
    constexpr int PASS_ROWS = STORE_ROWS / PASSES;
    constexpr int GROUP = KG_MIN(PASS_ROWS, KG_MAX(1, 32 / OUT_VECTOR / STORE_COLUMNS));
    if (FIRST % PASS_ROWS == 0)
        stage_sums(sums, shared, thread, FIRST / PASS_ROWS);
    out_row rows[GROUP];
    out_run runs[GROUP * STORE_COLUMNS];
    kg_int top = tile.m + (unsigned)STORE_THREAD(thread) / TILE_N;
    KG_UNROLL
    for (int at = 0; at < (SPLIT ? 0 : GROUP * STORE_COLUMNS); at++) {
        out_row &row = rows[at / STORE_COLUMNS];
        if (at % STORE_COLUMNS == 0)
            row.locate(args, tile.batch, top + STORE(FIRST * STORE_COLUMNS + at) / TILE_N);
        row.exists &= active;
        runs[at].load(args, row, columns[at % STORE_COLUMNS]);
    }
    KG_UNROLL
    for (int at = 0; at < GROUP * STORE_COLUMNS; at++) {
        int run = FIRST * STORE_COLUMNS + at;
        sum_type values[OUT_VECTOR];
        take_run(sums, shared, thread, run, values);
#if SPLIT
        kg_int m = top + STORE(run) / TILE_N;
        kg_int n = tile.n + (unsigned)(STORE_THREAD(thread) + STORE(run)) % TILE_N;
        unsigned words[OUT_VECTOR];
        kg_pack<INPUT_DTYPE == KG_I8 ? KG_I32 : KG_F32, OUT_VECTOR>(values, words);
        if (m < M_SIZE && n < N_SIZE)
            kg_store<SUM_BYTES>(
                partial_at(args, tile.split, ((long long)tile.batch * M_SIZE + m) * N_SIZE + n),
                words);
#else
        runs[at].store(args, rows[at / STORE_COLUMNS], columns[at % STORE_COLUMNS], values);
#endif
    }
    if constexpr (FIRST + GROUP < STORE_ROWS)
        store_rows<FIRST + GROUP>(args, sums, shared, thread, tile, columns, active);
}

KG_KERNEL(TEAMS *TEAM_THREADS) SCOPED(kgen_tiled)(const struct arguments arguments) {
    const struct arguments *args = &arguments;
    kg_int block = kg_block(), blocks = KG_DIV(ITEMS + TEAMS - 1, TEAMS);
    if (block >= blocks)
        return;
    int thread = (unsigned)kg_thread() % TEAM_THREADS;
    int team = TEAMS > 1 ? kg_uniform((int)((unsigned)kg_thread() / TEAM_THREADS)) : 0;
    char *shared = kg_shared + team * TEAM_BYTES;
    /* A team with no work repeats the last item, since it has to meet the others at barriers. */
    kg_int item = block_by_die(block, blocks) * TEAMS + team;
    tile_place tile(args, TEAMS > 1 ? KG_MIN(item, ITEMS - 1) : item);

    matrix_sums sums[THREAD_SUMS / MATRIX_SUMS] = {};
#if HAS_K
    kg_int first = tile.split * SPLIT_BOXES;
    kg_int boxes = SPLIT ? KG_MIN(SPLIT_BOXES, K_BOXES - first) : K_BOXES;
    k_cursor cursor;
    cursor.start(args, first, boxes);
    pipeline loop = {};
    loop.sums = sums;
    loop.a.start(args, thread, tile.batch, tile.m, cursor);
    loop.b.start(args, thread, tile.batch, tile.n, cursor);
    loop.run(args, shared, boxes);
#endif

    out_column columns[STORE_COLUMNS];
    KG_UNROLL
    for (int at = 0; at < (SPLIT ? 0 : STORE_COLUMNS); at++)
        columns[at].locate(args, tile.batch,
                           tile.n + (unsigned)STORE_THREAD(thread) % TILE_N + STORE(at));
    store_rows<0>(args, sums, shared, thread, tile, columns, TEAMS == 1 || item < ITEMS);
}
