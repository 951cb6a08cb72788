/* What kernels for contractions share: the launches before and after them, and their traffic. */
#ifndef KG_KERNELS_GPU_HELPERS_H
#define KG_KERNELS_GPU_HELPERS_H

#include "kernels/gpu/arch.h"

/* Adds the launch kgen_NAME_SCOPE, with its grid folded. */
void kg_gpu_add_launch(kg_source *source, const kg_target *target, const char *name, int scope,
                       int64_t blocks, int threads, int64_t shared_bytes);

/* Points a or b at a packed copy whose innermost axis is `inner`; returns the copy's bytes. */
int64_t kg_gpu_repack_view(kg_contraction *contraction, int side, int inner);

/* Adds the launch that makes that copy, in a scope of its own; returns its workspace offset. */
int64_t kg_gpu_repack(kg_source *source, const kg_task *task, int contraction, int side, int inner,
                      int64_t bytes);

/* Adds the launch that sums the splits of k, with `ways` threads on each run of `vector`. It goes
 * in the contraction's scope, after templates/place.hip. */
void kg_gpu_reduce(kg_source *source, const kg_target *target, int scope, int64_t runs, int vector,
                   int ways);

/* Bytes to and from device memory, where a and b each pass through the L2 so many times. */
double kg_gpu_memory_bytes(const kg_task *task, const kg_contraction *contraction,
                           const double passes[2]);

/* The time of a launch that only streams bytes. */
double kg_gpu_streaming_microseconds(const kg_task *task, double bytes, double latencies);

#endif
