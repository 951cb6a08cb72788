/* A team of threads sums a tile of ROWS by COLUMNS on a GPU; see kernels/direct/window.h. With
 * SPLIT, each stretch of k leaves its tiles in the workspace, and a second launch adds them in
 * order. */
#define M_TILES PIECES(M_SIZE, ROWS)
#define N_TILES (LANES_SUM ? 1 : N_SIZE / WIDTH)
#define COLUMNS (LANES_SUM ? 1 : WIDTH)
#define TILES (BATCH_SIZE * M_TILES * N_TILES)
#define VALUES (ROWS * COLUMNS)

typedef kg_sum<A_DTYPE> sum;
typedef kg_sum<OUT_DTYPE> result;

KG_INLINE tile tile_at(const arguments *args, kg_int i) {
    kg_int batch = KG_DIV(i, M_TILES * N_TILES), rest = i - batch * (M_TILES * N_TILES);
    kg_int m_tile = ROWS_FIRST ? KG_MOD(rest, M_TILES) : KG_DIV(rest, N_TILES);
    kg_int n_tile = ROWS_FIRST ? KG_DIV(rest, M_TILES) : KG_MOD(rest, N_TILES);
    tile t = FIRST_TILE(batch);
    /* The last tile moves back over its neighbour. */
    t.m = M_TILES == 1 ? 0 : CHUNK > 1 ? m_tile * ROWS : KG_MIN(m_tile * ROWS, M_SIZE - ROWS);
    t.n = n_tile * WIDTH;
    t.fresh = (int)(m_tile * ROWS - t.m);
    return t;
}

#if HAS_SUM
/* Where rows follow one another in a, places are read in aligned chunks, the first of which
 * starts PHASE places early. No chunk lies across a bound. */
#define CHUNKS PIECES(PHASE + PLACES, CHUNK)

KG_INLINE bool is_lone(int chunk) {
    return KG_MIN((chunk + 1) * CHUNK - PHASE, PLACES) - KG_MAX(chunk * CHUNK - PHASE, 0) == 1;
}

KG_INLINE void add_step(const arguments *args, sum sums[VALUES], tile t, kg_int k) {
    const place at = plus(ORIGIN(A, t), ALONG(A, K, k));
    const void *a = args->operands[A_OPERAND];
    lanes<B_DTYPE, WIDTH, B_ACCESS> weights[TAPS];
    lanes<A_DTYPE, WIDTH, A_ACCESS> values[PLACES];
    lanes<A_DTYPE, CHUNK, WIDE> chunks[CHUNKS];
    KG_UNROLL
    for (int tap = 0; tap < TAPS; tap++)
        weights[tap].load(B_MEMORY, ORIGIN(B, t).offset + B_K(k) + tap * B_TAP_STEP, B_N_STEP0);
    KG_UNROLL
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        int s = KG_MAX(chunk * CHUNK - PHASE, 0);
        place here = plus(at, PLACE(t, s));
        bool inside = is_inside(here, LIMITS(A), 0);
        if (is_lone(chunk))
            values[s].load_if(inside, a, here.offset, A_N_STEP0);
        else
            chunks[chunk].load_if(inside, a, here.offset - (chunk ? 0 : PHASE), 1);
    }
    KG_UNROLL
    for (int s = 0; s < PLACES; s++) {
        int chunk = (s + PHASE) / CHUNK;
        KG_UNROLL
        for (int i = 0; i < TAPS * WIDTH; i++) {
            int tap = i / WIDTH, lane = i % WIDTH, row = ROW_READING(s, tap);
            sum value = is_lone(chunk) ? values[s][lane] : chunks[chunk][(s + PHASE) % CHUNK];
            if (row >= 0)
                sums[row * COLUMNS + lane % COLUMNS] += value * weights[tap][lane];
        }
    }
}
#endif

KG_INLINE result epilogue(const arguments *args, result value, tile t, int row, int lane) {
#define READ(V)                                      \
    load_one<V##_DTYPE>(args->operands[V##_OPERAND], \
                        V##_BASE + V##_BATCH(t.batch) + V##_M(t.m + row) + V##_N(t.n + lane))
#if HAS_ALPHA
    value *= args->alpha;
#endif
#if HAS_SCALE_A
    value *= READ(SCALE_A);
#endif
#if HAS_SCALE_B
    value *= READ(SCALE_B);
#endif
#if HAS_C
    value += (result)args->beta * READ(C);
#endif
#if HAS_BIAS
    value += READ(BIAS);
#endif
    return kg_activate<ACTIVATION>(value);
}

KG_INLINE void store_tile(const arguments *args, const sum sums[VALUES], tile t) {
    void *out = args->operands[OUT_OPERAND];
    result results[VALUES];
    /* All reads come first, since a store might alias them. */
    KG_UNROLL
    for (int i = 0; i < VALUES; i++)
        if (!HAS_C || i / COLUMNS >= t.fresh)
            results[i] = epilogue(args, (result)sums[i], t, i / COLUMNS, i % COLUMNS);
    KG_UNROLL
    for (int i = 0; i < VALUES; i += STORE_WIDTH) {
        place at = plus(ORIGIN(OUT, t), ALONG(OUT, M, t.m + i / COLUMNS));
        if (i / COLUMNS >= t.fresh && is_inside(at, LIMITS(OUT), 0))
            store_wide<OUT_DTYPE, STORE_WIDTH>(out, at.offset + i % COLUMNS * OUT_N_STEP0,
                                               results + i);
    }
}

/* Which of a block's teams a thread is in, and which member. */
template <int SIZE, bool NEIGHBOURS> struct team {
    static constexpr int TEAMS = THREADS / SIZE;
    int member = NEIGHBOURS ? kg_thread() % SIZE : kg_thread() / TEAMS;
    kg_int job = kg_block() * TEAMS + (NEIGHBOURS ? kg_thread() / SIZE : kg_thread() % TEAMS);

    KG_INLINE team() {}

    KG_INLINE void add(sum (&sums)[VALUES]) const {
        if constexpr (SIZE > 1)
            add_team<SIZE, NEIGHBOURS ? 1 : TEAMS, THREADS>(sums, member);
    }
};

KG_KERNEL(THREADS) SCOPED(kgen_direct)(arguments given) {
    const arguments *args = &given;
    const team<TEAM, TEAM_NEIGHBOURS> us;
    bool works = us.job < TILES * SPLITS;
    kg_int split = SPLIT ? KG_DIV(us.job, TILES) : 0, i = us.job - split * TILES;
    tile t = tile_at(args, works ? i : 0);
    sum sums[VALUES] = {};
#if HAS_SUM
    if (works) {
        kg_int first = split * K_PER_SPLIT;
        kg_int end = SPLIT ? KG_MIN(first + K_PER_SPLIT, K_SIZE) : K_SIZE;
#if UNROLL_K
        KG_UNROLL
#else
        KG_NO_UNROLL
#endif
        for (kg_int k = first + (TEAM > 1 ? us.member : 0); k < end; k += TEAM)
            add_step(args, sums, t, k);
    }
#endif
    us.add(sums);
    if (!works || us.member > 0)
        return;
#if SPLIT
    sum *partial = (sum *)((char *)args->workspace + SUMS_AT) + split * VALUES * TILES + i;
    KG_UNROLL
    for (int value = 0; value < VALUES; value++)
        partial[value * TILES] = sums[value];
#else
    store_tile(args, sums, t);
#endif
}

#if SPLIT
KG_KERNEL(THREADS) SCOPED(kgen_finish)(arguments given) {
    const arguments *args = &given;
    const team<FINISH_TEAM, false> us;
    const sum *partial = (const sum *)((char *)args->workspace + SUMS_AT) + us.job;
    sum sums[VALUES] = {};
    KG_NO_UNROLL
    for (kg_int split = us.member; split < SPLITS && us.job < TILES; split += FINISH_TEAM) {
        KG_UNROLL
        for (int value = 0; value < VALUES; value++)
            sums[value] += partial[(split * VALUES + value) * TILES];
    }
    us.add(sums);
    if (us.job < TILES && us.member == 0)
        store_tile(args, sums, tile_at(args, us.job));
}
#endif
