#include "daemon/dispatch.h"

#include "core/wire.h"
#include "daemon/interest.h"
#include "daemon/job.h"
#include "daemon/methods.h"
#include "daemon/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

static const kg_span null_id = {"null", 4};

/* A request that came before the daemon knew its devices. */
typedef struct early {
    kg_call *call;
    struct early *prev, *next;
    size_t length;
    char text[];
} early;

static early *held;
static bool ready;

bool kg_dispatch_is_ready(void) {
    return ready;
}

static void hold(kg_call *call, kg_span message) {
    early *request = kg_allocate(sizeof *request + message.length);
    *request = (early){.call = call, .length = message.length};
    memcpy(request->text, message.text, message.length);
    kg_peer_charge(kg_call_peer(call), (int64_t)message.length);
    DL_APPEND(held, request);
}

static kgen_status get(kg_call *call, const kg_request *request, kg_span message) {
    kg_get_params params;
    KG_TRY(kg_get_params_read(request->params, &params));
    if (!kg_site_is_settled(params.device)) {
        hold(call, message);
        return KGEN_OK;
    }
    kg_get resolved;
    KG_TRY(kg_get_resolve(&params, &resolved));
    kg_span id;
    /* Only what is asked again is worth remembering. */
    if (kg_cache_find(&resolved.subject->id) && kg_request_find_plain_id(message, &id) &&
        !kg_spelling_find(message, id))
        kg_spelling_add(message, id, &resolved);
    kg_get_serve(call, &resolved);
    kg_subject_release(resolved.subject);
    return KGEN_OK;
}

static void refuse_method(kg_call *call, const char *name) {
    kg_error_set("there is no method \"%.64s\"", name);
    kg_call_error(call, KG_RPC_NO_METHOD, kg_error_message());
}

static void run_method(kg_call *call, const kg_request *request, kg_span message) {
    const kg_method *method = kg_method_named(request->method);
    kgen_status status = KGEN_OK;
    if (strcmp(request->method, "get") == 0)
        status = get(call, request, message);
    else if (!method)
        refuse_method(call, request->method);
    else if (method->needs_devices && !ready)
        hold(call, message);
    else
        status = kg_method_run(method, call, request->params);
    if (status != KGEN_OK)
        kg_call_fail(call, status);
}

static void handle_message(kg_peer *peer, kg_batch *batch, kg_span message) {
    kg_span id;
    const kg_get *known =
        kg_request_find_plain_id(message, &id) ? kg_spelling_find(message, id) : NULL;
    if (known) {
        kg_get_serve(kg_call_begin(peer, batch, id), known);
        return;
    }
    kg_request request;
    int code = kg_request_read(message, &request);
    kg_call *call =
        kg_call_begin(peer, batch, code != 0 && !request.id.text ? null_id : request.id);
    if (code != 0)
        kg_call_error(call, code, kg_error_message());
    else if (kg_batch_is_full(batch))
        kg_call_error(call, KGEN_LIMIT, KG_BATCH_FULL);
    else
        run_method(call, &request, message);
    cJSON_Delete(request.json);
}

static void handle_batch(kg_peer *peer, kg_span line) {
    kg_span messages[KG_MAX_BATCH];
    int count;
    int code = kg_request_split(line, messages, &count);
    if (code != 0) {
        kg_call_error(kg_call_begin(peer, NULL, null_id), code, kg_error_message());
        return;
    }
    kg_batch *batch = kg_batch_begin(peer);
    for (int i = 0; i < count; i++)
        handle_message(peer, batch, messages[i]);
    kg_batch_end(batch);
}

static void handle_line(kg_peer *peer, kg_span line) {
    line = kg_span_trim(line);
    if (line.length > 0 && line.text[0] == '[')
        handle_batch(peer, line);
    else if (line.length > 0)
        handle_message(peer, NULL, line);
}

static void refuse(kg_peer *peer, kgen_status status) {
    kg_call_fail(kg_call_begin(peer, NULL, null_id), status);
}

const kg_peer_handlers kg_dispatch_handlers = {handle_line, refuse, kg_interests_drop,
                                               kg_lanes_wake};

static void release_held(void) {
    early *request = held;
    held = NULL;
    for (early *next; request; request = next) {
        next = request->next;
        kg_span message = {request->text, request->length};
        kg_peer_charge(kg_call_peer(request->call), -(int64_t)message.length);
        kg_request parsed;
        if (kg_request_read(message, &parsed) == 0)
            run_method(request->call, &parsed, message);
        else
            kg_call_fail(request->call, KGEN_NO_MEMORY);
        cJSON_Delete(parsed.json);
        free(request);
    }
}

static void become_ready(void) {
    ready = true;
    release_held();
}

static void probed(void) {
    release_held();
    if (kg_sites_complete() && kg_daemon_settings.frozen)
        become_ready();
    else if (kg_sites_complete())
        kg_ledger_restore(become_ready);
}

void kg_dispatch_start(void) {
    kg_sites_probe(probed);
}
