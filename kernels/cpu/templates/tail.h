/* The last TAIL columns, which would fill at most half a vector. Their lanes hold FOLD steps of k
 * for each column instead, and are added together at the end. */
#define TAIL_LANE (TAIL_AT ? LANES - TAIL : 0) /* where they lie in the last vector of b */
#define TAIL_COLUMN(l) (TAIL_LANE + (l / FOLD < TAIL ? l / FOLD : 0))
#define FIRST_FOLD(l) (l % FOLD)
#define TAIL_SUM(l) (l % (LANES / FOLD) * FOLD)

/* Gives one vector for each FOLD steps of a block. */
INLINE const vf32 *SCOPED(fold_b)(ARGS, kg_int batch, char *scratch, kg_int k, kg_int depth) {
    vf32 *folded = (vf32 *)(scratch + TAIL_SCRATCH);
#if PACK_B
    RIGHT(pack)(args, batch, TAIL_AT, TAIL, k, depth, (float *)folded);
    const char *from = (const char *)folded;
#else
    const char *from = RIGHT(place)(args, batch, TAIL_AT - TAIL_LANE, k);
#endif
    ROLLED for (kg_int first = 0; first < depth; first += FOLD) {
        kg_int start = most(least(first, depth - FOLD), 0);
        vi32 words = {0};
        UNROLLED for (int i = 0; i < FOLD; i++) {
            if (start + i < first || start + i >= depth)
                continue;
            vf32 row = load(from + (start + i) * B_STEP_BYTES, PACK_B ? KG_F32 : B_TYPE);
            words |= (vi32)SHUFFLE(row, row, TAIL_COLUMN) & (LANE_INDEX % FOLD == i);
        }
        folded[KG_DIV(first, FOLD)] = (vf32)words;
    }
    return folded;
}

/* The last steps are moved back to end with the block, and drop what they see again. A masked load
 * would do, but takes hundreds of cycles beside a page that is not mapped. */
INLINE vf32 SCOPED(last_fold)(const float *row, kg_int steps) {
    if (steps < FOLD) {
        vi32 few = load_bytes(row, 4 * steps);
        return (vf32)SHUFFLE(few, few, FIRST_FOLD);
    }
    vi32 is_fresh = LANE_INDEX % FOLD >= (int)(FOLD - KG_MOD(steps, FOLD));
    return (vf32)((vi32)load_repeated(row + steps - FOLD, FOLD) & is_fresh);
}

/* Rows [m, m_end), which begin at `a`. Between blocks of k their sums are in `waiting`. */
INLINE void SCOPED(run_tail)(ARGS, const struct SCOPED(tile) * tile, const char *a, const vf32 *b,
                             kg_int m, kg_int m_end, vf32 *waiting) {
    const kg_int steps = STEPS ? STEPS : tile->steps, whole = KG_DIV(steps, FOLD);
#define EACH_ROW UNROLLED for (int r = 0; r < TAIL_ROWS; r++)
    ROLLED for (; m < m_end; m += TAIL_ROWS, a += TAIL_ROWS * A_ROW_BYTES, waiting += TAIL_ROWS) {
        const int rows = least(TAIL_ROWS, m_end - m);
        const float *words[TAIL_ROWS];
        ALIGNED vf32 sums[TAIL_ROWS], results[TAIL_ROWS + 1];
        EACH_ROW words[r] = (const float *)(a + least(r, rows - 1) * A_ROW_BYTES);
        EACH_ROW sums[r] = ONE_BLOCK_OF_K || tile->is_first || r >= rows ? (vf32){0} : waiting[r];
        ROLLED for (kg_int i = 0; i < whole; i++) {
            EACH_ROW sums[r] =
                multiply_add(sums[r], load_repeated(words[r] + i * FOLD, FOLD), b[i]);
        }
        if (steps > whole * FOLD)
            EACH_ROW sums[r] = multiply_add(sums[r], SCOPED(last_fold)(words[r], steps), b[whole]);
        if (!ONE_BLOCK_OF_K && !tile->is_last) {
            EACH_ROW if (r < rows) waiting[r] = sums[r];
            continue;
        }
        EACH_ROW {
            vf32 sum = add_neighbours(sums[r], FOLD);
            results[r] = SHUFFLE(sum, sum, TAIL_SUM);
            if (ALWAYS_PUTS && r < rows)
                RESULT(finish_run)(args, results[r], tile->batch, m + r, TAIL_AT, TAIL);
        }
        if (!ALWAYS_PUTS)
            RESULT(deliver)
        (args, (float *)results, LANES, tile->slice, tile->batch, m, rows, TAIL_AT, TAIL);
    }
#undef EACH_ROW
}
