/* Writes results in runs of OUT_VECTOR along n. What depends on n alone is worked out once as an
 * out_column, and what depends on m alone as an out_row. M_LEFT and N_LEFT give how many elements
 * of the innermost axis exist from a place on; none where it is padding. */
typedef kg_sum<OUT_DTYPE> out_value;
constexpr int OUT_SIZE = KG_SIZE_OF(OUT_DTYPE), OUT_BYTES = OUT_VECTOR * OUT_SIZE;
constexpr int OUT_ALIGN = KG_AMD ? OUT_SIZE : OUT_BYTES;
constexpr bool OUT_SCALED = HAS_ALPHA || HAS_SCALE_A || HAS_SCALE_B;

template <int DTYPE>
KG_INLINE kg_sum<DTYPE> element_at(const struct arguments *args, int operand, kg_int offset) {
    unsigned word;
    kg_load<KG_SIZE_OF(DTYPE)>(
        (const kg_chunk<KG_SIZE_OF(DTYPE)> *)args->operands[operand] + offset, &word);
    return kg_unpack<DTYPE>(&word, 0);
}

/* The product of the scales, and the bias, that run along n; or those that do not. */
template <bool ON_N>
KG_INLINE void load_factors(const struct arguments *args, kg_int batch, kg_int i, int next,
                            float &scale, out_value &bias) {
#define FACTOR(V)                                       \
    element_at<V##_DTYPE>(args, V##_OPERAND,            \
                          V##_BASE + V##_BATCH(batch) + \
                              (ON_N ? V##_N(i) + next * V##_N_STEP0 : V##_M(i)))
#if HAS_SCALE_A
    if (ON_N == SCALE_A_ON_N)
        scale *= FACTOR(SCALE_A);
#endif
#if HAS_SCALE_B
    if (ON_N == SCALE_B_ON_N)
        scale *= FACTOR(SCALE_B);
#endif
#if HAS_BIAS
    if (ON_N == BIAS_ON_N)
        bias = FACTOR(BIAS);
#endif
#undef FACTOR
}

struct out_column {
    int count; /* of the run's elements that exist */
    kg_int out, c, bounds[3];
    float scales[OUT_VECTOR];
    out_value biases[OUT_VECTOR];

    KG_INLINE void locate(const struct arguments *args, kg_int batch, kg_int n) {
        kg_int left = N_LEFT(n);
        count = left <= 0 ? 0 : OUT_WHOLE || left > OUT_VECTOR ? OUT_VECTOR : (int)left;
        out = OUT_N(n);
#if HAS_C
        c = C_N(n);
#endif
        bounds[0] = OUT_BOUND0_N(n), bounds[1] = OUT_BOUND1_N(n), bounds[2] = OUT_BOUND2_N(n);
        KG_UNROLL
        for (int at = 0; at < OUT_VECTOR; at++) {
            scales[at] = 1, biases[at] = 0;
            load_factors<true>(args, batch, count ? n : 0, at < count ? at : 0, scales[at],
                               biases[at]);
        }
    }
};

struct out_row {
    bool exists;
    kg_int out, c, bounds[3];
    float scale;
    out_value bias;

    KG_INLINE void locate(const struct arguments *args, kg_int batch, kg_int m) {
        exists = M_LEFT(m) > 0;
        out = OUT_BASE + OUT_BATCH(batch) + OUT_M(m);
#if HAS_C
        c = C_BASE + C_BATCH(batch) + C_M(m);
#endif
        bounds[0] = OUT_BOUND0_BASE + OUT_BOUND0_BATCH(batch) + OUT_BOUND0_M(m);
        bounds[1] = OUT_BOUND1_BASE + OUT_BOUND1_BATCH(batch) + OUT_BOUND1_M(m);
        bounds[2] = OUT_BOUND2_BASE + OUT_BOUND2_BATCH(batch) + OUT_BOUND2_M(m);
        scale = HAS_ALPHA ? args->alpha : 1, bias = 0;
        load_factors<false>(args, batch, exists ? m : 0, 0, scale, bias);
    }
};

/* One run of the result. A kernel loads several before it stores any, since c may be the result
 * itself, and so the compiler would not move a load ahead of a store. */
struct out_run {
    int count;
    unsigned c[KG_WORDS(OUT_BYTES)];

    KG_INLINE void load(const struct arguments *args, const out_row &row,
                        const out_column &column) {
        const kg_int limits[] = {OUT_BOUND0_LIMIT, OUT_BOUND1_LIMIT, OUT_BOUND2_LIMIT};
        bool inside = row.exists;
        KG_UNROLL
        for (int bound = 0; bound < OUT_BOUNDS; bound++)
            inside &= kg_within(row.bounds[bound] + column.bounds[bound], limits[bound]);
        count = inside ? column.count : 0;
#if HAS_C
        auto from = (const kg_chunk<OUT_SIZE> *)args->operands[C_OPERAND] + (row.c + column.c);
        KG_UNROLL
        for (int word = 0; word < KG_WORDS(OUT_BYTES); word++)
            c[word] = 0;
        if (C_WIDE && count == OUT_VECTOR) {
            kg_load<OUT_BYTES, OUT_ALIGN>(from, c);
        } else if (!C_WIDE || !OUT_WHOLE) {
            KG_UNROLL
            for (int at = 0; at < OUT_VECTOR; at++)
                if (at < count)
                    c[at * OUT_SIZE / 4] |= (unsigned)from[at * C_N_STEP0] << at * OUT_SIZE % 4 * 8;
        }
#endif
    }

    template <class Sum>
    KG_INLINE void store(const struct arguments *args, const out_row &row, const out_column &column,
                         const Sum *sums) const {
        out_value values[OUT_VECTOR];
        KG_UNROLL
        for (int at = 0; at < OUT_VECTOR; at++) {
            out_value value = sums[at];
            if (OUT_SCALED)
                value *= row.scale * column.scales[at];
            if (HAS_C)
                value += (out_value)args->beta * kg_unpack<OUT_DTYPE>(c, at);
            if (HAS_BIAS)
                value += BIAS_ON_N ? column.biases[at] : row.bias;
            values[at] = kg_activate<ACTIVATION>(value);
        }
        unsigned words[KG_WORDS(OUT_BYTES)];
        kg_pack<OUT_DTYPE, OUT_VECTOR>(values, words);
        auto to = (kg_chunk<OUT_SIZE> *)args->operands[OUT_OPERAND] + (row.out + column.out);
        if (count == OUT_VECTOR) {
            kg_store<OUT_BYTES, OUT_ALIGN>(to, words);
        } else if (!OUT_WHOLE && count > 0) {
            KG_UNROLL
            for (int at = 0; at < OUT_VECTOR - 1; at++)
                if (at < count)
                    to[at] = kg_element<OUT_SIZE>(words, at);
        }
    }
};
