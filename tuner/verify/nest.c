#include "tuner/verify/nest.h"

#include "core/util.h"

#include <stdlib.h>

kg_loop *kg_nest_add(kg_nest *nest, int64_t extent) {
    nest->loops[nest->count] = (kg_loop){.extent = extent};
    return &nest->loops[nest->count++];
}

kg_nest kg_nest_of(const kg_tensor *tensor) {
    kg_nest nest = {0};
    for (int axis = 0; axis < tensor->rank; axis++)
        kg_nest_add(&nest, tensor->shape[axis])->steps[0] = tensor->strides[axis];
    return nest;
}

/* A step of 0 counts as the largest, which keeps broadcast axes out of the runs. */
static int by_step(const void *first, const void *second, void *lane) {
    uint64_t a = (uint64_t)((const kg_loop *)first)->steps[*(int *)lane] - 1;
    uint64_t b = (uint64_t)((const kg_loop *)second)->steps[*(int *)lane] - 1;
    return (a > b) - (a < b);
}

static bool continues(const kg_loop *inner, const kg_loop *outer) {
    for (int lane = 0; lane < KG_LANES; lane++)
        if (outer->steps[lane] != inner->steps[lane] * inner->extent)
            return false;
    return true;
}

void kg_nest_arrange(kg_nest *nest, int lane) {
    qsort_r(nest->loops, nest->count, sizeof(kg_loop), by_step, &lane);
    int kept = 0;
    for (int i = 0; i < nest->count; i++) {
        kg_loop loop = nest->loops[i];
        if (loop.extent <= 0) {
            nest->count = 0;
            kg_nest_add(nest, 0);
            return;
        }
        if (kept > 0 && continues(&nest->loops[kept - 1], &loop))
            nest->loops[kept - 1].extent *= loop.extent;
        else if (loop.extent > 1)
            nest->loops[kept++] = loop;
    }
    nest->count = kept;
    if (kept == 0)
        kg_nest_add(nest, 1);
}

kg_run kg_nest_first(kg_nest *nest, int lane) {
    kg_nest_arrange(nest, lane);
    kg_run run = {.count = (int)kg_min(nest->loops[0].extent, KG_RUN)};
    for (int i = 0; i < KG_LANES; i++) {
        run.offsets[i] = nest->bases[i];
        run.steps[i] = nest->loops[0].steps[i];
    }
    return run;
}

void kg_nest_next(const kg_nest *nest, kg_run *run) {
    for (int i = 0; i < nest->count; i++) {
        const kg_loop *loop = &nest->loops[i];
        int64_t move = i == 0 ? run->count : 1;
        bool wraps = run->coordinates[i] + move == loop->extent;
        if (wraps)
            move = -run->coordinates[i];
        run->coordinates[i] += move;
        for (int lane = 0; lane < KG_LANES; lane++)
            run->offsets[lane] += move * loop->steps[lane];
        if (!wraps) {
            run->count = (int)kg_min(nest->loops[0].extent - run->coordinates[0], KG_RUN);
            return;
        }
    }
    run->count = 0;
}
