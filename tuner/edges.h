/* Small problems on which to verify a shape-generic kernel. Each generates the very same source as
 * the problem that the kernel was made for, so each is inside its domain. */
#ifndef KG_TUNER_EDGES_H
#define KG_TUNER_EDGES_H

#include "kernels/kernels.h"

enum { KG_MAX_EDGES = KG_MAX_RANK + 3 };

typedef struct {
    kg_problem problem;
    kg_plan plan;
} kg_edge;

/* One has every size as small as the domain allows. In each other, one size runs over several of
 * the tiling's blocks and ends in a part of one. The task's own problem is among them if it is
 * small. Returns how many there are, which may be none. */
int kg_find_edges(const kg_task *task, const kg_tiling *tiling, kg_edge edges[KG_MAX_EDGES]);

#endif
