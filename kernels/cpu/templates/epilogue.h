/* From sums to results: scales, alpha, c, bias and the activation. */
#define LANES_OF(view)                                                                            \
    load_run(                                                                                     \
        AT(args->operands[view##_OPERAND],                                                        \
           view##_BASE + view##_BATCH(batch) + view##_M(m) + view##_N(n) + skip * view##_N_STEP0, \
           view##_DTYPE),                                                                         \
        view##_N_STEP0, count, view##_DTYPE)

/* The results of `count` columns, which begin `skip` after `n` along the same axis. */
INLINE vf32 SCOPED(epilogue)(ARGS, vf32 sums, kg_int batch, kg_int m, kg_int n, kg_int skip,
                             int count) {
#if OUT_DTYPE == KG_I32
#if HAS_C
    sums = add_sums(sums, LANES_OF(C));
#endif
#if HAS_BIAS
    sums = add_sums(sums, LANES_OF(BIAS));
#endif
    return ACTIVATION == KG_RELU ? (vf32)((vi32)sums & ((vi32)sums > 0)) : sums;
#else
    vf32 values = INTEGER_SUMS ? __builtin_convertvector((vi32)sums, vf32) : sums;
#if HAS_SCALE_A
    values *= LANES_OF(SCALE_A);
#endif
#if HAS_SCALE_B
    values *= LANES_OF(SCALE_B);
#endif
#if HAS_ALPHA
    values *= args->alpha;
#endif
#if HAS_C
    values += args->beta * LANES_OF(C);
#endif
#if HAS_BIAS
    values += LANES_OF(BIAS);
#endif
    return activate(values);
#endif
}
#undef LANES_OF
