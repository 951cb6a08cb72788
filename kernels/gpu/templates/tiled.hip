/* A team of waves works out one TILE_M x TILE_N tile of one batch, over one split of k. A block is
 * one team, or several where tiles are tiny. A coordinate in the tile is m * TILE_N + n. */
constexpr int THREAD_SUMS = TILE_M * TILE_N / TEAM_THREADS;
constexpr int STORE_ROWS = THREAD_SUMS / OUT_VECTOR / STORE_COLUMNS;

/* Dies take blocks in turn. This gives each die one stretch of the work, for its own L2 to keep. */
KG_INLINE kg_int block_by_die(kg_int block, kg_int blocks) {
    kg_int die = KG_MOD(block, DIES);
    return die * KG_DIV(blocks, DIES) + KG_MIN(die, KG_MOD(blocks, DIES)) + KG_DIV(block, DIES);
}

KG_INLINE sum_type sum_at(const matrix_sums *sums, int place) {
    return sums[SUM_ORDER(place) / MATRIX_SUMS][SUM_ORDER(place) % MATRIX_SUMS];
}

/* Stores a tile a few rows at a time, so that their loads of c and the factors overlap. */
struct tile_writer {
    static constexpr int PASS_ROWS = STORE_ROWS / PASSES, PASS_SUMS = THREAD_SUMS / PASSES;
    static constexpr int ROWS =
        KG_MIN(PASS_ROWS, KG_MAX(1, (OUT_VECTOR > 1 ? 32 : 8) / OUT_VECTOR / STORE_COLUMNS));
    static constexpr int RUNS = ROWS * STORE_COLUMNS;
    const struct arguments *args;
    const tile_place &tile;
    int thread;
    bool active;
    out_column columns[STORE_COLUMNS];

    KG_INLINE kg_int m_of(int run) const {
        return tile.m + (unsigned)STORE_THREAD(thread) / TILE_N + (unsigned)STORE(run) / TILE_N;
    }

    KG_INLINE kg_int n_of(int run) const {
        return tile.n + (unsigned)STORE_THREAD(thread) % TILE_N + STORE(run % STORE_COLUMNS);
    }

    KG_INLINE void store_rows(int first, const sum_type *values) const {
#if SPLIT
        KG_UNROLL
        for (int at = 0; at < RUNS; at++) {
            kg_int m = m_of(first + at), n = n_of(at);
            long long place = ((long long)tile.batch * M_SIZE + m) * N_SIZE + n;
            unsigned words[OUT_VECTOR];
            kg_pack<INPUT_DTYPE == KG_I8 ? KG_I32 : KG_F32, OUT_VECTOR>(values + at * OUT_VECTOR,
                                                                        words);
            if (m < M_SIZE && n < N_SIZE)
                kg_store<SUM_BYTES>(partial_at(args, tile.split, place), words);
        }
#else
        out_row rows[ROWS];
        out_run runs[RUNS];
        KG_UNROLL
        for (int row = 0; row < ROWS; row++) {
            rows[row].locate(args, tile.batch, m_of(first + row * STORE_COLUMNS));
            rows[row].exists &= active;
        }
        KG_UNROLL
        for (int at = 0; at < RUNS; at++)
            runs[at].load(args, rows[at / STORE_COLUMNS], columns[at % STORE_COLUMNS]);
        KG_UNROLL
        for (int at = 0; at < RUNS; at++)
            runs[at].store(args, rows[at / STORE_COLUMNS], columns[at % STORE_COLUMNS],
                           values + at * OUT_VECTOR);
#endif
    }

#if STAGED_OUT
    template <int PASS>
    KG_INLINE void stage(const matrix_sums *sums, char *shared, int pass) const {
        if (pass == PASS) {
            KG_UNROLL
            for (int first = 0; first < PASS_SUMS; first += STAGE_VECTOR) {
                unsigned words[STAGE_VECTOR];
                KG_UNROLL
                for (int at = 0; at < STAGE_VECTOR; at++)
                    words[at] = kg_bit_cast<unsigned>(sum_at(sums, PASS * PASS_SUMS + first + at));
                kg_store<STAGE_VECTOR * 4>(KG_ADDRESS(shared, STAGE, thread, first), words);
            }
            kg_barrier();
        } else if constexpr (PASS + 1 < PASSES) {
            stage<PASS + 1>(sums, shared, pass);
        }
    }

    /* Sums pass through shared memory, to threads that lie along the result's rows. */
    KG_INLINE void store(const matrix_sums *sums, char *shared) const {
        constexpr int PART = KG_MIN(OUT_VECTOR, 4), PASS_RUNS = PASS_ROWS * STORE_COLUMNS;
        KG_NO_UNROLL
        for (int first = 0; first < PASSES * PASS_RUNS; first += RUNS) {
            if (first % PASS_RUNS == 0) {
                kg_barrier();
                stage<0>(sums, shared, first / PASS_RUNS);
            }
            sum_type values[RUNS * OUT_VECTOR];
            KG_UNROLL
            for (int at = 0; at < RUNS * OUT_VECTOR; at += PART) {
                unsigned words[PART];
                kg_load<PART * 4>(
                    shared + (UNSTAGE_THREAD(thread) ^ UNSTAGE(first * OUT_VECTOR) ^ UNSTAGE(at)),
                    words);
                KG_UNROLL
                for (int word = 0; word < PART; word++)
                    values[at + word] = kg_bit_cast<sum_type>(words[word]);
            }
            store_rows(first, values);
        }
    }
#else
    template <int FIRST = 0> KG_INLINE void store(const matrix_sums *sums, char *shared) const {
        sum_type values[RUNS * OUT_VECTOR];
        KG_UNROLL
        for (int at = 0; at < RUNS * OUT_VECTOR; at++)
            values[at] = sum_at(sums, FIRST * OUT_VECTOR + at);
        store_rows(FIRST, values);
        if constexpr (FIRST + RUNS < STORE_ROWS * STORE_COLUMNS)
            store<FIRST + RUNS>(sums, shared);
    }
#endif
};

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
    pipeline loop = {};
    loop.cursor.start(args, first, boxes, KG_MOD(tile.m / TILE_M + tile.n / TILE_N, 8) * STAGGER);

    loop.a.start(args, thread, tile.batch, tile.m);
    loop.b.start(args, thread, tile.batch, tile.n);
    loop.run(args, shared, sums);
#endif

    tile_writer writer = {args, tile, thread, TEAMS == 1 || item < ITEMS};
    KG_UNROLL
    for (int at = 0; at < (SPLIT ? 0 : STORE_COLUMNS); at++)
        writer.columns[at].locate(args, tile.batch, writer.n_of(at));
    writer.store(sums, shared);
}
