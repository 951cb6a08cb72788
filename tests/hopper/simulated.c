/* The Hopper kernel's results on a simulated H100, which also reports any race. */
#include "kernels/hopper/shape.h"
#include "tests/client/served.h"
#include "tests/gpu/tilings.h"
#include "tests/sim/fixture.h"
#include "tests/support/kernel_check.h"

#include <stdio.h>
#include <string.h>

/* With two units, a persistent block has several tiles even in a small problem. */
static kg_task task_of(kg_problem problem, bool generic) {
    kg_task task;
    kg_task_init(&task, &problem, kg_device_target(device), generic);
    task.target.units = 2;
    return task;
}

static sim_counters check(const kg_task *task, const kg_tiling *tiling) {
    sim_take_counters();
    check_tiling(device, task, tiling);
    sim_counters counters = sim_take_counters();
    assert_true(counters.matrix_instructions > 0);
    assert_int_equal(counters.main_loop.bank_conflicts, 0);
    return counters;
}

/* Both texts are the inside of an object, with ' for ". */
static sim_counters check_config(const char *problem, const char *config) {
    char text[256];
    snprintf(text, sizeof text, "{'kernel':'gpu_hopper','persistent':1,%s}", config);
    double_quote(text);
    cJSON *json;
    kg_tiling tiling;
    assert_ok(kg_json_parse(text, strlen(text), &json));
    assert_ok(kg_tiling_from_json(json, &tiling));
    cJSON_Delete(json);
    kg_task task = task_of(problem_of("{%s}", problem), false);
    assert_true(kg_tiling_fits(&task, &tiling));
    return check(&task, &tiling);
}

static void dense_operands_come_by_tma_alone(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'op':'gemm','dtype':'bf16','m':300,'n':264,'k':328,'b_strides':[1,328]",
         "'tile_n':256,'rebalance':1,'group_m':2"},
        {"'op':'gemm','dtype':'f16','m':264,'n':328,'k':200,'a_strides':[1,264]",
         "'tile_n':160,'stages':3"},
        {"'op':'gemm','dtype':'i8','m':300,'n':136,'k':400,'b_strides':[1,400]",
         "'tile_m':256,'rebalance':1,'stages':3"},
    };
    for (int at = 0; at < KG_COUNT(cases); at++) {
        sim_traffic traffic = check_config(cases[at][0], cases[at][1]).all;
        assert_true(traffic.tensor_copies > 0 && traffic.global_stores[4] > 0);
        assert_int_equal(traffic.bank_conflicts, 0);
        for (int width = 0; width < SIM_WIDTHS; width++)
            assert_int_equal(traffic.global_loads[width], 0);
        for (int width = 0; width < 4; width++)
            assert_int_equal(traffic.global_stores[width], 0);
    }
}

/* The first choice for each large problem runs on one tile of a problem that lies the same way. */
static void dense_first_choices_have_no_conflicts(void **state) {
    (void)state;
    static kg_problem problems[64];
    for (int at = read_cases("gpu.jsonl", problems, KG_COUNT(problems)); at-- > 0;) {
        kg_dtype dtype = problems[at].tensors[KG_A].dtype;
        if (strcmp(problems[at].name, "dense") != 0 || dtype == KG_F32)
            continue;
        kg_task task = task_on("sm_90a", problems[at]);
        kg_space space;
        assert_ok(kg_space_build(&task, &space));
        kg_tiling tiling = space.candidates[0].tiling;
        kg_space_free(&space);
        assert_ptr_equal(tiling.solver, &kg_gpu_hopper);
        int n = tiling.values[KG_HOPPER_TILE_N], k = 3 * KG_BOX_BYTES;
        bool b_along_k = problems[at].tensors[KG_B].strides[0] == 1;
        task = task_of(
            problem_of("{'op':'gemm','dtype':'%s','m':%d,'n':%d,'k':%d,'b_strides':[%d,%d]}",
                       kg_dtype_names[dtype], tiling.values[KG_HOPPER_TILE_M], n, k,
                       b_along_k ? 1 : n, b_along_k ? k : 1),
            false);
        sim_traffic traffic = check(&task, &tiling).all;
        assert_true(traffic.tensor_copies > 0);
        assert_int_equal(traffic.bank_conflicts, 0);
    }
}

static void every_feature_is_right(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"'op':'gemm','dtype':'f16','m':300,'n':136,'k':456,'bias':true,'beta':0.5,'activation':'"
         "gelu'",
         "'ping_pong':1,'rebalance':1,'stages':3"},
        {"'op':'gemm','dtype':'f8e4m3','b_dtype':'f8e5m2','m':70,'n':200,'k':300,'out_strides':[1,"
         "70],'scale_a':'vector','scale_b':'tensor'",
         "'tile_m':64,'tile_n':64,'ping_pong':1,'repack':3"},
        {"'op':'gemm','dtype':'f16','batch':[2,3,2],'m':20,'n':40,'k':64,'a_strides':[16384,64,"
         "8192,256,1],'b_strides':[32768,64,16384,1,256]",
         "'tile_m':64,'tile_n':32,'consumers':1"},
        {"'op':'gemm','dtype':'bf16','m':1,'n':77,'k':1281,'beta':1",
         "'tile_m':64,'tile_n':96,'ping_pong':1,'split_k':4,'repack':3"},
        {"'op':'gemm','dtype':'f16','m':3,'n':24,'k':40,'a_strides':[2147483664,1]", "'tile_n':32"},
        {"'op':'conv','dtype':'f16','input':[3,24,9,11],'filter':[40,24,3,3],'padding':[[1,1],[1,1]"
         "],'layout':'nhwc'",
         "'tile_n':64,'rebalance':1,'stages':3"},
        {"'op':'conv','dtype':'f16','input':[2,24,12,11],'filter':[40,24,3,3],'stride':[2,2],'"
         "padding':[[1,1],[1,1]],'layout':'nhwc','direction':'backward_data'",
         "'tile_m':64,'tile_n':64,'ping_pong':1,'tma':0"},
        {"'op':'conv','dtype':'bf16','input':[3,24,9,11],'filter':[40,24,3,3],'padding':[[1,1],[1,"
         "1]],'layout':'nhwc','direction':'backward_weights'",
         "'split_k':2,'stages':5"},
    };
    for (int at = 0; at < KG_COUNT(cases); at++)
        check_config(cases[at][0], cases[at][1]);
}

static void generic_kernels_take_batches_and_splits(void **state) {
    (void)state;
    kg_task task = task_of(problem_of("{'op':'gemm','dtype':'f16','batch':[3,2],'m':16,'n':44,'k':"
                                      "200,'a_strides':[3200,9600,200,1],'bias':true}"),
                           true);
    kg_tiling tiling = {&kg_gpu_hopper,
                        {[KG_HOPPER_TILE_M] = 64,
                         [KG_HOPPER_TILE_N] = 64,
                         [KG_HOPPER_CONSUMERS] = 1,
                         [KG_HOPPER_STAGES] = 3,
                         [KG_HOPPER_GROUP_M] = 1,
                         [KG_HOPPER_SPLIT_K] = 2,
                         [KG_HOPPER_TMA] = 1,
                         [KG_HOPPER_REPACK] = 2}};
    assert_true(kg_tiling_fits(&task, &tiling));
    check(&task, &tiling);
}

/* Any values that fit, as an import might bring. */
static bool draw_tiling(const kg_task *task, uint64_t *seed, kg_tiling *tiling) {
    *tiling = (kg_tiling){.solver = &kg_gpu_hopper};
    for (int tries = 0; tries < 300; tries++) {
        int32_t *values = tiling->values;
        for (int at = 0; at < KG_HOPPER_PARAMETERS; at++)
            values[at] = (int32_t)kg_random_between(seed, kg_gpu_hopper.parameters[at].low,
                                                    kg_gpu_hopper.parameters[at].high);
        values[KG_HOPPER_TILE_M] = 64 << kg_random_between(seed, 0, 2);
        values[KG_HOPPER_TILE_N] = (int32_t)kg_round_up(values[KG_HOPPER_TILE_N], 32);
        values[KG_HOPPER_SPLIT_K] = values[KG_HOPPER_SPLIT_K] % 3 + 1;
        if (kg_tiling_fits(task, tiling))
            return true;
    }
    return false;
}

static void random_tilings_are_right(void **state) {
    (void)state;
    unsigned types = 1 << KG_F16 | 1 << KG_BF16 | 1 << KG_I8 | 1 << KG_F8E4M3 | 1 << KG_F8E5M2;
    uint64_t seed = sweep_seed("hopper");
    for (int checked = 0; checked < sweep_length(16);) {
        kg_task task = task_of(random_problem(&seed, checked % 3 == 2 ? KG_CONV : KG_GEMM, types),
                               checked % 6 == 1);
        kg_tiling tiling;
        if (draw_tiling(&task, &seed, &tiling)) {
            check(&task, &tiling);
            checked++;
        }
    }
}

static void the_daemon_serves_tensor_maps(void **state) {
    (void)state;
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f16','m':512,'n':512,'k':1024}");
    private_daemon daemon;
    kgen_client *client;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--frozen", NULL);
    assert_ok(kg_from_client(kgen_open(daemon.socket, &client)));
    sim_take_counters();
    check_served(client, NULL, &problem, 0);
    assert_true(sim_take_counters().all.tensor_copies > 0);
    kgen_close(client);
    daemon_stop(&daemon);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(dense_operands_come_by_tma_alone, revive_device),
        cmocka_unit_test_teardown(dense_first_choices_have_no_conflicts, revive_device),
        cmocka_unit_test_teardown(every_feature_is_right, revive_device),
        cmocka_unit_test_teardown(generic_kernels_take_batches_and_splits, revive_device),
        cmocka_unit_test_teardown(random_tilings_are_right, revive_device),
        cmocka_unit_test(the_daemon_serves_tensor_maps),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, open_device, close_device);
}
