/* First choices build with the real compilers: no spills, and a legal grid. Needs no device. */
#include "device/compile.h"
#include "kernels/solver.h"
#include "tests/memory_bound/harness.h"

#include <stdlib.h>
#include <string.h>

static bool is_memory_bound(const kg_problem *problem) {
    return problem->op == KG_TRANSPOSE || (problem->op == KG_CONV && problem->conv.groups > 1);
}

static void check_grids(const kg_target *target, const kg_plan *plan) {
    for (const kg_launch *launch = plan->launches; launch < plan->launches + plan->launch_count;
         launch++) {
        assert_in_range(launch->block[0], 1, target->max_block_threads);
        assert_in_range(launch->shared_bytes, 0, target->shared_bytes);
        for (int axis = 0; axis < 3; axis++) {
            assert_in_range(launch->grid[axis], 1, target->max_grid[axis]);
            assert_true(launch->grid[axis] * launch->block[axis] <= UINT32_MAX);
        }
    }
}

static void compile_first_choice(const char *arch, const kg_problem *problem, bool generic) {
    kg_target target;
    kg_task task;
    kg_kernel kernel;
    kg_bytes code;
    kg_resources resources = {0};
    char compiler[KG_COMPILER_NAME_SIZE];
    assert_ok(kg_target_named(arch, &target));
    if (kg_compiler_name(&target, compiler) != KGEN_OK)
        skip_because(kg_error_message());
    kg_task_init(&task, problem, &target, generic);
    /* The model must also prefer these solvers to a matrix tile. */
    kg_tiling tiling = first_tiling(&task, "");
    assert_non_null(strstr(tiling.solver->name, problem->op == KG_CONV ? "direct" : "transpose"));
    assert_ok(kg_generate(&task, &tiling, &kernel));
    assert_ok(kg_compile(&target, kernel.source, kernel.options, &code, &resources));
    if (target.backend != KG_CPU) {
        assert_int_equal(resources.spill_bytes, 0);
        check_grids(&target, &kernel.plan);
    }
    free(code.data);
    kg_kernel_free(&kernel);
}

static void compile_cases(const char *arch, const char *file) {
    static kg_problem cases[MOST_CASES];
    int count = read_cases(file, cases, MOST_CASES), found = 0;
    for (int i = 0; i < count; i++) {
        if (!is_memory_bound(&cases[i]))
            continue;
        compile_first_choice(arch, &cases[i], false);
        if (found++ % 2 == 0)
            compile_first_choice(arch, &cases[i], true);
    }
    assert_true(found > 0);
}

static void gpu(void **state) {
    compile_cases(*state, "gpu.jsonl");
    compile_cases(*state, "huge.jsonl");
    kg_problem gradient = problem_of(
        "{'op':'conv','dtype':'bf16','direction':'backward_weights','layout':'nhwc','groups':96,"
        "'input':[32,96,56,56],'filter':[96,1,3,3],'padding':[[1,1],[1,1]]}");
    compile_first_choice(*state, &gradient, false);
}

static void cpu(void **state) {
#ifndef __x86_64__
    skip_because("this is no x86-64");
#endif
    compile_cases(*state, "cpu.jsonl");
}

/* How many different generic kernels serve 100 lengths; `format` has one %d. */
static int generic_variants(const char *arch, const char *format) {
    char *sources[100];
    int count = 0;
    uint64_t seed = 1;
    kg_target target;
    assert_ok(kg_target_named(arch, &target));
    for (int i = 0; i < KG_COUNT(sources); i++) {
        kg_problem problem = problem_of(format, (int)kg_random_between(&seed, 200, 2000));
        kg_task task;
        kg_kernel kernel;
        kg_task_init(&task, &problem, &target, true);
        kg_tiling tiling = first_tiling(&task, "");
        assert_ok(kg_generate(&task, &tiling, &kernel));
        int place = 0;
        while (place < count && strcmp(sources[place], kernel.source) != 0)
            place++;
        if (place == count)
            sources[count++] = strdup(kernel.source);
        kg_kernel_free(&kernel);
    }
    for (int i = 0; i < count; i++)
        free(sources[i]);
    return count;
}

static void few_generic_kernels_serve_all_lengths(void **state) {
    (void)state;
    static const char *const formats[] = {
        "{'op':'transpose','dtype':'f16','shape':[4,%d,768],'perm':[0,2,1]}",
        "{'op':'transpose','dtype':'f32','shape':[2,%d,12,64],'perm':[0,2,1,3]}",
        ("{'op':'conv','dtype':'f32','input':[1,64,56,%d],'filter':[64,1,3,3],'groups':64,"
         "'padding':[[1,1],[1,1]],'layout':'nhwc'}"),
    };
    for (int i = 0; i < KG_COUNT(formats); i++) {
        assert_in_range(generic_variants("avx2", formats[i]), 1, 2);
        assert_in_range(generic_variants("gfx942", formats[i]), 1, 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {"gfx908", gpu, NULL, NULL, "gfx908"},
        {"gfx90a", gpu, NULL, NULL, "gfx90a"},
        {"gfx942", gpu, NULL, NULL, "gfx942"},
        {"gfx950", gpu, NULL, NULL, "gfx950"},
        {"gfx1100", gpu, NULL, NULL, "gfx1100"},
        {"gfx1201", gpu, NULL, NULL, "gfx1201"},
        {"sm_80", gpu, NULL, NULL, "sm_80"},
        {"sm_90a", gpu, NULL, NULL, "sm_90a"},
        {"avx512", cpu, NULL, NULL, "avx512"},
        cmocka_unit_test(few_generic_kernels_serve_all_lengths),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
