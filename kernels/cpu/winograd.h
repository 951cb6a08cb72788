/* What the Winograd solvers share: a convolution as patches, and the transform of its input. */
#ifndef KG_KERNELS_CPU_WINOGRAD_H
#define KG_KERNELS_CPU_WINOGRAD_H

#include "kernels/cpu/emit.h"
#include "kernels/cpu/winograd_axis.h"
#include "kernels/solver.h"

/* A convolution in two dimensions as three walks, each over one tensor. Backward data is the same
 * with the filter turned round, and its two sides exchanged. Backward weights reads the output, as
 * whole patches with k the filters, and writes the filter, with n the channels. */
typedef struct {
    kg_contraction input;  /* m is the pixels that whole patches cover, and k the channels */
    kg_contraction filter; /* k is the channels and taps, in the order that they lie in */
    kg_contraction output;
    bool taps_outermost, turned;
    kg_winograd_axis axes[2];
    int64_t taps, points, sums;        /* over both */
    int64_t height, width;             /* of the output */
    int64_t patch_rows, patch_columns; /* in one image; a patch gives 2x2 outputs */
    int64_t groups, patches, channels, filters;
} kg_patches;

/* Whether the task is such a convolution on a CPU, of a type and a size that suit the method. */
bool kg_has_patches(const kg_task *task);

void kg_patches_of(const kg_problem *problem, kg_patches *patches);

/* Lanes lie along the channels, so a tensor whose pixels are contiguous has to be transposed. */
static inline bool kg_has_lanes_in_line(const kg_problem *problem, kg_operand operand) {
    return problem->tensors[operand].strides[1] == 1;
}

/* To stage and transform one vector of channels of a patch of the input. */
double kg_input_points_cycles(const kg_problem *problem, const kg_patches *patches);

/* A job's products at all points, with `k` in blocks of `block_k`. */
double kg_point_products_cycles(const kg_patches *patches, const kg_split *split, double rows,
                                double vectors, int lanes, int64_t block_k);

/* The scope that stages one view of a walk: a as rows of channels, or b as one vector of them. */
int kg_emit_stager(kg_source *source, const kg_contraction *walk, kg_operand view, int lanes);

/* The sizes of the patches, and templates/winograd_points.h. */
void kg_emit_points(kg_source *source, const kg_patches *patches);

extern const kg_solver kg_cpu_winograd_solver, kg_cpu_winograd_weights_solver;

#endif
