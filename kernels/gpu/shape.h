/* The tiled kernel's parameters, and all that follows from them for one contraction. This is quick
 * to work out, since the space needs it for every tiling; layouts come later, in tile_layouts.h. */
#ifndef KG_KERNELS_GPU_SHAPE_H
#define KG_KERNELS_GPU_SHAPE_H

#include "kernels/gpu/intrinsic.h"

/* Where two parameters are for a and b, or m and n, they are neighbours, and so index by side. */
enum {
    KG_TILE_M,
    KG_TILE_N,
    KG_TILE_K,
    KG_WAVES_M,
    KG_WAVES_N,
    KG_INSTRUCTION,
    KG_VECTOR_A,
    KG_VECTOR_B,
    KG_STAGES,
    KG_ASYNC,
    KG_PREFETCH,
    KG_SCHEDULE,
    KG_BUFFER_LOADS,
    KG_MATRIX_READS,
    KG_STAGED_OUT,
    KG_SPLIT_K,
    KG_TEAMS,
    KG_GROUP_M,
    KG_BY_DIE,
    KG_REPACK,
    KG_STAGGER,
    KG_TILED_PARAMETERS
};

enum { KG_BOX_AXES = 1 + KG_MAX_SPATIAL, KG_HELPER_THREADS = 256 };

/* How a or b is fetched and read. Its rows are m or n. */
typedef struct {
    int rows, size;  /* of the tile; bytes in an element */
    int repeats;     /* instructions along the rows of a wave's tile */
    int low_repeats; /* of those, how many take neighbouring rows */
    bool along_k;    /* whether vectors, and then lanes, run along k rather than the rows */
    int vector, stride;
    int loads;              /* vectors per thread and box */
    bool shifted;           /* read as two aligned chunks */
    bool cut_by_k;          /* k may end inside a vector */
    unsigned cut_by_bounds; /* the bounds that may */
    bool hangs_over;        /* a vector may reach outside the tensor's span */
    bool exact;             /* any of that can happen after the first box */
    bool near;              /* a tile's bytes are within 31 bits of each other */
    bool buffered, copied;
    bool shared_along_k, matrix_reads, transposed_reads;
    int repack_axis; /* the innermost axis of its copy in the workspace; -1 if it has none */
    int64_t repack_bytes;
} kg_tiled_operand;

typedef struct {
    /* Turned so that the result runs along n, and with the innermost m and n axes padded. */
    kg_contraction contraction;
    int64_t inner[2]; /* their true extents */
    const kg_intrinsic *intrinsic;
    int threads;      /* of a team */
    int depth, steps; /* instructions along k in a step; steps in a box */
    int box_axes, box_axis[KG_BOX_AXES], box_bits[KG_BOX_AXES]; /* innermost first */
    int64_t boxes, split_boxes, splits;
    int stagger; /* boxes between the starts of neighbouring tiles */
    int64_t tiles[2], items;
    int64_t results;         /* padding included */
    int64_t workspace_bytes; /* for repacked operands and partial sums */
    kg_tiled_operand operands[2];
    int out_vector, passes;
    int64_t stage_bytes, team_bytes;
} kg_tiled_shape;

/* Turns a contraction so that the result runs along n, and orders its axes for locality. */
void kg_tiled_orient(kg_contraction *contraction);

/* Returns false where the values give no kernel, leaving aside the device's limits. */
bool kg_tiled_derive(const kg_task *task, int contraction, const int32_t values[],
                     kg_tiled_shape *shape);

/* Decides how an operand is fetched, once the box is known. */
bool kg_tiled_plan_fetch(const kg_task *task, const int32_t values[], int side,
                         kg_tiled_shape *shape);

/* Whether a copy of an operand would be no larger than the operand. */
bool kg_tiled_can_repack(const kg_contraction *contraction, int side);

/* Whether the rows of an operand are spaced so that they all start in one memory channel. */
bool kg_tiled_crowds_channels(const kg_task *task, const kg_contraction *contraction);

/* Registers per lane, by a rule fitted to what the compilers use, and erring high. */
int kg_tiled_registers(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape);

double kg_tiled_microseconds(const kg_task *task, const int32_t values[],
                             const kg_tiled_shape *shape);

/* How many threads share each run when the splits are added up. */
int kg_tiled_reduce_ways(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape);

void kg_tiled_generate(const kg_task *task, const int32_t values[], kg_source *source);

#endif
