/* The `get` method. */
#ifndef KG_DAEMON_GET_H
#define KG_DAEMON_GET_H

#include "daemon/call.h"
#include "daemon/devices.h"

/* A request, read and checked. */
typedef struct {
    kg_subject *subject;
    int64_t uses;
    bool wait, notify;
} kg_get;

/* The caller releases the subject. */
kgen_status kg_get_resolve(const kg_get_params *params, kg_get *get);
void kg_get_serve(kg_call *call, const kg_get *get);

/* Goes on with the requests that waited for a check of the database. */
void kg_get_resume(void);

#endif
