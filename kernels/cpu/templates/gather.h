/* Reads an operand as vectors, whatever its axes and bounds. It is view A, renamed so that the
 * lanes of a vector lie along index N and successive vectors along index K.
 *
 * Both indices are cut into pieces that are straight lines in memory, so that the innermost loop
 * only adds: N into runs, and K into sweeps along one axis, whose values are SWEEP_PERIOD apart. */
struct SCOPED(sweep) {
    kg_int offset, positions[3];
    int first, count;
};

/* Covers `count` values from `k`; returns the number of sweeps. */
INLINE int SCOPED(plan_sweeps)(ARGS, kg_int batch, kg_int k, int count,
                               struct SCOPED(sweep) * sweeps) {
    int made = 0;
    for (int start = 0; start < least(SWEEP_PERIOD, count); start++) {
        for (kg_int first = start, length; first < count; first += length * SWEEP_PERIOD) {
            kg_int i = k + first;
            length = KG_DIV(count - first + SWEEP_PERIOD - 1, SWEEP_PERIOD);
            if (K_AXES > 1)
                length = least(length, SWEEP_LEFT(i));
            sweeps[made++] =
                (struct SCOPED(sweep)){A_BASE + A_BATCH(batch) + A_K(i),
                                       {A_BOUND0_BASE + A_BOUND0_BATCH(batch) + A_BOUND0_K(i),
                                        A_BOUND1_BASE + A_BOUND1_BATCH(batch) + A_BOUND1_K(i),
                                        A_BOUND2_BASE + A_BOUND2_BATCH(batch) + A_BOUND2_K(i)},
                                       first,
                                       length};
            if (K_AXES <= 1)
                return 1;
        }
    }
    return made;
}

typedef POSITION SCOPED(positions) VECTOR(sizeof(POSITION) * LANES);

struct SCOPED(run) {
    kg_int origin; /* the offset that lane 0 would have */
    vi32 owned;
    SCOPED(positions) positions[3];
};

/* The run that begins at lane `first` of the vector at `n`; returns the lane after it. */
INLINE int SCOPED(find_run)(ARGS, kg_int n, int first, int lanes, struct SCOPED(run) * run) {
    *run = (struct SCOPED(run)){A_N(n + first) - first * A_N_STEP0};
    int lane = first;
    do {
        kg_int i = n + lane;
        const kg_int starts[] = {A_BOUND0_N(i), A_BOUND1_N(i), A_BOUND2_N(i)};
        const kg_int steps[] = {A_BOUND0_N(1), A_BOUND1_N(1), A_BOUND2_N(1)};
        SCOPED(positions) along = __builtin_convertvector(LANE_INDEX - lane, SCOPED(positions));
        SCOPED(positions) later = __builtin_convertvector(LANE_INDEX >= lane, SCOPED(positions));
        UNROLLED for (int j = 0; j < A_BOUNDS; j++) {
            run->positions[j] &= ~later;
            run->positions[j] |= later & ((POSITION)starts[j] + along * (POSITION)steps[j]);
        }
#if N_AXES > 1
        lane = least(lane + N_EXTENT0 - N_DIGIT0(i), lanes);
#else
        lane = lanes;
#endif
    } while (lane < lanes && A_N(n + lane) - lane * A_N_STEP0 == run->origin);
    run->owned = (LANE_INDEX >= first) & (LANE_INDEX < lane);
    return lane;
}

/* The lanes of a run that are within bounds after `done` steps of a sweep. */
INLINE vi32 SCOPED(valid_lanes)(ARGS, const struct SCOPED(run) * run, struct SCOPED(sweep) sweep,
                                int done) {
    const kg_int limits[] = {A_BOUND0_LIMIT, A_BOUND1_LIMIT, A_BOUND2_LIMIT};
    const kg_int steps[] = {SWEEP_BOUND0_STEP, SWEEP_BOUND1_STEP, SWEEP_BOUND2_STEP};
    vi32 valid = run->owned;
    UNROLLED for (int j = 0; j < A_BOUNDS; j++) {
        POSITION shift = sweep.positions[j] + done * steps[j];
        valid &= __builtin_convertvector(run->positions[j] + shift < (POSITION)limits[j], vi32);
    }
    return valid;
}

INLINE int SCOPED(within_span)(ARGS, kg_int offset) {
    kg_int last = offset + (LANES - 1) * A_N_STEP0;
    return BELOW(offset, SPAN) & BELOW(last, SPAN);
}

/* A whole vector is read and then masked wherever it lies inside the tensor's span. */
INLINE void SCOPED(copy_sweep)(ARGS, const struct SCOPED(run) * run, struct SCOPED(sweep) sweep,
                               int merge, float *to, kg_int stride) {
    const void *tensor = args->operands[A_OPERAND];
    kg_int offset = run->origin + sweep.offset;
    to += sweep.first * stride;
    if (LIKELY(SCOPED(within_span)(args, offset) &
               SCOPED(within_span)(args, offset + (sweep.count - 1) * SWEEP_STEP))) {
        for (int i = 0; i < sweep.count; i++, offset += SWEEP_STEP, to += SWEEP_PERIOD * stride) {
            vi32 lanes = (vi32)load_stepped(AT(tensor, offset, A_DTYPE), A_N_STEP0, A_DTYPE);
            lanes &= SCOPED(valid_lanes)(args, run, sweep, i);
            *(vi32 *)to = merge ? *(vi32 *)to | lanes : lanes;
        }
        return;
    }
    for (int i = 0; i < sweep.count; i++, offset += SWEEP_STEP, to += SWEEP_PERIOD * stride) {
        vi32 valid = SCOPED(valid_lanes)(args, run, sweep, i);
        const void *from = AT(tensor, offset, A_DTYPE);
        vi32 lanes = SCOPED(within_span)(args, offset)
                         ? (vi32)load_stepped(from, A_N_STEP0, A_DTYPE) & valid
                         : (vi32)load_where(from, A_N_STEP0, valid, A_DTYPE);
        *(vi32 *)to = merge ? *(vi32 *)to | lanes : lanes;
    }
}

/* Writes one vector for each value that the sweeps cover, `stride` words apart: `lanes` elements
 * from `n`, then zeros. */
INLINE void SCOPED(gather)(ARGS, const struct SCOPED(sweep) * sweeps, int sweep_count, kg_int n,
                           int lanes, float *to, kg_int stride) {
    int lane = 0;
    do {
        struct SCOPED(run) run;
        int merge = N_AXES > 1 && lane > 0;
        lane = SCOPED(find_run)(args, n, lane, lanes, &run);
        for (int s = 0; s < sweep_count; s++)
            SCOPED(copy_sweep)(args, &run, sweeps[s], merge, to, stride);
    } while (N_AXES > 1 && lane < lanes);
}
