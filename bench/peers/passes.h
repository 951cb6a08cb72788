/* What a caller adds around a bare f32 operation: packing, conversions and an epilogue. */
#ifndef KG_BENCH_PEERS_PASSES_H
#define KG_BENCH_PEERS_PASSES_H

#include "bench/peers/matrix.h"

/* Copies a matrix into rows that are `leading` apart. */
void kg_pack_matrix(const kg_blas_matrix *matrix, const float *from, float *to, int64_t leading,
                    int threads);

/* Between f32 and finite values of f16 or bf16. */
void kg_widen(kg_dtype dtype, const void *from, float *to, int64_t count, int threads);
void kg_narrow(kg_dtype dtype, const float *from, uint16_t *to, int64_t count, int threads);

/* Adds `bias`, if not NULL, and applies the activation. */
void kg_finish_rows(float *out, int64_t rows, int64_t columns, int64_t leading, const float *bias,
                    kg_activation activation, int threads);

#endif
