/* Copies b to the workspace, with its lanes side by side. */
KG_KERNEL(PACK_THREADS) SCOPED(kgen_pack)(arguments given) {
    const arguments *args = &given;
    constexpr int SIZE = KG_SIZE_OF(B_DTYPE);
    kg_int i = kg_block() * PACK_THREADS + kg_thread(), row = KG_DIV(i, N_SIZE);
    if (row >= BATCH_SIZE)
        return;
    long long from = B_BASE + B_BATCH(row) + B_N(i - row * N_SIZE);
    unsigned bits;
    kg_load<SIZE>((const char *)args->operands[B_OPERAND] + from * SIZE, &bits);
    kg_store<SIZE>((char *)args->workspace + PACKED_AT + i * SIZE, &bits);
}
