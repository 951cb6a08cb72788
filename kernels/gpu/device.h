/* The start of every GPU kernel's source, and its grid. */
#ifndef KG_KERNELS_GPU_DEVICE_H
#define KG_KERNELS_GPU_DEVICE_H

#include "kernels/gpu/arch.h"

/* Writes the target's constants, kg_int (64 bits if `wide`), and then templates/device.hip and
 * templates/numbers.hip. Once per source, outside any scope. */
void kg_gpu_begin(kg_source *source, const kg_target *target, bool wide);

/* Folds `blocks` into the launch's grid, to match kg_block(). The grid may hold more blocks than
 * that, and those must return at once. Returns false where no grid is large enough. */
bool kg_gpu_fold(const kg_target *target, int64_t blocks, int64_t threads, kg_launch *launch);

/* Whether kg_block() needs a kg_int of 64 bits in such a grid. */
bool kg_gpu_grid_is_wide(int64_t blocks);

#endif
