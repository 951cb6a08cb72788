/* A request from its arrival to its reply, and the text of replies and notifications. */
#ifndef KG_DAEMON_CALL_H
#define KG_DAEMON_CALL_H

#include "daemon/peer.h"

typedef struct kg_batch kg_batch;
typedef struct kg_call kg_call;

/* Collects the replies of the calls begun in it, and sends them once it and they have ended. */
kg_batch *kg_batch_begin(kg_peer *peer);
void kg_batch_end(kg_batch *batch);
bool kg_batch_is_full(const kg_batch *batch);
#define KG_BATCH_FULL "the replies to this batch are over the limit of 8 MiB"

/* `batch` may be NULL. An `id` with no text makes a call whose reply is dropped. */
kg_call *kg_call_begin(kg_peer *peer, kg_batch *batch, kg_span id);
kg_peer *kg_call_peer(const kg_call *call);

/* How much of its peer's KG_MAX_LOAD the call takes up: 1 at first, and 0 while it only waits. */
void kg_call_set_load(kg_call *call, int load);

/* Each of these ends the call. */
void kg_call_reply(kg_call *call, const char *result);
void kg_call_reply_json(kg_call *call, cJSON *result); /* takes it; NULL is out of memory */
void kg_call_error(kg_call *call, int code, const char *message);
void kg_call_fail(kg_call *call, kgen_status status); /* with kg_error_message */

void kg_notify(kg_peer *peer, const char *method, const char *params);

#endif
