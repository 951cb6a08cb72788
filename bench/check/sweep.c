#include "bench/check/check.h"

#include "core/util.h"
#include "device/compile.h"
#include "kernels/solver.h"
#include "tuner/rig.h"

#include <stdio.h>
#include <stdlib.h>

/* The cycle is a multiple of any number of solvers up to six. */
enum { LIKELY_TILINGS = 32, SOLVER_CYCLE = 60 };

static int64_t count_tilings(const kg_space *space, const kg_solver *solver) {
    int64_t count = 0;
    for (size_t i = 0; i < space->count; i++)
        count += space->candidates[i].tiling.solver == solver;
    return count;
}

/* Half the draws are from the tilings that the model likes, since those are the ones served. */
static kg_tiling draw_tiling(const kg_space *space, int64_t turn, uint64_t *random) {
    const kg_solver *solver = NULL;
    int64_t count = 0;
    for (int position = 0; count == 0 || turn-- > 0;
         position = kg_solver_at(position + 1) ? position + 1 : 0) {
        solver = kg_solver_at(position);
        count = count_tilings(space, solver);
    }
    int64_t among = kg_random(random) % 2 ? count : kg_min(count, LIKELY_TILINGS);
    int64_t skipped = (int64_t)(kg_random(random) % (uint64_t)among);
    const kg_candidate *candidate = space->candidates;
    while (candidate->tiling.solver != solver || skipped-- > 0)
        candidate++;
    return candidate->tiling;
}

static kgen_status build_and_verify(kg_device *device, const kg_task *task,
                                    const kg_tiling *tiling) {
    kg_kernel kernel = {0};
    kg_bytes code = {0};
    kg_module *module = NULL;
    kg_executable *executable = NULL;
    kg_rig *rig = NULL;
    kgen_status status = kg_generate(task, tiling, &kernel);
    if (status == KGEN_OK && kernel.source)
        status = kg_compile(&task->target, kernel.source, kernel.options, &code, NULL);
    if (status == KGEN_OK && kernel.source)
        status = kg_module_load(device, code.data, code.size, &module);
    if (status == KGEN_OK)
        status = kg_executable_create(device, module, &kernel.plan, &executable);
    if (status == KGEN_OK)
        status = kg_rig_open(device, &task->problem, &rig);
    if (status == KGEN_OK)
        status = kg_rig_verify(rig, executable, (size_t)kernel.plan.workspace_bytes);
    kg_rig_close(rig);
    kg_executable_free(executable);
    kg_module_unload(module);
    free(code.data);
    kg_kernel_free(&kernel);
    return status;
}

kgen_status kg_check_tiling(kg_checker *checker, int64_t number, kg_case *about) {
    uint64_t random = checker->seed << 32 ^ (uint64_t)number;
    about->generic = kg_random(&random) % 4 == 0;
    kg_task task;
    kg_task_init(&task, kg_case_problem(checker->workload, number),
                 kg_device_target(checker->device), about->generic);
    kg_space space;
    KG_TRY(kg_space_build(&task, &space));
    /* Adding the problem's own position keeps the first pass from trying one solver throughout. */
    int64_t problems = (int64_t)checker->workload->count;
    kg_tiling tiling =
        draw_tiling(&space, (number / problems + number % problems) % SOLVER_CYCLE, &random);
    kg_space_free(&space);

    char *config;
    KG_TRY(kg_json_finish(kg_tiling_to_json(&tiling), &config));
    snprintf(about->config, sizeof about->config, "%s", config);
    free(config);
    return build_and_verify(checker->device, &task, &tiling);
}
