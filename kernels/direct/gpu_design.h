/* What the parameters of the GPU's direct kernel make of one contraction. */
#ifndef KG_KERNELS_DIRECT_GPU_DESIGN_H
#define KG_KERNELS_DIRECT_GPU_DESIGN_H

#include "kernels/direct/window.h"

enum {
    KG_DIRECT_WIDTH, /* lanes per thread; 0 for no lane axis, so that threads follow the rows */
    KG_DIRECT_ROWS,
    KG_DIRECT_SLIDE,
    KG_DIRECT_PACK,
    KG_DIRECT_TEAM,
    KG_DIRECT_SPLIT_K,
    KG_DIRECT_THREADS,
    KG_DIRECT_PARAMETERS
};

/* As in templates/lanes.hip. */
typedef enum { KG_BROADCAST, KG_WIDE, KG_STEPPED } kg_lane_access;

/* The names are those of templates/direct.hip. */
typedef struct {
    kg_window window;
    int64_t width;   /* as much of the parameter as the lane axis allows */
    int64_t columns; /* of the result, in a tile */
    int64_t chunk, phase, store_width;
    kg_lane_access access[KG_B + 1]; /* by view */
    bool rows_first, team_neighbours;
    int64_t tiles, splits, blocks;
    int64_t finish_team, finish_blocks;
} kg_direct_design;

void kg_direct_design_of(const kg_task *task, int contraction, const int32_t values[],
                         kg_direct_design *design);

/* The shared memory of a launch with teams of this size. */
int64_t kg_direct_shared_bytes(const kg_direct_design *design, const int32_t values[],
                               int64_t team);

int64_t kg_direct_registers(const kg_direct_design *design);

/* The cost model's time for all launches of one contraction. */
double kg_direct_microseconds(const kg_task *task, const kg_direct_design *design,
                              const int32_t values[]);

#endif
