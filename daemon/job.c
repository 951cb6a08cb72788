#include "daemon/job.h"

#include "core/wire.h"
#include "daemon/interest.h"
#include "daemon/work.h"

#include <stdlib.h>
#include <utlist.h>

/* A search that a client waits for has full priority, until it would hold up others' lookups. */
enum { QUIET_ANSWERS = 16, POLITE_NICE = 10 };

static bool follow_search(const kg_progress *progress, void *context) {
    kg_job *job = context;
    job->elapsed_seconds = progress->elapsed_seconds;
    job->evaluations = progress->evaluations;
    job->best_us = progress->best_us;
    job->options.background = job->waiting == 0;
    if (kg_daemon_counters.answers - job->answers_at_start > QUIET_ANSWERS)
        job->options.nice = POLITE_NICE;
    return job->stop_as == KG_RUNNING && !kg_daemon_stopping;
}

static kgen_status search(kg_errand *errand, kg_lane *lane) {
    kg_job *job = (kg_job *)errand;
    job->options =
        (kg_tune_options){.background = job->waiting == 0, .watch = follow_search, .context = job};
    return kg_work_tune(job->subject, job->site, lane, &job->options, &job->answer, &job->searched);
}

void kg_job_start(kg_job *job, kg_site *site, void (*done)(kg_errand *, kgen_status)) {
    job->errand = (kg_errand){.run = search, .done = done};
    job->stop_as = job->state = KG_RUNNING;
    job->site = site;
    job->began_unwaited = job->waiting == 0;
    job->answers_at_start = kg_daemon_counters.answers;
    job->elapsed_seconds = job->best_us = 0;
    job->evaluations = 0;
    site->job = job;
    kg_lane_send(&site->tune, &job->errand, NULL);
}

cJSON *kg_job_to_json(const kg_job *job) {
    static const char *const states[] = {"queued", "running",   "done",
                                         "failed", "cancelled", "cancelled"};
    const kg_key *key = &job->subject->key;
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(
        json, kg_json_add_integer(json, "job", job->number) &&
                  cJSON_AddRawToObject(json, "problem", key->problem) &&
                  kg_json_add_string(json, "device", key->device) &&
                  cJSON_AddBoolToObject(json, "cold", key->cold) &&
                  kg_json_add_string(json, "state", states[job->state]) &&
                  kg_json_add_integer(json, "uses", job->uses) &&
                  kg_json_add_integer(json, "waiting", job->waiting) &&
                  cJSON_AddNumberToObject(json, "elapsed_seconds", job->elapsed_seconds) &&
                  kg_json_add_integer(json, "evaluations", job->evaluations) &&
                  cJSON_AddNumberToObject(json, "best_us", job->best_us) &&
                  (job->state != KG_FAILED || kg_json_add_string(json, "error", job->error)));
}

void kg_job_add_waiter(kg_job *job, kg_waiter waiter) {
    kg_waiter *added = kg_allocate(sizeof *added);
    *added = waiter;
    DL_APPEND(job->waiters, added);
    job->waiting += !waiter.watching;
    kg_call_set_load(waiter.call, 0);
}

static void answer_waiter(kg_job *job, kg_waiter *waiter, const kg_answer *answer,
                          kgen_status status) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it does not know that this is listed
    DL_DELETE(job->waiters, waiter);
    job->waiting -= !waiter->watching;
    if (waiter->watching && !kg_job_is_active(job)) {
        kg_call_reply_json(waiter->call, kg_job_to_json(job));
    } else if (answer) {
        if (waiter->notify)
            kg_interest_add(kg_call_peer(waiter->call), job->subject, answer->edition);
        kg_call_reply(waiter->call, answer->text);
    } else {
        kg_call_error(waiter->call, kg_wire_error_code(status), job->error ? job->error : "");
    }
    free(waiter);
}

void kg_job_answer_waiters(kg_job *job, const kg_answer *answer, kgen_status status) {
    while (job->waiters)
        answer_waiter(job, job->waiters, answer, status);
}

void kg_job_tend_waiters(kg_job *job) {
    char *progress = NULL;
    kg_waiter *waiter, *next;
    DL_FOREACH_SAFE(job->waiters, waiter, next) {
        kg_peer *peer = kg_call_peer(waiter->call);
        bool wants_progress =
            waiter->watching && job->state == KG_RUNNING && !kg_peer_is_behind(peer);
        if (peer->closed)
            answer_waiter(job, waiter, NULL, KGEN_CANCELLED);
        else if (wants_progress &&
                 (progress || kg_json_finish(kg_job_to_json(job), &progress) == KGEN_OK))
            kg_notify(peer, "progress", progress);
    }
    free(progress);
}
