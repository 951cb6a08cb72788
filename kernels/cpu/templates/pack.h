/* Packs a block of an operand into words, after gather.h.
 *
 *     a   rows of PITCH words
 *     b   panels of PITCH words, with PANEL_COLUMNS words for each GROUP values of k
 *
 * ALONG_K says whether the gathered lanes lie along k. Where the packed lanes lie the other way,
 * squares are transposed in registers. The last vector of b's columns is moved back so that it
 * ends at the last column, as the tiles expect. */

/* Where GROUP * LANES values from `n` are neighbours and cross no bound, they are words already.
 * Returns whether these are such. */
INLINE int SCOPED(copy_words)(ARGS, const struct SCOPED(sweep) * sweeps, int sweep_count, kg_int n,
                              int lanes, int offsets, float *to, kg_int stride) {
    if (A_N_STEP0 != 1 || lanes < GROUP * LANES || A_BOUND0_N(1) || A_BOUND1_N(1) || A_BOUND2_N(1))
        return 0;
#if N_AXES > 1
    if (N_EXTENT0 - N_DIGIT0(n) < lanes)
        return 0;
#endif
    struct SCOPED(run) run;
    SCOPED(find_run)(args, n, 0, LANES, &run);
    for (int s = 0; s < sweep_count; s++) {
        const struct SCOPED(sweep) sweep = sweeps[s];
        const char *from = AT(args->operands[A_OPERAND], run.origin + sweep.offset, A_DTYPE);
        for (int i = 0; i < sweep.count; i++, from = AT(from, SWEEP_STEP, A_DTYPE)) {
            int is_inside = !A_BOUNDS || SCOPED(valid_lanes)(args, &run, sweep, i)[0];
            *(vi32 *)(to + (sweep.first + i * SWEEP_PERIOD) * stride) =
                (is_inside ? (vi32)load_words(from, A_DTYPE) : (vi32){0}) ^ offsets;
        }
    }
    return 1;
}

/* Turns the `count` vectors at `n` into words. Along k, `lanes` is up to GROUP * LANES. */
INLINE void SCOPED(gather_words)(ARGS, const struct SCOPED(sweep) * sweeps, int sweep_count,
                                 int count, kg_int n, int lanes, float *to, kg_int stride) {
#if GROUP == 1
    SCOPED(gather)(args, sweeps, sweep_count, n, lanes, to, stride);
#else
    const int offsets = !PANEL_COLUMNS && PRODUCT == BYTE_QUADS ? BYTE_OFFSETS : 0;
    ALIGNED vf32 staged[STAGED_VECTORS + GROUP];
#if ALONG_K
    if (SCOPED(copy_words)(args, sweeps, sweep_count, n, lanes, offsets, to, stride))
        return;
    for (int lane = 0; lane < lanes; lane += LANES, to += LANES / GROUP) {
        SCOPED(gather)
        (args, sweeps, sweep_count, n + lane, least(LANES, lanes - lane), (float *)staged, LANES);
        for (int i = 0; i < count; i++) {
            vu32 fields = to_fields(staged[i]) ^ offsets;
            if (GROUP == 2)
                *(vu16 *)(to + i * stride) = __builtin_convertvector(fields, vu16);
            else
                *(vi8 *)(to + i * stride) = __builtin_convertvector(fields, vi8);
        }
    }
#else
    SCOPED(gather)(args, sweeps, sweep_count, n, lanes, (float *)staged, LANES);
    UNROLLED for (int i = 0; i < GROUP - 1; i++) {
        staged[count + i] = (vf32){0};
    }
    for (int i = 0; i < count; i += GROUP, to += stride) {
        vu32 words = {0};
        UNROLLED for (int place = 0; place < GROUP; place++) {
            words |= to_fields(staged[i + place]) << (32 / GROUP * place);
        }
        *(vu32 *)to = words ^ offsets;
    }
#endif
#endif
}

/* A whole square of a plain matrix goes straight to registers. Returns whether this is one. */
INLINE int SCOPED(load_square)(ARGS, const struct SCOPED(sweep) * sweep, int count, kg_int n,
                               int lanes, vf32 square[LANES]) {
    if (K_AXES > 1 || !IS_CONSTANT(A_N_STEP0, 1) || (GROUP > 1 && !ALONG_K) || count < LANES ||
        lanes < GROUP * LANES)
        return 0;
    UNROLLED for (int i = 0; i < LANES; i++) {
        square[i] = load_words(
            AT(args->operands[A_OPERAND], sweep->offset + n + i * SWEEP_STEP, A_DTYPE), A_DTYPE);
    }
    return 1;
}

/* So does one that has bounds or several runs, if its vectors are one sweep inside the span.
 * Generic kernels do without, to compile sooner. */
INLINE int SCOPED(gather_square)(ARGS, const struct SCOPED(sweep) * sweep, int count, kg_int n,
                                 int lanes, vf32 square[LANES]) {
    if (K_AXES > 1 || !IS_CONSTANT(A_N_STEP0, 1) || !__builtin_constant_p(SPAN) || GROUP > 1 ||
        count < LANES)
        return 0;
    UNROLLED for (int i = 0; i < LANES; i++) square[i] = (vf32){0};
    int lane = 0;
    do {
        struct SCOPED(run) run;
        lane = SCOPED(find_run)(args, n, lane, lanes, &run);
        kg_int offset = run.origin + sweep->offset;
        if (!SCOPED(within_span)(args, offset) |
            !SCOPED(within_span)(args, offset + (LANES - 1) * SWEEP_STEP))
            return 0;
        UNROLLED for (int i = 0; i < LANES; i++) {
            vf32 read =
                load(AT(args->operands[A_OPERAND], offset + i * SWEEP_STEP, A_DTYPE), A_DTYPE);
            square[i] =
                (vf32)((vi32)square[i] | ((vi32)read & SCOPED(valid_lanes)(args, &run, *sweep, i)));
        }
    } while (N_AXES > 1 && lane < lanes);
    return 1;
}

/* Where the word of row or column `x` and of `k` lies in the packed block. */
INLINE float *SCOPED(packed)(ARGS, float *block, kg_int x, kg_int k) {
#if PANEL_COLUMNS
    return block + KG_DIV(x, PANEL_COLUMNS) * PITCH + KG_DIV(k, GROUP) * PANEL_COLUMNS +
           KG_MOD(x, PANEL_COLUMNS);
#else
    return block + x * PITCH + KG_DIV(k, GROUP);
#endif
}

/* Where an element lies before it is packed. */
INLINE const char *SCOPED(place)(ARGS, kg_int batch, kg_int x, kg_int k) {
    return AT(args->operands[A_OPERAND],
              A_BASE + A_BATCH(batch) + A_N(ALONG_K ? k : x) + A_K(ALONG_K ? x : k), A_DTYPE);
}

/* Packs `width` rows or columns from `x`, and `depth` values from `k`. */
NOINLINE void SCOPED(pack)(const struct arguments *given, kg_int batch, kg_int x, kg_int width,
                           kg_int k, kg_int depth, float *block) {
    HOLD_ARGS(given);
    const kg_int lane_count = ALONG_K ? depth : width, vector_count = ALONG_K ? width : depth;
    const kg_int stride = PANEL_COLUMNS ? PANEL_COLUMNS : PITCH;
    const int reach = ALONG_K ? GROUP * LANES : LANES;
    for (kg_int v = 0; v < vector_count; v += CHUNK) {
        kg_int first = (ALONG_K ? x : k) + v;
        int count = least(CHUNK, vector_count - v);
        if (PANEL_COLUMNS && ALONG_K) {
            count = least(LANES, K_SIZE);
            first = least(first, K_SIZE - count);
        }
        struct SCOPED(sweep) sweeps[K_AXES > 1 ? MAX_SWEEPS : 1];
        int sweep_count = SCOPED(plan_sweeps)(args, batch, first, count, sweeps);

        for (kg_int l = 0; l < lane_count; l += reach) {
            kg_int n = (ALONG_K ? k : x) + l;
            int lanes = least(reach, lane_count - l);
            if (PANEL_COLUMNS && !ALONG_K) {
                lanes = least(LANES, N_SIZE);
                n = least(n, N_SIZE - lanes);
            }
            float *to = SCOPED(packed)(args, block, ALONG_K ? v : l, ALONG_K ? l : v);
#if !PANEL_COLUMNS == ALONG_K
            SCOPED(gather_words)(args, sweeps, sweep_count, count, n, lanes, to, stride);
#else
            ALIGNED vf32 square[LANES];
            if (A_BOUNDS || N_AXES > 1
                    ? SCOPED(gather_square)(args, sweeps, count, n, lanes, square)
                    : SCOPED(load_square)(args, sweeps, count, n, lanes, square)) {
                store_transposed(to, stride, square);
                continue;
            }
            ALIGNED vf32 gathered[LANES];
            SCOPED(gather_words)
            (args, sweeps, sweep_count, count, n, lanes, (float *)gathered, LANES);
            store_transposed(to, stride, gathered);
#endif
        }
    }
}
