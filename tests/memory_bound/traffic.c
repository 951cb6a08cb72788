/* On the simulated GPU, first choices move memory in wide accesses with no bank conflict. */
#include "tests/memory_bound/harness.h"
#include "tests/sim/sim.h"

/* The first choice for `large`, run on a problem of the same alignment that is quick to simulate.
 */
static sim_traffic traffic_of(const char *format, const char *large, const char *small) {
    kg_problem problems[] = {problem_of("{%s,%s}", format, large),
                             problem_of("{%s,%s}", format, small)};
    kg_task task;
    kg_task_init(&task, &problems[0], kg_device_target(test_device()), false);
    kg_tiling tiling = first_tiling(&task, "");
    kg_task_init(&task, &problems[1], kg_device_target(test_device()), false);
    sim_take_counters();
    check_tiling(test_device(), &task, &tiling);
    return sim_take_counters().all;
}

static void assert_wide(const int64_t accesses[SIM_WIDTHS], double share) {
    int64_t bytes = 0;
    for (int width = 0; width < SIM_WIDTHS; width++)
        bytes += accesses[width] << width;
    if (bytes == 0 || (double)(accesses[SIM_WIDTHS - 1] * 16) < share * (double)bytes)
        fail_because("%lld of %lld bytes move in 128-bit accesses",
                     (long long)accesses[SIM_WIDTHS - 1] * 16, (long long)bytes);
}

static void check_transpose(const char *dtype_and_perm, const char *large, const char *small) {
    sim_traffic traffic = traffic_of(dtype_and_perm, large, small);
    assert_int_equal(traffic.bank_conflicts, 0);
    assert_wide(traffic.global_loads, 0.99);
    assert_wide(traffic.global_stores, 0.99);
}

static void square_tiles(void **state) {
    (void)state;
    check_transpose("'op':'transpose','dtype':'f16','perm':[1,0]", "'shape':[16384,16384]",
                    "'shape':[256,512]");
    check_transpose("'op':'transpose','dtype':'i8','perm':[1,0]", "'shape':[16384,16384]",
                    "'shape':[256,512]");
    check_transpose("'op':'transpose','dtype':'f32','perm':[0,2,3,1]", "'shape':[64,256,56,56]",
                    "'shape':[2,256,8,56]");
}

/* The simulator cannot line up lanes that part ways at the end of a row, and counts a few conflicts
 * there. So more tiles between the same ends must add none. */
static void short_axis_with_odd_planes(void **state) {
    (void)state;
    const char *format = "'op':'transpose','dtype':'f16','perm':[0,3,1,2]";
    const char *large = "'shape':[16,1449,1449,3]";
    sim_traffic few = traffic_of(format, large, "'shape':[2,1,9801,3]");
    sim_traffic many = traffic_of(format, large, "'shape':[2,1,26185,3]");
    assert_int_equal(many.bank_conflicts, few.bank_conflicts);
    assert_wide(many.global_loads, 0.99);
    assert_wide(many.global_stores, 0.99);
}

static void short_axis_with_whole_tiles(void **state) {
    (void)state;
    check_transpose("'op':'transpose','dtype':'f16','perm':[0,2,1]", "'shape':[16,1048576,3]",
                    "'shape':[2,8192,3]");
    check_transpose("'op':'transpose','dtype':'f32','perm':[0,2,1]", "'shape':[16,1048576,2]",
                    "'shape':[2,8192,2]");
}

static void rows_that_start_anywhere(void **state) {
    (void)state;
    sim_traffic traffic = traffic_of("'op':'transpose','dtype':'f16','perm':[1,0]",
                                     "'shape':[8191,8193]", "'shape':[511,257]");
    assert_wide(traffic.global_loads, 0.99);
    assert_wide(traffic.global_stores, 0.97);
    traffic = traffic_of("'op':'transpose','dtype':'f16','perm':[0,2,3,1]",
                         "'shape':[16,3,1449,1449]", "'shape':[2,3,99,99]");
    assert_wide(traffic.global_loads, 0.99);
    assert_wide(traffic.global_stores, 0.99);
}

static void depthwise(void **state) {
    (void)state;
    sim_traffic traffic = traffic_of(
        "'op':'conv','dtype':'f16','filter':[144,1,3,3],'padding':[[1,1],[1,1]],'groups':144",
        "'input':[64,144,56,56]", "'input':[1,144,4,56]");
    assert_int_equal(traffic.bank_conflicts, 0);
    assert_wide(traffic.global_loads, 0.5);
    assert_wide(traffic.global_stores, 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(square_tiles),
        cmocka_unit_test(short_axis_with_odd_planes),
        cmocka_unit_test(short_axis_with_whole_tiles),
        cmocka_unit_test(rows_that_start_anywhere),
        cmocka_unit_test(depthwise),
    };
    if (!open_test_device(argc, argv))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    close_test_device();
    return failed;
}
