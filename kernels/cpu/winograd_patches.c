/* The views through which the Winograd solvers read and write a convolution's tensors. */
#include "core/util.h"
#include "kernels/cpu/tiled.h"
#include "kernels/cpu/winograd.h"
#include "kernels/views.h"

#include <math.h>

extern const char kg_template_cpu_winograd_points[];

/* With fewer channels the transforms cost more than they save, and round more than the sum. */
enum { FEWEST_CHANNELS = 16 };

/* A plain sum must take this many products for each point. */
static const double least_saving = 1.3;

/* What the transforms stage at a time: pixels of a row, channels, and taps. */
enum { STAGED_PIXELS = 32, STAGED_CHANNELS = 32, STAGED_TAPS = 25 };

static kg_winograd_axis axis_of(const kg_problem *problem, int axis) {
    const kg_tensor *filter =
        &problem->tensors[kg_conv_operands_of(problem->conv.direction).filter];
    return kg_winograd_axis_of((int)filter->shape[2 + axis], (int)problem->conv.stride[axis]);
}

bool kg_has_patches(const kg_task *task) {
    const kg_problem *problem = &task->problem;
    const kg_conv *conv = &problem->conv;
    if (task->target.backend != KG_CPU || problem->op != KG_CONV || conv->spatial != 2)
        return false;
    const int64_t *filter = problem->tensors[kg_conv_operands_of(conv->direction).filter].shape;
    double saving = 1;
    for (int axis = 0; axis < 2; axis++) {
        int64_t taps = filter[2 + axis], stride = conv->stride[axis];
        if (taps < stride || taps + stride > KG_MAX_WINDOW || conv->dilation[axis] != 1 ||
            (stride > 1 && conv->direction == KG_BACKWARD_DATA))
            return false;
        saving *= 2.0 * (double)taps / axis_of(problem, axis).points;
    }
    const kg_tensor *read = &problem->tensors[KG_A];
    return (read->dtype == KG_F32 || read->dtype == KG_F16 || read->dtype == KG_BF16) &&
           kg_tensor_elements(read) > 0 && kg_tensor_elements(&problem->tensors[KG_B]) > 0 &&
           saving >= least_saving && filter[2] * filter[3] <= STAGED_TAPS &&
           kg_min(filter[0] / conv->groups, filter[1]) >= FEWEST_CHANNELS;
}

/* The channels of one tensor, group by group. */
static kg_affine map_channels(kg_lowering *lowering, kg_operand operand, int dimension,
                              kg_index index, int64_t count) {
    kg_affine group = kg_new_axis(lowering, KG_BATCH, lowering->problem->conv.groups);
    kg_affine channel = kg_combine(group, count, kg_new_axis(lowering, index, count), 1, 0);
    kg_map(lowering, operand, dimension, channel);
    return channel;
}

/* The pixels that whole patches cover, as view a. */
static void lower_pixels(const kg_problem *problem, const kg_patches *patches, kg_operand operand,
                         kg_contraction *walk) {
    const int64_t sides[] = {patches->height, patches->width};
    bool is_input = operand == KG_A;
    kg_lowering lowering = kg_lowering_begin(problem, walk);
    map_channels(&lowering, operand, 1, KG_K, is_input ? patches->channels : patches->filters);
    kg_map(&lowering, operand, 0, kg_new_axis(&lowering, KG_M, problem->tensors[operand].shape[0]));
    for (int axis = 0; axis < 2; axis++) {
        const kg_winograd_axis *along = &patches->axes[axis];
        int64_t pad = problem->conv.pad_before[axis], outputs = kg_round_up(sides[axis], 2);
        kg_affine pixel = kg_new_axis(
            &lowering, KG_M, is_input ? (outputs - 1) * along->stride + along->taps : outputs);
        if (is_input)
            pixel.base = patches->turned ? pad - (along->taps - 1) : -pad;
        kg_map_padded(&lowering, operand, 2 + axis, pixel);
        /* The last patch may have an output too many, and what that alone reads must not count. */
        int64_t *limit = &walk->views[operand].bounds[axis].limit;
        int64_t read = pixel.base + (sides[axis] - 1) * along->stride + along->taps;
        *limit = is_input ? kg_min(*limit, kg_max(read, 1)) : *limit;
    }
    walk->views[KG_A] = walk->views[operand];
    walk->views[KG_B] = (kg_view){0};
    kg_contraction_simplify(walk);
}

static void map_taps(kg_lowering *lowering, kg_operand operand, kg_index index) {
    const int64_t *shape = lowering->problem->tensors[operand].shape;
    for (int dimension = 2; dimension < 4; dimension++)
        kg_map(lowering, operand, dimension, kg_new_axis(lowering, index, shape[dimension]));
}

static void lower_filter_result(const kg_problem *problem, kg_patches *patches) {
    kg_lowering lowering = kg_lowering_begin(problem, &patches->filter);
    map_channels(&lowering, KG_OUT, 0, KG_M, patches->filters);
    map_taps(&lowering, KG_OUT, KG_M);
    kg_map(&lowering, KG_OUT, 1, kg_new_axis(&lowering, KG_N, patches->channels));
    kg_contraction_simplify(&patches->filter);
}

static void lower_filter(const kg_problem *problem, kg_patches *patches) {
    const kg_tensor *filter = &problem->tensors[KG_B];
    bool forward = problem->conv.direction == KG_FORWARD;
    patches->taps_outermost = filter->strides[1] < filter->strides[filter->shape[3] > 1 ? 3 : 2];
    kg_lowering lowering = kg_lowering_begin(problem, &patches->filter);
    if (patches->taps_outermost)
        map_taps(&lowering, KG_B, KG_K);
    map_channels(&lowering, KG_B, 0, forward ? KG_N : KG_K,
                 filter->shape[0] / problem->conv.groups);
    kg_map(&lowering, KG_B, 1, kg_new_axis(&lowering, forward ? KG_K : KG_N, filter->shape[1]));
    if (!patches->taps_outermost)
        map_taps(&lowering, KG_B, KG_K);
    kg_contraction_simplify(&patches->filter);
}

static void lower_output(const kg_problem *problem, kg_patches *patches) {
    const kg_tensor *out = &problem->tensors[KG_OUT];
    kg_lowering lowering = kg_lowering_begin(problem, &patches->output);
    kg_map(&lowering, KG_BIAS, 0, map_channels(&lowering, KG_OUT, 1, KG_N, patches->filters));
    for (int dimension = 0; dimension < out->rank; dimension++)
        if (dimension != 1)
            kg_map(&lowering, KG_OUT, dimension,
                   kg_new_axis(&lowering, KG_M, out->shape[dimension]));
    kg_contraction_simplify(&patches->output);
}

void kg_patches_of(const kg_problem *problem, kg_patches *patches) {
    bool for_weights = problem->conv.direction == KG_BACKWARD_WEIGHTS;
    const kg_tensor *out = &problem->tensors[for_weights ? KG_B : KG_OUT];
    const kg_winograd_axis *down = &patches->axes[0], *across = &patches->axes[1];
    for (int axis = 0; axis < 2; axis++)
        patches->axes[axis] = axis_of(problem, axis);
    patches->taps = (int64_t)down->taps * across->taps;
    patches->points = (int64_t)down->points * across->points;
    patches->sums = (int64_t)down->sums * across->sums;
    patches->turned = problem->conv.direction == KG_BACKWARD_DATA;
    patches->height = out->shape[2];
    patches->width = out->shape[3];
    patches->patch_rows = kg_ceil_div(patches->height, 2);
    patches->patch_columns = kg_ceil_div(patches->width, 2);
    patches->groups = problem->conv.groups;
    patches->patches = out->shape[0] * patches->patch_rows * patches->patch_columns;
    patches->channels = problem->tensors[KG_A].shape[1] / patches->groups;
    patches->filters = out->shape[1] / patches->groups;
    lower_pixels(problem, patches, KG_A, &patches->input);
    if (for_weights) {
        lower_pixels(problem, patches, KG_B, &patches->output);
        lower_filter_result(problem, patches);
    } else {
        lower_filter(problem, patches);
        lower_output(problem, patches);
    }
}

double kg_input_points_cycles(const kg_problem *problem, const kg_patches *patches) {
    double staged = 2.0 * patches->axes[0].window * patches->axes[1].stride;
    return staged * (kg_has_lanes_in_line(problem, KG_A) ? 3.5 : 7) + 2 * (double)patches->points;
}

double kg_point_products_cycles(const kg_patches *patches, const kg_split *split, double rows,
                                double vectors, int lanes, int64_t block_k) {
    double m = (double)split->share[KG_M], n = (double)split->share[KG_N],
           k = (double)split->share[KG_K];
    double step = fmax(rows * vectors / 2, 4) + 0.08 * (rows + vectors);
    double tile = k * step + ceil(k / (double)block_k) * (14 + 2 * rows * vectors);
    return (double)patches->points * m / rows * n / (vectors * lanes) * tile;
}

int kg_emit_stager(kg_source *source, const kg_contraction *walk, kg_operand view, int lanes) {
    kg_cpu_tiled tiled = {.shape = kg_shape_of(walk, false), .lanes = lanes, .group = 1};
    const kg_side *side = view == KG_A ? &tiled.shape.a : &tiled.shape.b;
    kg_packing packing = {.lanes = lanes,
                          .group = 1,
                          .along_k = kg_packs_along_k(&tiled, side),
                          .panel_columns = view == KG_A ? 0 : lanes,
                          .pitch = STAGED_CHANNELS};
    return kg_emit_packer(source, &tiled.shape, side, &packing);
}

void kg_emit_points(kg_source *source, const kg_patches *patches) {
    kg_emit_winograd_axis(source, &patches->axes[0], patches->turned, "DOWN");
    kg_emit_winograd_axis(source, &patches->axes[1], patches->turned, "ACROSS");
    kg_source_size(source, patches->height, "HEIGHT");
    kg_source_size(source, patches->width, "WIDTH");
    kg_source_size(source, patches->patch_rows, "PATCH_ROWS");
    kg_source_size(source, patches->patch_columns, "PATCH_COLUMNS");
    kg_source_define(source, STAGED_PIXELS, "STAGED_PIXELS");
    kg_source_define(source, STAGED_CHANNELS, "STAGED_CHANNELS");
    kg_source_append(source, kg_template_cpu_winograd_points);
}
