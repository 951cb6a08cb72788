/* kgen-run SOCKET FILE..: the client half of scripts/run. It gets each problem's winner through
 * libkgen-client, then launches, checks and times it. */
#include "client/run/progress.h"
#include "client/run/runner.h"
#include "core/util.h"
#include "core/wire.h"
#include "tuner/cli/describe.h"
#include "tuner/workload/workload.h"

#include <stdio.h>
#include <stdlib.h>

#define ROW "%-52s %10s %12s  %s\n"

static const double timing_seconds = 0.1;

typedef struct {
    const char *device_name;
    kg_device *device; /* for memory and a clock, which an application has of its own */
    kgen_client *client;
    kg_run_progress progress;
    size_t launched, untuned;
} session;

typedef struct {
    double budget_seconds;
    int64_t tunings, evaluations, compiles;
} daemon_facts;

static kgen_status ask_status(const char *socket, daemon_facts *facts) {
    kg_connection *connection;
    cJSON *result;
    KG_TRY(kg_connection_open(socket, KG_NO_DEADLINE, &connection));
    kgen_status status = kg_connection_call(connection, "status", NULL, KG_NO_DEADLINE, &result);
    kg_connection_close(connection);
    KG_TRY(status);
    const cJSON *counters = cJSON_GetObjectItemCaseSensitive(result, "counters");
    kg_json_number(result, "budget_seconds", &facts->budget_seconds);
    kg_json_integer(counters, "tunings", 0, INT64_MAX, &facts->tunings);
    kg_json_integer(counters, "evaluations", 0, INT64_MAX, &facts->evaluations);
    kg_json_integer(counters, "compiles", 0, INT64_MAX, &facts->compiles);
    cJSON_Delete(result);
    return KGEN_OK;
}

/* The best of at least three launches. */
static kgen_status time_launches(kg_device *device, kg_rig *rig, kg_runner *runner,
                                 double *best_us) {
    void *operands[KG_OPERANDS], *workspace;
    size_t workspace_bytes = kgen_workspace_size(runner->kernel);
    KG_TRY(kg_rig_operands(rig, operands));
    KG_TRY(kg_device_allocate(device, workspace_bytes, &workspace));
    kgen_status status = KGEN_OK;
    double end = kg_now() + timing_seconds, time_us = 0;
    *best_us = INFINITY;
    for (int i = 0; status == KGEN_OK && (i < 3 || kg_now() < end); i++) {
        status = kg_device_timer_start(device);
        if (status == KGEN_OK)
            status = kg_runner_launch(operands, workspace, runner);
        if (status == KGEN_OK)
            status = kg_device_timer_stop(device, &time_us);
        *best_us = fmin(*best_us, time_us);
    }
    kg_device_free(device, workspace, workspace_bytes);
    return status;
}

static kgen_status launch(kg_device *device, const kg_problem *problem, const kgen_kernel *kernel) {
    bool simulated = kg_device_target(device)->simulated;
    kg_runner runner = {problem, kernel};
    kg_rig *rig;
    double time_us = 0;
    KG_TRY(kg_rig_open(device, problem, &rig));
    kgen_status status =
        kg_rig_verify_runner(rig, kg_runner_launch, &runner, kgen_workspace_size(kernel));
    if (status == KGEN_OK && !simulated)
        status = time_launches(device, rig, &runner, &time_us);
    kg_rig_close(rig);
    KG_TRY(status);
    printf(ROW, kg_describe_named(problem).text, kg_describe_time(time_us, simulated).text,
           kg_describe_rate(problem, time_us, simulated).text,
           kg_describe_config(kgen_config(kernel)).text);
    return KGEN_OK;
}

static kgen_status run_problem(session *run, const kg_problem *problem) {
    char *text;
    kgen_kernel *kernel;
    KG_TRY(kg_json_finish(kg_problem_to_json(problem), &text));
    kg_run_progress_start(&run->progress);
    kgen_status status = kgen_get(run->client, run->device_name, text, KGEN_WAIT_TUNED, &kernel);
    kg_run_progress_stop(&run->progress);
    free(text);
    KG_TRY(kg_from_client(status));
    status = launch(run->device, problem, kernel);
    run->launched += status == KGEN_OK;
    run->untuned += !kgen_is_tuned(kernel);
    kgen_release(kernel);
    return status;
}

static void introduce(const kg_target *target, size_t problems, double budget_seconds) {
    if (target->backend == KG_CPU)
        printf("Device: %s, on the %s vector path with %d thread%s\n", target->product,
               target->arch, (int)target->units, target->units == 1 ? "" : "s");
    else
        printf("Device: %s (%s)\n", target->product, target->arch);
    printf("%zu problem%s; each new one is tuned for up to %g s (KGEN_BUDGET)\n\n", problems,
           problems == 1 ? "" : "s", budget_seconds);
    printf(ROW, "problem", "time", "GFLOP/s", "tiling");
}

static void conclude(const session *run, const daemon_facts *facts) {
    printf("\nLaunched %zu of %zu winners through libkgen-client, and checked each against the "
           "reference.\n",
           run->launched, run->progress.total);
    if (run->untuned > 0)
        printf("%zu of them could not be timed within the budget or the memory cap, and ran with "
               "the first answer. KGEN_BUDGET gives more time.\n",
               run->untuned);
    else if (facts->tunings == 0 && facts->compiles == 0 && run->launched > 0)
        printf("Nothing was tuned or compiled: the database had every winner.\n");
    if (facts->tunings > 0 || facts->compiles > 0)
        printf("The daemon tuned %lld, trying %lld tilings in %lld compiles. The winners are "
               "stored for the next run.\n",
               (long long)facts->tunings, (long long)facts->evaluations,
               (long long)facts->compiles);
}

static kgen_status run_workload(session *run, const kg_workload *workload) {
    daemon_facts facts = {0};
    KG_TRY(kg_device_open(run->device_name, 0, &run->device));
    KG_TRY(kg_from_client(kgen_open(run->progress.socket, &run->client)));
    KG_TRY(ask_status(run->progress.socket, &facts));
    run->progress.budget_seconds = facts.budget_seconds;
    run->progress.total = workload->count;
    introduce(kg_device_target(run->device), workload->count, facts.budget_seconds);

    for (; run->progress.done < workload->count; run->progress.done++) {
        const kg_problem *problem = &workload->entries[run->progress.done].problem;
        if (run_problem(run, problem) != KGEN_OK)
            fprintf(stderr, "run: %s: %s\n", kg_describe_named(problem).text, kg_error_message());
    }
    KG_TRY(ask_status(run->progress.socket, &facts));
    conclude(run, &facts);
    size_t failed = workload->refused + workload->count - run->launched;
    return failed ? kg_fail(KGEN_INVALID, "%zu failed, as told above", failed) : KGEN_OK;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: kgen-run SOCKET FILE..\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *device = getenv("KGEN_DEVICE");
    session run = {.device_name = device && *device ? device : NULL, .progress.socket = argv[1]};
    kg_workload workload = {0};
    kgen_status status = KGEN_OK;
    for (int i = 2; i < argc && status == KGEN_OK; i++)
        status = kg_workload_read_file(&workload, argv[i]);
    if (status == KGEN_OK && workload.count == 0)
        status = kg_fail(KGEN_INVALID, "there is no problem to run");
    if (status == KGEN_OK)
        status = run_workload(&run, &workload);
    if (status != KGEN_OK)
        fprintf(stderr, "run: %s\n", kg_error_message());
    kgen_close(run.client);
    kg_device_close(run.device);
    kg_workload_free(&workload);
    return status != KGEN_OK;
}
