/* One matrix instruction, or one multiply-add. */
typedef kg_sum<INPUT_DTYPE> sum_type;

#if KG_AMD && MATRIX_CORES
typedef kg_vector<sum_type, MATRIX_SUMS> matrix_sums;

template <class A, class B> KG_INLINE void multiply_add(A a, B b, matrix_sums &sums) {
    constexpr int COUNT = sizeof(A) / sizeof(MATRIX_ELEMENT);
    typedef kg_either<COUNT == 1, MATRIX_ELEMENT, kg_vector<MATRIX_ELEMENT, COUNT>> type;
    sums = MATRIX_BUILTIN(kg_bit_cast<type>(a), kg_bit_cast<type>(b), sums);
}
#else
typedef sum_type matrix_sums[MATRIX_SUMS];

template <class A, class B> KG_INLINE void multiply_add(A a, B b, matrix_sums &sums) {
#define MULTIPLY_ADD(kind)                                                                     \
    asm volatile(MATRIX_PTX " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : kind(sums[0]), kind(sums[1]), kind(sums[2]), kind(sums[3])                  \
                 : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]),         \
                   "r"(b.words[0]), "r"(b.words[1]))
#if !MATRIX_CORES
    sums[0] += a * b;
#elif INPUT_DTYPE == KG_I8
    MULTIPLY_ADD("+r");
#else
    MULTIPLY_ADD("+f");
#endif
#undef MULTIPLY_ADD
}
#endif
