/* How alike two problems are, for learning about one from the other. */
#ifndef KG_TUNER_LIKENESS_H
#define KG_TUNER_LIKENESS_H

#include "kernels/kernels.h"

enum { KG_FAMILY_SIZE = 96, KG_OUTLINE_SIZES = 4 };

/* A name for all that is not a size: operation, types, epilogue and which axes are innermost. */
void kg_family_name(const kg_problem *problem, char name[KG_FAMILY_SIZE]);

/* The few sizes that decide which tiling is best. */
typedef struct {
    int64_t sizes[KG_OUTLINE_SIZES];
} kg_outline;

kg_outline kg_outline_of(const kg_task *task);

/* The doublings and halvings that lead from one to the other. */
double kg_outline_distance(const kg_outline *a, const kg_outline *b);

/* In the same unit, with a price on each other difference; infinite between operations. */
double kg_task_distance(const kg_task *a, const kg_task *b);

#endif
