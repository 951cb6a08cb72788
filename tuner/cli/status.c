/* The commands that talk to the daemon: status, watch and cancel. */
#include "tuner/cli/cli.h"

#include "core/paths.h"
#include "core/util.h"
#include "core/wire.h"

#include <stdlib.h>
#include <string.h>

enum { PATIENCE_SECONDS = 10, JOBS_SHOWN = 20 };

typedef kgen_status (*conversation)(const kg_options *options, kg_connection *daemon);

static kgen_status talk(const kg_options *options, conversation converse) {
    char path[PATH_MAX];
    KG_TRY(options->socket ? kg_path_format(path, "%s", options->socket)
                           : kg_connect_path(path, NULL));
    kg_connection *daemon;
    KG_TRY(kg_connection_open(path, kg_now() + PATIENCE_SECONDS, &daemon));
    kgen_status status = converse(options, daemon);
    kg_connection_close(daemon);
    return status;
}

static kgen_status ask(kg_connection *daemon, const char *method, cJSON **result) {
    return kg_connection_call(daemon, method, NULL, kg_now() + PATIENCE_SECONDS, result);
}

static const cJSON *field(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static double number(const cJSON *object, const char *key) {
    return cJSON_IsNumber(field(object, key)) ? field(object, key)->valuedouble : 0;
}

static kg_phrase text(const cJSON *object, const char *key) {
    const char *value = cJSON_GetStringValue(field(object, key));
    return kg_phrase_of("%s", value ? value : "");
}

static kg_phrase describe_job(const cJSON *job) {
    kg_problem problem;
    bool readable = kg_problem_from_json(field(job, "problem"), &problem) == KGEN_OK;
    kg_phrase name = kg_phrase_of("job %.0f %s: %s", number(job, "job"), text(job, "state").text,
                                  readable ? kg_describe_problem(&problem).text : "?");
    if (field(job, "error"))
        return kg_phrase_of("%s: %s", name.text, text(job, "error").text);
    if (number(job, "evaluations") == 0)
        return kg_phrase_of("%s; used %.0f time%s", name.text, number(job, "uses"),
                            number(job, "uses") == 1 ? "" : "s");
    bool simulated = kg_model_is_simulated(text(job, "device").text);
    return kg_phrase_of("%s; %.0f tried in %.1f s, best %s", name.text, number(job, "evaluations"),
                        number(job, "elapsed_seconds"),
                        kg_describe_time(number(job, "best_us"), simulated).text);
}

static void print_status(const cJSON *status, const cJSON *jobs) {
    const cJSON *counters = field(status, "counters"), *queue = field(status, "queue"), *item;
    double hits = number(counters, "hits"), gets = hits + number(counters, "misses");
    printf("daemon    kgend %s, pid %.0f, up %.0f s, %.0f connected%s\n",
           text(status, "version").text, number(status, "pid"), number(status, "uptime_seconds"),
           number(status, "connections"), cJSON_IsTrue(field(status, "frozen")) ? ", frozen" : "");
    printf("database  %s\n", text(status, "database").text);
    printf("hit rate  %s (%.0f of %.0f lookups found a tuned kernel)\n",
           gets > 0 ? kg_phrase_of("%.1f%%", 100 * hits / gets).text : "-", hits, gets);
    printf("work      tunings %.0f, evaluations %.0f, compiles %.0f, failures %.0f\n",
           number(counters, "tunings"), number(counters, "evaluations"),
           number(counters, "compiles"), number(counters, "failures"));
    cJSON_ArrayForEach(item, field(status, "devices")) {
        printf("device    %s: %s\n", text(item, "name").text, text(item, "model").text);
    }
    if (cJSON_GetArraySize(field(status, "workers")) == 0)
        puts("workers   none started");
    cJSON_ArrayForEach(item, field(status, "workers")) {
        printf("worker    %s (%s): %s%s\n", text(item, "device").text, text(item, "role").text,
               cJSON_IsTrue(field(item, "busy")) ? "busy" : "idle",
               number(item, "job") > 0 ? kg_phrase_of(" with job %.0f", number(item, "job")).text
                                       : "");
    }
    printf("queue     %.0f queued, %.0f running, %.0f requests waiting\n", number(queue, "queued"),
           number(queue, "running"), number(queue, "waiting"));
    int shown = 0;
    cJSON_ArrayForEach(item, jobs) {
        if (shown++ < JOBS_SHOWN)
            printf("          %s\n", describe_job(item).text);
    }
    if (shown > JOBS_SHOWN)
        printf("          and %d more, which --json lists\n", shown - JOBS_SHOWN);
}

static kgen_status show_status(const kg_options *options, kg_connection *daemon) {
    cJSON *state = NULL, *jobs = NULL;
    kgen_status status = ask(daemon, "status", &state);
    if (status == KGEN_OK)
        status = ask(daemon, "jobs", &jobs);
    if (status == KGEN_OK && options->json) {
        bool complete = kg_json_add(state, "jobs", cJSON_DetachItemFromObject(jobs, "jobs"));
        status = kg_print_json(kg_json_keep_if(state, complete));
        state = NULL;
    } else if (status == KGEN_OK) {
        print_status(state, field(jobs, "jobs"));
    }
    cJSON_Delete(jobs);
    cJSON_Delete(state);
    return status;
}

/* Calls watch or cancel, and prints the job as it ends up. */
static kgen_status call_on_job(const kg_options *options, kg_connection *daemon, const char *method,
                               int64_t id, size_t *failed) {
    cJSON *params = cJSON_CreateObject(), *job;
    params = kg_json_keep_if(params, kg_json_add_integer(params, "job", id));
    if (!params)
        return kg_fail_memory();
    kgen_status status = kg_connection_call(daemon, method, params, KG_NO_DEADLINE, &job);
    kg_progress_clear();
    KG_TRY(status);
    *failed += strcmp(text(job, "state").text, "failed") == 0;
    if (options->json)
        return kg_print_json(job);
    puts(describe_job(job).text);
    fflush(stdout);
    cJSON_Delete(job);
    return KGEN_OK;
}

static kgen_status call_on_arguments(const kg_options *options, kg_connection *daemon,
                                     const char *method, size_t *failed) {
    for (int i = 0; i < options->argument_count; i++) {
        char *end;
        int64_t id = strtoll(options->arguments[i], &end, 10);
        kgen_status status = *end || end == options->arguments[i]
                                 ? kg_fail(KGEN_INVALID, "a job is named by its number")
                                 : call_on_job(options, daemon, method, id, failed);
        if (status != KGEN_OK) {
            fprintf(stderr, "kgen-tune: %s: %s\n", options->arguments[i], kg_error_message());
            ++*failed;
        }
    }
    return KGEN_OK;
}

static kgen_status watch_queue(const kg_options *options, kg_connection *daemon, size_t *failed) {
    for (;;) {
        cJSON *result;
        KG_TRY(ask(daemon, "jobs", &result));
        const cJSON *job, *chosen = NULL;
        cJSON_ArrayForEach(job, field(result, "jobs")) {
            if (!chosen || strcmp(text(job, "state").text, "running") == 0)
                chosen = job;
        }
        int64_t id = chosen ? (int64_t)number(chosen, "job") : -1;
        cJSON_Delete(result);
        if (id < 0)
            return KGEN_OK;
        kgen_status status = call_on_job(options, daemon, "watch", id, failed);
        if (status != KGEN_OK && status != KGEN_NOT_FOUND) /* it may have just ended */
            return status;
    }
}

static void show_progress(const char *method, const cJSON *job, void *budget) {
    if (strcmp(method, "progress") == 0)
        kg_progress_draw(number(job, "elapsed_seconds") / *(double *)budget,
                         describe_job(job).text);
}

static kgen_status conclude(size_t failed) {
    return failed ? kg_fail(KGEN_INVALID, "%zu of the jobs failed or were not found", failed)
                  : KGEN_OK;
}

static kgen_status watch_jobs(const kg_options *options, kg_connection *daemon) {
    cJSON *state;
    KG_TRY(ask(daemon, "status", &state));
    double budget = number(state, "budget_seconds");
    cJSON_Delete(state);
    kg_connection_on_notification(daemon, show_progress, &budget);
    size_t failed = 0;
    KG_TRY(options->argument_count ? call_on_arguments(options, daemon, "watch", &failed)
                                   : watch_queue(options, daemon, &failed));
    return conclude(failed);
}

static kgen_status cancel_jobs(const kg_options *options, kg_connection *daemon) {
    size_t failed = 0;
    KG_TRY(call_on_arguments(options, daemon, "cancel", &failed));
    return conclude(failed);
}

kgen_status kg_status_command(const kg_options *options) {
    return talk(options, show_status);
}

kgen_status kg_watch_command(const kg_options *options) {
    return talk(options, watch_jobs);
}

kgen_status kg_cancel_command(const kg_options *options) {
    return talk(options, cancel_jobs);
}
