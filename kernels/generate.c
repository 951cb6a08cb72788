#include "kernels/solver.h"

#include <stdlib.h>
#include <string.h>

void kg_task_init(kg_task *task, const kg_problem *problem, const kg_target *target, bool generic) {
    task->problem = *problem;
    task->target = *target;
    task->generic = generic;
    bool contracts =
        problem->op != KG_TRANSPOSE && kg_tensor_elements(&problem->tensors[KG_OUT]) > 0;
    task->contraction_count = contracts ? kg_lower(problem, task->contractions) : 0;
    /* A generic kernel must have the same source on the small shapes that verify it. */
    for (int i = 0; !generic && i < task->contraction_count; i++)
        kg_contraction_trim(&task->contractions[i]);
}

kgen_status kg_generate(const kg_task *task, const kg_tiling *tiling, kg_kernel *kernel) {
    memset(kernel, 0, sizeof *kernel);
    if (!kg_tiling_fits(task, tiling))
        return kg_fail(KGEN_UNSUPPORTED, "this \"%s\" tiling does not fit the problem on %s",
                       tiling->solver->name, task->target.arch);
    if (tiling->solver == &kg_empty_solver)
        return KGEN_OK;
    kg_source *source = kg_source_open(task->generic);
    if (!source)
        return kg_fail_memory();
    tiling->solver->generate(task, tiling->values, source);
    return kg_source_close(source, kernel);
}

void kg_kernel_free(kg_kernel *kernel) {
    free(kernel->source);
    kernel->source = NULL;
}
