#include "kernels/solver.h"

const kg_solver *const kg_direct_solvers[] = {NULL};
