/* The protocol of docs/protocol.md: its messages, and a blocking connection for clients.
 *
 *     kg_connection_open(path, deadline, &connection);
 *     kg_connection_call(connection, "get", params, deadline, &result);
 *     kg_connection_fetch_code(connection, &plan.code, deadline, &code);
 */
#ifndef KG_CORE_WIRE_H
#define KG_CORE_WIRE_H

#include "core/hash.h"
#include "core/json.h"

#include <math.h>

enum {
    KG_PROTOCOL_VERSION = 1,
    KG_MAX_MESSAGE = 1 << 20, /* bytes in a request's line */
    KG_MAX_REPLY = 16 << 20,
    KG_CODE_CHUNK = 512 << 10, /* bytes of code in one reply */
    KG_MAX_CODE = 64 << 20
};

/* JSON-RPC's own error codes. KGEN_INVALID travels as KG_RPC_INVALID_PARAMS, and any other
 * kgen_status as its own value. */
enum {
    KG_RPC_PARSE_ERROR = -32700,
    KG_RPC_INVALID_REQUEST = -32600,
    KG_RPC_NO_METHOD = -32601,
    KG_RPC_INVALID_PARAMS = -32602
};

int kg_wire_error_code(kgen_status status);
kgen_status kg_wire_error_status(int code);

/* Base64. The caller frees the result. */
kgen_status kg_wire_encode(const void *data, size_t size, char **text);
kgen_status kg_wire_decode(const char *text, kg_bytes *bytes);

/* For one thread at a time. Deadlines are on kg_now's clock, or KG_NO_DEADLINE. A connection stays
 * usable after a call times out, and the late reply is passed over; after KGEN_CONNECTION, close
 * it. It touches no signal handler, and its descriptor is closed on exec. */
typedef struct kg_connection kg_connection;

#define KG_NO_DEADLINE ((double)INFINITY)

/* Fails with KGEN_CONNECTION where no daemon listens, and with KGEN_PERMISSION where the socket is
 * closed to the caller or its daemon is run by someone other than the caller, root or kgen. */
kgen_status kg_connection_open(const char *path, double deadline, kg_connection **connection);

/* Sends nothing, so a forked child may close its copy. */
void kg_connection_close(kg_connection *connection);

/* Called for each notification that arrives during the calls below. */
typedef void (*kg_notification_handler)(const char *method, const cJSON *params, void *context);
void kg_connection_on_notification(kg_connection *connection, kg_notification_handler handler,
                                   void *context);

/* Sends a request and waits for its reply. Takes `params`, which may be NULL. An error reply
 * becomes this call's status and message. The caller deletes `result`. */
kgen_status kg_connection_call(kg_connection *connection, const char *method, cJSON *params,
                               double deadline, cJSON **result);

/* Handles one message, or fails with KGEN_TIMEOUT. A deadline of 0 does not block. */
kgen_status kg_connection_listen(kg_connection *connection, double deadline);

/* Fetches a code object, and checks that it has the hash asked for. */
kgen_status kg_connection_fetch_code(kg_connection *connection, const kg_hash *hash,
                                     double deadline, kg_bytes *code);

#endif
