/* A loop nest that moves several offsets ("lanes") together, walked in short runs:
 *
 *     for (kg_run run = kg_nest_first(&nest, lane); run.count; kg_nest_next(&nest, &run))
 *         for (int i = 0; i < run.count; i++)
 *             visit(run.offsets[lane] + i * run.steps[lane]);
 */
#ifndef KG_TUNER_VERIFY_NEST_H
#define KG_TUNER_VERIFY_NEST_H

#include "core/problem.h"

enum { KG_LANES = KG_OPERANDS, KG_RUN = 1024, KG_MAX_LOOPS = KG_MAX_RANK + 2 };

typedef struct {
    int64_t extent;
    int64_t steps[KG_LANES];
} kg_loop;

typedef struct {
    int count;
    kg_loop loops[KG_MAX_LOOPS];
    int64_t bases[KG_LANES];
} kg_nest;

typedef struct {
    int count; /* at most KG_RUN; 0 after the last run */
    int64_t offsets[KG_LANES], steps[KG_LANES];
    int64_t coordinates[KG_MAX_LOOPS];
} kg_run;

/* Appends a loop that moves no lane yet. */
kg_loop *kg_nest_add(kg_nest *nest, int64_t extent);

/* One loop per axis, with the tensor's offset in lane 0. */
kg_nest kg_nest_of(const kg_tensor *tensor);

/* Orders and merges the loops, innermost first, so that `lane` moves through memory in order. */
void kg_nest_arrange(kg_nest *nest, int lane);

/* Arranges the nest and starts its walk. */
kg_run kg_nest_first(kg_nest *nest, int lane);
void kg_nest_next(const kg_nest *nest, kg_run *run);

#endif
