/* One contraction, many views: GEMM and every convolution direction in one form.
 *
 * Each of the indices batch, m, n and k unmerges into axes, and a view maps the axes' coordinates
 * to an operand. Any chain of pass-through, slice, broadcast, embed and pad transforms folds into
 * an affine offset and a few affine bounds. A padded 1-D forward convolution is
 *
 *     m = (image, x)    n = (filter)    k = (channel, tap)
 *     a:  offset = image*s0 + channel*s1 + column*s2,  column = x*stride + tap*dilation - pad
 *         valid where 0 <= column < width
 *
 * Both are sums of one term per index, so a kernel works out the m term once per row and the k
 * term once per step. An invalid element of a or b reads as zero; one of out is not written. */
#ifndef KG_KERNELS_CONTRACTION_H
#define KG_KERNELS_CONTRACTION_H

#include "core/problem.h"

enum { KG_MAX_AXES = 14, KG_MAX_BOUNDS = KG_MAX_SPATIAL, KG_MAX_CONTRACTIONS = 9 };

/* a never depends on an n axis, b never on an m axis, and only a and b on a k axis. */
typedef enum { KG_BATCH, KG_M, KG_N, KG_K, KG_INDICES } kg_index;

typedef struct {
    kg_index index;
    int64_t extent;
} kg_axis;

/* base + the sum of steps[axis] * coordinate[axis]. Either may be negative. */
typedef struct {
    int64_t base;
    int64_t steps[KG_MAX_AXES];
} kg_affine;

/* Holds where 0 <= position < limit. */
typedef struct {
    kg_affine position;
    int64_t limit;
} kg_bound;

typedef struct {
    bool present;
    kg_operand operand; /* which argument holds its pointer; not its own slot after a swap */
    kg_dtype dtype;
    int64_t span; /* valid offsets are below this */
    kg_affine offset;
    int bound_count; /* only a, b and out have bounds */
    kg_bound bounds[KG_MAX_BOUNDS];
} kg_view;

/* The axes of one index are listed from outermost to innermost. An index may have none: its
 * extent is 1. No axis has extent 1, and only a k axis can have extent 0. */
typedef struct {
    int axis_count;
    kg_axis axes[KG_MAX_AXES];
    kg_view views[KG_OPERANDS];
} kg_contraction;

/* The contractions of a gemm or conv with a non-empty result, to be run in order; returns how
 * many. Backward data has several: one per class of phases, after one with an empty k that fills
 * the whole result where some pixels belong to no phase. Each comes simplified. */
int kg_lower(const kg_problem *problem, kg_contraction contractions[KG_MAX_CONTRACTIONS]);

/* The product of an index's axes. */
int64_t kg_contraction_extent(const kg_contraction *contraction, kg_index index);

/* Lists the axes of an index from outermost to innermost; returns how many. */
int kg_contraction_axes(const kg_contraction *contraction, kg_index index, int axes[KG_MAX_AXES]);

/* The innermost axis of an index, or -1. */
int kg_contraction_inner_axis(const kg_contraction *contraction, kg_index index);

/* The step of an affine along that axis; 0 where there is none. */
int64_t kg_contraction_inner_step(const kg_contraction *contraction, const kg_affine *affine,
                                  kg_index index);

/* Exchanges a with b and m with n, which computes the same result. */
void kg_contraction_swap(kg_contraction *contraction);

/* Orders the axes of an index by falling stride in one view. */
void kg_contraction_order(kg_contraction *contraction, kg_index index, kg_operand view);

/* Drops axes of one and bounds that always hold, and merges neighbours where every view allows. */
void kg_contraction_simplify(kg_contraction *contraction);

/* Cuts the ends off each axis of k where a is all padding, as most taps are on a tiny image. */
void kg_contraction_trim(kg_contraction *contraction);

/* Whether a view's offset or bounds change along an axis. */
bool kg_view_uses(const kg_view *view, int axis);

/* The least and greatest value over all coordinates. */
void kg_affine_range(const kg_contraction *contraction, const kg_affine *affine, int64_t *low,
                     int64_t *high);

#endif
