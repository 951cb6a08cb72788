#include "kernels/solver.h"

#include "core/util.h"

#include <string.h>

const kg_solver *kg_solver_at(int position) {
    static const kg_solver *const *const folders[] = {
        kg_cpu_solvers, kg_gpu_solvers, kg_hopper_solvers, kg_direct_solvers, kg_transpose_solvers};
    for (int folder = 0; folder < KG_COUNT(folders); folder++)
        for (const kg_solver *const *solver = folders[folder]; *solver; solver++)
            if (position-- == 0)
                return *solver;
    return position == 0 ? &kg_empty_solver : NULL;
}

bool kg_solver_applies(const kg_solver *solver, const kg_task *task) {
    bool is_empty = kg_tensor_elements(&task->problem.tensors[KG_OUT]) == 0;
    return solver == &kg_empty_solver ? is_empty : !is_empty && solver->applies(task);
}

static void propose_nothing_to_do(const kg_task *task, kg_proposals *proposals) {
    (void)task;
    kg_propose(proposals, (int32_t[1]){0});
}

static bool always_fits(const kg_task *task, const int32_t values[]) {
    (void)task;
    (void)values;
    return true;
}

static double no_time(const kg_task *task, const int32_t values[]) {
    (void)task;
    (void)values;
    return 0;
}

const kg_solver kg_empty_solver = {
    .name = "empty",
    .propose = propose_nothing_to_do,
    .fits = always_fits,
    .estimate = no_time,
};

kgen_status kg_target_named(const char *arch, kg_target *target) {
    memset(target, 0, sizeof *target);
    if (kg_cpu_target_named(arch, target) || kg_gpu_target_named(arch, target))
        return KGEN_OK;
    return kg_fail(KGEN_UNSUPPORTED,
                   "unknown target \"%.64s\" (expected the like of gfx942, "
                   "sm_80 or avx2)",
                   arch);
}
