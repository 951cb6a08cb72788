/* The start of every kernel. It mirrors kg_arguments, kg_dtype and kg_activation in core/. */
#define KG_F32 0
#define KG_F16 1
#define KG_BF16 2
#define KG_I8 3
#define KG_F8E4M3 4
#define KG_F8E5M2 5
#define KG_F8E4M3FNUZ 6
#define KG_F8E5M2FNUZ 7
#define KG_I32 8

#define KG_NO_ACTIVATION 0
#define KG_RELU 1
#define KG_GELU 2
#define KG_GELU_TANH 3
#define KG_SILU 4

struct arguments {
    void *operands[7];
    void *workspace;
    float alpha, beta;
#if KG_SIZE_COUNT
    long long sizes[KG_SIZE_COUNT];
#endif
};

#define KG_SIZE(place) ((kg_int)args->sizes[place])

/* Indices are never negative, and unsigned division is the cheaper. */
#define KG_UNSIGNED(a, op, b)                                     \
    (sizeof(kg_int) == 4 ? (kg_int)((unsigned)(a)op(unsigned)(b)) \
                         : (kg_int)((unsigned long long)(a)op(unsigned long long)(b)))
#define KG_DIV(a, b) KG_UNSIGNED(a, /, b)
#define KG_MOD(a, b) KG_UNSIGNED(a, %, b)
