#include "kernels/solver.h"

const kg_solver *const kg_gpu_solvers[] = {NULL};

bool kg_gpu_target_named(const char *arch, kg_target *target) {
    (void)arch;
    (void)target;
    return false;
}
