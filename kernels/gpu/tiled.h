/* The solver for every contraction on a GPU. */
#ifndef KG_KERNELS_GPU_TILED_H
#define KG_KERNELS_GPU_TILED_H

#include "kernels/solver.h"

extern const kg_solver kg_gpu_tiled;

/* The estimate, or a negative number where the values do not fit. */
double kg_tiled_try(const kg_task *task, const int32_t values[]);

void kg_tiled_propose(const kg_task *task, kg_proposals *proposals);

#endif
