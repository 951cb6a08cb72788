/* The Hopper kernel's parameters, and all that follows from them for one contraction. */
#ifndef KG_KERNELS_HOPPER_SHAPE_H
#define KG_KERNELS_HOPPER_SHAPE_H

#include "kernels/solver.h"

/* The two sides of a tile are neighbours, and so index by side. */
enum {
    KG_HOPPER_TILE_M,
    KG_HOPPER_TILE_N,
    KG_HOPPER_CONSUMERS,
    KG_HOPPER_PING_PONG,
    KG_HOPPER_STAGES,
    KG_HOPPER_PERSISTENT,
    KG_HOPPER_REBALANCE,
    KG_HOPPER_GROUP_M,
    KG_HOPPER_SPLIT_K,
    KG_HOPPER_TMA,
    KG_HOPPER_REPACK,
    KG_HOPPER_PARAMETERS
};

enum {
    KG_WARP_GROUP = 128, /* threads */
    KG_WGMMA_M = 64,
    KG_WARP_ROWS = 16, /* one warp's share of those */
    KG_BOX_BYTES = 128 /* of k, in each row of a stage */
};

/* How a or b reaches shared memory. Its rows are m or n. */
typedef struct {
    int rows;
    bool along_k; /* K-major, in memory and in shared memory alike */
    int swizzle_bytes;
    bool mapped; /* copied by TMA; otherwise the producer gathers it through its view */
    kg_tensor_map map;
    int batch_digits[KG_MAX_MAP_RANK]; /* which digit of the batch each outer axis of the map is */
    int repack_axis; /* the innermost axis of its copy in the workspace; -1 if it has none */
    int64_t repack_bytes;
} kg_hopper_operand;

typedef struct {
    /* Turned so that the result runs along n, and with the innermost n axis padded. */
    kg_contraction contraction;
    int64_t inner[2]; /* the true extents of the innermost m and n axes */
    int size;         /* of an element of a or b */
    bool promotes;    /* each box's products are added to the sums outside the tensor cores */
    kg_hopper_operand operands[2];
    int threads, consumer_rows;
    int producer_registers, consumer_registers;
    int64_t split_boxes, splits, tiles[2], items, blocks;
    int64_t results; /* padding included */
    int out_vector, reduce_ways;
    int strip;           /* the columns that a warp stages at a time */
    bool stages_rounded; /* nothing but rounding is left to do, so it comes before the staging */
    int64_t shared_bytes, workspace_bytes;
} kg_hopper_shape;

/* Returns false where the values give no kernel that the device can run. */
bool kg_hopper_derive(const kg_task *task, int contraction, const int32_t values[],
                      kg_hopper_shape *shape);

double kg_hopper_microseconds(const kg_task *task, const int32_t values[],
                              const kg_hopper_shape *shape);

void kg_hopper_generate(const kg_task *task, const int32_t values[], kg_source *source);

extern const kg_solver kg_gpu_hopper;

#endif
