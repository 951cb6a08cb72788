/* The solver for wgmma: contractions of 8-bit and 16-bit types on sm_90a. */
#include "core/util.h"
#include "kernels/hopper/shape.h"

#include <string.h>

enum { LEAST_STAGES = 3, MOST_STAGES = 8, LEAST_SPLIT_BOXES = 4, TMA_CUDA_VERSION = 1200 };

static const kg_parameter parameters[KG_HOPPER_PARAMETERS] = {
    [KG_HOPPER_TILE_M] = {"tile_m", 64, 256, 128},
    [KG_HOPPER_TILE_N] = {"tile_n", 32, 256, 128},
    [KG_HOPPER_CONSUMERS] = {"consumers", 1, 2, 2},
    [KG_HOPPER_PING_PONG] = {"ping_pong", 0, 1, 0},
    [KG_HOPPER_STAGES] = {"stages", LEAST_STAGES, MOST_STAGES, 4},
    [KG_HOPPER_PERSISTENT] = {"persistent", 0, 1, 0},
    [KG_HOPPER_REBALANCE] = {"rebalance", 0, 1, 0},
    [KG_HOPPER_GROUP_M] = {"group_m", 1, 32, 1},
    [KG_HOPPER_SPLIT_K] = {"split_k", 1, 256, 1},
    [KG_HOPPER_TMA] = {"tma", 0, 1, 1},
    [KG_HOPPER_REPACK] = {"repack", 0, 3, 0},
};

static bool has_wgmma(kg_dtype dtype) {
    return dtype == KG_F16 || dtype == KG_BF16 || dtype == KG_I8 || dtype == KG_F8E4M3 ||
           dtype == KG_F8E5M2;
}

static bool applies(const kg_task *task) {
    const kg_target *target = &task->target;
    return strcmp(target->arch, "sm_90a") == 0 &&
           (target->runtime_version == 0 || target->runtime_version >= TMA_CUDA_VERSION) &&
           task->contraction_count > 0 && has_wgmma(task->problem.tensors[KG_A].dtype) &&
           has_wgmma(task->problem.tensors[KG_B].dtype);
}

/* The estimate, or a negative number where the values do not fit. */
static double estimate(const kg_task *task, const int32_t values[]) {
    if (values[KG_HOPPER_CONSUMERS] == 1 &&
        (values[KG_HOPPER_PING_PONG] || values[KG_HOPPER_REBALANCE]))
        return -1;
    /* A generic kernel is verified on small problems, where no block would get a second tile. */
    if (task->generic && (values[KG_HOPPER_PERSISTENT] || values[KG_HOPPER_PING_PONG]))
        return -1;
    double total = 0;
    int maps = 0, launches = 0;
    for (int which = 0; which < task->contraction_count; which++) {
        kg_hopper_shape shape;
        if (!kg_hopper_derive(task, which, values, &shape))
            return -1;
        maps += shape.operands[0].mapped + shape.operands[1].mapped;
        launches += 1 + (shape.splits > 1) + __builtin_popcount(values[KG_HOPPER_REPACK]);
        total += kg_hopper_microseconds(task, values, &shape);
    }
    return maps <= KG_MAX_TENSOR_MAPS && launches <= KG_MAX_LAUNCHES ? total : -1;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    return estimate(task, values) >= 0;
}

/* Sets the fewest repacks that let wgmma read the operands, with TMA if the plan has room. */
static bool choose_route(const kg_task *task, int32_t values[]) {
    for (values[KG_HOPPER_REPACK] = 0; values[KG_HOPPER_REPACK] < 4; values[KG_HOPPER_REPACK]++)
        for (values[KG_HOPPER_TMA] = 1; values[KG_HOPPER_TMA] >= 0; values[KG_HOPPER_TMA]--)
            if (fits(task, values))
                return true;
    return false;
}

static void propose_changed(kg_proposals *proposals, const int32_t values[], int parameter,
                            int64_t value) {
    int32_t changed[KG_MAX_PARAMETERS];
    memcpy(changed, values, sizeof changed);
    changed[parameter] = (int32_t)value;
    kg_propose(proposals, changed);
}

/* The deepest ring that fits, and beside it each feature changed alone. */
static void propose_variants(const kg_task *task, kg_proposals *proposals, int32_t values[]) {
    kg_hopper_shape shape;
    values[KG_HOPPER_STAGES] = MOST_STAGES;
    while (!fits(task, values))
        if (--values[KG_HOPPER_STAGES] < LEAST_STAGES)
            return;
    kg_hopper_derive(task, 0, values, &shape);
    bool several_rounds = shape.items > task->target.units;
    if (values[KG_HOPPER_PING_PONG] && !several_rounds)
        return;
    values[KG_HOPPER_GROUP_M] =
        task->generic || (several_rounds && shape.tiles[0] > 1 && shape.tiles[1] > 1) ? 16 : 1;
    kg_propose(proposals, values);
    propose_changed(proposals, values, KG_HOPPER_STAGES, kg_min(values[KG_HOPPER_STAGES] - 1, 4));
    propose_changed(proposals, values, KG_HOPPER_GROUP_M, kg_min(values[KG_HOPPER_GROUP_M], 4));
    propose_changed(proposals, values, KG_HOPPER_REBALANCE, 0);
    if (shape.operands[0].mapped || shape.operands[1].mapped)
        propose_changed(proposals, values, KG_HOPPER_TMA, 0);
    if (several_rounds && !values[KG_HOPPER_PING_PONG])
        propose_changed(proposals, values, KG_HOPPER_PERSISTENT, 0);
}

/* Splits k where that fills the device once, twice or three times over. */
static void propose_splits(const kg_task *task, kg_proposals *proposals, int32_t values[]) {
    kg_hopper_shape shape;
    values[KG_HOPPER_STAGES] = LEAST_STAGES;
    values[KG_HOPPER_SPLIT_K] = 1;
    if (!choose_route(task, values))
        return;
    kg_hopper_derive(task, 0, values, &shape);
    kg_choices splits = KG_CHOICES(1);
    int64_t most =
        kg_min(shape.split_boxes / LEAST_SPLIT_BOXES, parameters[KG_HOPPER_SPLIT_K].high);
    for (int rounds = 1; rounds <= 3 && shape.items < task->target.units; rounds++) {
        int64_t count = kg_max(1, kg_min(task->target.units * rounds / shape.items, most));
        /* Fewer counts let more problems share a generic kernel. */
        kg_choices_add(&splits, task->generic ? 1 << kg_log2(count) : count);
    }
    for (int at = 0; at < splits.count; at++) {
        values[KG_HOPPER_SPLIT_K] = splits.values[at];
        propose_variants(task, proposals, values);
    }
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    static const struct {
        int tile_m, consumers, ping_pong;
    } teams[] = {{64, 1, 0}, {64, 2, 1}, {128, 2, 0}, {128, 2, 1}, {256, 2, 0}};
    for (int team = 0; team < KG_COUNT(teams); team++) {
        for (int tile_n = 32; tile_n <= 256; tile_n += 32) {
            int32_t values[KG_MAX_PARAMETERS] = {
                [KG_HOPPER_TILE_M] = teams[team].tile_m,
                [KG_HOPPER_TILE_N] = tile_n,
                [KG_HOPPER_CONSUMERS] = teams[team].consumers,
                [KG_HOPPER_PING_PONG] = teams[team].ping_pong,
                [KG_HOPPER_PERSISTENT] = !task->generic,
                [KG_HOPPER_REBALANCE] = teams[team].consumers == 2,
                [KG_HOPPER_GROUP_M] = 1,
            };
            propose_splits(task, proposals, values);
        }
    }
}

const kg_solver kg_gpu_hopper = {
    .name = "gpu_hopper",
    .parameters = parameters,
    .parameter_count = KG_HOPPER_PARAMETERS,
    .applies = applies,
    .propose = propose,
    .fits = fits,
    .estimate = estimate,
    .generate = kg_hopper_generate,
};

const kg_solver *const kg_hopper_solvers[] = {&kg_gpu_hopper, NULL};
