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
                         i % K_BLOCKS * BLOCK_K, shared_filter(args, i));
}
#endif

NOINLINE void multiply_point(ARGS, const float *a, const float *b, vf32 *to, kg_int rows,
                             kg_int steps, int is_first, struct fetch *next) {
    multiply_panel(a, INPUT_PITCH, 1, b, COLUMNS, to, rows, steps,
                   (K_BLOCKS == 1 && POINTS == SUMS) || is_first, next);
}

/* The filters that follow those from `n` and `k`, whose points are at `filter`. It guesses that
 * the tensor has no gaps; a wrong guess only fetches in vain. */
INLINE struct fetch plan_fetch(ARGS, kg_int group, kg_int n, kg_int k, const float *filter) {
    const kg_int tiles = POINTS * BLOCK_M / ROWS, rows = (TAPS_OUTERMOST ? TAPS : 1) * COLUMNS;
    if (SHARE_FILTER)
        return (struct fetch){(const char *)(filter + FILTER_POINT), POINTS * BLOCK_K,
                              CEIL_DIV(POINTS * BLOCK_K, tiles), 4 * COLUMNS, 4 * COLUMNS};
    n += k + BLOCK_K < K_SIZE ? 0 : COLUMNS;
    k = k + BLOCK_K < K_SIZE ? k + BLOCK_K : 0;
    const char *first = RIGHT(place)(args, group, n, TAPS_OUTERMOST ? k : TAPS * k);
    const kg_int bytes = (TAPS_OUTERMOST ? 1 : TAPS) * BLOCK_K * SIZE_OF(B_TYPE);
    return (struct fetch){first, TURNED ? 0 : rows, CEIL_DIV(rows, tiles), bytes,
                          (TAPS_OUTERMOST ? 1 : TAPS) * K_SIZE * SIZE_OF(B_TYPE)};
}

INLINE void SCOPED(run_job)(ARGS, struct job job, int part) {
    float *input = (float *)((char *)args->workspace + SCRATCH) + (kg_int)part * SCRATCH_WORDS;
    float *sums = input + POINTS * INPUT_POINT, *filter = sums + SUMS * SUMS_POINT;
    for (kg_int m = job.m; m < job.m_end; m += BLOCK_M) {
        kg_int end = least(m + BLOCK_M, job.m_end);
        transform_input(args, job.batch, m, end, 0, K_SIZE, input);
        for (kg_int n = job.n; n < job.n_end; n += COLUMNS) {
            for (kg_int k = 0; k < K_SIZE; k += BLOCK_K) {
                if (SHARE_FILTER)
                    filter = shared_filter(args, (job.batch * PANELS + n / COLUMNS) * K_BLOCKS +
                                                     k / BLOCK_K);
                else
                    transform_filter(args, job.batch, n, k, filter);
                struct fetch next = plan_fetch(args, job.batch, n, k, filter);
                ROLLED for (int point = 0; point < POINTS; point++) {
                    multiply_point(args, input + point * INPUT_POINT + k,
                                   filter + point * FILTER_POINT,
                                   (vf32 *)(sums + sum_of(point) * SUMS_POINT), end - m,
                                   least(BLOCK_K, K_SIZE - k), k == 0 && begins_sum(point), &next);
                }
            }
            transform_output(args, job.batch, m, end, n, sums);
        }
    }
}
