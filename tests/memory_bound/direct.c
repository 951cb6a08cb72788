/* Direct kernels are right on the device named by the first argument. */
#include "tests/memory_bound/harness.h"

#include "kernels/direct/window.h"

static const char *const layouts[] = {"nchw", "nhwc"};

static bool suits(const kg_problem *problem) {
    kg_task task;
    kg_task_init(&task, problem, kg_device_target(test_device()), false);
    return kg_direct_suits(&task);
}

static void hard_cases(void **state) {
    (void)state;
    static kg_problem cases[MOST_CASES];
    int count = read_cases("hard.jsonl", cases, MOST_CASES), found = 0;
    for (int i = 0; i < count; i++) {
        if (cases[i].op != KG_CONV || !suits(&cases[i]))
            continue;
        found++;
        check_first(&cases[i], "direct", false);
        if (is_our_share(i))
            check_first(&cases[i], "direct", true);
    }
    assert_true(found >= 2);
}

/* Round sizes, which take the wide accesses that random ones seldom reach. */
static void every_direction_and_layout(void **state) {
    (void)state;
    for (int i = 0; i < 12; i++) {
        int direction = i % 3, stride = 1 + i / 6;
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'%s','direction':'%s','layout':'%s','input':[2,24,18,32],"
            "'filter':[24,1,3,3],'groups':24,'stride':[%d,%d],'padding':[[1,1],[1,1]],'bias':%s}",
            i % 4 < 2 ? "f32" : "f16", kg_direction_names[direction], layouts[i / 3 % 2], stride,
            stride, direction == KG_BACKWARD_WEIGHTS ? "false" : "true");
        if (is_our_share(i + i / 3))
            check_first(&problem, "direct", false);
    }
}

/* Channels last, with more taps than a vector has lanes, and channels that end inside one. */
static void large_depthwise_filters(void **state) {
    (void)state;
    static const char *const dtypes[] = {"f32", "bf16", "i8"};
    for (int i = 0; i < 6; i++) {
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'%s','direction':'%s','layout':'nhwc','input':[1,37,9,9],"
            "'filter':[37,1,7,5],'groups':37,'padding':[[3,3],[2,2]],'align':%d}",
            dtypes[i % 3], kg_direction_names[i % 2], on_cpu() ? 1 : 16);
        if (is_our_share(i))
            check_first(&problem, "direct", i / 3);
    }
}

static void one_long_axis(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'f32','direction':'%s','input':[%d,6,%d],'filter':[6,1,4],"
            "'groups':6,'padding':[[3,0]],'bias':true,'activation':'silu'}",
            kg_direction_names[i % 2], 1 + i % 2, i < 2 ? 512 : 1001);
        if (is_our_share(i))
            check_first(&problem, "direct", i == 3);
    }
}

/* Vector-like products, with lanes along k and along the result. */
static void matrix_times_vector(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'m':1,'n':300,'k':2048,'b_strides':[1,2048]",
        "'m':1,'n':256,'k':3000,'bias':true",
        "'m':700,'n':1,'k':1024,'beta':0.5",
    };
    for (int i = 0; i < KG_COUNT(shapes); i++) {
        kg_problem problem = problem_of("{'op':'gemm','dtype':'bf16',%s}", shapes[i]);
        if (is_our_share(i))
            check_first(&problem, "direct", false);
    }
}

static void offsets_past_32_bits(void **state) {
    (void)state;
    for (int i = 0; i < 6; i++) {
        long long far = (1LL << (31 + i % 2)) + 64;
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'f16','direction':'%s','input':[2,4,9,16],'filter':[4,1,3,3],"
            "'groups':4,'padding':[[1,1],[1,1]],'%s_strides':[%lld,144,16,1]}",
            kg_direction_names[i / 2], i % 2 ? "input" : "output", far);
        if (is_our_share(i))
            check_first(&problem, "direct", i == 3);
    }
}

static void sweep(kg_op op, int length) {
    uint64_t seed = target_seed() + op;
    for (int left = length; left > 0;) {
        kg_problem problem = random_problem(&seed, op, left % 3 ? 7 : EVERY_DTYPE);
        if (suits(&problem))
            left -= check_random(&problem, "direct", &seed);
    }
}

static void random_convolutions(void **state) {
    (void)state;
    sweep(KG_CONV, sweep_length(on_cpu() ? 30 : 8));
}

static void random_thin_gemms(void **state) {
    (void)state;
    sweep(KG_GEMM, sweep_length(on_cpu() ? 30 : 8) / 2);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_cases),           cmocka_unit_test(every_direction_and_layout),
        cmocka_unit_test(offsets_past_32_bits), cmocka_unit_test(random_convolutions),
        cmocka_unit_test(random_thin_gemms),    cmocka_unit_test(matrix_times_vector),
        cmocka_unit_test(one_long_axis),        cmocka_unit_test(large_depthwise_filters),
    };
    if (!open_test_device(argc, argv))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    close_test_device();
    return failed;
}
