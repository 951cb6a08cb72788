#include "tests/gpu/tilings.h"

#include "kernels/gpu/tiled.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long from_environment(const char *name, long usual) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : usual;
}

int sweep_rounds(int usual) {
    return (int)from_environment("KGEN_SWEEP", usual);
}

uint64_t sweep_seed(const char *target) {
    uint64_t seed = (uint64_t)from_environment("KGEN_SEED", 1);
    for (; *target; target++)
        seed = kg_random(&seed) + (uint64_t)*target;
    return seed;
}

const char *const matrix_targets[] = {"gfx908",  "gfx90a", "gfx942", "gfx950", "gfx1100",
                                      "gfx1201", "sm_80",  "sm_90a", NULL};

kg_target target_of(const char *arch) {
    kg_target target;
    assert_ok(kg_target_named(arch, &target));
    return target;
}

kg_task task_on(const char *arch, kg_problem problem) {
    kg_target target = target_of(arch);
    kg_task task;
    kg_task_init(&task, &problem, &target, false);
    return task;
}

void assert_legal_launches(const kg_target *target, const kg_plan *plan) {
    for (const kg_launch *launch = plan->launches; launch < plan->launches + plan->launch_count;
         launch++) {
        assert_in_range(launch->block[0] * launch->block[1] * launch->block[2], 1,
                        target->max_block_threads);
        assert_in_range(launch->shared_bytes, 0, target->shared_bytes);
        for (int axis = 0; axis < 3; axis++) {
            assert_in_range(launch->grid[axis], 1, target->max_grid[axis]);
            assert_true(target->backend != KG_HIP ||
                        launch->grid[axis] * launch->block[axis] <= UINT32_MAX);
        }
    }
}

kg_space tiled_space(const kg_task *task) {
    kg_space space;
    assert_ok(kg_space_build(task, &space));
    size_t count = 0;
    for (size_t at = 0; at < space.count; at++)
        if (space.candidates[at].tiling.solver == &kg_gpu_tiled)
            space.candidates[count++] = space.candidates[at];
    if (count == 0)
        fail_because("the space has no tiled kernel");
    space.count = count;
    return space;
}

kg_tiling best_tiled(const kg_task *task, const char *changes) {
    kg_space space = tiled_space(task);
    kg_tiling tiling = space.candidates[0].tiling;
    kg_space_free(&space);

    char text[512];
    snprintf(text, sizeof text, "{%s}", changes);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *json;
    assert_ok(kg_json_parse(text, strlen(text), &json));
    int used = 0;
    for (int at = 0; at < kg_gpu_tiled.parameter_count; at++) {
        const cJSON *value = cJSON_GetObjectItem(json, kg_gpu_tiled.parameters[at].name);
        tiling.values[at] = value ? value->valueint : tiling.values[at];
        used += value != NULL;
    }
    assert_int_equal(used, cJSON_GetArraySize(json));
    cJSON_Delete(json);
    if (!kg_tiling_fits(task, &tiling))
        fail_because("%s does not fit on %s", text, task->target.arch);
    return tiling;
}

kg_tiling random_tiled(const kg_task *task, uint64_t *seed) {
    kg_space space = tiled_space(task);
    kg_tiling tiling =
        space.candidates[kg_random_between(seed, 0, (int64_t)space.count - 1)].tiling;
    kg_space_free(&space);
    for (int64_t changes = kg_random_between(seed, 0, 12); changes > 0; changes--) {
        int at = (int)kg_random_between(seed, 0, kg_gpu_tiled.parameter_count - 1);
        const kg_parameter *parameter = &kg_gpu_tiled.parameters[at];
        kg_tiling changed = tiling;
        int64_t value = kg_random_between(seed, parameter->low, parameter->high);
        if (parameter->high >= 8 && value > 0)
            value = kg_random_between(seed, 0, 1)
                        ? 1 << kg_random_between(seed, 0, kg_log2(value) + 1)
                        : value % 7;
        changed.values[at] = (int32_t)value;
        tiling = kg_tiling_fits(task, &changed) ? changed : tiling;
    }
    return tiling;
}
