/* The Winograd solver: its parameters, and what they come to on one convolution. */
#ifndef KG_KERNELS_CPU_WINOGRAD_H
#define KG_KERNELS_CPU_WINOGRAD_H

#include "kernels/cpu/shape.h"
#include "kernels/solver.h"

/* A 3x3 convolution of stride 1 as three walks, each over one tensor. Backward data is the same
 * with the filter turned round, and its two sides exchanged. */
typedef struct {
    kg_contraction input;  /* m is the pixels that whole patches cover, and k the channels */
    kg_contraction filter; /* k is the channels and taps, in the order that they lie in */
    kg_contraction output;
    bool taps_outermost;
    int64_t height, width;             /* of the output */
    int64_t patch_rows, patch_columns; /* in one image; a patch gives 2x2 outputs */
    int64_t groups, patches, channels, filters;
} kg_patches;

/* Whether the problem is such a convolution. */
bool kg_has_patches(const kg_problem *problem);

void kg_patches_of(const kg_problem *problem, kg_patches *patches);

extern const kg_solver kg_cpu_winograd_solver;

#endif
