#include "kernels/solver.h"

extern const kg_solver kg_cpu_transpose, kg_gpu_transpose, kg_gpu_copy;

const kg_solver *const kg_transpose_solvers[] = {&kg_cpu_transpose, &kg_gpu_transpose, &kg_gpu_copy,
                                                 NULL};
