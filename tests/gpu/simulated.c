/* The tiled kernel's results, on whichever GPU is being simulated. */
#include "tests/gpu/tilings.h"
#include "tests/sim/sim.h"
#include "tests/support/kernel_check.h"

#include "kernels/gpu/shape.h"
#include "kernels/gpu/tiled.h"

#include <string.h>

static kg_device *device;

static int open_device(void **state) {
    (void)state;
    return kg_device_open(NULL, 0, &device) != KGEN_OK || !kg_device_target(device)->simulated;
}

static int close_device(void **state) {
    (void)state;
    kg_device_close(device);
    return 0;
}

static int revive_device(void **state) {
    (void)state;
    sim_clear_faults();
    return 0;
}

static kg_task task_of(kg_problem problem, bool generic) {
    kg_task task;
    kg_task_init(&task, &problem, kg_device_target(device), generic);
    return task;
}

static void check_changed(kg_problem problem, const char *changes) {
    kg_task task = task_of(problem, false);
    kg_tiling tiling = best_tiled(&task, changes);
    check_tiling(device, &task, &tiling);
}

static void hard_cases_are_right(void **state) {
    (void)state;
    static kg_problem problems[64];
    for (int at = read_cases("hard.jsonl", problems, KG_COUNT(problems)); at-- > 0;)
        if (task_of(problems[at], false).contraction_count > 0)
            check_changed(problems[at], "");
}

static void random_tilings_are_right(void **state) {
    (void)state;
    uint64_t seed = sweep_seed(kg_device_target(device)->arch);
    for (int round = 0; round < sweep_rounds(14); round++) {
        /* Half of the rounds go to the types that every target with matrix cores has. */
        unsigned types = round % 4 < 2 ? 1 << KG_F16 | 1 << KG_BF16 | 1 << KG_I8 : ALL_INPUT_TYPES;
        kg_task task =
            task_of(random_problem(&seed, round % 2 ? KG_CONV : KG_GEMM, types), round % 5 == 4);
        if (task.contraction_count == 0)
            continue;
        kg_tiling tiling = random_tiled(&task, &seed);
        check_tiling(device, &task, &tiling);
    }
}

/* Paths that small problems would not choose, each on a shape with edges all round. */
static void large_tiles_splits_teams_and_repacking_are_right(void **state) {
    (void)state;
    check_changed(
        problem_of("{'op':'gemm','dtype':'f16','m':150,'n':137,'k':161,'beta':0.5,'bias':true}"),
        "'tile_m':128,'tile_n':128,'tile_k':32,'waves_m':2,'waves_n':4,'stages':2,'prefetch':0,'"
        "split_k':1,'staged_out':1");
    check_changed(
        problem_of(
            "{'op':'gemm','dtype':'bf16','m':9,'n':21,'k':2001,'beta':1,'activation':'silu'}"),
        "'tile_k':32,'prefetch':0,'split_k':20,'repack':3");
    check_changed(problem_of("{'op':'gemm','dtype':'f16','batch':[13],'m':7,'n':8,'k':72}"),
                  "'tile_k':32,'prefetch':0,'split_k':1,'teams':4,'by_die':1");
    check_changed(problem_of("{'op':'gemm','dtype':'f16','m':64,'n':128,'k':512}"),
                  "'tile_k':32,'prefetch':0,'stages':3,'async':1,'split_k':3,'stagger':1");
}

static void every_fp8_kind_is_right_with_scales(void **state) {
    (void)state;
    static const char *const pairs[][2] = {{"f8e4m3", "f8e5m2"}, {"f8e5m2fnuz", "f8e4m3fnuz"}};
    /* The column-major result turns the problem round, and the two kinds with it. */
    for (int at = 0; at < KG_COUNT(pairs); at++)
        check_changed(problem_of("{'op':'gemm','dtype':'%s','b_dtype':'%s','m':35,'n':40,'k':150,'"
                                 "out_strides':[1,35],'scale_a':'vector','scale_b':'tensor'}",
                                 pairs[at][0], pairs[at][1]),
                      "");
}

static void offsets_past_32_bits_are_right(void **state) {
    (void)state;
    /* Rows that no buffer can span; then near rows, whose k and batch go far. */
    check_changed(problem_of("{'op':'gemm','dtype':'i8','m':3,'n':20,'k':40,'out_dtype':'f16','a_"
                             "strides':[2147483664,1],'out_strides':[1073741832,1]}"),
                  "");
    check_changed(problem_of("{'op':'gemm','dtype':'i8','batch':[2],'m':5,'n':20,'k':520,'a_"
                             "strides':[4294967312,528,1],'b_strides':[0,8388608,1]}"),
                  "");
}

static void grids_fold_over_three_axes(void **state) {
    (void)state;
    kg_task task =
        task_of(problem_of("{'op':'gemm','dtype':'f16','batch':[11],'m':33,'n':16,'k':8}"), false);
    task.target.max_grid[0] = 4;
    task.target.max_grid[1] = 3;
    kg_tiling tiling = best_tiled(&task, "'teams':1,'by_die':1");
    kg_kernel kernel;
    assert_ok(kg_generate(&task, &tiling, &kernel));
    assert_legal_launches(&task.target, &kernel.plan);
    assert_true(kernel.plan.launches[0].grid[2] > 1);
    kg_kernel_free(&kernel);
    check_tiling(device, &task, &tiling);
}

/* The first choice for each large problem runs on one tile of a problem that lies the same way. */
static void dense_main_loops_load_wide_without_conflicts(void **state) {
    (void)state;
    static kg_problem problems[64];
    const kg_target *target = kg_device_target(device);
    for (int at = read_cases("gpu.jsonl", problems, KG_COUNT(problems)); at-- > 0;) {
        kg_dtype dtype = problems[at].tensors[KG_A].dtype;
        bool has_instruction = kg_intrinsic_find(target, dtype, dtype, 16);
        /* A shallow tile of multiply-adds has less than 16 bytes of a short type per thread. */
        if (strcmp(problems[at].name, "dense") != 0 || (!has_instruction && dtype != KG_F32))
            continue;
        kg_task task = task_of(problems[at], false);
        kg_tiling tiling = best_tiled(&task, "'split_k':1");
        int n = tiling.values[KG_TILE_N], k = 3 * tiling.values[KG_TILE_K];
        bool b_along_k = problems[at].tensors[KG_B].strides[0] == 1;
        task = task_of(
            problem_of("{'op':'gemm','dtype':'%s','m':%d,'n':%d,'k':%d,'b_strides':[%d,%d]}",
                       kg_dtype_names[dtype], tiling.values[KG_TILE_M], n, k, b_along_k ? 1 : n,
                       b_along_k ? k : 1),
            false);
        sim_take_counters();
        check_tiling(device, &task, &tiling);
        sim_counters counters = sim_take_counters();
        assert_int_equal(counters.matrix_instructions > 0, has_instruction);
        assert_int_equal(counters.all.bank_conflicts, 0);
        assert_true(counters.all.global_loads[4] > 0);
        for (int width = 0; width < 4; width++)
            assert_int_equal(counters.all.global_loads[width], 0);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(hard_cases_are_right, revive_device),
        cmocka_unit_test_teardown(random_tilings_are_right, revive_device),
        cmocka_unit_test_teardown(large_tiles_splits_teams_and_repacking_are_right, revive_device),
        cmocka_unit_test_teardown(every_fp8_kind_is_right_with_scales, revive_device),
        cmocka_unit_test_teardown(offsets_past_32_bits_are_right, revive_device),
        cmocka_unit_test_teardown(grids_fold_over_three_axes, revive_device),
        cmocka_unit_test_teardown(dense_main_loops_load_wide_without_conflicts, revive_device),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, open_device, close_device);
}
