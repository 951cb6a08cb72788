/* A block of patches is transformed once and stays in the cache, while the filters go by one panel
 * at a time. With SHARE_FILTER a first launch transforms those for all blocks. */
#define PANELS CEIL_DIV(N_SIZE, COLUMNS)
#define K_BLOCKS CEIL_DIV(K_SIZE, BLOCK_K)

INLINE float *shared_filter(ARGS, kg_int block) {
    return (float *)((char *)args->workspace + SHARED_FILTER) + block * POINTS * FILTER_POINT;
}

#if SHARE_FILTER
ENTRY void kgen_filter(ARGS, int part, int parts) {
    const kg_int blocks = GROUPS * PANELS * K_BLOCKS, end = share_start(blocks, part + 1, parts);
    for (kg_int i = share_start(blocks, part, parts); i < end; i++)
        transform_filter(args, i / K_BLOCKS / PANELS, i / K_BLOCKS % PANELS * COLUMNS,
                         i % K_BLOCKS * BLOCK_K, BY_POINTS, shared_filter(args, i));
}
#endif

NOINLINE void multiply_point(ARGS, const float *a, const float *b, vf32 *to, kg_int rows,
                             kg_int steps, int is_first, struct fetch *next) {
    multiply_panel(a, INPUT_PITCH, 1, b, COLUMNS, to, rows, steps, is_first, next);
}

/* The filters that follow those from `n` and `k`, whose points are at `filter`. It guesses that
 * the tensor has no gaps; a wrong guess only fetches in vain. */
INLINE struct fetch plan_filter_fetch(ARGS, kg_int group, kg_int n, kg_int k, const float *filter) {
    const kg_int tiles = POINTS * BLOCK_M / ROWS;
    if (SHARE_FILTER)
        return (struct fetch){(const char *)(filter + FILTER_POINT), POINTS * BLOCK_K,
                              CEIL_DIV(POINTS * BLOCK_K, tiles), 4 * COLUMNS, 4 * COLUMNS};
    n += k + BLOCK_K < K_SIZE ? 0 : COLUMNS;
    k = k + BLOCK_K < K_SIZE ? k + BLOCK_K : 0;
    const char *first = RIGHT(place)(args, group, n, TAPS_OUTERMOST ? k : TAPS * k);
    const kg_int rows = (TAPS_OUTERMOST ? TAPS : 1) * (TURNED ? BLOCK_K : COLUMNS);
    const kg_int bytes = (TAPS_OUTERMOST ? 1 : TAPS) * SIZE_OF(B_TYPE);
    return (struct fetch){first, rows, CEIL_DIV(rows, tiles), bytes * (TURNED ? COLUMNS : BLOCK_K),
                          bytes * (TURNED ? N_SIZE : K_SIZE)};
}

/* One point's share of the pixels that the block from `m` will stage, in the channels from `k`.
 * Each channel is a stream of its own, too short for the processor to follow. */
INLINE struct fetch plan_pixels_fetch(ARGS, kg_int group, kg_int m, kg_int k, int point) {
    struct stretch start = stretch_at(args, m, m, 0);
    start.column = 0;
    const char *first = LEFT(place)(args, group, first_pixel(args, start), k);
    const kg_int plane = LEFT(place)(args, 0, 0, 1) - LEFT(place)(args, 0, 0, 0);
    const kg_int row = STEP_DOWN * STEP_ACROSS * PATCH_COLUMNS * SIZE_OF(A_TYPE);
    const kg_int bytes = least((CEIL_DIV(BLOCK_M, PATCH_COLUMNS) + 1) * row, plane);
    const kg_int share = CEIL_DIV(bytes, POINTS * LINE_BYTES) * LINE_BYTES;
    return (struct fetch){line_of(first) + point * share, BLOCK_K,
                          CEIL_DIV(BLOCK_K, KG_DIV(BLOCK_M, ROWS)), share, plane};
}

/* The block of patches from `m`, and the panel of filters from `n`, by plain sums. */
NOINLINE void redo_panel(ARGS, kg_int group, kg_int m, kg_int end, kg_int n, float *input,
                         float *sums, float *filter) {
    struct fetch nothing = {0};
    ROLLED for (int pass = 0; pass < OUTPUTS; pass++) {
        transform_input(args, group, m, end, 0, K_SIZE, pass, input);
        ROLLED for (kg_int k = 0; k < K_SIZE; k += BLOCK_K) {
            transform_filter(args, group, n, k, pass, filter);
            ROLLED for (int tap = 0; tap < TAPS; tap++) {
                multiply_point(args, input + tap * INPUT_POINT + k,
                               filter + (TURNED ? TAPS - 1 - tap : tap) * FILTER_POINT,
                               (vf32 *)(sums + pass * SUMS_POINT), end - m,
                               least(BLOCK_K, K_SIZE - k), k == 0 && tap == 0, &nothing);
            }
        }
    }
    transform_output(args, group, m, end, n, 1, sums);
}

INLINE void SCOPED(run_job)(ARGS, struct job job, int part) {
    float *input = (float *)((char *)args->workspace + SCRATCH) + (kg_int)part * SCRATCH_WORDS;
    float *sums = input + POINTS * INPUT_POINT, *own_filter = sums + SUMS * SUMS_POINT;
    for (kg_int m = job.m; m < job.m_end; m += BLOCK_M) {
        kg_int end = least(m + BLOCK_M, job.m_end);
        int holds_points = 0;
        for (kg_int n = job.n; n < job.n_end; n += COLUMNS) {
            if (!holds_points)
                transform_input(args, job.batch, m, end, 0, K_SIZE, BY_POINTS, input);
            for (kg_int k = 0; k < K_SIZE; k += BLOCK_K) {
                float *filter = own_filter;
                if (SHARE_FILTER)
                    filter = shared_filter(args, (job.batch * PANELS + n / COLUMNS) * K_BLOCKS +
                                                     k / BLOCK_K);
                else
                    transform_filter(args, job.batch, n, k, BY_POINTS, filter);
                struct fetch next = plan_filter_fetch(args, job.batch, n, k, filter);
                int is_last = end == job.m_end;
                ROLLED for (int point = 0; point < POINTS; point++) {
                    if (FETCH_INPUT && n + COLUMNS >= job.n_end)
                        next = plan_pixels_fetch(args, job.batch + is_last, is_last ? job.m : end,
                                                 k, point);
                    multiply_point(args, input + point * INPUT_POINT + k,
                                   filter + point * FILTER_POINT,
                                   (vf32 *)(sums + sum_of(point) * SUMS_POINT), end - m,
                                   least(BLOCK_K, K_SIZE - k), k == 0 && begins_sum(point), &next);
                }
            }
            holds_points = transform_output(args, job.batch, m, end, n, 0, sums);
            if (!holds_points)
                redo_panel(args, job.batch, m, end, n, input, sums, own_filter);
        }
    }
}
