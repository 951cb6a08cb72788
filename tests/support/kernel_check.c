#include "tests/support/kernel_check.h"

#include "device/compile.h"
#include "kernels/solver.h"
#include "tuner/rig.h"

#include <stdlib.h>
#include <string.h>

static kgen_status verify_module(kg_device *device, const kg_problem *problem, kg_module *module,
                                 const kg_plan *plan) {
    kg_executable *executable;
    kg_rig *rig;
    KG_TRY(kg_executable_create(device, module, plan, &executable));
    kgen_status status = kg_rig_open(device, problem, &rig);
    if (status == KGEN_OK) {
        status = kg_rig_verify(rig, executable, (size_t)plan->workspace_bytes);
        kg_rig_close(rig);
    }
    kg_executable_free(executable);
    return status;
}

static kgen_status verify_kernel(kg_device *device, const kg_task *task, const kg_kernel *kernel) {
    if (!kernel->source)
        return verify_module(device, &task->problem, NULL, &kernel->plan);
    kg_bytes code;
    kg_module *module;
    KG_TRY(kg_compile(&task->target, kernel->source, kernel->options, &code, NULL));
    kgen_status status = kg_module_load(device, code.data, code.size, &module);
    if (status == KGEN_OK) {
        status = verify_module(device, &task->problem, module, &kernel->plan);
        kg_module_unload(module);
    }
    free(code.data);
    return status;
}

void check_tiling(kg_device *device, const kg_task *task, const kg_tiling *tiling) {
    kg_kernel kernel;
    kgen_status status = kg_generate(task, tiling, &kernel);
    if (status == KGEN_OK)
        status = verify_kernel(device, task, &kernel);
    kg_kernel_free(&kernel);
    if (status == KGEN_OK)
        return;
    char *problem, *config;
    assert_ok(kg_json_finish(kg_problem_to_json(&task->problem), &problem));
    assert_ok(kg_json_finish(kg_tiling_to_json(tiling), &config));
    fail_because("%s\n  on %s with %d units%s\n  problem %s\n  config %s", kg_error_message(),
                 task->target.arch, (int)task->target.units, task->generic ? ", generic" : "",
                 problem, config);
}

void check_first_choice(kg_device *device, const kg_task *task) {
    kg_space space;
    assert_ok(kg_space_build(task, &space));
    check_tiling(device, task, &space.candidates[0].tiling);
    kg_space_free(&space);
}

bool check_random_tiling(kg_device *device, const kg_task *task, const char *solver,
                         uint64_t *seed) {
    kg_space space;
    assert_ok(kg_space_build(task, &space));
    int64_t count = 0;
    for (size_t i = 0; i < space.count; i++)
        if (!solver || strcmp(space.candidates[i].tiling.solver->name, solver) == 0)
            space.candidates[count++] = space.candidates[i];
    if (count > 0)
        check_tiling(device, task, &space.candidates[kg_random_between(seed, 0, count - 1)].tiling);
    kg_space_free(&space);
    return count > 0;
}
