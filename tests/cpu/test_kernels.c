/* The CPU's contraction kernels against the reference. KGEN_SWEEP=N makes the sweeps N times as
 * long, and KGEN_SEED starts them elsewhere. */
#include "kernels/cpu/tiled.h"
#include "tests/cpu/emulate.h"
#include "tests/support/kernel_check.h"

#include <stdlib.h>
#include <string.h>

enum { ALL_INPUT_TYPES = (1 << KG_I32) - 1 };

static kg_device *device;
static kg_task task;

static int setting(const char *name, int fallback) {
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : fallback;
}

static void use_task(const kg_problem *problem, const char *arch, int units, bool generic) {
    kg_target target = emulate_level(device, arch, units, "cc");
    kg_task_init(&task, problem, &target, generic);
}

static const char *own_level(void) {
    return kg_device_target(device)->arch;
}

static void check_best_of(const kg_solver *solver) {
    kg_space space;
    assert_ok(kg_space_build(&task, &space));
    size_t best = 0;
    while (best < space.count && space.candidates[best].tiling.solver != solver)
        best++;
    assert_true(best < space.count);
    check_tiling(device, &task, &space.candidates[best].tiling);
    kg_space_free(&space);
}

static void hard_cases_are_right(void **state) {
    (void)state;
    static kg_problem problems[64];
    for (int i = read_cases("hard.jsonl", problems, KG_COUNT(problems)); i-- > 0;) {
        use_task(&problems[i], own_level(), 2, false);
        if (task.contraction_count > 0)
            check_best_of(&kg_cpu_tiled_solver);
    }
}

/* Any values that fit, as an import could bring: blocks so small that each loop turns. */
static kg_tiling wild_tiling(const kg_solver *solver, uint64_t *seed) {
    kg_tiling tiling = {solver, {0}};
    do {
        for (int i = 0; i < solver->parameter_count; i++) {
            const kg_parameter *parameter = &solver->parameters[i];
            int64_t most = strncmp(parameter->name, "split", 5) == 0 ? 2
                           : strcmp(parameter->name, "unroll") == 0  ? 2
                           : strcmp(parameter->name, "parts") == 0   ? task.target.units
                           : strcmp(parameter->name, "rows") == 0    ? 7
                           : strcmp(parameter->name, "vectors") == 0 ? 3
                                                                     : 48;
            tiling.values[i] =
                (int32_t)kg_random_between(seed, parameter->low, kg_min(parameter->high, most));
        }
    } while (!kg_tiling_fits(&task, &tiling));
    return tiling;
}

static void use_random_task(const kg_problem *problem, uint64_t *seed) {
    static const char *const levels[] = {"portable", "avx2",      "avx2",
                                         "avx2",     "avx2-vnni", "avx512-bf16"};
    const char *arch = levels[kg_random(seed) % KG_COUNT(levels)];
    const char *compiler = kg_random(seed) % 5 == 0 ? "clang" : "cc";
    kg_target target = emulate_level(device, arch, (int)kg_random_between(seed, 1, 5), compiler);
    kg_task_init(&task, problem, &target, kg_random(seed) % 3 == 0);
}

static void sweep(kg_op op, int count) {
    for (int i = 0; i < count * setting("KGEN_SWEEP", 1); i++) {
        uint64_t seed = (uint64_t)setting("KGEN_SEED", 0) + i;
        kg_problem problem = random_problem(&seed, op, i % 2 ? ALL_INPUT_TYPES : 1 << KG_F32);
        use_random_task(&problem, &seed);
        if (task.contraction_count == 0)
            continue;
        kg_tiling tiling = wild_tiling(&kg_cpu_tiled_solver, &seed);
        check_tiling(device, &task, &tiling);
    }
}

static void random_gemms_are_right(void **state) {
    (void)state;
    sweep(KG_GEMM, 24);
}

static void random_convolutions_are_right(void **state) {
    (void)state;
    sweep(KG_CONV, 16);
}

static void random_dot_products_are_right(void **state) {
    (void)state;
    for (int i = 0; i < 12 * setting("KGEN_SWEEP", 1); i++) {
        uint64_t seed = (uint64_t)setting("KGEN_SEED", 0) + i;
        int m = (int)kg_random_between(&seed, 1, 9), n = (int)kg_random_between(&seed, 1, 40);
        int k = (int)kg_random_between(&seed, 32, 150);
        kg_problem problem = problem_of("{'op':'gemm','dtype':'%s','m':%d,'n':%d,'k':%d,'align':1,"
                                        "'b_strides':[1,%d],'bias':true,'beta':%d}",
                                        kg_dtype_names[i % 6], m, n, k, k + i % 3, i % 2);
        use_random_task(&problem, &seed);
        kg_tiling tiling = wild_tiling(&kg_cpu_dot_solver, &seed);
        check_tiling(device, &task, &tiling);
    }
}

static int open_device(void **state) {
    (void)state;
    return kg_device_open("cpu", 2, &device);
}

static int close_device(void **state) {
    (void)state;
    kg_device_close(device);
    return 0;
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_cases_are_right),
        cmocka_unit_test(random_gemms_are_right),
        cmocka_unit_test(random_convolutions_are_right),
        cmocka_unit_test(random_dot_products_are_right),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, open_device, close_device);
}
