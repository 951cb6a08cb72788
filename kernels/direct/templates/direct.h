/* Sums tiles of ROWS vectors on a CPU; see kernels/direct/window.h. With SPLIT, each stretch of k
 * leaves its tiles in the workspace, and a second launch adds them in order. */
#define M_TILES PIECES(M_SIZE, ROWS)
#define N_TILES (LANES_SUM ? 1 : PIECES(N_SIZE, LANES))
#define TILES (BATCH_SIZE * M_TILES * N_TILES)

/* The last tile moves back over its neighbour, unless that would add c twice. */
#define SHIFTS_LANES (!LANES_SUM && !HAS_C && N_SIZE >= LANES)

INLINE int lane_count(ARGS, kg_int first) {
    return WHOLE_LANES || SHIFTS_LANES ? LANES : least(N_SIZE - first, LANES);
}

#if HAS_SUM
/* One value of k. Unless `checked`, every place and lane is inside a. */
INLINE void add_step(ARGS, vf32 sums[ROWS], const place places[PLACES], place at, kg_int b,
                     int count, int checked) {
    const int ragged = checked && !WHOLE_LANES;
    /* A compiler that saw both variants make the same loads would do them all first, and spill. */
    if (checked && M_AXES <= 1)
        __asm__("" : "+r"(at.offset));
    const place limits = LIMITS(A), lane_step = ALONG(A, N, 1);
    vi32 present = LANE_INDEX < (ragged ? count : LANES);
    vf32 weights[TAPS];
    UNROLLED for (int tap = 0; tap < TAPS; tap++) {
        kg_int offset = b + tap * B_TAP_STEP;
        weights[tap] = ragged && (LANES_SUM || !IS_CONSTANT(B_N_STEP0, 0))
                           ? load_masked(B_MEMORY, offset, B_N_STEP0, B_SPAN, present, B_DTYPE)
                           : load_run(AT(B_MEMORY, offset, B_DTYPE), B_N_STEP0, LANES, B_DTYPE);
    }
    place here = at;
    UNROLLED for (int s = 0; s < PLACES; s++) {
        here = M_AXES > 1 || s == 0 ? plus(at, places[s]) : next_place(here, PLACE_STEP, checked);
        vi32 mask = present;
        int is_read = 0;
        UNROLLED for (int tap = 0; tap < TAPS; tap++) is_read |= ROW_READING(s, tap) >= 0;
        UNROLLED for (int j = 0; j < 3; j++) {
            vi32 positions = (int)here.bound[j] + LANE_INDEX * (int)lane_step.bound[j];
            if (A_LANE_BOUNDS >> j & 1)
                mask &= (vu32)positions < (unsigned)limits.bound[j];
        }
        if (!is_read || (checked && !LIKELY(is_inside(here, limits, A_LANE_BOUNDS))))
            continue;
        const void *a = args->operands[A_OPERAND];
        vf32 value = ragged || (checked && A_LANE_BOUNDS)
                         ? load_masked(a, here.offset, A_N_STEP0, A_SPAN, mask, A_DTYPE)
                         : load_run(AT(a, here.offset, A_DTYPE), A_N_STEP0, LANES, A_DTYPE);
        UNROLLED for (int tap = 0; tap < TAPS; tap++) {
            int row = ROW_READING(s, tap);
            if (row >= 0)
                sums[row] = multiply_add(sums[row], value, weights[tap]);
        }
    }
}

INLINE void add_steps(ARGS, vf32 sums[ROWS], tile t, kg_int k, kg_int end) {
    const place limits = LIMITS(A), lane_step = ALONG(A, N, 1), k_step = ALONG(A, K, 1);
    place places[PLACES], low = PLACE(t, 0), high = low;
    UNROLLED for (int s = 0; s < PLACES; s++) {
        places[s] = PLACE(t, s);
        UNROLLED for (int j = 0; j < 3; j++) {
            low.bound[j] = M_AXES > 1 ? least(low.bound[j], places[s].bound[j]) : low.bound[j];
            high.bound[j] = most(M_AXES > 1 ? high.bound[j] : low.bound[j], places[s].bound[j]);
        }
    }
    high = moved(high, lane_step, LANES - 1);
    ROLLED while (k < end) {
        kg_int first = K_AXES > 1 ? KG_MOD(k, K_INNER) : k;
        kg_int last = K_AXES > 1 ? least(K_INNER, first + end - k) : end;
        place at = plus(ORIGIN(A, t), ALONG(A, K, k));
        kg_int b = ORIGIN(B, t).offset + B_K(k);
        k += last - first;
        UNROLLED_BY(UNROLL)
        for (kg_int i = first; i < last; i++, at = plus(at, k_step), b += B_K_STEP0) {
            int count = lane_count(args, LANES_SUM ? i * LANES : t.n);
            if (count == LANES && is_inside(plus(at, low), limits, 0) &&
                is_inside(plus(at, high), limits, 0))
                add_step(args, sums, places, at, b, count, 0);
            else
                add_step(args, sums, places, at, b, count, 1);
        }
    }
}
#endif

INLINE void store_row(ARGS, vf32 sum, tile t, int row, int count, int checked) {
    const place limits = LIMITS(OUT), lane_step = ALONG(OUT, N, 1);
    place at = plus(ORIGIN(OUT, t), ALONG(OUT, M, t.m + row));
    if ((HAS_C && row < t.fresh) || (checked && !is_inside(at, limits, OUT_LANE_BOUNDS)))
        return;
    kg_int first = 0, end = count;
    UNROLLED for (int j = 0; j < 3; j++) {
        if (checked && OUT_LANE_BOUNDS >> j & 1) {
            first = most(first, PIECES(most(-at.bound[j], 0), lane_step.bound[j]));
            end = least(end, PIECES(most(limits.bound[j] - at.bound[j], 0), lane_step.bound[j]));
        }
    }
    if (LANES_SUM)
        sum = add_neighbours(sum, LANES);
    vf32 result = SCOPED(epilogue)(args, sum, t.batch, t.m + row, t.n, 0, count);
    char *to = AT(args->operands[OUT_OPERAND], at.offset, OUT_DTYPE);
    if (IS_CONSTANT(OUT_N_STEP0, 1) && first == 0)
        store_first(to, result, end, OUT_DTYPE);
    else
        store_stepped(to, OUT_N_STEP0, result, least(first, LANES), end, OUT_DTYPE);
}

INLINE void finish_tile(ARGS, const vf32 sums[ROWS], tile t, kg_int i) {
#if SPLIT
    vf32 *partial = (vf32 *)((char *)args->workspace + SUMS_AT) + i * ROWS;
    UNROLLED for (int row = 0; row < ROWS; row++) partial[row] = sums[row];
#else
    int count = LANES_SUM ? 1 : lane_count(args, t.n);
    place low = plus(ORIGIN(OUT, t), ALONG(OUT, M, t.m));
    place high = moved(moved(low, ALONG(OUT, M, 1), ROWS - 1), ALONG(OUT, N, 1), count - 1);
    int inside = !OUT_BOUNDS ||
                 (M_AXES <= 1 && is_inside(low, LIMITS(OUT), 0) && is_inside(high, LIMITS(OUT), 0));
    if (SHORT_STORES && inside && (count == LANES || __builtin_constant_p(count))) {
        UNROLLED for (int row = 0; row < ROWS; row++) store_row(args, sums[row], t, row, count, 0);
        return;
    }
    /* Indexing `sums` itself would keep them out of registers. */
    vf32 saved[ROWS];
    UNROLLED for (int row = 0; row < ROWS; row++) saved[row] = sums[row];
    ROLLED for (int row = 0; row < ROWS; row++) store_row(args, saved[row], t, row, count, 1);
#endif
}

/* Another tile of the same batch. */
INLINE tile tile_at(ARGS, tile t, kg_int m_tile, kg_int n_tile) {
    t.m = M_TILES == 1 ? 0 : least(m_tile * ROWS, M_SIZE - ROWS);
    t.n = N_TILES == 1 ? 0 : n_tile * LANES;
    if (SHIFTS_LANES)
        t.n = least(t.n, N_SIZE - LANES);
    t.fresh = m_tile * ROWS - t.m;
    return t;
}

#if HAS_SUM
/* Asks for what the tile one row of the image further down will read first and write. */
INLINE void prefetch_below(ARGS, tile t) {
    kg_int in = ORIGIN(A, t).offset + K_SIZE * A_K_STEP0,
           out = ORIGIN(OUT, t).offset + OUT_BATCH_STEP0;
    UNROLLED for (int s = 0; s < PLACES; s++) {
        __builtin_prefetch(AT(args->operands[A_OPERAND], in + PLACE(t, s).offset, A_DTYPE), 0, 2);
        if (s < ROWS)
            __builtin_prefetch(AT(args->operands[OUT_OPERAND], out + OUT_M(t.m + s), OUT_DTYPE), 0,
                               2);
    }
}
#endif

ENTRY void SCOPED(kgen_direct)(const struct arguments *given, int part, int parts) {
    HOLD_ARGS(given);
    kg_int i = TILES * SPLITS * part / parts, end = TILES * SPLITS * (part + 1) / parts;
    ROLLED while (i < end) {
        kg_int line = KG_DIV(i, M_TILES * N_TILES), within = i - line * M_TILES * N_TILES;
        kg_int split = SPLIT ? KG_DIV(line, BATCH_SIZE) : 0, batch = line - split * BATCH_SIZE;
        kg_int m_tile = KG_DIV(within, N_TILES), n_tile = within - m_tile * N_TILES;
        const tile first = FIRST_TILE(batch);
        ROLLED for (kg_int stop = least(end, i - within + M_TILES * N_TILES); i < stop; i++) {
            tile t = tile_at(args, first, m_tile, n_tile);
            vf32 sums[ROWS];
            UNROLLED for (int row = 0; row < ROWS; row++) sums[row] = (vf32){0};
#if HAS_SUM
            if (PREFETCH)
                prefetch_below(args, t);
            add_steps(args, sums, t, split * K_PER_SPLIT,
                      SPLIT ? least((split + 1) * K_PER_SPLIT, K_SIZE) : K_SIZE);
#endif
            finish_tile(args, sums, t, i);
            if (++n_tile == N_TILES) {
                n_tile = 0;
                m_tile++;
            }
        }
    }
}

#if SPLIT
ENTRY void SCOPED(kgen_finish)(ARGS, int part, int parts) {
    const vf32 *sums = (const vf32 *)((char *)args->workspace + SUMS_AT);
    ROLLED for (kg_int i = TILES * part / parts; i < TILES * (part + 1) / parts; i++) {
        const tile first = FIRST_TILE(i / (M_TILES * N_TILES));
        tile t = tile_at(args, first, i / N_TILES % M_TILES, i % N_TILES);
        ROLLED for (int row = 0; row < ROWS; row++) {
            vf32 sum = {0};
            ROLLED for (kg_int split = 0; split < SPLITS; split++) {
                sum = add_sums(sum, sums[(split * TILES + i) * ROWS + row]);
            }
            store_row(args, sum, t, row, LANES_SUM ? 1 : lane_count(args, t.n), 1);
        }
    }
}
#endif
