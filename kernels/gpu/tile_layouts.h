/* Who holds which element of the tiled kernel's tiles, and where it lies in shared memory. All of
 * it follows from the instruction's fragments and from which way each operand runs. */
#ifndef KG_KERNELS_GPU_TILE_LAYOUTS_H
#define KG_KERNELS_GPU_TILE_LAYOUTS_H

#include "kernels/gpu/shape.h"

/* One side of an exchange through shared memory. */
typedef struct {
    kg_layout order;  /* from the order of access to the registers */
    int vector_bits;  /* of what one instruction gives or takes */
    kg_spread starts; /* from the instruction and the thread to the coordinate that it addresses */
    kg_transaction transaction;
} kg_access;

/* Coordinates are row * tile_k + k. */
typedef struct {
    kg_spread fetch;
    kg_layout shared;
    kg_access write, read;
    int read_bits; /* log2 of the reads in one step */
} kg_operand_layouts;

/* Coordinates are m * tile_n + n. The rest is only for sums that are staged. */
typedef struct {
    kg_layout order; /* from rising coordinates to the accumulators */
    kg_spread store;
    kg_layout shared;
    kg_access write, read;
} kg_result_layouts;

kg_operand_layouts kg_tiled_operand_layouts(const kg_target *target, const int32_t values[],
                                            const kg_tiled_shape *shape, int side);

kg_result_layouts kg_tiled_result_layouts(const kg_target *target, const int32_t values[],
                                          const kg_tiled_shape *shape);

#endif
