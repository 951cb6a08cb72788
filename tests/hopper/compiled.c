/* The Hopper kernel's place in the space, its plans, and what the real NVRTC makes of it. */
#include "device/compile.h"
#include "device/library.h"
#include "device/resources.h"
#include "device/rtc.h"
#include "kernels/hopper/shape.h"
#include "tests/gpu/tilings.h"

#include <stdlib.h>
#include <string.h>

/* The solver's best tiling, and its rank in the whole space; -1 where it has none. */
static int find_best(const kg_task *task, kg_tiling *tiling) {
    kg_space space;
    assert_ok(kg_space_build(task, &space));
    int rank = -1;
    for (size_t at = space.count; at-- > 0;) {
        if (space.candidates[at].tiling.solver == &kg_gpu_hopper) {
            *tiling = space.candidates[at].tiling;
            rank = (int)at;
        }
    }
    kg_space_free(&space);
    return rank;
}

static void check_compiles(const kg_task *task, const kg_tiling *tiling) {
    char name[KG_COMPILER_NAME_SIZE];
    if (kg_compiler_name(&task->target, name) != KGEN_OK)
        skip_because(kg_error_message());
    kg_kernel kernel;
    kg_bytes code;
    assert_ok(kg_generate(task, tiling, &kernel));
    assert_legal_launches(&task->target, &kernel.plan);
    kg_words options = {0};
    char *log;
    kg_words_split(&options, "--gpu-architecture=sm_90a -std=c++17 --ptxas-options=-v");
    assert_ok(kg_rtc_compile(KG_CUDA, kg_library_loaded("libnvrtc.so"), kernel.source, &options,
                             &code, &log));
    kg_resources resources = kg_resources_of_ptxas_log(log);
    /* ptxas says so where it serialises wgmma, or ignores setmaxnreg. */
    if (resources.spill_bytes > 0 || strstr(log, "Performance Loss") || strstr(log, "setmaxnreg"))
        fail_because("%s\n%s\n%s", cJSON_PrintUnformatted(kg_problem_to_json(&task->problem)),
                     cJSON_PrintUnformatted(kg_tiling_to_json(tiling)), log);
    free(log);
    assert_true(resources.registers > 0);
    /* setmaxnreg waits for ever for registers that the block was not launched with. */
    for (int at = 0; tiling->values[KG_HOPPER_REBALANCE] && at < task->contraction_count; at++) {
        kg_hopper_shape shape;
        assert_true(kg_hopper_derive(task, at, tiling->values, &shape));
        assert_in_range(resources.registers, shape.producer_registers, shape.consumer_registers);
        assert_true(shape.producer_registers + 2 * shape.consumer_registers <=
                    3 * resources.registers);
    }
    free(code.data);
    kg_kernel_free(&kernel);
}

static void benchmark_cases_never_spill(void **state) {
    (void)state;
    static kg_problem problems[64];
    for (int at = read_cases("gpu.jsonl", problems, KG_COUNT(problems)); at-- > 0;) {
        kg_task task = task_on("sm_90a", problems[at]);
        kg_tiling tiling;
        int rank = find_best(&task, &tiling);
        if (strcmp(problems[at].name, "dense") == 0)
            assert_int_equal(rank, problems[at].tensors[KG_A].dtype == KG_F32 ? -1 : 0);
        if (rank >= 0)
            check_compiles(&task, &tiling);
    }
}

static void fp8_never_spills(void **state) {
    (void)state;
    kg_task task =
        task_on("sm_90a", problem_of("{'op':'gemm','dtype':'f8e4m3','m':4096,'n':4096,'k':4096,'b_"
                                     "strides':[1,4096],'scale_a':'vector','scale_b':'vector'}"));
    kg_tiling tiling = {0};
    assert_int_equal(find_best(&task, &tiling), 0);
    check_compiles(&task, &tiling);
}

static void generic_sums_of_splits_never_spill(void **state) {
    (void)state;
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f16','m':64,'n':64,'k':65536}");
    kg_target target = target_of("sm_90a");
    kg_task task;
    kg_task_init(&task, &problem, &target, true);
    kg_tiling tiling = {0};
    assert_true(find_best(&task, &tiling) >= 0);
    tiling.values[KG_HOPPER_SPLIT_K] = 128;
    check_compiles(&task, &tiling);
}

/* Tilings from all over the spaces of the same problems, generic ones among them. */
static void random_tilings_never_spill(void **state) {
    (void)state;
    static kg_problem problems[64];
    int count = read_cases("gpu.jsonl", problems, KG_COUNT(problems));
    uint64_t seed = sweep_seed("hopper");
    kg_target target = target_of("sm_90a");
    for (int checked = 0; checked < sweep_length(8);) {
        kg_task task;
        kg_space space;
        kg_task_init(&task, &problems[kg_random_between(&seed, 0, count - 1)], &target,
                     checked % 4 == 3);
        assert_ok(kg_space_build(&task, &space));
        int64_t own = 0;
        for (size_t at = 0; at < space.count; at++)
            if (space.candidates[at].tiling.solver == &kg_gpu_hopper)
                space.candidates[own++] = space.candidates[at];
        if (own > 0)
            check_compiles(&task, &space.candidates[kg_random_between(&seed, 0, own - 1)].tiling);
        checked += own > 0;
        kg_space_free(&space);
    }
}

static void tensor_maps_survive_json(void **state) {
    (void)state;
    kg_task task = task_on(
        "sm_90a", problem_of("{'op':'gemm','dtype':'f16','batch':[3],'m':512,'n':512,'k':1281}"));
    kg_tiling tiling;
    kg_kernel kernel;
    kg_plan plan;
    assert_true(find_best(&task, &tiling) >= 0);
    assert_ok(kg_generate(&task, &tiling, &kernel));
    cJSON *json = kg_plan_to_json(&kernel.plan);
    assert_ok(kg_plan_from_json(json, &plan));
    assert_int_equal(plan.map_count, 2);
    assert_int_equal(plan.maps[0].operand, KG_IN_WORKSPACE);
    for (int at = 0; at < 2; at++) {
        const kg_tensor_map *read = &plan.maps[at], *written = &kernel.plan.maps[at];
        assert_int_equal(read->rank, 3);
        assert_memory_equal(read->shape, written->shape, sizeof read->shape);
        assert_memory_equal(read->strides, written->strides, sizeof read->strides);
        assert_memory_equal(read->box, written->box, sizeof read->box);
    }
    cJSON *map = cJSON_GetObjectItem(json, "tensor_maps")->child;
    cJSON_DeleteItemFromArray(cJSON_GetObjectItem(map, "box"), 0);
    assert_fails(kg_plan_from_json(json, &plan), KGEN_INVALID, "box");
    cJSON_Delete(json);
    kg_kernel_free(&kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(benchmark_cases_never_spill),
        cmocka_unit_test(fp8_never_spills),
        cmocka_unit_test(generic_sums_of_splits_never_spill),
        cmocka_unit_test(random_tilings_never_spill),
        cmocka_unit_test(tensor_maps_survive_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
