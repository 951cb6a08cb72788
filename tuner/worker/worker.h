/* A worker process, from its parent's side. It serves one request at a time.
 *
 * A worker leads its own process group, and kills that group when its socket closes. So neither it
 * nor a compiler outlives the parent, whichever thread started it and however the parent ends. */
#ifndef KG_TUNER_WORKER_WORKER_H
#define KG_TUNER_WORKER_WORKER_H

#include "tuner/worker/protocol.h"

#include <sys/types.h>

enum { KG_MAX_WORKERS = 17 };

typedef enum { KG_IDLE, KG_WORKING, KG_REPLIED } kg_worker_state;

/* All zero is a worker that has not started. */
typedef struct {
    pid_t pid;
    int socket;
    bool background;
    kg_worker_state state;
    double limit;       /* seconds that the work may take once it has begun */
    double sent, begun; /* on kg_now's clock; `begun` is 0 until then */
    double seconds;     /* how long the work took */
    kg_reply reply;
    kg_bytes payload;
} kg_worker;

/* Starts the process if need be. `payload` may be NULL. */
kgen_status kg_worker_send(kg_worker *worker, kg_request *request, const kg_bytes *payload,
                           bool background, double limit);

/* Waits up to `seconds` for news. A worker that dies or passes its limit is stopped, and has a
 * reply that says so. */
void kg_workers_poll(kg_worker workers[], int count, double seconds);

/* Takes a reply's status, message and payload (unless `payload` is NULL). */
kgen_status kg_worker_collect(kg_worker *worker, kg_bytes *payload);

void kg_worker_stop(kg_worker *worker);

/* One request, in a worker of its own. `reply` may be NULL. */
kgen_status kg_worker_once(kg_request *request, const kg_bytes *input, kg_reply *reply,
                           kg_bytes *output);

#endif
