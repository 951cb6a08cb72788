/* The transforms from which an operation's file builds its contractions. */
#ifndef KG_KERNELS_VIEWS_H
#define KG_KERNELS_VIEWS_H

#include "kernels/contraction.h"

typedef struct {
    const kg_problem *problem;
    kg_contraction *contraction;
} kg_lowering;

/* Starts a contraction with no axes, whose views all sit at their first element. */
kg_lowering kg_lowering_begin(const kg_problem *problem, kg_contraction *contraction);

/* Orders the axes for locality, and simplifies. */
void kg_lowering_end(kg_lowering *lowering);

/* Unmerges one more axis from an index, and returns its coordinate. */
kg_affine kg_new_axis(kg_lowering *lowering, kg_index index, int64_t extent);

/* Embed and slice: first * first_step + second * second_step + start. */
kg_affine kg_combine(kg_affine first, int64_t first_step, kg_affine second, int64_t second_step,
                     int64_t start);

/* Pass-through: one dimension of an operand follows `position`. One that the operand lacks, or
 * whose stride is 0, broadcasts. */
void kg_map(kg_lowering *lowering, kg_operand operand, int dimension, kg_affine position);

/* Pad: the same, for a position that may fall outside the dimension. */
void kg_map_padded(kg_lowering *lowering, kg_operand operand, int dimension, kg_affine position);

/* As kg_lower, for a problem whose a and b are not empty. */
int kg_lower_gemm(const kg_problem *problem, kg_contraction contractions[]);
int kg_lower_conv(const kg_problem *problem, kg_contraction contractions[]);

/* A contraction with an empty k over the whole result: the epilogue of a sum of zero. */
void kg_lower_fill(const kg_problem *problem, kg_contraction *contraction);

#endif
