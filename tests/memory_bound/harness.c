#include "tests/memory_bound/harness.h"

#include "kernels/solver.h"
#include "tests/cpu/emulate.h"

#include <stdio.h>
#include <string.h>

enum { THREADS = 2, SHARES = 3 };

static kg_device *device;

bool open_test_device(int argc, char **argv) {
    if (kg_device_open(argc > 1 ? argv[1] : NULL, THREADS, &device) == KGEN_OK)
        return true;
    fprintf(stderr, "%s\n", kg_error_message());
    return false;
}

void close_test_device(void) {
    kg_device_close(device);
}

kg_device *test_device(void) {
    return device;
}

bool on_cpu(void) {
    return kg_device_target(device)->backend == KG_CPU;
}

uint64_t target_seed(void) {
    uint64_t seed = 0;
    for (const char *letter = kg_device_target(device)->arch; *letter; letter++)
        seed = seed * 131 + (unsigned char)*letter;
    return seed;
}

bool is_our_share(int position) {
    return on_cpu() || sweep_length(0) > 0 || (target_seed() + position) % SHARES == 0;
}

static kg_space space_of(const kg_task *task, const char *word) {
    kg_space space;
    size_t kept = 0;
    assert_ok(kg_space_build(task, &space));
    for (size_t i = 0; i < space.count; i++)
        if (strstr(space.candidates[i].tiling.solver->name, word))
            space.candidates[kept++] = space.candidates[i];
    space.count = kept;
    return space;
}

kg_tiling first_tiling(const kg_task *task, const char *word) {
    kg_space space = space_of(task, word);
    if (space.count == 0)
        fail_because("no \"%s\" solver has a tiling", word);
    kg_tiling tiling = space.candidates[0].tiling;
    kg_space_free(&space);
    return tiling;
}

void check_first(const kg_problem *problem, const char *word, bool generic) {
    kg_task task;
    kg_task_init(&task, problem, kg_device_target(device), generic);
    kg_tiling tiling = first_tiling(&task, word);
    check_tiling(device, &task, &tiling);
}

static void mutate(const kg_task *task, kg_tiling *tiling, uint64_t *seed) {
    kg_tiling changed = *tiling;
    int place = (int)kg_random_between(seed, 0, tiling->solver->parameter_count - 1);
    const kg_parameter *parameter = &tiling->solver->parameters[place];
    int64_t value = kg_random_between(seed, parameter->low, kg_min(parameter->high, 100));
    if (value > 0 && kg_random(seed) % 2)
        value = INT64_C(1) << kg_log2(value);
    changed.values[place] = (int32_t)value;
    if (kg_tiling_fits(task, &changed))
        *tiling = changed;
}

bool check_random(const kg_problem *problem, const char *word, uint64_t *seed) {
    kg_target target = *kg_device_target(device);
    if (on_cpu()) {
        const char *levels[] = {kg_device_target(device)->arch, "portable", "avx2", "avx512"};
        const char *level = levels[kg_random(seed) % KG_COUNT(levels)];
        const char *compiler = kg_random(seed) % 4 ? "cc" : "clang";
        target = emulate_level(device, level, (int)kg_random_between(seed, 1, 5), compiler);
    } else if (kg_random(seed) % 4 == 0) {
        /* So that small problems fold their grids too. */
        target.max_grid[0] = 4;
        target.max_grid[1] = 2;
    }
    kg_task task;
    kg_task_init(&task, problem, &target, kg_random(seed) % 3 == 0);
    if (kg_tensor_elements(&problem->tensors[KG_OUT]) == 0)
        return false;
    kg_space space = space_of(&task, word);
    bool has_tiling = space.count > 0;
    if (has_tiling) {
        kg_tiling tiling = space.candidates[kg_random(seed) % space.count].tiling;
        for (int64_t changes = kg_random_between(seed, 0, 4); changes > 0; changes--)
            mutate(&task, &tiling, seed);
        check_tiling(device, &task, &tiling);
    }
    kg_space_free(&space);
    return has_tiling;
}
