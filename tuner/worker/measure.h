/* Times one kernel, inside a worker that has its turn on the device. */
#ifndef KG_TUNER_WORKER_MEASURE_H
#define KG_TUNER_WORKER_MEASURE_H

#include "tuner/rig.h"
#include "tuner/worker/protocol.h"

/* Sets the reply's `time_us` and `busy`. */
kgen_status kg_measure(kg_rig *rig, const kg_executable *executable, const kg_request *request,
                       kg_reply *reply);

#endif
