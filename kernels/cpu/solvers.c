#include "kernels/solver.h"

const kg_solver *const kg_cpu_solvers[] = {NULL};

bool kg_cpu_target_named(const char *arch, kg_target *target) {
    (void)arch;
    (void)target;
    return false;
}
