/* Copies b to the workspace as sums, with its lanes side by side. */
ENTRY void SCOPED(kgen_pack)(const struct arguments *args, int part, int parts) {
    int *to = (int *)((char *)args->workspace + PACKED_AT);
    ROLLED for (kg_int row = 0; row < BATCH_SIZE; row++, to += N_SIZE) {
        const char *from = AT(args->operands[B_OPERAND], B_BASE + B_BATCH(row), B_DTYPE);
        ROLLED for (kg_int n = 0; n < N_SIZE; n++) {
            to[n] = ((vi32)load_splat(AT(from, B_N(n), B_DTYPE), B_DTYPE))[0];
        }
    }
}
