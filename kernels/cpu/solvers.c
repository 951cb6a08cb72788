#include "kernels/solver.h"

const kg_solver *const kg_cpu_solvers[] = {NULL};
