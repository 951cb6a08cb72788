/* The tiled kernel's results, on whichever GPU is being simulated. */
#include "tests/gpu/tilings.h"
#include "tests/sim/sim.h"
#include "tests/support/kernel_check.h"

#include "kernels/gpu/shape.h"
#include "kernels/gpu/tiled.h"

#include <stdlib.h>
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(hard_cases_are_right, revive_device),
        cmocka_unit_test_teardown(random_tilings_are_right, revive_device),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
