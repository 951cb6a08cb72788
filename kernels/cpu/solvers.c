#include "kernels/cpu/tiled.h"
#include "kernels/cpu/winograd.h"

const kg_solver *const kg_cpu_solvers[] = {&kg_cpu_tiled_solver, &kg_cpu_dot_solver,
                                           &kg_cpu_winograd_solver, &kg_cpu_winograd_weights_solver,
                                           NULL};
