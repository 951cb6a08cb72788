/* A matrix product as a reader finds it, on its way to JSON. */
#ifndef KG_TUNER_WORKLOAD_GEMM_LINE_H
#define KG_TUNER_WORKLOAD_GEMM_LINE_H

#include "tuner/workload/reader.h"

/* One operand as BLAS describes it. */
typedef struct {
    const char *dtype; /* NULL: the default */
    const char *scale; /* NULL: none */
    bool transposed;
    int64_t leading;      /* 0: packed */
    int64_t batch_stride; /* negative: one matrix after another */
} kg_matrix;

typedef struct {
    bool column_major;
    int64_t batch, m, n, k;
    kg_matrix a, b, c, out;
    double alpha, beta;
    bool bias;
    const char *activation; /* NULL: none */
} kg_gemm_line;

/* One packed, row-major product with no epilogue. */
kg_gemm_line kg_gemm_line_plain(void);

kgen_status kg_add_gemm_line(kg_reader *reader, kg_gemm_line gemm);

#endif
