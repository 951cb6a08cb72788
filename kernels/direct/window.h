/* A contraction arranged for a direct kernel, which sums a tile of rows by lanes in registers and
 * reads its operands where they lie. The indices take new meanings:
 *
 *     n       the one axis that lanes run along
 *     m       the axes that a tile's rows run along; b is the same for every row
 *     batch   the result's other axes
 *     k       the other axes of the sum
 *
 * One axis of the sum may become the taps of a sliding window instead. Row r and tap t then read
 * place r * stride + t * dilation of a, so a tile reads each place once for all the taps.
 *
 *     depthwise, forward    lanes      rows       taps   k
 *     NHWC                  channel    column     x      y
 *     NCHW                  column     row        y      x
 *
 * Lanes may also run along an axis of the sum, as in backward weights in NCHW. That axis is then
 * split into n, and the innermost axis of k, which counts whole vectors. */
#ifndef KG_KERNELS_DIRECT_WINDOW_H
#define KG_KERNELS_DIRECT_WINDOW_H

#include "kernels/source.h"

enum { KG_NO_LANE_AXIS = -1 };

typedef struct {
    int lane_axis; /* 0 for the axis that suits lanes best, 1 for the next, or KG_NO_LANE_AXIS */
    int lanes;
    bool lanes_may_sum;
    bool lanes_may_wrap; /* with no window, a long lane axis also gives the rows */
    bool any_size;       /* the arrangement must not rely on divisibility */
    int rows;            /* at most */
    bool slide;
    bool pack;         /* copy b to the workspace first, with its lanes side by side */
    bool pack_as_sums; /* and convert it to f32 or i32 */
} kg_window_request;

typedef struct {
    kg_contraction axes;
    int64_t batch, m, n, k; /* n is the lane axis's whole extent */
    int64_t rows;
    bool lanes_sum;
    int64_t taps, stride, dilation;                     /* 1, 1 and 0 with no window */
    int64_t places;                                     /* from a tile's first to its last */
    int64_t a_place, bound_place[KG_MAX_BOUNDS], b_tap; /* steps */
    /* What the copy of b reads, as KG_B over batch and n; nothing is packed if that is absent. */
    kg_contraction packing;
} kg_window;

/* Whether a matrix tile would be mostly padding for the task. */
bool kg_direct_suits(const kg_task *task);

void kg_window_of(const kg_contraction *contraction, const kg_window_request *request,
                  kg_window *window);

/* The step of an affine along the innermost axis of an index; 0 where the index has none. */
int64_t kg_window_step(const kg_window *window, const kg_affine *affine, kg_index index);

/* One bit for each bound of a view that changes along an index. */
unsigned kg_window_bounds(const kg_window *window, kg_operand view, kg_index index);

/* How many places a tile reads. */
int64_t kg_window_reads(const kg_window *window);

/* The elements of the copy of b; 0 if there is none. */
int64_t kg_window_packed_elements(const kg_window *window);

/* Where b is packed, writes `text` in a scope of its own with the macros of `packing` and
 * PACKED_AT, and returns that scope's number; else -1. `place` gets the workspace offset. */
int kg_window_write_packing(kg_source *source, const kg_window *window, const char *text,
                            int64_t *place);

/* kg_prelude_indices and kg_prelude_views; then ROWS, TAPS, STRIDE, DILATION, PLACES and their
 * steps; HAS_SUM; V_LANE_BOUNDS, as kg_window_bounds; and PACKED, with its workspace offset. */
void kg_window_prelude(kg_source *source, const kg_window *window, int64_t packed_at);

#endif
