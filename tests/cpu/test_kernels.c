/* The CPU's contraction kernels against the reference. KGEN_SWEEP=N makes the sweeps N times as
 * long, and KGEN_SEED starts them elsewhere. */
#include "kernels/cpu/tiled.h"
#include "kernels/cpu/winograd.h"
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

static kg_problem random_wide_convolution(uint64_t *seed, kg_direction direction) {
#define DRAW(low, high) ((int)kg_random_between(seed, low, high))
    int groups = DRAW(1, 2), channels = DRAW(16, 70), filters = DRAW(16, 70);
    const int sizes[] = {DRAW(1, 2), DRAW(7, 13), DRAW(7, 40)};
    const int pads[] = {DRAW(0, 3), DRAW(0, 2), DRAW(0, 3), DRAW(0, 2)};
    const int taps[] = {DRAW(1, 7), DRAW(1, 7)}, strides[] = {DRAW(1, 2), DRAW(1, 2)};
    const char *dtype = kg_dtype_names[DRAW(KG_F32, KG_BF16)],
               *layout = DRAW(0, 1) ? "nhwc" : "nchw";
    const char *activation = kg_activation_names[DRAW(0, 4)];
#undef DRAW
    bool has_epilogue = direction != KG_BACKWARD_WEIGHTS;
    return problem_of(
        "{'op':'conv','dtype':'%s','input':[%d,%d,%d,%d],'filter':[%d,%d,%d,%d],'groups':%d,"
        "'stride':[%d,%d],'padding':[[%d,%d],[%d,%d]],'layout':'%s','direction':'%s','align':1,"
        "'bias':%s,'activation':'%s'}",
        dtype, sizes[0], groups * channels, sizes[1], sizes[2], groups * filters, channels, taps[0],
        taps[1], groups, strides[0], strides[1], pads[0], pads[1], pads[2], pads[3], layout,
        kg_direction_names[direction], has_epilogue ? "true" : "false",
        has_epilogue ? activation : kg_activation_names[0]);
}

/* Channels that fill words, and sometimes vectors of them: read in place, or copied as they are. */
static void grouped_channels_last_convolutions_are_right(void **state) {
    (void)state;
    static const int widths[] = {4, 8, 36, 64, 100, 192};
    int in_place = 0;
    for (int i = 0; i < 12 * setting("KGEN_SWEEP", 1); i++) {
        uint64_t seed = (uint64_t)setting("KGEN_SEED", 0) + i;
#define DRAW(low, high) ((int)kg_random_between(&seed, low, high))
        int channels = widths[DRAW(0, 5)], filters = widths[DRAW(0, 3)];
        const int sizes[] = {DRAW(5, 8), DRAW(5, 12), DRAW(1, 3), DRAW(1, 3)};
        const int moves[] = {DRAW(1, 2), DRAW(1, 2), DRAW(0, 2), DRAW(0, 2)};
        bool forward = DRAW(0, 2) > 0, generic = DRAW(0, 2) == 0;
#undef DRAW
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'%s','input':[2,%d,%d,%d],'filter':[%d,%d,%d,%d],'stride':[%d,1],"
            "'dilation':[1,%d],'padding':[[1,%d],[%d,1]],'layout':'nhwc','direction':'%s'}",
            i % 2 ? "i8" : "bf16", channels, sizes[0], sizes[1], filters, channels, sizes[2],
            sizes[3], moves[0], moves[1], moves[2], moves[3],
            forward ? "forward" : "backward_data");
        use_task(&problem, i % 4 == 1 ? "avx2-vnni" : "avx512-bf16", 2, generic);
        kg_tiling tiling;
        do
            tiling = wild_tiling(&kg_cpu_tiled_solver, &seed);
        while (!tiling.values[TILED_GROUPED] || tiling.values[TILED_SWAP] ||
               tiling.values[TILED_PACK_A] != (i % 3 == 2));
        tiling.values[TILED_BLOCK_K] *= 4;
        kg_shape shape = kg_shape_of(kg_main_contraction(&task), false);
        in_place += kg_cpu_tiled_of(&task, &shape, tiling.values).indirect;
        check_tiling(device, &task, &tiling);
    }
    assert_true(in_place > 0);
}

static void random_winograd_convolutions_are_right(void **state) {
    (void)state;
    for (int i = 0; i < 24 * setting("KGEN_SWEEP", 1); i++) {
        uint64_t seed = (uint64_t)setting("KGEN_SEED", 0) + i;
        kg_direction direction = i % 3;
        const kg_solver *solver = direction == KG_BACKWARD_WEIGHTS ? &kg_cpu_winograd_weights_solver
                                                                   : &kg_cpu_winograd_solver;
        kg_problem problem;
        do {
            problem = random_wide_convolution(&seed, direction);
            use_random_task(&problem, &seed);
        } while (!kg_solver_applies(solver, &task));
        kg_tiling tiling = wild_tiling(solver, &seed);
        check_tiling(device, &task, &tiling);
    }
}

static void offsets_past_32_bits_are_right(void **state) {
    (void)state;
    static const char *const problems[] = {
        "'op':'gemm','m':7,'n':19,'k':5,'a_strides':[900000000,1],'b_strides':[1100000000,1],"
        "'out_strides':[800000000,1]",
        "'op':'gemm','m':3,'n':5,'k':40,'a_strides':[2200000000,1],'b_strides':[1,1100000000]",
        "'op':'conv','input':[3,2,9,9],'filter':[5,2,3,3],'padding':[[1,1],[1,1]],"
        "'input_strides':[2200000000,81,9,1]",
        "'op':'conv','input':[2,3,20],'filter':[9,3,3],'dilation':[2147483647],"
        "'padding':[[2147483647,2147483647]]"};
    for (uint64_t i = 0; i < 2 * (uint64_t)KG_COUNT(problems); i++) {
        uint64_t seed = i;
        kg_problem problem = problem_of("{'dtype':'f32',%s}", problems[i / 2]);
        use_task(&problem, own_level(), 2, i % 2);
        const kg_solver *solver = i / 2 == 1 ? &kg_cpu_dot_solver : &kg_cpu_tiled_solver;
        kg_tiling tiling = wild_tiling(solver, &seed);
        check_tiling(device, &task, &tiling);
    }
}

/* Ways of reading operands that random values seldom combine with a problem that allows them. */
static void each_way_of_reading_is_right(void **state) {
    (void)state;
    static const struct {
        const char *arch, *problem, *config;
    } cases[] = {
        {"avx2",
         "'op':'conv','dtype':'f32','input':[2,32,7,7],'filter':[20,32,3,3],"
         "'padding':[[1,1],[1,1]],'layout':'nhwc'",
         "{\"pack_a\":0,\"block_k\":16,\"rows\":6}"},
        {"avx512", "'op':'conv','dtype':'f32','input':[3,40,7,7],'filter':[20,40,1,1],'bias':true",
         "{\"lanes\":16,\"swap\":1,\"pack_a\":0,\"pack_b\":2,\"block_k\":16,\"fetch_b\":1}"},
        {"avx2",
         "'op':'conv','dtype':'f32','input':[2,21,7,9],'filter':[9,21,3,3],"
         "'padding':[[1,1],[1,1]]",
         "{\"swap\":1,\"pack_a\":0,\"pack_b\":2,\"block_k\":64}"},
        {"avx512",
         "'op':'conv','dtype':'bf16','input':[2,9,3,6,7],'filter':[16,9,3,3,3],"
         "'padding':[[1,1],[1,1],[1,1]],'direction':'backward_data'",
         "{\"lanes\":16,\"swap\":1,\"pack_b\":2,\"keep_a\":1,\"block_k\":100}"},
        {"avx2",
         "'op':'conv','dtype':'f32','input':[2,3,19,17],'filter':[20,3,7,7],'stride':[2,2],"
         "'padding':[[3,3],[3,3]],'layout':'nhwc'",
         "{\"pack_a\":0,\"block_k\":50,\"rows\":5}"},
        {"avx512", "'op':'gemm','dtype':'f32','m':53,'n':33,'k':75,'beta':1",
         "{\"lanes\":16,\"pack_a\":0,\"pack_b\":0,\"block_k\":35,\"tail\":1}"},
        {"avx2", "'op':'gemm','dtype':'f32','m':5,'n':8,'k':8,'b_strides':[1,900000000]", "{}"},
        {"avx512", "'op':'gemm','dtype':'f32','m':53,'n':7,'k':75,'bias':true",
         "{\"lanes\":16,\"pack_a\":0,\"tail\":1}"},
        {"avx2", "'op':'gemm','dtype':'f16','m':9,'n':61,'k':37,'beta':1",
         "{\"pack_b\":0,\"keep_a\":1,\"block_k\":8,\"prefetch\":256}"},
        {"avx512-vnni", "'op':'gemm','dtype':'i8','m':9,'n':35,'k':135,'b_strides':[1,135]",
         "{\"lanes\":16,\"grouped\":1,\"block_k\":64}"},
        {"avx512-bf16", "'op':'gemm','dtype':'bf16','m':9,'n':35,'k':70",
         "{\"lanes\":16,\"grouped\":1,\"pack_a\":0,\"block_k\":32,\"vectors\":1}"},
    };
    for (int i = 0; i < KG_COUNT(cases); i++) {
        kg_problem problem = problem_of("{%s}", cases[i].problem);
        cJSON *config = cJSON_Parse(cases[i].config);
        kg_tiling tiling;
        cJSON_AddStringToObject(config, "kernel", kg_cpu_tiled_solver.name);
        assert_ok(kg_tiling_from_json(config, &tiling));
        cJSON_Delete(config);
        use_task(&problem, cases[i].arch, 1, false);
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
        cmocka_unit_test(grouped_channels_last_convolutions_are_right),
        cmocka_unit_test(random_winograd_convolutions_are_right),
        cmocka_unit_test(offsets_past_32_bits_are_right),
        cmocka_unit_test(each_way_of_reading_is_right),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, open_device, close_device);
}
