/* The parts of a first answer that tuning needs too. */
#ifndef KG_TUNER_ANSWER_H
#define KG_TUNER_ANSWER_H

#include "tuner/job.h"

/* Stores and gives the winner of a problem with an empty result, which needs no code. */
kgen_status kg_answer_empty(kg_job *job, const kg_task *task, kg_winner **winner);

/* Builds, verifies and stores again a winner that is imported or from another toolchain. One that
 * is wrong or does not fit is rejected, and the next import tried. Fails with KGEN_NOT_FOUND where
 * none could be rebuilt. */
kgen_status kg_answer_rebuilt(kg_job *job, const kg_task *task, kg_winner **winner);

#endif
