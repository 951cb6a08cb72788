/* Stores results, after epilogue.h. The views hold neither a nor b, so an axis of N is as long as
 * the others allow. Where k is cut into slices, the sums wait in the workspace for a second launch,
 * which adds them in order. */
INLINE char *SCOPED(out)(ARGS, kg_int batch, kg_int m, kg_int n) {
    return AT(args->operands[OUT_OPERAND], OUT_BASE + OUT_BATCH(batch) + OUT_M(m) + OUT_N(n),
              OUT_DTYPE);
}

/* How many columns from `n` lie along one axis. */
INLINE kg_int SCOPED(run_from)(ARGS, kg_int n) {
#if N_AXES > 1
    return N_EXTENT0 - N_DIGIT0(n);
#else
    return N_SIZE - n;
#endif
}

/* Whether `put` can write these columns, the last vector of which is moved back to end with them.
 * That writes some results twice, which is wrong only where they are also c. */
INLINE int SCOPED(can_put)(ARGS, kg_int n, kg_int columns) {
    kg_int first = n + least(0, columns - LANES);
    return OUT_N_STEP0 == 1 && !OUT_BOUNDS && !SLICED && N_SIZE >= LANES &&
           !(HAS_C && columns % LANES) &&
           (N_AXES == 1 || SCOPED(run_from)(args, first) >= n + columns - first);
}

INLINE void SCOPED(put)(ARGS, vf32 sums, kg_int batch, kg_int m, kg_int n, kg_int skip) {
    store(AT(SCOPED(out)(args, batch, m, n), skip, OUT_DTYPE),
          SCOPED(epilogue)(args, sums, batch, m, n, skip, LANES), OUT_DTYPE);
}

INLINE int SCOPED(is_inside)(ARGS, kg_int batch, kg_int m, kg_int n, int lane) {
#define HOLDS(bound)                                                                               \
    BELOW(bound##_BASE + bound##_BATCH(batch) + bound##_M(m) + bound##_N(n) + lane * bound##_N(1), \
          bound##_LIMIT)
    return HOLDS(OUT_BOUND0) && HOLDS(OUT_BOUND1) && HOLDS(OUT_BOUND2);
#undef HOLDS
}

/* Up to LANES columns along one axis. */
INLINE void SCOPED(finish_run)(ARGS, vf32 sums, kg_int batch, kg_int m, kg_int n, int count) {
    int first = 0, end = count;
    while (OUT_BOUNDS && first < end && !SCOPED(is_inside)(args, batch, m, n, first))
        first++;
    while (OUT_BOUNDS && first < end && !SCOPED(is_inside)(args, batch, m, n, end - 1))
        end--;
    vf32 values = SCOPED(epilogue)(args, sums, batch, m, n, 0, count);
    if (OUT_N_STEP0 == 1 && first == 0)
        store_first(SCOPED(out)(args, batch, m, n), values, end, OUT_DTYPE);
    else
        store_stepped(SCOPED(out)(args, batch, m, n), OUT_N_STEP0, values, first, end, OUT_DTYPE);
}

/* Rows of sums are `stride` apart, and a vector can be read from any of them. */
NOINLINE void SCOPED(finish)(const struct arguments *given, const float *sums, kg_int stride,
                             kg_int batch, kg_int m, int rows, kg_int n, int columns) {
    HOLD_ARGS(given);
    for (int done = 0, count; done < columns; done += count) {
        count = least(least(LANES, columns - done), SCOPED(run_from)(args, n + done));
        if (count == LANES && SCOPED(can_put)(args, n + done, LANES)) {
            ROLLED for (int r = 0; r < rows; r++) {
                SCOPED(put)
                (args, *(const vf32 *)(sums + r * stride + done), batch, m + r, n + done, 0);
            }
            continue;
        }
        ROLLED for (int r = 0; r < rows; r++) {
            SCOPED(finish_run)
            (args, *(const vf32 *)(sums + r * stride + done), batch, m + r, n + done, count);
        }
    }
}

#if SLICED
INLINE float *SCOPED(partial)(ARGS, kg_int slice, kg_int batch, kg_int m, kg_int n) {
    return (float *)((char *)args->workspace + PARTIALS) +
           ((slice * BATCH_SIZE + batch) * M_SIZE + m) * N_SIZE + n;
}

/* With no slice at all, which is an empty k, this is the only launch. */
ENTRY void SCOPED(kgen_sum)(ARGS, int part, int parts) {
    enum { STRETCH = 32 * LANES };
    ALIGNED vf32 sums[STRETCH / LANES + 1] = {{0}};
    kg_int pieces = CEIL_DIV(N_SIZE, STRETCH), total = pieces * BATCH_SIZE * M_SIZE;
    kg_int end = share_start(total, part + 1, parts);
    for (kg_int i = share_start(total, part, parts); i < end; i++) {
        kg_int n = KG_MOD(i, pieces) * STRETCH, row = KG_DIV(i, pieces);
        kg_int m = KG_MOD(row, M_SIZE), batch = KG_DIV(row, M_SIZE);
        int columns = least(STRETCH, N_SIZE - n);
        for (kg_int slice = 0; slice < SLICES; slice++) {
            const vf32 *partial = (const vf32 *)SCOPED(partial)(args, slice, batch, m, n);
            for (int v = 0; v * LANES < columns; v++)
                sums[v] = slice ? add_sums(sums[v], partial[v]) : partial[v];
        }
        SCOPED(finish)(args, (float *)sums, 0, batch, m, 1, n, columns);
    }
}
#endif

/* Takes the sums of one slice of k, for up to LANES columns. */
INLINE void SCOPED(deliver)(ARGS, const float *sums, kg_int stride, kg_int slice, kg_int batch,
                            kg_int m, int rows, kg_int n, int columns) {
#if SLICED
    ROLLED for (int r = 0; r < rows; r++) {
        store_first(SCOPED(partial)(args, slice, batch, m + r, n),
                    *(const vf32 *)(sums + r * stride), columns, KG_F32);
    }
#else
    SCOPED(finish)(args, sums, stride, batch, m, rows, n, columns);
#endif
}
