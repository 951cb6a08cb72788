/* Lets a tile read a panel of b from the tensor and pack it as it goes, after gather.h. A line is a
 * sweep in which the whole panel is contiguous and the same lanes are padding, such as one tap of a
 * convolution across the channels. */
struct SCOPED(line) {
    vi32 valid[PANEL_COLUMNS / LANES];
    const char *from;
    int first, count;
};

/* How far apart a line's values of k are, and the bytes between them. */
INLINE kg_int SCOPED(line_period)(ARGS) {
    return SWEEP_PERIOD;
}

INLINE kg_int SCOPED(line_bytes)(ARGS) {
    return SWEEP_STEP * SIZE_OF(A_DTYPE);
}

INLINE vf32 SCOPED(load_line)(const struct SCOPED(line) * line, const char *from, int v) {
    vi32 lanes = (vi32)load(AT(from, v * LANES, A_DTYPE), A_DTYPE);
    return (vf32)(A_BOUNDS ? lanes & line->valid[v] : lanes);
}

/* Covers `depth` values from `k` of the whole panel at `n`; returns the number of lines, or 0
 * where it cannot be done. */
INLINE int SCOPED(plan_lines)(ARGS, kg_int batch, kg_int n, kg_int k, kg_int depth,
                              struct SCOPED(line) lines[MAX_LINES]) {
    if (!SWEEP_IS_OUTERMOST || SWEEP_PERIOD > MAX_LINES || SWEEP_BOUND0_STEP || SWEEP_BOUND1_STEP ||
        SWEEP_BOUND2_STEP)
        return 0;
    /* Lines add k in another order, so keep them off the columns that the last vector repeats. */
    if (K_AXES > 1 && N_SIZE % LANES && n + PANEL_COLUMNS > N_SIZE - LANES)
        return 0;

    struct SCOPED(sweep) sweeps[K_AXES > 1 ? MAX_LINES : 1];
    int count = SCOPED(plan_sweeps)(args, batch, k, depth, sweeps);
    kg_int origin = A_N(n);
    ROLLED for (int s = 0; s < count; s++) {
        kg_int first = origin + sweeps[s].offset, last = first + (sweeps[s].count - 1) * SWEEP_STEP;
        if (A_BOUNDS && !(least(first, last) >= 0 && most(first, last) + PANEL_COLUMNS <= SPAN))
            return 0;
        lines[s].from = AT(args->operands[A_OPERAND], first, A_DTYPE);
        lines[s].first = sweeps[s].first;
        lines[s].count = sweeps[s].count;
    }
    ROLLED for (int v = 0; (N_AXES > 1 || A_BOUNDS) && v < PANEL_COLUMNS / LANES; v++) {
        struct SCOPED(run) run;
        if (SCOPED(find_run)(args, n + v * LANES, 0, LANES, &run) < LANES ||
            run.origin != origin + v * LANES)
            return 0;
        ROLLED for (int s = 0; A_BOUNDS && s < count; s++) {
            lines[s].valid[v] = SCOPED(valid_lanes)(args, &run, sweeps[s], 0);
        }
    }
    return K_AXES > 1 ? count : 1;
}
