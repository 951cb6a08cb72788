#include "daemon/get.h"

#include "core/util.h"
#include "daemon/ahead.h"
#include "daemon/changes.h"
#include "daemon/interest.h"
#include "daemon/job.h"
#include "daemon/work.h"

#include <stdlib.h>
#include <utlist.h>

/* A get that could not be answered from the cache at once. */
typedef struct {
    kg_errand errand;
    kg_call *call;
    kg_get get;
    double arrived;
    uint64_t changes_seen; /* when it went to a lane */
    kg_answer *answer;
    bool needs_search, compiled;
} pending;

static kg_errand *awaiting_check;

static kgen_status check_runtime(const kg_target *target, int64_t version) {
    int64_t oldest = kg_target_oldest_runtime(target);
    if (version == 0 || version >= oldest)
        return KGEN_OK;
    return kg_fail(KGEN_UNSUPPORTED,
                   "this daemon's code for %s needs a runtime of version %d.%d or later, and the "
                   "client has %d.%d; start a daemon of your own beside the client's runtime",
                   target->arch, (int)oldest / 100, (int)oldest % 100, (int)version / 100,
                   (int)version % 100);
}

kgen_status kg_get_resolve(const kg_get_params *params, kg_get *get) {
    kg_site *site;
    char *problem;
    KG_TRY(kg_site_find(params->device, &site));
    KG_TRY(check_runtime(&site->target, params->runtime_version));
    kg_target target;
    KG_TRY(kg_site_target(site, params->threads, params->isa, &target));
    KG_TRY(kg_problem_key(&params->problem, &problem));
    bool frozen = kg_daemon_settings.frozen;
    *get = (kg_get){.subject = kg_subject_create(site, &target, problem, params->cold),
                    .uses = kg_min(params->uses, INT32_MAX),
                    .wait = params->wait && !frozen,
                    .notify = params->notify && !frozen};
    free(problem);
    return KGEN_OK;
}

static void wait_for_search(kg_call *call, const kg_get *get) {
    kg_daemon_counters.misses++;
    kg_queue_wait(call, get->subject, get->notify);
}

static void deliver(kg_call *call, const kg_get *get, const kg_answer *answer) {
    if (get->wait && !answer->tuned) {
        wait_for_search(call, get);
        return;
    }
    kg_daemon_counters.answers++;
    kg_daemon_counters.hits += answer->tuned;
    kg_daemon_counters.misses += !answer->tuned;
    if (get->notify)
        kg_interest_add(kg_call_peer(call), get->subject, answer->edition);
    kg_call_reply(call, answer->text);
    if ((!answer->tuned || answer->unfinished) && !kg_daemon_settings.frozen)
        kg_queue_note_use(get->subject, get->uses, answer->tuned);
}

static void free_pending(pending *request) {
    kg_subject_release(request->get.subject);
    free(request);
}

static void conclude(kg_errand *errand, kgen_status status) {
    pending *request = (pending *)errand;
    const kg_get *get = &request->get;
    if (status != KGEN_OK) {
        kg_daemon_counters.misses++;
        kg_daemon_counters.failures++;
        kg_call_fail(request->call, status);
    } else if (request->changes_seen == kg_changes_seen()) {
        deliver(request->call, get, kg_cache_add(request->answer));
    } else {
        /* It may have been read before a change whose notice has come and gone. */
        deliver(request->call, get, request->answer);
        kg_interests_recheck(&get->subject->id);
        free(request->answer);
    }
    free_pending(request);
}

static void send_to(kg_lane *lane, pending *request, kg_errand errand) {
    request->errand = errand;
    request->changes_seen = kg_changes_seen();
    kg_lane_send(lane, &request->errand, kg_call_peer(request->call));
}

static kgen_status build(kg_errand *errand, kg_lane *lane) {
    pending *request = (pending *)errand;
    return kg_work_build(request->get.subject, lane, &request->answer, &request->compiled);
}

static void built(kg_errand *errand, kgen_status status) {
    pending *request = (pending *)errand;
    if (status == KGEN_OK && request->compiled && !request->answer->tuned &&
        !kg_daemon_settings.frozen) {
        kg_ahead_add(request->get.subject);
        kg_queue_dispatch();
    }
    conclude(errand, status);
}

static kgen_status look_up(kg_errand *errand, kg_lane *lane) {
    pending *request = (pending *)errand;
    return kg_work_look_up(request->get.subject, lane, request->get.wait, &request->answer,
                           &request->needs_search);
}

static void looked_up(kg_errand *errand, kgen_status status) {
    pending *request = (pending *)errand;
    /* Only a lane that may write can get past a damaged database. */
    if ((status != KGEN_OK && status != KGEN_DATABASE) || request->answer) {
        conclude(errand, status);
    } else if (request->needs_search) {
        wait_for_search(request->call, &request->get);
        free_pending(request);
    } else {
        send_to(&request->get.subject->site->answer, request,
                (kg_errand){.run = build, .done = built});
    }
}

static void serve(kg_call *call, const kg_get *get, double arrived) {
    const kg_answer *cached = kg_cache_find(&get->subject->id);
    if (cached && kg_changes_cover(arrived)) {
        deliver(call, get, cached);
        return;
    }
    pending *request = kg_allocate(sizeof *request);
    *request = (pending){.call = call, .get = *get, .arrived = arrived};
    kg_subject_hold(get->subject);
    if (cached)
        DL_APPEND(awaiting_check, &request->errand);
    else
        send_to(&get->subject->site->lookup, request,
                (kg_errand){.run = look_up, .done = looked_up});
}

void kg_get_serve(kg_call *call, const kg_get *get) {
    serve(call, get, kg_now());
}

void kg_get_resume(void) {
    kg_errand *errand = awaiting_check;
    awaiting_check = NULL;
    while (errand) {
        pending *request = (pending *)errand;
        errand = errand->next;
        serve(request->call, &request->get, request->arrived);
        free_pending(request);
    }
}
