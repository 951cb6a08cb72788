/* Between benchdnn's options (benchdnn.c) and its two kinds of descriptor. */
#ifndef KG_TUNER_WORKLOAD_BENCHDNN_H
#define KG_TUNER_WORKLOAD_BENCHDNN_H

#include "tuner/workload/reader.h"

/* A descriptor with one value of each option. Source, weights and destination are in that order. */
typedef struct {
    const char *descriptor; /* with no name */
    const char *name;       /* may be NULL */
    int64_t count;
    const char *dtypes[3];
    const char *tags[3]; /* "" where any layout will do */
    const char *direction;
    int64_t batch; /* 0 keeps the descriptor's */
    bool bias, transposed;
    double beta;            /* 0 with no sum */
    const char *activation; /* may be NULL */
} kg_benchdnn_case;

/* Gives the axes of a format tag such as "axb" or "ba" from outermost to innermost. */
kgen_status kg_benchdnn_order(const char *tag, int rank, int order[KG_MAX_RANK]);

kgen_status kg_add_benchdnn_conv(kg_reader *reader, const kg_benchdnn_case *test);
kgen_status kg_add_benchdnn_matmul(kg_reader *reader, const kg_benchdnn_case *test);

#endif
