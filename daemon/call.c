#include "daemon/call.h"

#include "core/util.h"
#include "core/wire.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* Roughly what a call keeps alive elsewhere in the daemon while it is unanswered. */
enum { CALL_BYTES = 1024, MAX_BATCH_REPLY = KG_MAX_REPLY / 2 };

struct kg_batch {
    kg_peer *peer;
    int open; /* calls, and the batch itself until it is ended */
    FILE *stream;
    char *text;
    size_t size, written;
};

struct kg_call {
    kg_peer *peer;
    kg_batch *batch;
    int load;
    char id[]; /* empty for a notification */
};

kg_batch *kg_batch_begin(kg_peer *peer) {
    kg_batch *batch = kg_allocate(sizeof *batch);
    *batch = (kg_batch){.peer = peer, .open = 1};
    batch->stream = open_memstream(&batch->text, &batch->size);
    if (!batch->stream)
        kg_out_of_memory();
    kg_peer_charge(peer, BUFSIZ);
    return batch;
}

bool kg_batch_is_full(const kg_batch *batch) {
    return batch && batch->written > MAX_BATCH_REPLY;
}

void kg_batch_end(kg_batch *batch) {
    if (--batch->open > 0)
        return;
    if (batch->written > 0)
        fputs("]\n", batch->stream);
    if (fclose(batch->stream) != 0)
        kg_out_of_memory();
    kg_peer_write(batch->peer, batch->text, batch->size);
    kg_peer_charge(batch->peer, -(int64_t)(batch->written + BUFSIZ));
    free(batch->text);
    free(batch);
}

kg_call *kg_call_begin(kg_peer *peer, kg_batch *batch, kg_span id) {
    kg_call *call = kg_allocate(sizeof *call + id.length + 1);
    call->peer = peer;
    call->batch = batch;
    if (id.text)
        memcpy(call->id, id.text, id.length);
    if (batch)
        batch->open++;
    kg_peer_begin_call(peer);
    kg_peer_charge(peer, CALL_BYTES);
    kg_call_set_load(call, 1);
    kg_daemon_counters.requests++;
    return call;
}

kg_peer *kg_call_peer(const kg_call *call) {
    return call->peer;
}

void kg_call_set_load(kg_call *call, int load) {
    kg_peer_add_load(call->peer, load - call->load);
    call->load = load;
}

static void emit(kg_peer *peer, kg_batch *batch, const char *const pieces[], int count) {
    for (int i = 0; i < count && !peer->closed; i++) {
        size_t length = strlen(pieces[i]);
        if (batch) {
            batch->written += fwrite(pieces[i], 1, length, batch->stream);
            kg_peer_charge(peer, (int64_t)length);
        } else {
            kg_peer_write(peer, pieces[i], length);
        }
    }
}

static void finish(kg_call *call, const char *member, const char *value) {
    kg_batch *batch = call->batch;
    const char *before = !batch ? "" : batch->written ? "," : "[";
    const char *pieces[] = {
        before, "{\"jsonrpc\":\"2.0\",\"id\":", call->id, member, value, batch ? "}" : "}\n"};
    if (call->id[0])
        emit(call->peer, batch, pieces, KG_COUNT(pieces));
    if (batch)
        kg_batch_end(batch);
    kg_call_set_load(call, 0);
    kg_peer_charge(call->peer, -CALL_BYTES);
    kg_peer_end_call(call->peer);
    free(call);
}

void kg_call_reply(kg_call *call, const char *result) {
    if (kg_batch_is_full(call->batch))
        kg_call_error(call, KGEN_LIMIT, KG_BATCH_FULL);
    else
        finish(call, ",\"result\":", result);
}

void kg_call_reply_json(kg_call *call, cJSON *result) {
    char *text;
    kgen_status status = kg_json_finish(result, &text);
    if (status == KGEN_OK)
        kg_call_reply(call, text);
    else
        kg_call_fail(call, status);
    free(text);
}

/* A message may quote a request, cut anywhere, and JSON must be UTF-8. */
static void mend_utf8(char *text) {
    for (mbstate_t state = {0}; *text;) {
        size_t length = mbrlen(text, strnlen(text, 4), &state);
        if (length > 4) {
            *text = '?';
            length = 1;
            state = (mbstate_t){0};
        }
        text += length;
    }
}

void kg_call_error(kg_call *call, int code, const char *message) {
    char mended[KG_ERROR_SIZE];
    snprintf(mended, sizeof mended, "%s", message);
    mend_utf8(mended);
    cJSON *error = cJSON_CreateObject();
    bool complete =
        kg_json_add_integer(error, "code", code) && kg_json_add_string(error, "message", mended);
    char *text;
    if (kg_json_finish(kg_json_keep_if(error, complete), &text) != KGEN_OK)
        kg_out_of_memory();
    finish(call, ",\"error\":", text);
    free(text);
}

void kg_call_fail(kg_call *call, kgen_status status) {
    kg_call_error(call, kg_wire_error_code(status), kg_error_message());
}

void kg_notify(kg_peer *peer, const char *method, const char *params) {
    const char *pieces[] = {"{\"jsonrpc\":\"2.0\",\"method\":\"", method, "\",\"params\":", params,
                            "}\n"};
    emit(peer, NULL, pieces, KG_COUNT(pieces));
}
