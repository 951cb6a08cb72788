#include "kernels/direct/window.h"

#include "core/util.h"
#include "kernels/prelude.h"

#include <stdlib.h>

enum { NARROW_GROUP = 16, THIN = 4, TINY_MATRIX = 32 * 32, MOST_TAPS = 11, MOST_PLACE_STEP = 4 };
enum { NONE = -1, LEAST_WRAPS = 8, MOST_WRAPPED = 1 << 30 };

bool kg_direct_suits(const kg_task *task) {
    const kg_problem *problem = &task->problem;
    if (problem->op == KG_TRANSPOSE)
        return false;
    if (problem->op == KG_CONV) {
        const kg_tensor *filter =
            &problem->tensors[kg_conv_operands_of(problem->conv.direction).filter];
        int64_t filters = filter->shape[0] / problem->conv.groups, channels = filter->shape[1];
        int64_t columns = problem->conv.direction == KG_BACKWARD_DATA ? channels : filters;
        return columns <= THIN ||
               (problem->conv.groups > 1 && kg_max(filters, channels) <= NARROW_GROUP);
    }
    const kg_tensor *out = &problem->tensors[KG_OUT];
    int64_t m = out->shape[out->rank - 2], n = out->shape[out->rank - 1];
    return kg_min(m, n) <= THIN || (out->rank > 2 && m * n <= TINY_MATRIX);
}

/* The offsets and bounds of all views, in a fixed order; NULL after the last. */
static kg_affine *affine_at(kg_contraction *contraction, int position) {
    int view = position / (1 + KG_MAX_BOUNDS), part = position % (1 + KG_MAX_BOUNDS);
    if (view >= KG_OPERANDS)
        return NULL;
    return part ? &contraction->views[view].bounds[part - 1].position
                : &contraction->views[view].offset;
}

/* Backward data walks its taps backwards through a. A sum may as well run the other way. */
static void make_rising(kg_contraction *contraction) {
    const kg_view *a = &contraction->views[KG_A];
    for (int axis = 0; axis < contraction->axis_count; axis++) {
        bool falls = a->offset.steps[axis] < 0;
        for (int i = 0; i < a->bound_count; i++)
            falls |= a->bounds[i].position.steps[axis] < 0;
        kg_affine *affine;
        for (int i = 0; falls && (affine = affine_at(contraction, i)); i++) {
            affine->base += affine->steps[axis] * (contraction->axes[axis].extent - 1);
            affine->steps[axis] = -affine->steps[axis];
        }
    }
}

static double access_cost(int64_t step, int lanes) {
    return step == 0 || step == 1 ? 1 : step == 2 ? 3 : 2 * kg_max(lanes, 4);
}

/* Roughly the time per product with lanes along an axis, or 0 where they cannot. */
static double lane_cost(const kg_contraction *contraction, int axis,
                        const kg_window_request *request) {
    const kg_view *views = contraction->views;
    int64_t extent = contraction->axes[axis].extent;
    double k = (double)kg_max(kg_contraction_extent(contraction, KG_K), 1);
    bool sums = contraction->axes[axis].index == KG_K;
    if (extent == 0 || (sums && (!request->lanes_may_sum || views[KG_B].offset.steps[axis] < 0)))
        return 0;
    double store = sums ? 2.0 * request->lanes * request->lanes
                        : access_cost(views[KG_OUT].offset.steps[axis], request->lanes);
    double cost = access_cost(views[KG_A].offset.steps[axis], request->lanes) +
                  access_cost(views[KG_B].offset.steps[axis], request->lanes) / 8 + 2 * store / k;
    /* The last term settles ties for the longer axis. */
    return cost * (double)kg_round_up(extent, kg_max(request->lanes, 4)) / (double)extent +
           0.01 / (double)extent;
}

static int choose_lane_axis(const kg_contraction *contraction, const kg_window_request *request) {
    double costs[KG_MAX_AXES];
    int chosen = NONE;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        costs[axis] = lane_cost(contraction, axis, request);
    for (int rank = 0; rank <= request->lane_axis; rank++) {
        if (chosen != NONE)
            costs[chosen] = 0;
        chosen = NONE;
        for (int axis = 0; axis < contraction->axis_count; axis++)
            if (costs[axis] > 0 && (chosen == NONE || costs[axis] < costs[chosen]))
                chosen = axis;
    }
    return chosen;
}

static int64_t extent_without(const kg_contraction *contraction, kg_index index, int axis) {
    int64_t extent = kg_contraction_extent(contraction, index);
    bool holds = axis != NONE && contraction->axes[axis].index == index;
    return holds ? extent / contraction->axes[axis].extent : extent;
}

/* Replaces b by its copy, in which the axes keep their order but for the lanes'. */
static void pack_b(kg_contraction *contraction, int lane, bool as_sums, kg_contraction *packing) {
    kg_view *b = &contraction->views[KG_B], *original = &packing->views[KG_B];
    int order[KG_MAX_AXES], count = 0;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        if (axis != lane && b->offset.steps[axis] != 0)
            order[count++] = axis;
    if (lane != NONE && b->offset.steps[lane] != 0)
        order[count++] = lane;

    kg_dtype dtype = !as_sums ? b->dtype : b->dtype == KG_I8 ? KG_I32 : KG_F32;
    *original = *b;
    packing->axis_count = count;
    *b = (kg_view){.present = true, .operand = b->operand, .dtype = dtype, .span = 1};
    kg_affine offset = {.base = original->offset.base};
    for (int i = count - 1; i >= 0; i--) {
        int64_t extent = contraction->axes[order[i]].extent;
        packing->axes[i] = (kg_axis){i == count - 1 ? KG_N : KG_BATCH, extent};
        offset.steps[i] = original->offset.steps[order[i]];
        b->offset.steps[order[i]] = b->span;
        b->span *= extent;
    }
    original->offset = offset;
}

/* Fills in the window that two axes make, if they move through a in the same direction. */
static bool slides(const kg_contraction *contraction, int row, int tap, kg_window *window) {
    const kg_view *a = &contraction->views[KG_A];
    int64_t place = kg_gcd(a->offset.steps[row], a->offset.steps[tap]);
    if (a->offset.steps[row] <= 0 || a->offset.steps[tap] <= 0)
        return false;
    int64_t stride = a->offset.steps[row] / place, dilation = a->offset.steps[tap] / place;
    int64_t taps = contraction->axes[tap].extent;
    if (kg_max(stride, dilation) > MOST_PLACE_STEP || taps > MOST_TAPS || taps == 0)
        return false;
    for (int i = 0; i < a->bound_count; i++) {
        const int64_t *steps = a->bounds[i].position.steps;
        if (steps[row] % stride != 0 || steps[row] / stride * dilation != steps[tap])
            return false;
    }
    for (int i = 0; i < a->bound_count; i++)
        window->bound_place[i] = a->bounds[i].position.steps[row] / stride;
    window->taps = taps;
    window->stride = stride;
    window->dilation = dilation;
    window->a_place = place;
    window->b_tap = contraction->views[KG_B].offset.steps[tap];
    return true;
}

/* Takes the window that is innermost in a. */
static void choose_window(const kg_contraction *contraction, int lane, kg_window *window, int *row,
                          int *tap) {
    const int64_t *steps = contraction->views[KG_A].offset.steps;
    for (int m = 0; m < contraction->axis_count; m++) {
        for (int k = 0; k < contraction->axis_count; k++) {
            if (contraction->axes[m].index == KG_M && contraction->axes[k].index == KG_K &&
                m != lane && k != lane && (*row == NONE || steps[m] < steps[*row]) &&
                slides(contraction, m, k, window)) {
                *row = m;
                *tap = k;
            }
        }
    }
}

/* Appends an axis of `from`, taken `scale` at a time. */
static void append_axis(kg_contraction *to, kg_contraction *from, int axis, kg_index index,
                        int64_t scale) {
    kg_affine *affine;
    for (int i = 0; (affine = affine_at(to, i)); i++)
        affine->steps[to->axis_count] = affine_at(from, i)->steps[axis] * scale;
    to->axes[to->axis_count++] = (kg_axis){index, kg_ceil_div(from->axes[axis].extent, scale)};
}

/* Cuts the lane axis into vectors, which become a new axis of m; returns that, or NONE. Bounds
 * cut off the end of the last vector, which only a and the result can have. */
static int wrap_lanes(kg_contraction *contraction, int lane, const kg_window_request *request) {
    kg_view *views = contraction->views;
    int64_t extent = contraction->axes[lane].extent, lanes = request->lanes;
    bool ragged = request->any_size || extent % lanes != 0;
    bool can_bound = kg_max(views[KG_A].bound_count, views[KG_OUT].bound_count) < KG_MAX_BOUNDS;
    for (int view = KG_B; view < KG_OPERANDS; view++)
        can_bound &= !kg_view_uses(&views[view], lane);
    if (contraction->axes[lane].index != KG_M || extent < LEAST_WRAPS * lanes ||
        extent > MOST_WRAPPED || (ragged && !can_bound))
        return NONE;
    for (int view = KG_OUT; view <= KG_A && ragged; view++) {
        kg_bound *end = &views[view].bounds[views[view].bound_count++];
        *end = (kg_bound){.limit = extent};
        end->position.steps[lane] = 1;
    }
    int row = contraction->axis_count;
    append_axis(contraction, contraction, lane, KG_M, lanes);
    contraction->axes[lane].extent = lanes;
    return row;
}

static void relabel(kg_contraction *from, int lane, int row, int tap, int lanes,
                    kg_window *window) {
    kg_contraction *to = &window->axes;
    *to = *from;
    to->axis_count = 0;
    for (int axis = 0; axis < from->axis_count; axis++) {
        kg_index index = from->axes[axis].index;
        if (index == KG_N || (index == KG_M && row != NONE && axis != row))
            index = KG_BATCH;
        if (axis != lane && axis != tap)
            append_axis(to, from, axis, index, 1);
    }
    /* Neighbouring tiles should share what they read of a. */
    kg_contraction_order(to, KG_BATCH, to->views[KG_A].present ? KG_A : KG_OUT);
    kg_contraction_order(to, KG_K, KG_A);
    if (window->lanes_sum)
        append_axis(to, from, lane, KG_K, lanes);
    if (lane != NONE)
        append_axis(to, from, lane, KG_N, 1);
}

void kg_window_of(const kg_contraction *contraction, const kg_window_request *request,
                  kg_window *window) {
    kg_contraction plain = *contraction;
    *window = (kg_window){.taps = 1, .stride = 1};
    make_rising(&plain);
    int lane = choose_lane_axis(&plain, request), row = NONE, tap = NONE;
    bool has_sum = kg_contraction_extent(&plain, KG_K) > 0;
    if (has_sum && plain.views[KG_A].bound_count == 0 &&
        extent_without(&plain, KG_N, lane) > extent_without(&plain, KG_M, lane))
        kg_contraction_swap(&plain);
    if (has_sum && request->pack)
        pack_b(&plain, lane, request->pack_as_sums, &window->packing);
    if (has_sum && request->slide)
        choose_window(&plain, lane, window, &row, &tap);
    if (has_sum && request->lanes_may_wrap && lane != NONE && tap == NONE)
        row = wrap_lanes(&plain, lane, request);
    window->lanes_sum = lane != NONE && plain.axes[lane].index == KG_K;
    relabel(&plain, lane, row, tap, request->lanes, window);

    window->batch = kg_contraction_extent(&window->axes, KG_BATCH);
    window->m = kg_contraction_extent(&window->axes, KG_M);
    window->n = kg_contraction_extent(&window->axes, KG_N);
    window->k = kg_contraction_extent(&window->axes, KG_K);
    if (tap == NONE) {
        const kg_view *a = &window->axes.views[KG_A];
        window->a_place = kg_window_step(window, &a->offset, KG_M);
        for (int i = 0; i < a->bound_count; i++)
            window->bound_place[i] = kg_window_step(window, &a->bounds[i].position, KG_M);
    }
    window->rows = kg_min(request->rows, window->m);
    window->places =
        (window->rows - 1) * window->stride + (window->taps - 1) * window->dilation + 1;
}

int64_t kg_window_step(const kg_window *window, const kg_affine *affine, kg_index index) {
    return kg_contraction_inner_step(&window->axes, affine, index);
}

unsigned kg_window_bounds(const kg_window *window, kg_operand view, kg_index index) {
    const kg_contraction *axes = &window->axes;
    unsigned found = 0;
    for (int i = 0; i < axes->views[view].bound_count; i++)
        for (int axis = 0; axis < axes->axis_count; axis++)
            if (axes->axes[axis].index == index && axes->views[view].bounds[i].position.steps[axis])
                found |= 1U << i;
    return found;
}

int64_t kg_window_reads(const kg_window *window) {
    return kg_min(window->places, window->rows * window->taps);
}

int64_t kg_window_packed_elements(const kg_window *window) {
    return window->packing.views[KG_B].present ? window->axes.views[KG_B].span : 0;
}

int kg_window_write_packing(kg_source *source, const kg_window *window, const char *text,
                            int64_t *place) {
    const kg_view *b = &window->axes.views[KG_B];
    *place = 0;
    if (kg_window_packed_elements(window) == 0)
        return -1;
    *place = kg_source_workspace(source, b->span * kg_dtype_size(b->dtype));
    int scope = kg_source_begin_scope(source);
    kg_prelude_indices(source, &window->packing);
    kg_prelude_views(source, &window->packing);
    kg_source_size(source, *place, "PACKED_AT");
    kg_source_append(source, text);
    kg_source_end_scope(source);
    return scope;
}

static void write_step(kg_source *source, int64_t step, const char *name) {
    if (step == 0 || step == 1)
        kg_source_define(source, step, "%s", name);
    else
        kg_source_size(source, step, "%s", name);
}

void kg_window_prelude(kg_source *source, const kg_window *window, int64_t packed_at) {
    static const char *const bound_names[KG_MAX_BOUNDS] = {
        "A_BOUND0_PLACE_STEP", "A_BOUND1_PLACE_STEP", "A_BOUND2_PLACE_STEP"};
    kg_prelude_indices(source, &window->axes);
    kg_prelude_views(source, &window->axes);
    kg_source_define(source, window->k > 0, "HAS_SUM");
    kg_source_define(source, kg_window_bounds(window, KG_A, KG_N), "A_LANE_BOUNDS");
    kg_source_define(source, kg_window_bounds(window, KG_OUT, KG_N), "OUT_LANE_BOUNDS");
    kg_source_define(source, window->lanes_sum, "LANES_SUM");
    kg_source_define(source, window->rows, "ROWS");
    kg_source_define(source, window->taps, "TAPS");
    kg_source_define(source, window->stride, "STRIDE");
    kg_source_define(source, window->dilation, "DILATION");
    kg_source_define(source, window->places, "PLACES");
    write_step(source, window->a_place, "A_PLACE_STEP");
    for (int i = 0; i < KG_MAX_BOUNDS; i++)
        write_step(source, window->bound_place[i], bound_names[i]);
    write_step(source, window->b_tap, "B_TAP_STEP");
    kg_source_define(source, kg_window_packed_elements(window) > 0, "PACKED");
    kg_source_size(source, packed_at, "PACKED_AT");
}
