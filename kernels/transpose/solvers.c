#include "kernels/solver.h"

const kg_solver *const kg_transpose_solvers[] = {NULL};
