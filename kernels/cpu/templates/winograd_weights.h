/* The gradient of the filters. At each point it is a matrix product: m is the filters, n the
 * channels, and k the patches. A block's results wait in the workspace while all patches go by. */
TRANSFORM(gradient_sums, GRADIENT, 2, SUMS_DOWN, SUMS_ACROSS)
TRANSFORM(taps_of, WEIGHTS, POINTS_ACROSS, TAPS_DOWN, TAPS_ACROSS)

/* As transform_input, from the outputs of each patch to [sum][patch][filter]. */
NOINLINE void transform_gradient(ARGS, kg_int group, kg_int first, kg_int end, kg_int from,
                                 kg_int filters, int pass, float *points) {
    ALIGNED float staged[2][STAGED_PIXELS][STAGED_CHANNELS];
    const kg_int pitch = GRADIENT_PITCH, point = GRADIENT_POINT, width = 2 * PATCH_COLUMNS;
    ROLLED for (kg_int m = 0; m < filters; m += STAGED_CHANNELS) {
        kg_int depth = least(STAGED_CHANNELS, filters - m);
        ROLLED for (kg_int patch = first; patch < end;) {
            struct stretch s = stretch_at(args, patch, end, STAGED_PIXELS / 2);
            kg_int pixel = 2 * ((s.image * PATCH_ROWS + s.row) * width + s.column);
            ROLLED for (int y = 0; y < 2; y++) {
                RIGHT(pack)
                (args, group, pixel + y * width, 2 * s.count, from + m, depth, staged[y][0]);
            }
            ROLLED for (int i = 0; i < s.count; i++, patch++) {
                ROLLED for (int c = 0; c < depth; c += LANES) {
                    float *to = points + (patch - first) * pitch + m + c;
                    if (LIKELY(pass == BY_POINTS))
                        gradient_sums(staged[0][2 * i] + c, STAGED_PIXELS * STAGED_CHANNELS,
                                      STAGED_CHANNELS, to, point);
                    else
                        *(vf32 *)to = *(const vf32 *)(staged[pass / 2][2 * i + pass % 2] + c);
                }
            }
        }
    }
}

NOINLINE void multiply_point(ARGS, const float *a, const float *b, float *to, kg_int rows,
                             kg_int steps, int is_first) {
    const kg_int bytes = ROWS * VECTORS * sizeof(vf32);
    struct fetch sums = {(const char *)to, rows, 1, bytes, bytes};
    multiply_panel(a, 1, GRADIENT_PITCH, b, INPUT_PITCH, (vf32 *)to, rows, steps, is_first, &sums);
}

/* From [point][panel][filter][COLUMNS], for `rows` filters from `m` and `columns` channels from
 * `n`. Returns whether the results were finite. */
NOINLINE int transform_sums(ARGS, const struct job *job, kg_int m, kg_int rows, kg_int n,
                            kg_int columns, int is_plain, const float *points) {
    ALIGNED vf32 taps[TAPS + 1];
    vf32 total = {0};
    ROLLED for (kg_int r = 0; r < rows; r++) {
        ROLLED for (kg_int c = 0; c < columns; c += LANES) {
            const float *from = points + (c / COLUMNS * BLOCK_M + r) * COLUMNS + c % COLUMNS;
            if (LIKELY(!is_plain))
                taps_of(from, POINTS_ACROSS * SUMS_POINT, SUMS_POINT, (float *)taps, LANES);
            else
                copy_taps(from, TAPS_ACROSS * SUMS_POINT, SUMS_POINT, (float *)taps, LANES, 1);
            vf32 sum = taps[0];
            UNROLLED for (int tap = 1; tap < TAPS; tap++) sum += taps[tap];
            total += choose(LANE_INDEX < (int)(columns - c), sum, (vf32){0});
            RESULT(deliver)
            (args, (float *)taps, LANES, job->slice, job->batch, TAPS * (m + r), TAPS, n + c,
             least(LANES, columns - c));
        }
    }
    return is_finite(total);
}

/* One pass over the job's patches. */
NOINLINE void add_patches(ARGS, const struct job *job, kg_int m, kg_int rows, kg_int n,
                          kg_int columns, int pass, float *input, float *sums) {
    float *gradient = input + POINTS * INPUT_POINT;
    const int is_plain = pass != BY_POINTS;
    for (kg_int k = job->k; k < job->k_end; k += BLOCK_K) {
        kg_int end = least(k + BLOCK_K, job->k_end);
        transform_input(args, job->batch, k, end, n, columns, pass, input);
        transform_gradient(args, job->batch, k, end, m, rows, pass, gradient);
        ROLLED for (int point = 0; point < (is_plain ? TAPS : POINTS); point++) {
            ROLLED for (kg_int c = 0; c < columns; c += COLUMNS) {
                multiply_point(args, gradient + (is_plain ? 0 : sum_of(point)) * GRADIENT_POINT,
                               input + point * INPUT_POINT + c,
                               sums + point * SUMS_POINT + c * BLOCK_M, rows, end - k,
                               k == job->k && pass <= 0);
            }
        }
    }
}

INLINE void run_block(ARGS, const struct job *job, kg_int m, kg_int n, float *input) {
    float *sums = input + POINTS * INPUT_POINT + SUMS * GRADIENT_POINT;
    kg_int rows = least(BLOCK_M, job->m_end - m), columns = least(BLOCK_N, job->n_end - n);
    add_patches(args, job, m, rows, n, columns, BY_POINTS, input, sums);
    if (transform_sums(args, job, m, rows, n, columns, 0, sums))
        return;
    ROLLED for (int pass = 0; pass < OUTPUTS; pass++) {
        add_patches(args, job, m, rows, n, columns, pass, input, sums);
    }
    transform_sums(args, job, m, rows, n, columns, 1, sums);
}

INLINE void SCOPED(run_job)(ARGS, struct job job, int part) {
    float *scratch = (float *)((char *)args->workspace + SCRATCH) + (kg_int)part * SCRATCH_WORDS;
    for (kg_int m = job.m; m < job.m_end; m += BLOCK_M)
        for (kg_int n = job.n; n < job.n_end; n += BLOCK_N)
            run_block(args, &job, m, n, scratch);
}
