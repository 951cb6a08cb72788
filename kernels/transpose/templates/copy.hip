/* Copies runs with no shared memory. Threads follow the result's order, VECTOR elements each. */
#define BYTES (VECTOR * ELEMENT_BYTES)
#define RUN_VECTORS ((K_SIZE + VECTOR - 1) / VECTOR)

KG_KERNEL(THREADS) kgen_copy(arguments given) {
    const arguments *args = &given;
    unsigned words[STEPS][KG_WORDS(BYTES)];
    char *targets[STEPS];
    KG_UNROLL
    for (int step = 0; step < STEPS; step++) {
        kg_int i = (kg_block() * STEPS + step) * THREADS + kg_thread();
        kg_int k = KG_MOD(i, RUN_VECTORS) * VECTOR, run = KG_DIV(i, RUN_VECTORS);
        kg_int m = KG_MOD(run, M_SIZE), row = KG_DIV(run, M_SIZE);
        kg_int n = KG_MOD(row, N_SIZE), batch = KG_DIV(row, N_SIZE);
        targets[step] = nullptr;
        if (batch >= BATCH_SIZE)
            continue;
        const char *from = (const char *)args->operands[A_OPERAND] +
                           (long long)(A_BATCH(batch) + A_N(n) + A_M(m) + A_K(k)) * ELEMENT_BYTES;
        char *to = (char *)args->operands[OUT_OPERAND] +
                   (long long)(OUT_BATCH(batch) + OUT_N(n) + OUT_M(m) + OUT_K(k)) * ELEMENT_BYTES;
        if (!RAGGED || k + VECTOR <= K_SIZE) {
            kg_load<BYTES>(from, words[step]);
            targets[step] = to;
            continue;
        }
        KG_NO_UNROLL
        for (int at = 0; at < K_SIZE - k; at++) {
            unsigned bits;
            kg_load<ELEMENT_BYTES>(from + at * ELEMENT_BYTES, &bits);
            kg_store<ELEMENT_BYTES>(to + at * ELEMENT_BYTES, &bits);
        }
    }
    KG_UNROLL
    for (int step = 0; step < STEPS; step++)
        if (targets[step])
            kg_store<BYTES>(targets[step], words[step]);
}
