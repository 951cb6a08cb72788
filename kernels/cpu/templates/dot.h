/* Dot products, for operands that are both contiguous in k: the lanes lie along k, nothing is
 * packed, and each sum is added across its lanes at the end. The rows of a stay in the cache while
 * the columns of b go by once. */

/* Adds the words at `k` that `wanted` keeps. */
INLINE void SCOPED(dot_step)(vf32 sums[ROWS][COLUMNS], const char *const a[ROWS],
                             const char *const b[COLUMNS], kg_int k, vi32 wanted) {
    vf32 right[COLUMNS];
    UNROLLED for (int c = 0; c < COLUMNS; c++) {
        right[c] = (vf32)((vi32)load_words(AT(b[c], k, B_TYPE), B_TYPE) & wanted);
        if (PREFETCH)
            __builtin_prefetch(AT(b[c], k, B_TYPE) + PREFETCH);
    }
    UNROLLED for (int r = 0; r < ROWS; r++) {
        vf32 left = (vf32)((vi32)load_words(AT(a[r], k, A_TYPE), A_TYPE) & wanted);
        UNROLLED for (int c = 0; c < COLUMNS; c++) {
            sums[r][c] = multiply_add(sums[r][c], left, right[c]);
        }
    }
}

/* Leaves the unreduced sum of row r and column c at lanes[r][c]. */
NOINLINE void SCOPED(dot_tile)(ARGS, const struct job *job, kg_int m, kg_int n,
                               vf32 (*lanes)[LANES], int column) {
    const char *a[ROWS], *b[COLUMNS];
    vf32 sums[ROWS][COLUMNS];
    UNROLLED for (int c = 0; c < COLUMNS; c++) {
        b[c] = RIGHT(place)(args, job->batch, least(n + c, N_SIZE - 1), 0);
    }
    UNROLLED for (int r = 0; r < ROWS; r++) {
        a[r] = LEFT(place)(args, job->batch, least(m + r, M_SIZE - 1), 0);
        UNROLLED for (int c = 0; c < COLUMNS; c++) sums[r][c] = (vf32){0};
    }

    kg_int k = SPLIT_K > 1 ? job->k : 0, end = SPLIT_K > 1 ? job->k_end : K_SIZE;
    ROLLED for (; k + GROUP * LANES <= end; k += GROUP * LANES) {
        SCOPED(dot_step)(sums, a, b, k, splat_int(-1));
    }
    if (k < end) {
        /* The last step is moved back to end with k, and drops what it sees again. */
        int repeated = k + GROUP * LANES - end;
        vi32 wanted = LANE_INDEX * GROUP >= repeated;
        if (GROUP == 2)
            wanted |= (LANE_INDEX * 2 + 1 == repeated) & -0x10000;
        SCOPED(dot_step)(sums, a, b, end - GROUP * LANES, wanted);
    }
    UNROLLED for (int r = 0; r < ROWS; r++) {
        UNROLLED for (int c = 0; c < COLUMNS; c++) lanes[r][column + c] = sums[r][c];
    }
}

/* Lane l of the result is the sum across vector l. */
#define EVEN_LANES(l) (2 * l)
#define ODD_LANES(l) (2 * l + 1)
INLINE vf32 SCOPED(sum_across)(const vf32 vectors[LANES]) {
    vf32 sums[LANES];
    UNROLLED for (int l = 0; l < LANES; l++) sums[l] = vectors[l];
    UNROLLED for (int count = LANES / 2; count > 0; count /= 2) {
        UNROLLED for (int l = 0; l < count; l++) {
            sums[l] = add_sums(SHUFFLE(sums[2 * l], sums[2 * l + 1], EVEN_LANES),
                               SHUFFLE(sums[2 * l], sums[2 * l + 1], ODD_LANES));
        }
    }
    return sums[0];
}

INLINE void SCOPED(run_job)(ARGS, struct job job, int part) {
    /* As many columns as one vector of results can hold. */
    const int breadth = LANES / COLUMNS * COLUMNS;
    ALIGNED vf32 lanes[ROWS][LANES], sums[ROWS + 1];
    __builtin_memset(lanes, 0, sizeof lanes);
    for (kg_int n = job.n; n < job.n_end; n += breadth) {
        int columns = least(breadth, job.n_end - n);
        for (kg_int m = job.m; m < job.m_end; m += ROWS) {
            int rows = least(ROWS, job.m_end - m);
            ROLLED for (int c = 0; c < columns; c += COLUMNS) {
                SCOPED(dot_tile)(args, &job, m, n + c, lanes, c);
            }
            ROLLED for (int r = 0; r < rows; r++) sums[r] = SCOPED(sum_across)(lanes[r]);
            RESULT(deliver)(args, (float *)sums, LANES, job.slice, job.batch, m, rows, n, columns);
        }
    }
}
