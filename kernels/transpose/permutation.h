/* A transpose as a batch of matrices of runs, on the indices and views of a contraction:
 *
 *     k   the axis that is innermost in both tensors, if they share one: a run
 *     m   the axes that come next in the result, where they follow one another with no gap
 *     n   the same for the input
 *
 * So NHWC to NCHW has m = (h, w) and n = (c); exchanging the rows and columns of an RGB image has
 * k = (colour) as well; and a plain copy has only k. The view KG_A is read and KG_OUT written. */
#ifndef KG_KERNELS_TRANSPOSE_PERMUTATION_H
#define KG_KERNELS_TRANSPOSE_PERMUTATION_H

#include "kernels/source.h"

typedef struct {
    kg_contraction axes;
    int element; /* bytes; a short run may have become one element */
    int64_t batch, m, n, run;
    bool dense_runs; /* there is a k, with no gap along it in either tensor */
    bool dense_in;   /* the input has no gap along k and n */
    bool dense_out;  /* nor the result along k and m */
    bool flat_in;    /* the input is dense along m too: each matrix is one piece of memory */
    bool flat_out;   /* the result is dense along n too */
} kg_permutation;

/* A run of up to `widest` bytes becomes one element where every stride allows. m and n take more
 * axes until they cover `reach` bytes. */
void kg_permutation_of(const kg_problem *problem, int widest, int reach,
                       kg_permutation *permutation);

/* The greatest power of two, up to `align` bytes, that the rows of a view all start on. `row` has
 * one bit per kg_index that runs along a row. */
int64_t kg_permutation_alignment(const kg_permutation *permutation, kg_operand view, unsigned row,
                                 int64_t align);

/* The macros of kg_prelude_indices and kg_prelude_views, and ELEMENT_BYTES. */
void kg_permutation_prelude(kg_source *source, const kg_permutation *permutation);

#endif
