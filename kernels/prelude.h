/* A contraction as macros, the same for CPU and GPU templates. X is an index (BATCH, M, N, K)
 * and V a view (OUT, A, B, BIAS, C, SCALE_A, SCALE_B). An `i` is any value of the index below
 * X_SIZE; sums have the type kg_int, which the template's prelude defines. */
#ifndef KG_KERNELS_PRELUDE_H
#define KG_KERNELS_PRELUDE_H

#include "kernels/source.h"

/* X_AXES        how many axes the index has
 * X_SIZE        its extent
 * X_EXTENTj     the extent of its axis j, counted from the innermost
 * X_DIGITj(i)   the coordinate on that axis */
void kg_prelude_indices(kg_source *source, const kg_contraction *contraction);

/* HAS_V         0 or 1; the rest only where it is 1
 * V_OPERAND     its place in args->operands
 * V_DTYPE       one of KG_F32 and the like
 * V_BASE        the offset is V_BASE + V_BATCH(batch) + V_M(m) + V_N(n) + V_K(k)
 * V_X(i)
 * V_X_STEPj     the offset's step along axis j of index X; V_X_STEP0 is 0 where X has no axis
 *
 * For OUT, A and B, with j from 0 to 2 (a bound past V_BOUNDS always holds):
 * V_BOUNDS      how many bounds it has
 * V_BOUNDj_BASE, V_BOUNDj_X(i), V_BOUNDj_LIMIT
 *               valid where 0 <= V_BOUNDj_BASE + the four terms < V_BOUNDj_LIMIT
 *
 * Steps and bases of 0 and 1 are constants even in a generic kernel. */
void kg_prelude_views(kg_source *source, const kg_contraction *contraction);

/* HAS_ALPHA     whether alpha is other than 1
 * ACTIVATION    one of KG_RELU and the like */
void kg_prelude_epilogue(kg_source *source, const kg_problem *problem);

/* Whether some index, offset or bound, with `slack` more on every index for padding, needs a
 * kg_int of 64 bits. */
bool kg_needs_wide_offsets(const kg_contraction *contraction, int64_t slack);

#endif
