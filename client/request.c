#include "client/request.h"

#include "core/util.h"

#include <poll.h>
#include <stdlib.h>

/* How long a restarting daemon may be away, and how often one may fail us, in one request. */
static const double restart_seconds = 3;
enum { MAX_FAILURES = 3 };

static cJSON *get_parameters(const kg_request *request, const kg_target *target) {
    char name[KG_DEVICE_NAME_SIZE];
    kg_device_stable_name(target, name);
    unsigned flags = request->options->flags;
    cJSON *params = cJSON_CreateObject();
    return kg_json_keep_if(
        params,
        kg_json_add(params, "problem", kg_problem_to_json(request->problem)) &&
            kg_json_add_string(params, "device", name) &&
            cJSON_AddBoolToObject(params, "wait", (flags & KGEN_WAIT_TUNED) != 0) &&
            cJSON_AddBoolToObject(params, "cold", (flags & KGEN_COLD_CACHE) != 0) &&
            cJSON_AddTrueToObject(params, "notify") &&
            (request->uses <= 1 ||
             kg_json_add_integer(params, "uses", kg_min((int64_t)request->uses, INT32_MAX))) &&
            (target->backend == KG_CPU
                 ? kg_json_add_integer(params, "threads", target->units) &&
                       kg_json_add_string(params, "isa", target->arch)
                 : kg_json_add_integer(params, "runtime_version", target->runtime_version)));
}

static kgen_status read_answer(cJSON *result, kg_answer *answer) {
    const char *key = "";
    KG_TRY(kg_json_require(result, (const char *[]){"tuned", "config", "plan", NULL}));
    KG_TRY(kg_json_bool(result, "tuned", &answer->tuned));
    KG_TRY(kg_json_bool(result, "provisional", &answer->provisional));
    KG_TRY(kg_json_number(result, "time_us", &answer->time_us));
    KG_TRY(kg_json_string(result, "key", &key));
    KG_TRY(kg_plan_from_json(cJSON_GetObjectItemCaseSensitive(result, "plan"), &answer->plan));
    answer->topic = kg_link_topic(key);
    return kg_json_finish(cJSON_DetachItemFromObjectCaseSensitive(result, "config"),
                          &answer->config);
}

static kgen_status get_answer(kg_connection *connection, const kg_request *request,
                              const kg_device *device, kg_answer *answer) {
    cJSON *result, *params = get_parameters(request, kg_device_target(device));
    if (!params)
        return kg_fail_memory();
    KG_TRY(kg_connection_call(connection, "get", params, request->deadline, &result));
    kgen_status status = read_answer(result, answer);
    cJSON_Delete(result);
    if (status == KGEN_INVALID)
        return kg_fail_within(KGEN_CONNECTION, "the daemon broke the protocol");
    return status;
}

static kgen_status get_module(kg_connection *connection, double deadline, kg_client_device *device,
                              const kg_plan *plan, kg_module **module) {
    *module = kg_devices_find_code(device, &plan->code);
    if (*module || plan->launch_count == 0)
        return KGEN_OK;
    kg_bytes code;
    KG_TRY(kg_connection_fetch_code(connection, &plan->code, deadline, &code));
    kgen_status status = kg_devices_load_code(device, &plan->code, &code, module);
    free(code.data);
    return status;
}

static kgen_status ask(kg_connection *connection, const kg_request *request,
                       kg_client_device *device, kg_program **program, unsigned *topic) {
    kg_answer answer = {0};
    kg_module *module;
    KG_TRY(get_answer(connection, request, device->device, &answer));
    kgen_status status = get_module(connection, request->deadline, device, &answer.plan, &module);
    if (status == KGEN_OK)
        status = kg_program_create(device->device, module, request->problem, &answer, program);
    free(answer.config);
    *topic = answer.topic;
    return status;
}

static kgen_status take_line(kg_link *link, const kg_request *request, kg_line **line) {
    double give_up = request->patient ? fmin(request->deadline, kg_now() + restart_seconds) : 0;
    for (;;) {
        kgen_status status = kg_link_take(link, request->patient, request->deadline, line);
        if (status != KGEN_CONNECTION || link->may_start || kg_now() >= give_up)
            return status;
        poll(NULL, 0, 10);
    }
}

/* A get changes nothing, so it can be sent again: to a daemon that has restarted, or to one that
 * dropped the code between the answer and the fetch. */
kgen_status kg_request_program(kgen_client *client, const kg_request *request, kg_program **program,
                               unsigned *topic) {
    kg_client_device *device;
    KG_TRY(kg_devices_get(&client->devices, request->options->device, request->options->threads,
                          &device));
    for (int failures = 0;;) {
        kg_line *line;
        KG_TRY(take_line(&client->link, request, &line));
        kgen_status status = ask(line->connection, request, device, program, topic);
        failures += status == KGEN_NOT_FOUND || !line->reused;
        kg_link_give_back(&client->link, line, status);
        if ((status != KGEN_CONNECTION && status != KGEN_NOT_FOUND) || failures == MAX_FAILURES)
            return status;
    }
}
