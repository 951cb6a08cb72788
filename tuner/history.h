/* Starts a search from the cost model and from the stored trials of similar problems. */
#ifndef KG_TUNER_HISTORY_H
#define KG_TUNER_HISTORY_H

#include "tuner/job.h"
#include "tuner/search/search.h"

enum { KG_MAX_LEADS = 12 };

/* Places in the space that are worth trying before the search chooses, the likeliest first. */
typedef struct {
    int count;
    size_t places[KG_MAX_LEADS];
} kg_leads;

/* The search's indices are places in the space. It has been told of tilings known to fail. */
kgen_status kg_history_start_search(kg_job *job, const kg_task *task, const kg_space *space,
                                    kg_search **search, kg_leads *leads);

/* The place of the tiling itself or of the most similar; the space's count where none is of its
 * solver. `exact` may be NULL. */
size_t kg_space_nearest(const kg_space *space, const kg_tiling *tiling, bool *exact);

#endif
