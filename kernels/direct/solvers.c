#include "kernels/solver.h"

extern const kg_solver kg_cpu_direct, kg_gpu_direct;

const kg_solver *const kg_direct_solvers[] = {&kg_cpu_direct, &kg_gpu_direct, NULL};
