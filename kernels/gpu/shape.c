#include "kernels/gpu/shape.h"

#include "core/util.h"
#include "kernels/gpu/epilogue.h"

#include <stdlib.h>

enum { MOST_SUMS = 256, MOST_LOADS = 64, MOST_STEPS = 32, MOST_PARTIALS = 1 << 26 };
enum { LEAST_STAGING_BYTES = 32 << 10, CHANNEL_BYTES = 256 };

/* The m, n or k axis along which a view moves least, or -1. */
static int closest_axis(const kg_contraction *contraction, kg_operand operand) {
    const int64_t *steps = contraction->views[operand].offset.steps;
    int closest = -1;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        if (contraction->axes[axis].index != KG_BATCH && steps[axis] != 0 &&
            (closest < 0 || llabs(steps[axis]) < llabs(steps[closest])))
            closest = axis;
    return closest;
}

static bool runs_along(const kg_contraction *contraction, kg_operand operand, kg_index index) {
    int axis = closest_axis(contraction, operand);
    return axis >= 0 && contraction->axes[axis].index == index;
}

static kg_operand larger_operand(const kg_contraction *contraction) {
    return contraction->views[KG_B].span > contraction->views[KG_A].span ? KG_B : KG_A;
}

void kg_tiled_orient(kg_contraction *contraction) {
    if (runs_along(contraction, KG_OUT, KG_M))
        kg_contraction_swap(contraction);
    /* A gemm has nothing to order, and this is the space's inner loop. */
    int counts[KG_INDICES] = {0};
    for (int axis = 0; axis < contraction->axis_count; axis++)
        counts[contraction->axes[axis].index]++;
    if (counts[KG_M] < 2 && counts[KG_N] < 2 && counts[KG_K] < 2)
        return;
    kg_operand leader = larger_operand(contraction);
    if (!runs_along(contraction, leader, KG_K))
        leader = KG_A + KG_B - leader;
    kg_contraction_order(contraction, KG_N, KG_OUT);
    kg_contraction_order(contraction, KG_M, KG_A);
    kg_contraction_order(contraction, KG_K, leader);
    kg_contraction_simplify(contraction);
}

/* The bits of the box that the innermost k axis must have, for an operand that runs along it to
 * be read in whole cache lines. The smaller operand gets them only where they cost little. */
static int contiguous_bits(const kg_tiled_shape *shape, int repack, int most) {
    const kg_contraction *contraction = &shape->contraction;
    int axis = shape->box_axis[0], bits = 0;
    int64_t extent = contraction->axes[axis].extent;
    while (bits < most && INT64_C(1) << bits < extent && shape->operands[0].size << bits < 64)
        bits++;
    bool is_cheap = kg_round_up(extent, INT64_C(1) << bits) * 6 <= extent * 7;
    for (kg_operand operand = KG_A; operand <= KG_B; operand++)
        if (!(repack >> (operand - KG_A) & 1) && closest_axis(contraction, operand) == axis &&
            (is_cheap || operand == larger_operand(contraction)))
            return bits;
    return 0;
}

/* Gives one more bit to the axis where it adds the least padding. */
static void grow_box(kg_tiled_shape *shape) {
    int best = 0;
    double least = 3;
    for (int at = 0; at < shape->box_axes; at++) {
        int64_t last = shape->contraction.axes[shape->box_axis[at]].extent - 1;
        int64_t boxes = (last >> shape->box_bits[at]) + 1;
        double growth = boxes % 2 ? (double)(boxes + 1) / (double)boxes : 1;
        if (growth < least - 0.02) {
            least = growth;
            best = at;
        }
    }
    shape->box_bits[best]++;
}

static bool choose_box(const int32_t values[], kg_tiled_shape *shape) {
    int axes[KG_MAX_AXES], bits = kg_log2(values[KG_TILE_K]);
    shape->box_axes = kg_contraction_axes(&shape->contraction, KG_K, axes);
    if (shape->box_axes > KG_BOX_AXES)
        return false;
    for (int at = 0; at < shape->box_axes; at++) {
        shape->box_axis[at] = axes[shape->box_axes - 1 - at];
        shape->box_bits[at] = 0;
    }
    int fixed = shape->box_axes == 1 ? bits : contiguous_bits(shape, values[KG_REPACK], bits);
    shape->box_bits[0] = fixed;
    for (int bit = fixed; bit < bits; bit++)
        grow_box(shape);

    /* Otherwise the axis with the most bits goes innermost, where vectors can use it. */
    shape->boxes = 1;
    for (int at = 0; at < shape->box_axes; at++) {
        int axis = shape->box_axis[at], own = shape->box_bits[at];
        shape->boxes *= ((shape->contraction.axes[axis].extent - 1) >> own) + 1;
        if (fixed == 0 && own > shape->box_bits[0]) {
            shape->box_axis[at] = shape->box_axis[0];
            shape->box_bits[at] = shape->box_bits[0];
            shape->box_axis[0] = axis;
            shape->box_bits[0] = own;
        }
    }
    return true;
}

/* Splits the tile between waves and instructions. */
static bool divide_tile(const kg_task *task, const int32_t values[], kg_tiled_shape *shape) {
    const kg_intrinsic *intrinsic = shape->intrinsic;
    int size = kg_dtype_size(task->problem.tensors[KG_A].dtype), wave = (int)task->target.wave_size;
    for (int side = 0; side < 2; side++) {
        int rows = values[KG_TILE_M + side], across = side ? intrinsic->n : intrinsic->m;
        shape->operands[side] = (kg_tiled_operand){
            .rows = rows,
            .size = size,
            .repeats = rows / (values[KG_WAVES_M + side] * across),
            .vector = 1,
            .repack_axis = -1,
        };
        if (shape->operands[side].repeats == 0)
            return false;
    }
    shape->threads = values[KG_WAVES_M] * values[KG_WAVES_N] * wave;

    /* AMD's instructions go in groups whose operands are one 16-byte read. */
    int lanes = intrinsic->form == KG_FORM_RDNA3 ? 16 : wave;
    int lane_bytes = intrinsic->m * intrinsic->k * size / lanes;
    shape->depth = intrinsic->form == KG_FORM_FMA ? 1 : (int)kg_max(1, 16 / lane_bytes);
    shape->steps = values[KG_TILE_K] / (intrinsic->k * shape->depth);
    return shape->steps > values[KG_PREFETCH] && shape->steps <= MOST_STEPS &&
           values[KG_TILE_M] * values[KG_TILE_N] <= MOST_SUMS * shape->threads;
}

static bool plan_operands(const kg_task *task, const int32_t values[], kg_tiled_shape *shape) {
    kg_contraction *contraction = &shape->contraction;
    shape->boxes = shape->box_axes = shape->stagger = 0;
    if (kg_contraction_extent(contraction, KG_K) == 0)
        return true;
    /* The box needs an axis, even for a k of one. */
    if (kg_contraction_inner_axis(contraction, KG_K) < 0) {
        if (contraction->axis_count == KG_MAX_AXES)
            return false;
        contraction->axes[contraction->axis_count++] = (kg_axis){KG_K, 1};
    }
    if (!choose_box(values, shape))
        return false;
    for (int side = 0; side < 2; side++)
        if (!kg_tiled_plan_fetch(task, values, side, shape) ||
            shape->operands[side].loads > MOST_LOADS)
            return false;
    if (values[KG_STAGGER] && !task->generic && shape->box_axes == 1 &&
        kg_contraction_extent(contraction, KG_K) % values[KG_TILE_K] == 0 &&
        !shape->operands[0].hangs_over && !shape->operands[1].hangs_over)
        shape->stagger =
            (int)kg_max(1, CHANNEL_BYTES / (values[KG_TILE_K] * shape->operands[0].size));
    return true;
}

/* Lets a thread's instructions take neighbouring rows, so that it reads or stores them at once. */
static void plan_stores(const kg_task *task, const int32_t values[], kg_tiled_shape *shape) {
    int sums = values[KG_TILE_M] * values[KG_TILE_N] / shape->threads;
    int own = shape->intrinsic->form == KG_FORM_MMA ? 2 : 1; /* neighbours in one instruction */
    int wanted = kg_gpu_out_vector(task, &shape->contraction, values[KG_TILE_N]);
    for (int side = 0; side < 2; side++) {
        kg_tiled_operand *operand = &shape->operands[side];

        int low = side == 1 && !values[KG_STAGED_OUT] ? (int)kg_max(1, wanted / own) : 1;
        if (!operand->shared_along_k && shape->boxes > 0)
            low = operand->transposed_reads ? 1 : (int)kg_max(low, 16 / operand->size);
        operand->low_repeats = (int)kg_min(low, operand->repeats);
    }

    shape->passes = 1;
    shape->team_bytes = shape->stage_bytes * values[KG_STAGES];
    if (!values[KG_STAGED_OUT]) {
        shape->out_vector = (int)kg_min(wanted, own * shape->operands[1].low_repeats);
        return;
    }
    int64_t bytes = (int64_t)sums * shape->threads * 4;
    int64_t room = kg_max(shape->team_bytes, LEAST_STAGING_BYTES / values[KG_TEAMS]);
    int thread_rows = sums / (own * shape->operands[1].repeats);
    while (bytes / shape->passes > room && shape->passes < thread_rows)
        shape->passes *= 2;
    shape->out_vector = (int)kg_min(wanted, sums / shape->passes);
    shape->team_bytes = kg_max(shape->team_bytes, bytes / shape->passes);
}

bool kg_tiled_derive(const kg_task *task, int contraction, const int32_t values[],
                     kg_tiled_shape *shape) {
    const kg_tensor *tensors = task->problem.tensors;
    shape->intrinsic = kg_intrinsic_find(&task->target, tensors[KG_A].dtype, tensors[KG_B].dtype,
                                         values[KG_INSTRUCTION]);
    if (!shape->intrinsic || !divide_tile(task, values, shape))
        return false;
    shape->contraction = task->contractions[contraction];
    kg_tiled_orient(&shape->contraction);
    if (!plan_operands(task, values, shape))
        return false;
    shape->stage_bytes = shape->boxes == 0 ? 0
                                           : (values[KG_TILE_M] + values[KG_TILE_N]) *
                                                 values[KG_TILE_K] * shape->operands[0].size;
    plan_stores(task, values, shape);

    shape->split_boxes = kg_ceil_div(shape->boxes, values[KG_SPLIT_K]);
    shape->splits = shape->boxes ? kg_ceil_div(shape->boxes, shape->split_boxes) : 1;
    shape->results = kg_contraction_extent(&shape->contraction, KG_BATCH);
    shape->items = shape->results * shape->splits;
    for (int side = 0; side < 2; side++) {
        const kg_tiled_operand *operand = &shape->operands[side];
        int vector =
            (int)kg_max(operand->along_k ? 1 : operand->vector, side ? shape->out_vector : 1);
        shape->inner[side] = kg_gpu_pad_index(&shape->contraction, KG_M + side, vector);
        int64_t extent = kg_contraction_extent(&shape->contraction, KG_M + side);
        shape->tiles[side] = kg_ceil_div(extent, operand->rows);
        shape->items *= shape->tiles[side];
        shape->results *= extent;
    }
    if (shape->splits > 1 && shape->results > MOST_PARTIALS / shape->splits)
        return false;
    shape->workspace_bytes = shape->operands[0].repack_bytes + shape->operands[1].repack_bytes +
                             (shape->splits > 1 ? shape->splits * shape->results * 4 : 0);
    return true;
}
