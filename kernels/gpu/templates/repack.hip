/* Copies an awkward operand into the workspace as aligned rows, padded with zeros. Its innermost
 * axis is n here, and all the others are m. */
KG_KERNEL(REPACK_THREADS) SCOPED(kgen_repack)(const struct arguments arguments) {
    constexpr int SIZE = KG_SIZE_OF(A_DTYPE), VECTOR = 16 / SIZE;
    const struct arguments *args = &arguments;
    kg_int row_vectors = KG_DIV(N_SIZE + VECTOR - 1, VECTOR);
    kg_int vector = kg_block() * REPACK_THREADS + kg_thread();
    kg_int m = KG_DIV(vector, row_vectors), n = KG_MOD(vector, row_vectors) * VECTOR;
    if (m >= M_SIZE)
        return;
    auto from = (const kg_chunk<SIZE> *)args->operands[A_OPERAND] + (A_BASE + A_M(m));
    unsigned words[4] = {};
    KG_UNROLL
    for (int at = 0; at < VECTOR; at++) {
        /* Padding reads the row's last element, so that no load hides behind a branch. */
        unsigned element = from[A_N(KG_MIN(n + at, N_SIZE - 1))];
        words[at * SIZE / 4] |= (n + at < N_SIZE ? element : 0) << at * SIZE % 4 * 8;
    }
    kg_store<16>((char *)args->workspace + REPACK_OFFSET + (long long)vector * 16, words);
}
