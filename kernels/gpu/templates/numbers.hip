/* Element types to and from the type of a sum, and the activations. */
#define KG_SIZE_OF(dtype) \
    ((dtype) == KG_F32 || (dtype) == KG_I32 ? 4 : (dtype) == KG_F16 || (dtype) == KG_BF16 ? 2 : 1)

template <int DTYPE> using kg_sum = kg_either<DTYPE == KG_I8 || DTYPE == KG_I32, int, float>;

#if KG_AMD
KG_INLINE float kg_from_f16(unsigned bits) {
    return kg_bit_cast<_Float16>((unsigned short)bits);
}

KG_INLINE unsigned kg_to_f16(float value) {
    return kg_bit_cast<unsigned short>((_Float16)value);
}

KG_INLINE float kg_exp2(float value) {
#if __has_builtin(__builtin_amdgcn_exp2f)
    return __builtin_amdgcn_exp2f(value);
#else
    return __builtin_exp2f(value);
#endif
}

KG_INLINE float kg_reciprocal(float value) {
    return __builtin_amdgcn_rcpf(value);
}
#else
KG_INLINE float kg_from_f16(unsigned bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)bits));
    return value;
}

KG_INLINE unsigned kg_to_f16(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

KG_INLINE float kg_exp2(float value) {
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(value));
    return value;
}

KG_INLINE float kg_reciprocal(float value) {
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(value));
    return value;
}
#endif

KG_INLINE unsigned kg_to_bf16(float value) {
    unsigned bits = kg_bit_cast<unsigned>(value);
    return (value != value ? 0x7fc00000U : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* An fp8 is an f16 with fewer bits, once its exponent is moved and its bias made up for. */
template <int DTYPE> KG_INLINE float kg_from_fp8(unsigned bits) {
    if constexpr (DTYPE == KG_F8E5M2)
        return kg_from_f16(bits << 8);
    constexpr bool FNUZ = DTYPE != KG_F8E4M3;
    float value = kg_from_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * (FNUZ ? 128 : 256);
    if constexpr (DTYPE == KG_F8E5M2FNUZ) {
        /* Its top exponent is a number, where an f16 has infinity: go one exponent down. */
        bool top = (bits & 0x7c) == 0x7c;
        value = top ? kg_from_f16((bits - 4) << 8) : kg_from_f16(bits << 8) * 0.5f;
    }
    bool is_nan = FNUZ ? bits == 0x80 : (bits & 0x7f) == 0x7f;
    return is_nan ? kg_bit_cast<float>(0x7fc00000U) : value;
}

/* Element `place` of `words`, as a sum. */
template <int DTYPE> KG_INLINE kg_sum<DTYPE> kg_unpack(const unsigned *words, int place) {
    unsigned bits = kg_element<KG_SIZE_OF(DTYPE)>(words, place);
    if constexpr (DTYPE == KG_F32 || DTYPE == KG_I32)
        return kg_bit_cast<kg_sum<DTYPE>>(bits);
    else if constexpr (DTYPE == KG_F16)
        return kg_from_f16(bits);
    else if constexpr (DTYPE == KG_BF16)
        return kg_bit_cast<float>(bits << 16);
    else if constexpr (DTYPE == KG_I8)
        return (signed char)bits;
    else
        return kg_from_fp8<DTYPE>(bits);
}

/* Two sums as f16 or bf16, rounded to nearest even. */
template <int DTYPE> KG_INLINE unsigned kg_pack_pair(float low, float high) {
#if !KG_AMD && KG_GENERATION >= 8
    unsigned pair;
    if constexpr (DTYPE == KG_F16)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    if constexpr (DTYPE == KG_F16)
        return kg_to_f16(low) | kg_to_f16(high) << 16;
#ifdef __gfx950__
    return kg_bit_cast<unsigned>(kg_vector<__bf16, 2>{(__bf16)low, (__bf16)high});
#endif
    return kg_to_bf16(low) | kg_to_bf16(high) << 16;
#endif
}

/* COUNT sums as elements of a result type: f32, i32, f16 or bf16. */
template <int DTYPE, int COUNT> KG_INLINE void kg_pack(const kg_sum<DTYPE> *sums, unsigned *words) {
    static_assert(KG_SIZE_OF(DTYPE) > 1, "no result has one byte");
    KG_UNROLL
    for (int word = 0; word < KG_WORDS(COUNT * KG_SIZE_OF(DTYPE)); word++) {
        if constexpr (KG_SIZE_OF(DTYPE) == 4)
            words[word] = kg_bit_cast<unsigned>(sums[word]);
        else
            words[word] = kg_pack_pair<DTYPE>(sums[2 * word], COUNT > 1 ? sums[2 * word + 1] : 0);
    }
}

/* x * sigmoid(argument) */
KG_INLINE float kg_gate(float x, float argument) {
    return x * kg_reciprocal(1 + kg_exp2(-1.442695041f * argument));
}

/* The normal distribution's tail by Abramowitz and Stegun 7.1.26, good to 1e-7. */
KG_INLINE float kg_gelu(float x) {
    float t = kg_reciprocal(1 + 0.231641888f * (x < 0 ? -x : x));
    float series = 0.127414796f + t * (-0.142248368f +
                                       t * (0.710706871f + t * (-0.726576014f + t * 0.530702715f)));
    float tail = t * series * kg_exp2(-0.721347520f * x * x);
    return x * (x < 0 ? tail : 1 - tail);
}

template <int KIND, class Sum> KG_INLINE Sum kg_activate(Sum x) {
    if constexpr (KIND == KG_RELU)
        return x < 0 ? 0 : x;
    else if constexpr (KIND == KG_GELU)
        return kg_gelu(x);
    else if constexpr (KIND == KG_GELU_TANH)
        return kg_gate(x, x * (1.595769122f + 0.071354816f * x * x));
    else if constexpr (KIND == KG_SILU)
        return kg_gate(x, x);
    else
        return x;
}
