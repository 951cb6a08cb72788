#include "kernels/gpu/tiled.h"

const kg_solver *const kg_gpu_solvers[] = {&kg_gpu_tiled, NULL};
