/* How a GPU kernel writes a contraction's result: scales, alpha, c, bias and the activation, over
 * runs of neighbours along n. templates/epilogue.hip is the other half. */
#ifndef KG_KERNELS_GPU_EPILOGUE_H
#define KG_KERNELS_GPU_EPILOGUE_H

#include "kernels/gpu/arch.h"

/* The largest power of two, in elements, that divides the address of every run along an axis. */
int64_t kg_view_alignment(const kg_contraction *contraction, const kg_view *view, int axis,
                          int pointer_align);

/* Halves `vector` until padding an index's innermost axis to a multiple of it wastes little. */
int kg_gpu_trim_vector(const kg_contraction *contraction, kg_index index, int vector);

/* The longest run along n, at most `most`, that one instruction can store. */
int kg_gpu_out_vector(const kg_task *task, const kg_contraction *contraction, int most);

/* Rounds the innermost axis of an index up to a multiple of `vector`; returns its old extent. */
int64_t kg_gpu_pad_index(kg_contraction *contraction, kg_index index, int vector);

/* Writes the prelude of a contraction and templates/epilogue.hip, inside a scope and a namespace.
 * The innermost axes of m and n may be padded: `inner` has their true extents. That of n must be
 * a multiple of `vector` once padded. */
void kg_gpu_epilogue(kg_source *source, const kg_task *task, const kg_contraction *contraction,
                     const int64_t inner[2], int vector);

#endif
