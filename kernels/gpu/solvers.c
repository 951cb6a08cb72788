#include "kernels/solver.h"

const kg_solver *const kg_gpu_solvers[] = {NULL};
