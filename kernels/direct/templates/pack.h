/* Copies b to the workspace as sums, with its lanes side by side. */
#define MOST_TAPS 128

/* Where each lane's taps lie together, as a depthwise filter's do, squares of them are transposed.
 * Returns whether they do. */
INLINE int SCOPED(pack_squares)(ARGS, float *to) {
    if (N_SIZE < LANES || BATCH_SIZE > MOST_TAPS)
        return 0;
    kg_int offsets[MOST_TAPS], low = 0, high = 0;
    ROLLED for (kg_int row = 0; row < BATCH_SIZE; row++) {
        offsets[row] = B_BATCH(row);
        low = least(low, offsets[row]);
        high = most(high, offsets[row]);
    }
    if (high - low >= BATCH_SIZE)
        return 0;
    ROLLED for (kg_int done = 0; done < N_SIZE; done += LANES) {
        kg_int n = least(done, N_SIZE - LANES);
        ALIGNED vf32 taps[MOST_TAPS];
        ROLLED for (kg_int tap = low; tap <= high; tap += LANES) {
            vf32 square[LANES];
            UNROLLED for (int l = 0; l < LANES; l++) {
                square[l] =
                    load_first(AT(args->operands[B_OPERAND], B_BASE + B_N(n + l) + tap, B_DTYPE),
                               least(LANES, high + 1 - tap), B_DTYPE);
            }
            store_transposed((float *)(taps + (tap - low)), LANES, square);
        }
        ROLLED for (kg_int row = 0; row < BATCH_SIZE; row++) {
            *(vf32 *)(to + row * N_SIZE + n) = taps[offsets[row] - low];
        }
    }
    return 1;
}

ENTRY void SCOPED(kgen_pack)(const struct arguments *given, int part, int parts) {
    HOLD_ARGS(given);
    int *to = (int *)((char *)args->workspace + PACKED_AT);
    /* Without masked loads, the short rows of a square cost more than they save. */
    if ((X86 == 512 || (X86 && SIZE_OF(B_DTYPE) == 4)) && SCOPED(pack_squares)(args, (float *)to))
        return;
    ROLLED for (kg_int row = 0; row < BATCH_SIZE; row++, to += N_SIZE) {
        const char *from = AT(args->operands[B_OPERAND], B_BASE + B_BATCH(row), B_DTYPE);
        ROLLED for (kg_int n = 0; n < N_SIZE; n++) {
            to[n] = ((vi32)load_splat(AT(from, B_N(n), B_DTYPE), B_DTYPE))[0];
        }
    }
}
