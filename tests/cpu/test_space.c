/* What the CPU's solvers propose, and that real compilers take it at every level. */
#include "device/compile.h"
#include "kernels/cpu/tiled.h"
#include "kernels/cpu/winograd.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

static kg_task task;

static void use_task(const kg_problem *problem, const char *arch, int units, bool generic) {
    kg_target target;
    assert_ok(kg_target_named(arch, &target));
    target.units = units;
    kg_task_init(&task, problem, &target, generic);
}

static kg_kernel first_choice(void) {
    kg_space space;
    kg_kernel kernel;
    assert_ok(kg_space_build(&task, &space));
    assert_ok(kg_generate(&task, &space.candidates[0].tiling, &kernel));
    kg_space_free(&space);
    return kernel;
}

static void compile_first_choice(void) {
    kg_kernel kernel = first_choice();
    kg_bytes code;
    assert_ok(kg_compile(&task.target, kernel.source, kernel.options, &code, NULL));
    assert_true(kernel.plan.workspace_bytes < 256 << 20);
    free(code.data);
    kg_kernel_free(&kernel);
}

static void huge_cases_compile(void **state) {
    (void)state;
    kg_problem problems[8];
    for (int i = read_cases("huge.jsonl", problems, KG_COUNT(problems)); i-- > 0;) {
        use_task(&problems[i], "portable", 8, false);
        if (task.contraction_count > 0)
            compile_first_choice();
    }
}

#ifdef __x86_64__
static void both_compilers_take_every_instruction(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"avx2-vnni", "'dtype':'i8','m':64,'n':70,'k':70"},
        {"avx512", "'dtype':'i8','m':64,'n':70,'k':70"},
        {"avx512", "'dtype':'f16','m':64,'n':7,'k':70,'bias':true"},
        {"avx512", "'dtype':'f32','m':64,'n':16,'k':70,'activation':'gelu'"},
        {"avx512-vnni", "'dtype':'i8','m':64,'n':70,'k':70"},
        {"avx512-bf16", "'dtype':'bf16','m':64,'n':70,'k':70,'beta':1"}};
    for (int i = 0; i < 2 * KG_COUNT(cases); i++) {
        kg_problem problem = problem_of("{'op':'gemm',%s}", cases[i / 2][1]);
        use_task(&problem, cases[i / 2][0], 1, false);
        setenv("KGEN_CC", i % 2 ? "clang" : "cc", 1);
        compile_first_choice();
    }
    unsetenv("KGEN_CC");
}
#endif

static void winograd_refuses_taps_of_few_products(void **state) {
    (void)state;
    /* The first tap meets one pixel of each image. */
    for (int images = 15; images <= 16; images++) {
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'f32','direction':'backward_weights','input':[%d,64,7,7],"
            "'filter':[64,64,5,5],'stride':[2,2],'padding':[[1,0],[1,0]]}",
            images);
        use_task(&problem, "avx2", 1, true);
        assert_int_equal(kg_solver_applies(&kg_cpu_winograd_weights_solver, &task), images == 16);
    }
}

static void few_generic_sources_serve_all_lengths(void **state) {
    (void)state;
    enum { MOST_SOURCES = 8 };
    char *sources[MOST_SOURCES];
    int count = 0;
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        kg_problem problem = problem_of("{'op':'gemm','dtype':'f32','m':%d,'n':768,'k':768}",
                                        (int)kg_random_between(&seed, 1, 4096));
        use_task(&problem, "avx512", 2, true);
        kg_kernel kernel = first_choice();
        int known = 0;
        while (known < count && strcmp(sources[known], kernel.source) != 0)
            known++;
        if (known == MOST_SOURCES)
            fail_because("more than %d generic sources", MOST_SOURCES);
        if (known == count)
            sources[count++] = kernel.source;
        else
            kg_kernel_free(&kernel);
    }
    while (count > 0)
        free(sources[--count]);
}

static void every_problem_has_a_space_of_modest_size(void **state) {
    (void)state;
    static const char *const levels[] = {"portable", "avx2", "avx512-bf16"};
    for (uint64_t i = 0; i < 600; i++) {
        uint64_t seed = i;
        kg_problem problem = random_problem(&seed, i % 2 ? KG_GEMM : KG_CONV, (1 << KG_I32) - 1);
        bool generic = i % 5 == 0;
        use_task(&problem, levels[i % 3], 1 << i % 7, generic);
        kg_space space;
        assert_ok(kg_space_build(&task, &space));
        assert_in_range(space.count, 1, generic ? 300 : 10000);
        assert_true(space.candidates[space.count - 1].estimate_us < 1e9);
        kg_space_free(&space);
    }
}

static void a_tiling_must_fit_the_registers_and_threads(void **state) {
    (void)state;
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f32','m':500,'n':500,'k':500}");
    kg_space space;
    use_task(&problem, "avx512", 4, false);
    assert_ok(kg_space_build(&task, &space));
    kg_tiling wide = space.candidates[0].tiling;
    kg_space_free(&space);
    assert_int_equal(wide.values[TILED_PARTS], 4);
    use_task(&problem, "avx512", 2, false);
    assert_false(kg_tiling_fits(&task, &wide));
    wide.values[TILED_LANES] = 8;
    use_task(&problem, "avx2", 4, false);
    assert_false(kg_tiling_fits(&task, &wide));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(huge_cases_compile),
#ifdef __x86_64__
        cmocka_unit_test(both_compilers_take_every_instruction),
#endif
        cmocka_unit_test(winograd_refuses_taps_of_few_products),
        cmocka_unit_test(few_generic_sources_serve_all_lengths),
        cmocka_unit_test(every_problem_has_a_space_of_modest_size),
        cmocka_unit_test(a_tiling_must_fit_the_registers_and_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
