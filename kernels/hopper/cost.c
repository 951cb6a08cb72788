/* The Hopper kernel's cost model, on the same scale as the tiled kernel's. Its constants are
 * NVIDIA's rates and guesses from the compiler's output; only the tuner times a tiling. */
#include "core/util.h"
#include "kernels/gpu/helpers.h"
#include "kernels/hopper/shape.h"

#include <math.h>

/* Per clock and unit. The matrix rate is in bytes of k, and so holds for every type. */
enum { WGMMA_RATE = 4096, SHARED_RATE = 128, TMA_RATE = 48, LANES = 128 };
enum { HANDOVER_CYCLES = 30, PASS_CYCLES = 100 };

static double blend(double first, double second) {
    return fmax(first, second) + 0.1 * fmin(first, second);
}

static double box_cycles(const kg_task *task, const int32_t values[],
                         const kg_hopper_shape *shape) {
    double m = values[KG_HOPPER_TILE_M], n = values[KG_HOPPER_TILE_N], copying = 0;
    double matrix = m * n * KG_BOX_BYTES / WGMMA_RATE;
    /* Each wgmma reads its 64 rows of a and all of b. */
    double shared = (m / KG_WGMMA_M * (KG_WGMMA_M + n) + (m + n) / 2) * KG_BOX_BYTES / SHARED_RATE;
    int ahead = values[KG_HOPPER_STAGES] - 1;
    for (int side = 0; side < 2; side++) {
        const kg_hopper_operand *operand = &shape->operands[side];
        double rows = (double)kg_contraction_extent(&shape->contraction, KG_M + side) /
                      (double)shape->tiles[side];
        copying += operand->mapped ? rows * KG_BOX_BYTES / TMA_RATE
                                   : operand->rows * 1.0 * KG_BOX_BYTES /
                                         kg_gpu_arch_of(&task->target)->l2_rate;
        if (!operand->mapped)
            ahead = values[KG_HOPPER_STAGES] - 2;
    }
    /* A consumer that has the tensor cores to itself leaves them idle while it adds. */
    bool alone = shape->consumer_rows == values[KG_HOPPER_TILE_M];
    double adding = shape->promotes ? (m * n / LANES + PASS_CYCLES) * (alone ? 1 : 0.2) : 0;
    return blend(blend(fmax(matrix, shared) + adding, copying),
                 1.0 * KG_GPU_MEMORY_LATENCY / ahead) +
           HANDOVER_CYCLES;
}

static double store_cycles(const kg_task *task, const int32_t values[],
                           const kg_hopper_shape *shape) {
    double sums = (double)values[KG_HOPPER_TILE_M] * values[KG_HOPPER_TILE_N];
    double filled = (double)shape->results * (double)shape->splits / (double)shape->items;
    int size = shape->splits > 1 ? 4 : kg_dtype_size(task->problem.tensors[KG_OUT].dtype);
    double each = 3 + 8.0 / shape->out_vector + (task->problem.activation > KG_RELU ? 16 : 0);
    double staging = sums * (shape->stages_rounded ? 4 : 8) / SHARED_RATE;
    double storing = filled * size / kg_gpu_arch_of(&task->target)->l2_rate;
    double passes =
        1.0 * shape->consumer_rows / KG_WGMMA_M * values[KG_HOPPER_TILE_N] / shape->strip;
    return blend(fmax(staging, storing), sums * each / LANES) + passes * PASS_CYCLES;
}

/* Tiles that run together share operands through the L2. */
static double memory_bytes(const kg_task *task, const int32_t values[],
                           const kg_hopper_shape *shape) {
    double rows = (double)shape->tiles[0], columns = (double)shape->tiles[1];
    double together = (double)task->target.units;
    double height = fmin(rows, fmax(values[KG_HOPPER_GROUP_M], together / columns));
    double passes[] = {columns / fmax(1, fmin(columns, together / height)), rows / height};
    return kg_gpu_memory_bytes(task, &shape->contraction, passes) +
           (double)shape->workspace_bytes / 2;
}

double kg_hopper_microseconds(const kg_task *task, const int32_t values[],
                              const kg_hopper_shape *shape) {
    double rounds = (double)kg_ceil_div(shape->items, shape->blocks);
    double loop = (double)shape->split_boxes * box_cycles(task, values, shape);
    double store = store_cycles(task, values, shape);
    /* With ping-pong, one consumer stores while the other multiplies. */
    double pace = values[KG_HOPPER_PING_PONG] ? fmax(loop + 0.25 * store, store) : loop + store;
    double busy = (rounds - 1) * pace + loop + store;
    kg_gpu_work work = {
        .blocks = (double)shape->blocks,
        .threads = shape->threads,
        .registers = kg_gpu_register_limit(&task->target, shape->threads) / 8 * 8,
        .shared_bytes = shape->shared_bytes,
        .memory_bytes = memory_bytes(task, values, shape),
        .busy_cycles = busy,
        .latency_cycles = busy + 2.5 * KG_GPU_MEMORY_LATENCY,
    };
    double total = kg_gpu_microseconds(&task->target, &work);
    for (int side = 0; side < 2; side++)
        if (shape->operands[side].repack_axis >= 0)
            total += kg_gpu_streaming_microseconds(
                task, 2.5 * (double)shape->operands[side].repack_bytes, 2);
    if (shape->splits > 1)
        total += kg_gpu_streaming_microseconds(task, (double)(shape->splits * shape->results) * 4,
                                               1 + (double)shape->splits / shape->reduce_ways / 8);
    return total;
}
