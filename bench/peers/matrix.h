/* A tensor's last two axes as BLAS sees them, and its batch as a list of matrices. */
#ifndef KG_BENCH_PEERS_MATRIX_H
#define KG_BENCH_PEERS_MATRIX_H

#include "core/problem.h"

typedef struct {
    int64_t rows, columns, row_stride, column_stride;
    bool fits_blas; /* one stride is 1, the other steps over it, and all fit an int */
    bool transposed;
    int64_t leading;
} kg_blas_matrix;

kg_blas_matrix kg_blas_matrix_of(const kg_tensor *tensor);

int64_t kg_matrix_count(const kg_tensor *tensor);

/* The start of one matrix of a tensor at `base`; NULL for a NULL `base`. */
void *kg_matrix_at(const kg_tensor *tensor, void *base, int64_t position);

/* Whether a transpose only swaps its last two axes, with rows contiguous on both sides. */
bool kg_is_matrix_transpose(const kg_problem *problem);

/* Whether a problem is a GEMM in f32 throughout, with no scales. */
bool kg_is_sgemm(const kg_problem *problem);

#endif
