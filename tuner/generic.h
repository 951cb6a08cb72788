/* The store's shape-generic kernels: finding one that serves a problem, and adding one.
 *
 * They are listed by family. Whether one serves a problem is decided by generating its source for
 * that problem and comparing hashes, so a kernel is never used outside its domain. */
#ifndef KG_TUNER_GENERIC_H
#define KG_TUNER_GENERIC_H

#include "tuner/job.h"

/* Every task here is a generic one. */

/* Gives the plan of this very tiling, or fails with KGEN_NOT_FOUND where it is not built. */
kgen_status kg_generic_get(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                           kg_plan *plan);

/* The likeliest of those built, by the cost model and by what won on similar sizes. Fails with
 * KGEN_NOT_FOUND where none serves the task. */
kgen_status kg_generic_choose(kg_tuner *tuner, const kg_task *task, kg_tiling *tiling,
                              kg_plan *plan);

/* Frees what the tuner has kept to make choosing quick. */
void kg_generic_forget(kg_tuner *tuner);

/* Lists a tiling, after compiling and verifying its source unless that is built. With `won`, it is
 * marked as the tuned winner at the task's sizes. */
kgen_status kg_generic_add(kg_job *job, const kg_task *task, const kg_tiling *tiling, bool won,
                           kg_plan *plan);

#endif
