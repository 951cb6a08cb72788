/* Every method but `get`. */
#ifndef KG_DAEMON_METHODS_H
#define KG_DAEMON_METHODS_H

#include "daemon/call.h"

typedef struct {
    const char *name;
    kgen_status (*run)(kg_call *call, const cJSON *params);
    bool needs_devices;
    const char *needed[2], *known[3];
} kg_method;

/* NULL where there is none. */
const kg_method *kg_method_named(const char *name);

/* On success the method has taken the call, and will answer it. */
kgen_status kg_method_run(const kg_method *method, kg_call *call, const cJSON *params);

#endif
