#ifndef KG_BENCH_TUNING_ONEDNN_H
#define KG_BENCH_TUNING_ONEDNN_H

#include <stdint.h>

/* Microseconds that oneDNN takes to create an f32 matmul for these sizes; NaN if it cannot. */
double onednn_creation_us(int64_t m, int64_t n, int64_t k);

#endif
