/* Problems like a given one, in other sizes. */
#ifndef KG_TUNER_RESIZE_H
#define KG_TUNER_RESIZE_H

#include "core/problem.h"

/* The sizes that can change freely.
 *
 *     gemm       batch.., m, n, k
 *     conv       images, groups, channels and filters in a group, the output's spatial axes
 *     transpose  the axes of a */
typedef struct {
    int count;
    int64_t values[KG_MAX_RANK + 1];
} kg_sizes;

kg_sizes kg_sizes_of(const kg_problem *problem);

/* Keeps the order of each tensor's axes in memory, and whether they are adjacent, broadcast or
 * have gaps. `stretched` is an operand whose outermost stride grows until it spans more than 2^32
 * elements, or KG_OPERANDS for none. */
kgen_status kg_resize(const kg_problem *problem, const kg_sizes *sizes, kg_operand stretched,
                      kg_problem *resized);

#endif
