/* The CPU's instruction sets as a table, and the vector layer that every CPU template builds on. */
#ifndef KG_KERNELS_CPU_ISA_H
#define KG_KERNELS_CPU_ISA_H

#include "kernels/source.h"

typedef struct {
    const char *arch;
    int lanes; /* 32-bit lanes in the widest vector */
    int registers;
    bool byte_dot; /* VNNI */
    bool bf16_dot;
} kg_cpu_isa;

/* The portable row for an architecture that the table lacks. */
const kg_cpu_isa *kg_cpu_isa_of(const kg_target *target);

/* The size of cache level 1, 2 or 3, or a typical one where the target does not say. */
int64_t kg_cpu_cache_bytes(const kg_target *target, int level);

double kg_cpu_cycles_to_us(const kg_target *target, double cycles);

/* For one core to read `bytes` in sequence, out of `footprint` bytes that are used over and over.
 */
double kg_cpu_memory_cycles(const kg_target *target, double bytes, double footprint);

/* The cache that `count` rows of `bytes` take up when they lie `stride` bytes apart: strides with
 * a large power of two reach only some of its sets. */
double kg_cpu_cache_use(double count, double bytes, int64_t stride);

/* To start a launch and wait for all of its parts. */
double kg_cpu_launch_cycles(int64_t parts);

/* Once per source, before any scope: defines kg_int and LANES, and
 * appends templates/vector.h and templates/elements.h. `lanes` is the ISA's, or 8 on AVX-512. */
void kg_cpu_vector_layer(kg_source *source, const kg_task *task, int lanes);

/* After the vector layer: kg_prelude_epilogue's macros and templates/activation.h. */
void kg_cpu_activation_layer(kg_source *source, const kg_task *task);

#endif
