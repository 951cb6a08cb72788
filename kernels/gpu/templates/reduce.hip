/* Adds up the splits of k, always in the same order, and finishes the result. REDUCE_WAYS threads
 * share each run, since a result that is worth splitting is too small to fill the device. */
KG_ROOMY_KERNEL(REDUCE_THREADS) SCOPED(kgen_reduce)(const struct arguments arguments) {
    constexpr int BLOCK_RUNS = REDUCE_THREADS / REDUCE_WAYS;
    const struct arguments *args = &arguments;
    int thread = kg_thread(), way = thread / BLOCK_RUNS;
    kg_int place = (kg_block() * BLOCK_RUNS + thread % BLOCK_RUNS) * OUT_VECTOR;
    bool active = place < (kg_int)BATCH_SIZE * M_SIZE * N_SIZE;

    sum_type sums[OUT_VECTOR] = {};
#pragma unroll 4
    for (kg_int split = way; split < (active ? SPLITS : 0); split += REDUCE_WAYS) {
        unsigned words[OUT_VECTOR];
        kg_load<SUM_BYTES>(partial_at(args, split, place), words);
        KG_UNROLL
        for (int at = 0; at < OUT_VECTOR; at++)
            sums[at] += kg_bit_cast<sum_type>(words[at]);
    }
    if constexpr (REDUCE_WAYS > 1) {
        sum_type *shared = (sum_type *)kg_shared + thread;
        KG_UNROLL
        for (int at = 0; at < OUT_VECTOR; at++)
            shared[at * REDUCE_THREADS] = sums[at];
        kg_barrier();
        for (int other = 1; other < (way == 0 ? REDUCE_WAYS : 0); other++) {
            KG_UNROLL
            for (int at = 0; at < OUT_VECTOR; at++)
                sums[at] += shared[at * REDUCE_THREADS + other * BLOCK_RUNS];
        }
    }
    if (!active || way > 0)
        return;

    kg_int line = KG_DIV(place, N_SIZE), batch = KG_DIV(line, M_SIZE);
    out_row row;
    out_column column;
    out_run run;
    row.locate(args, batch, KG_MOD(line, M_SIZE));
    column.locate(args, batch, KG_MOD(place, N_SIZE));
    run.load(args, row, column);
    run.store(args, row, column, sums);
}
