#include "daemon/methods.h"

#include "core/util.h"
#include "core/wire.h"
#include "daemon/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    kg_errand errand;
    kg_call *call;
    kg_hash hash;
    int64_t offset;
    char *result;
} fetch;

static kgen_status encode_chunk(const kg_bytes *code, size_t offset, char **result) {
    if (offset > code->size)
        return kg_fail(KGEN_INVALID, "\"offset\" is past the code's %zu bytes", code->size);
    char *data;
    KG_TRY(kg_wire_encode((const char *)code->data + offset,
                          kg_min((int64_t)(code->size - offset), KG_CODE_CHUNK), &data));
    *result = kg_format("{\"size\":%zu,\"data\":\"%s\"}", code->size, data);
    free(data);
    return KGEN_OK;
}

static kgen_status read_code(kg_errand *errand, kg_lane *lane) {
    fetch *fetching = (fetch *)errand;
    kg_db *db;
    kg_bytes code;
    KG_TRY(kg_lane_db(lane, &db));
    KG_TRY(kg_db_get_code(db, &fetching->hash, &code));
    kgen_status status = encode_chunk(&code, (size_t)fetching->offset, &fetching->result);
    free(code.data);
    return status;
}

static void code_read(kg_errand *errand, kgen_status status) {
    fetch *fetched = (fetch *)errand;
    if (status == KGEN_NOT_FOUND)
        kg_cache_forget_code(&fetched->hash);
    if (status == KGEN_OK)
        kg_call_reply(fetched->call, fetched->result);
    else
        kg_call_fail(fetched->call, status);
    free(fetched->result);
    free(fetched);
}

static kgen_status code(kg_call *call, const cJSON *params) {
    static kg_lane lane;
    fetch wanted = {.errand = {.run = read_code, .done = code_read}, .call = call};
    KG_TRY(kg_json_text(params, "hash", wanted.hash.hex, sizeof wanted.hash.hex));
    KG_TRY(kg_json_integer(params, "offset", 0, KG_MAX_CODE, &wanted.offset));
    if (strspn(wanted.hash.hex, "0123456789abcdef") != sizeof wanted.hash.hex - 1)
        return kg_fail(KGEN_INVALID, "\"hash\" must be 64 lower-case hexadecimal digits");
    fetch *fetching = kg_allocate(sizeof *fetching);
    *fetching = wanted;
    kg_call_set_load(call, KG_MAX_LOAD / 2); /* the replies are large */
    kg_lane_send(&lane, &fetching->errand, kg_call_peer(call));
    return KGEN_OK;
}

static cJSON *describe_device(const kg_site *site) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json, kg_json_add_string(json, "name", site->ordinal) &&
                                     kg_json_add_string(json, "stable_name", site->name) &&
                                     kg_json_add_string(json, "model", site->model) &&
                                     kg_json_add(json, "target", kg_target_to_json(&site->target)));
}

static cJSON *describe_worker(const kg_site *site, const kg_lane *lane, const char *role) {
    bool tunes = lane == &site->tune;
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(
        json, kg_json_add_string(json, "device", site->ordinal) &&
                  kg_json_add_string(json, "role", role) &&
                  cJSON_AddBoolToObject(json, "busy", lane->errands > 0) &&
                  (!tunes || !site->job || kg_json_add(json, "job", kg_job_to_json(site->job))));
}

static bool add_devices(cJSON *json) {
    cJSON *devices = cJSON_AddArrayToObject(json, "devices");
    cJSON *workers = cJSON_AddArrayToObject(json, "workers");
    bool complete = devices && workers;
    const kg_site *site;
    for (int i = 0; complete && (site = kg_site_at(i)); i++)
        complete = kg_json_add(devices, NULL, describe_device(site)) &&
                   kg_json_add(workers, NULL, describe_worker(site, &site->answer, "answer")) &&
                   kg_json_add(workers, NULL, describe_worker(site, &site->tune, "tune")) &&
                   kg_json_add(workers, NULL, describe_worker(site, &site->ahead, "ahead"));
    return complete;
}

static cJSON *describe_queue(void) {
    int64_t queued = 0, running = 0, waiting = 0;
    for (const kg_job *job = kg_queue_jobs(); job; job = job->next) {
        queued += job->state == KG_QUEUED;
        running += job->state == KG_RUNNING;
        waiting += job->waiting;
    }
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json, kg_json_add_integer(json, "queued", queued) &&
                                     kg_json_add_integer(json, "running", running) &&
                                     kg_json_add_integer(json, "waiting", waiting));
}

static cJSON *describe_counters(const kg_counters *counters) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(
        json, kg_json_add_integer(json, "requests", counters->requests) &&
                  kg_json_add_integer(json, "hits", counters->hits) &&
                  kg_json_add_integer(json, "misses", counters->misses) &&
                  kg_json_add_integer(json, "compiles", counters->compiles) &&
                  kg_json_add_integer(json, "compiles_ahead", counters->compiles_ahead) &&
                  kg_json_add_integer(json, "evaluations", counters->evaluations) &&
                  kg_json_add_integer(json, "tunings", counters->tunings) &&
                  kg_json_add_integer(json, "failures", counters->failures));
}

static kgen_status status(kg_call *call, const cJSON *params) {
    (void)params;
    const kg_settings *settings = &kg_daemon_settings;
    cJSON *json = cJSON_CreateObject();
    bool complete =
        kg_json_add_integer(json, "protocol", KG_PROTOCOL_VERSION) &&
        kg_json_add_string(json, "version", KGEN_VERSION) &&
        kg_json_add_integer(json, "pid", getpid()) &&
        kg_json_add_integer(json, "uptime_seconds", (int64_t)(kg_now() - settings->started)) &&
        kg_json_add_string(json, "database", settings->database) &&
        cJSON_AddBoolToObject(json, "frozen", settings->frozen) &&
        cJSON_AddNumberToObject(json, "budget_seconds", settings->budget_seconds) &&
        kg_json_add_integer(json, "connections", kg_peers_count()) && add_devices(json) &&
        kg_json_add(json, "queue", describe_queue()) &&
        kg_json_add(json, "counters", describe_counters(&kg_daemon_counters));
    kg_call_reply_json(call, kg_json_keep_if(json, complete));
    return KGEN_OK;
}

static kgen_status jobs(kg_call *call, const cJSON *params) {
    (void)params;
    cJSON *json = cJSON_CreateObject();
    cJSON *list = cJSON_AddArrayToObject(json, "jobs");
    bool complete = list != NULL;
    for (const kg_job *job = kg_queue_jobs(); complete && job; job = job->next)
        complete = kg_json_add(list, NULL, kg_job_to_json(job));
    kg_call_reply_json(call, kg_json_keep_if(json, complete));
    return KGEN_OK;
}

static kgen_status on_job(void (*act)(kg_call *, int64_t), kg_call *call, const cJSON *params) {
    int64_t number = 0;
    KG_TRY(kg_json_integer(params, "job", 1, INT64_MAX, &number));
    act(call, number);
    return KGEN_OK;
}

static kgen_status watch(kg_call *call, const cJSON *params) {
    return on_job(kg_queue_watch, call, params);
}

static kgen_status cancel(kg_call *call, const cJSON *params) {
    return on_job(kg_queue_cancel, call, params);
}

static const kg_method methods[] = {
    {"code", code, false, {"hash"}, {"hash", "offset"}},
    {"status", status, true, {NULL}, {NULL}},
    {"jobs", jobs, true, {NULL}, {NULL}},
    {"watch", watch, true, {"job"}, {"job"}},
    {"cancel", cancel, true, {"job"}, {"job"}},
};

const kg_method *kg_method_named(const char *name) {
    for (int i = 0; i < KG_COUNT(methods); i++)
        if (strcmp(name, methods[i].name) == 0)
            return &methods[i];
    return NULL;
}

kgen_status kg_method_run(const kg_method *method, kg_call *call, const cJSON *params) {
    static const cJSON none = {.type = cJSON_Object};
    params = params ? params : &none;
    KG_TRY(kg_json_only(params, method->known));
    KG_TRY(kg_json_require(params, method->needed));
    return method->run(call, params);
}
