#include "kernels/cpu/tiled.h"

const kg_solver *const kg_cpu_solvers[] = {&kg_cpu_tiled_solver, &kg_cpu_dot_solver, NULL};
