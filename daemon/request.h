/* Reading JSON-RPC requests. It keeps no state and does no input or output. */
#ifndef KG_DAEMON_REQUEST_H
#define KG_DAEMON_REQUEST_H

#include "core/problem.h"
#include "core/target.h"

enum { KG_MAX_BATCH = 256, KG_MAX_ID = 1024 };

typedef struct {
    const char *text;
    size_t length;
} kg_span;

typedef struct {
    cJSON *json; /* the caller deletes it, even after a failure */
    kg_span id;  /* as it was written, so that it is echoed exactly; no text in a notification */
    const char *method;
    const cJSON *params; /* NULL where there are none */
} kg_request;

/* Without the blanks around it, or a byte order mark. */
kg_span kg_span_trim(kg_span span);

/* These return 0, or an error code of the protocol with its cause in kg_error_message. Splitting
 * is for a line that starts with '['. */
int kg_request_split(kg_span line, kg_span messages[KG_MAX_BATCH], int *count);
int kg_request_read(kg_span message, kg_request *request);

/* Finds, without parsing, an id that is plain digits or a string with no escape. A message that
 * differs from a valid one only in such an id is the same request. */
bool kg_request_find_plain_id(kg_span message, kg_span *id);

typedef struct {
    kg_problem problem;
    const char *device; /* NULL for the default */
    const char *isa;    /* NULL for the daemon's own */
    int64_t threads, runtime_version, uses;
    bool wait, cold, notify;
} kg_get_params;

kgen_status kg_get_params_read(const cJSON *params, kg_get_params *get);

#endif
