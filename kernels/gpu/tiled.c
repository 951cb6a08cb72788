#include "kernels/gpu/tiled.h"

#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/gpu/shape.h"

static const kg_parameter parameters[KG_TILED_PARAMETERS] = {
    [KG_TILE_M] = {"tile_m", 4, 256, 64},
    [KG_TILE_N] = {"tile_n", 8, 256, 64},
    [KG_TILE_K] = {"tile_k", 4, 256, 32},
    [KG_WAVES_M] = {"waves_m", 1, 8, 2},
    [KG_WAVES_N] = {"waves_n", 1, 8, 2},
    [KG_INSTRUCTION] = {"instruction", 0, 32, 0},
    [KG_VECTOR_A] = {"vector_a", 1, 16, 16},
    [KG_VECTOR_B] = {"vector_b", 1, 16, 16},
    [KG_STAGES] = {"stages", 1, 6, 1},
    [KG_ASYNC] = {"async", 0, 1, 0},
    [KG_PREFETCH] = {"prefetch", 0, 1, 0},
    [KG_SCHEDULE] = {"schedule", 0, 1, 0},
    [KG_BUFFER_LOADS] = {"buffer_loads", 0, 1, 0},
    [KG_MATRIX_READS] = {"matrix_reads", 0, 1, 0},
    [KG_STAGED_OUT] = {"staged_out", 0, 1, 0},
    [KG_SPLIT_K] = {"split_k", 1, 1024, 1},
    [KG_TEAMS] = {"teams", 1, 8, 1},
    [KG_GROUP_M] = {"group_m", 1, 32, 1},
    [KG_BY_DIE] = {"by_die", 0, 1, 0},
    [KG_REPACK] = {"repack", 0, 3, 0},
    [KG_STAGGER] = {"stagger", 0, 1, 0},
};

static bool applies(const kg_task *task) {
    return task->target.backend != KG_CPU && task->contraction_count > 0;
}

static bool are_consistent(const kg_task *task, const int32_t values[]) {
    static const int powers[] = {KG_TILE_M,  KG_TILE_N,   KG_TILE_K,   KG_WAVES_M,
                                 KG_WAVES_N, KG_VECTOR_A, KG_VECTOR_B, KG_TEAMS};
    for (int at = 0; at < KG_COUNT(powers); at++)
        if (!kg_is_power_of_two(values[powers[at]]))
            return false;
    /* Teams share barriers, so they must run the same number of boxes. */
    return (values[KG_TEAMS] == 1 || values[KG_SPLIT_K] == 1) &&
           (values[KG_STAGES] > 1 || !values[KG_ASYNC]) &&
           task->contraction_count * (2 + __builtin_popcount(values[KG_REPACK])) <= KG_MAX_LAUNCHES;
}

static bool fits_device(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape) {
    const kg_target *target = &task->target;
    int teams = values[KG_TEAMS], threads = teams * shape->threads;
    kg_launch launch;
    return teams * shape->team_bytes <= target->shared_bytes &&
           target->max_block_threads >= KG_HELPER_THREADS &&
           kg_gpu_fold(target, kg_ceil_div(shape->items, teams), threads, &launch) &&
           kg_tiled_registers(task, values, shape) <= kg_gpu_register_limit(target, threads);
}

static double evaluate(const kg_task *task, const int32_t values[], bool with_time) {
    if (!are_consistent(task, values))
        return -1;
    double total = 0;
    for (int which = 0; which < task->contraction_count; which++) {
        kg_tiled_shape shape;
        if (!kg_tiled_derive(task, which, values, &shape) || !fits_device(task, values, &shape))
            return -1;
        total += with_time ? kg_tiled_microseconds(task, values, &shape) : 0;
    }
    return total;
}

double kg_tiled_try(const kg_task *task, const int32_t values[]) {
    return evaluate(task, values, true);
}

static bool fits(const kg_task *task, const int32_t values[]) {
    return evaluate(task, values, false) >= 0;
}

const kg_solver kg_gpu_tiled = {
    .name = "gpu_tiled",
    .parameters = parameters,
    .parameter_count = KG_TILED_PARAMETERS,
    .applies = applies,
    .propose = kg_tiled_propose,
    .fits = fits,
    .estimate = kg_tiled_try,
    .generate = kg_tiled_generate,
};
