/* What lanes ask of the tuner. Each of these blocks. */
#ifndef KG_DAEMON_WORK_H
#define KG_DAEMON_WORK_H

#include "daemon/answer.h"

/* With no compile. `answer` stays NULL where one is needed: then `needs_search` says whether a
 * request that waits must go to the queue, rather than to kg_work_build. */
kgen_status kg_work_look_up(const kg_subject *subject, kg_lane *lane, bool wait, kg_answer **answer,
                            bool *needs_search);

/* With no search. */
kgen_status kg_work_build(const kg_subject *subject, kg_lane *lane, kg_answer **answer,
                          bool *compiled);

/* These complete `options` from the subject and the daemon's settings. A problem too large to tune
 * gets its first answer. */
kgen_status kg_work_tune(const kg_subject *subject, const kg_site *site, kg_lane *lane,
                         kg_tune_options *options, kg_answer **answer, bool *searched);
kgen_status kg_work_prepare(const kg_subject *subject, kg_lane *lane, kg_tune_options *options);

#endif
