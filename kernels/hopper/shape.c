#include "kernels/hopper/shape.h"

#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/helpers.h"
#include "kernels/gpu/shape.h"

enum { CHUNK_BYTES = 16, MBARRIER_BYTES = 8, MOST_PARTIALS = 1 << 26 };

/* Coordinates are signed words, and the last box of the last split may overhang. */
enum { MOST_EXTENT = 1 << 30 };

/* The one step of an index whose axes nest in a view, or 0. An index with no axis can have any. */
static int64_t nested_step(const kg_contraction *contraction, const kg_view *view, kg_index index) {
    int axes[KG_MAX_AXES];
    int count = kg_contraction_axes(contraction, index, axes);
    const int64_t *steps = view->offset.steps;
    for (int at = 0; at + 1 < count; at++)
        if (steps[axes[at]] != steps[axes[at + 1]] * contraction->axes[axes[at + 1]].extent)
            return 0;
    return count ? steps[axes[count - 1]] : CHUNK_BYTES;
}

static bool add_map_axis(kg_tensor_map *map, int64_t extent, int64_t stride, int box) {
    if (map->rank == KG_MAX_MAP_RANK || extent > MOST_EXTENT || stride <= 0 || stride >> 40)
        return false;
    map->shape[map->rank] = extent;
    map->strides[map->rank] = stride;
    map->box[map->rank++] = box;
    return true;
}

/* The map's axes are the major index, the other one, and the batch axes that the operand has. */
static bool plan_map(kg_hopper_shape *shape, int side) {
    const kg_contraction *contraction = &shape->contraction;
    const kg_view *view = &contraction->views[KG_A + side];
    kg_hopper_operand *operand = &shape->operands[side];
    kg_tensor_map *map = &operand->map;
    *map = (kg_tensor_map){.operand = operand->repack_axis < 0 ? view->operand : KG_IN_WORKSPACE,
                           .offset = view->offset.base * shape->size,
                           .swizzle_bytes = operand->swizzle_bytes};
    kg_index rows = KG_M + side,
             indices[] = {operand->along_k ? KG_K : rows, operand->along_k ? rows : KG_K};
    int box[] = {operand->swizzle_bytes / shape->size,
                 operand->along_k ? operand->rows : KG_BOX_BYTES / shape->size};
    bool fits = view->bound_count == 0 && map->offset >= 0;
    for (int at = 0; fits && at < 2; at++)
        fits = add_map_axis(map, kg_contraction_extent(contraction, indices[at]),
                            nested_step(contraction, view, indices[at]) * shape->size, box[at]);
    int axes[KG_MAX_AXES];
    int count = kg_contraction_axes(contraction, KG_BATCH, axes);
    for (int digit = 0; fits && digit < count; digit++) {
        int axis = axes[count - 1 - digit];
        if (view->offset.steps[axis] == 0)
            continue;
        fits = add_map_axis(map, contraction->axes[axis].extent,
                            view->offset.steps[axis] * shape->size, 1);
        operand->batch_digits[map->rank - 1] = digit;
    }
    return fits;
}

/* Whether each 16 bytes along an axis are either all there or all padding. */
static bool can_gather(const kg_hopper_shape *shape, int side, int axis) {
    const kg_view *view = &shape->contraction.views[KG_A + side];
    for (int bound = 0; bound < view->bound_count; bound++)
        if (view->bounds[bound].position.steps[axis] != 0)
            return false;
    return shape->contraction.axes[axis].extent * shape->size % CHUNK_BYTES == 0 &&
           shape->operands[side].swizzle_bytes == KG_BOX_BYTES;
}

static bool plan_operand(const kg_task *task, const int32_t values[], int side,
                         kg_hopper_shape *shape) {
    kg_contraction *contraction = &shape->contraction;
    const kg_view *view = &contraction->views[KG_A + side];
    kg_hopper_operand *operand = &shape->operands[side];
    int row_axis = kg_contraction_inner_axis(contraction, KG_M + side);
    /* wgmma transposes only 16-bit types. */
    bool along_k = shape->size == 1 || row_axis < 0 || view->offset.steps[row_axis] != 1;
    int axis = along_k ? kg_contraction_inner_axis(contraction, KG_K) : row_axis;
    int rows = values[KG_HOPPER_TILE_M + side], pointer_align = task->problem.align;
    *operand = (kg_hopper_operand){.rows = rows,
                                   .along_k = along_k,
                                   .swizzle_bytes = along_k || rows % 64 == 0 ? 128 : 64,
                                   .repack_axis = -1};
    if (values[KG_HOPPER_REPACK] >> side & 1) {
        if (!kg_tiled_can_repack(contraction, side))
            return false;
        operand->repack_axis = axis;
        operand->repack_bytes = kg_gpu_repack_view(contraction, side, axis);
        pointer_align = KG_WORKSPACE_ALIGN;
    }
    if (view->offset.steps[axis] != 1 ||
        kg_view_alignment(contraction, view, axis, pointer_align) * shape->size < CHUNK_BYTES)
        return false;
    operand->mapped = values[KG_HOPPER_TMA] && plan_map(shape, side);
    /* A generic gather would divide by its arguments in the main loop. */
    return operand->mapped || (!task->generic && can_gather(shape, side, axis));
}

static bool plan_stores(const kg_task *task, const int32_t values[], kg_hopper_shape *shape) {
    kg_contraction *contraction = &shape->contraction;
    const kg_view *views = contraction->views;
    shape->out_vector = kg_gpu_out_vector(task, contraction, 8);
    shape->inner[0] = kg_gpu_pad_index(contraction, KG_M, 1);
    shape->inner[1] = kg_gpu_pad_index(contraction, KG_N, shape->out_vector);
    shape->strip = shape->out_vector == 8 && values[KG_HOPPER_TILE_N] % 64 == 0 ? 64 : 32;
    shape->stages_rounded = shape->splits == 1 && kg_dtype_size(views[KG_OUT].dtype) == 2 &&
                            task->problem.alpha == 1 && task->problem.activation <= KG_RELU;
    for (int operand = KG_BIAS; operand < KG_OPERANDS; operand++)
        shape->stages_rounded &= !views[operand].present;

    /* Padding between the rows of b would move them, which only a gather can follow. */
    int axes[KG_MAX_AXES];
    return kg_contraction_axes(contraction, KG_N, axes) < 2 ||
           shape->inner[1] % shape->out_vector == 0 || !shape->operands[1].mapped;
}

/* Shares out the register file, and checks it by a rule fitted to what ptxas uses. */
static bool plan_registers(const kg_task *task, const int32_t values[], kg_hopper_shape *shape) {
    int producer = 40;
    for (int side = 0; side < 2; side++) {
        const kg_hopper_operand *operand = &shape->operands[side];
        int bounds = shape->contraction.views[KG_A + side].bound_count;
        if (!operand->mapped)
            producer += 16 + operand->rows / (operand->along_k ? 16 : 32) * (2 + bounds);
    }
    int even = kg_gpu_register_limit(&task->target, shape->threads) / 8 * 8;
    shape->producer_registers = shape->consumer_registers = even;
    if (values[KG_HOPPER_REBALANCE]) {
        shape->producer_registers = (int)kg_round_up(producer - 40, 16) + 40;
        shape->consumer_registers = (3 * even - shape->producer_registers) / 2;
    }
    int sums = shape->consumer_rows * values[KG_HOPPER_TILE_N] / KG_WARP_GROUP;
    int beside_sums = (int)kg_max(shape->promotes ? sums + 32 : 0, shape->stages_rounded ? 40 : 72);
    beside_sums += task->generic ? 12 : 0;
    return producer <= even && sums <= 128 && sums + beside_sums <= shape->consumer_registers;
}

static bool plan_grid(const kg_task *task, const int32_t values[], kg_hopper_shape *shape) {
    shape->results = kg_contraction_extent(&shape->contraction, KG_BATCH);
    shape->items = shape->results * shape->splits;
    for (int side = 0; side < 2; side++) {
        int64_t extent = kg_contraction_extent(&shape->contraction, KG_M + side);
        shape->tiles[side] = kg_ceil_div(extent, shape->operands[side].rows);
        shape->items *= shape->tiles[side];
        shape->results *= extent;
    }
    if (shape->splits > 1 && shape->results > MOST_PARTIALS / shape->splits)
        return false;
    shape->reduce_ways = 1 << kg_log2(kg_max(1, kg_min(values[KG_HOPPER_SPLIT_K] / 4, 16)));
    shape->workspace_bytes = shape->operands[0].repack_bytes + shape->operands[1].repack_bytes +
                             (shape->splits > 1 ? shape->splits * shape->results * 4 : 0);
    shape->blocks = values[KG_HOPPER_PERSISTENT]
                        ? kg_min(shape->items, kg_max(task->target.units, 1))
                        : shape->items;
    kg_launch launch;
    return kg_gpu_fold(&task->target, shape->blocks, shape->threads, &launch);
}

bool kg_hopper_derive(const kg_task *task, int contraction, const int32_t values[],
                      kg_hopper_shape *shape) {
    int consumers = values[KG_HOPPER_CONSUMERS], stages = values[KG_HOPPER_STAGES];
    shape->threads = (1 + consumers) * KG_WARP_GROUP;
    shape->consumer_rows = values[KG_HOPPER_TILE_M] / (values[KG_HOPPER_PING_PONG] ? 1 : consumers);
    if (values[KG_HOPPER_TILE_M] % KG_WGMMA_M || shape->consumer_rows % KG_WGMMA_M ||
        values[KG_HOPPER_TILE_N] % 32)
        return false;
    shape->size = kg_dtype_size(task->problem.tensors[KG_A].dtype);
    shape->promotes = kg_dtype_is_fp8(task->problem.tensors[KG_A].dtype);
    shape->contraction = task->contractions[contraction];
    kg_tiled_orient(&shape->contraction);
    int64_t k = kg_contraction_extent(&shape->contraction, KG_K);
    if (k < 2 || k > MOST_EXTENT || !plan_operand(task, values, 0, shape) ||
        !plan_operand(task, values, 1, shape))
        return false;

    int64_t boxes = kg_ceil_div(k * shape->size, KG_BOX_BYTES);
    shape->split_boxes = kg_ceil_div(boxes, values[KG_HOPPER_SPLIT_K]);
    shape->splits = kg_ceil_div(boxes, shape->split_boxes);
    if (!plan_stores(task, values, shape) || !plan_registers(task, values, shape))
        return false;
    int stage_bytes = (values[KG_HOPPER_TILE_M] + values[KG_HOPPER_TILE_N]) * KG_BOX_BYTES;
    int staging_bytes = KG_WGMMA_M * shape->strip * (shape->stages_rounded ? 2 : 4);
    shape->shared_bytes =
        stages * (stage_bytes + 2 * MBARRIER_BYTES) + consumers * (staging_bytes + MBARRIER_BYTES);
    return shape->shared_bytes <= task->target.shared_bytes && plan_grid(task, values, shape);
}
