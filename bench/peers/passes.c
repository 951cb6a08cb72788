#include "bench/peers/passes.h"

#include <math.h>

/* Under this many elements, waking threads costs more than it saves. */
enum { PARALLEL_ELEMENTS = 1 << 14 };

static void pack_row(const float *restrict from, int64_t step, float *restrict to, int64_t count) {
    /* Constant steps vectorise. */
    if (step == 1)
        for (int64_t i = 0; i < count; i++)
            to[i] = from[i];
    else if (step == 2)
        for (int64_t i = 0; i < count; i++)
            to[i] = from[2 * i];
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = from[step * i];
}

void kg_pack_matrix(const kg_blas_matrix *matrix, const float *from, float *to, int64_t leading,
                    int threads) {
#pragma omp parallel for if (threads > 1 && matrix->rows * matrix->columns > PARALLEL_ELEMENTS)
    for (int64_t row = 0; row < matrix->rows; row++)
        pack_row(from + row * matrix->row_stride, matrix->column_stride, to + row * leading,
                 matrix->columns);
}

typedef union {
    uint32_t bits;
    float value;
} word;

/* An f16's bits, moved into an f32, are its value but for the exponent's bias. */
void kg_widen(kg_dtype dtype, const void *from, float *to, int64_t count, int threads) {
    const uint16_t *halves = from;
    int shift = dtype == KG_F16 ? 13 : 16;
    float scale = dtype == KG_F16 ? 0x1p112F : 1;
#pragma omp parallel for simd if (parallel : threads > 1 && count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++)
        to[i] = (word){(halves[i] & 0x8000U) << 16 | (halves[i] & 0x7fffU) << shift}.value * scale;
}

void kg_narrow(kg_dtype dtype, const float *from, uint16_t *to, int64_t count, int threads) {
    int shift = dtype == KG_F16 ? 13 : 16;
    float scale = dtype == KG_F16 ? 0x1p-112F : 1;
#pragma omp parallel for simd if (parallel : threads > 1 && count > PARALLEL_ELEMENTS)
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = (word){.value = from[i] * scale}.bits, size = bits & 0x7fffffffU;
        size += (1U << (shift - 1)) - 1 + (size >> shift & 1);
        to[i] = (uint16_t)((bits >> 16 & 0x8000U) | size >> shift);
    }
}

static void finish_row(float *restrict row, int64_t count, const float *restrict bias,
                       kg_activation activation) {
    for (int64_t i = 0; bias && i < count; i++)
        row[i] += bias[i];
    for (int64_t i = 0; activation == KG_RELU && i < count; i++)
        row[i] = fmaxf(row[i], 0);
    for (int64_t i = 0; activation == KG_GELU && i < count; i++)
        row[i] *= 0.5F + 0.5F * erff(row[i] * (float)M_SQRT1_2);
    for (int64_t i = 0; activation == KG_GELU_TANH && i < count; i++)
        row[i] *= 0.5F + 0.5F * tanhf(0.7978845608F * row[i] * (1 + 0.044715F * row[i] * row[i]));
    for (int64_t i = 0; activation == KG_SILU && i < count; i++)
        row[i] /= 1 + expf(fminf(-row[i], 80));
}

void kg_finish_rows(float *out, int64_t rows, int64_t columns, int64_t leading, const float *bias,
                    kg_activation activation, int threads) {
    if (!bias && activation == KG_NO_ACTIVATION)
        return;
    if (threads == 1 || rows * columns <= PARALLEL_ELEMENTS) {
        for (int64_t row = 0; row < rows; row++)
            finish_row(out + row * leading, columns, bias, activation);
        return;
    }
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        finish_row(out + row * leading, columns, bias, activation);
}
