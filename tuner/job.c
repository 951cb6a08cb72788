#include "tuner/job.h"

#include "core/util.h"
#include "device/host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

kgen_status kg_job_begin(kg_job *job, kg_tuner *tuner, const kg_problem *problem,
                         const kg_tune_options *options) {
    char *key;
    KG_TRY(kg_problem_key(problem, &key));
    *job = (kg_job){.tuner = tuner,
                    .problem = problem,
                    .options = options,
                    .key = {key, tuner->model, options->cold},
                    .started = kg_now(),
                    .deadline = INFINITY,
                    .patience = options->background ? 5 : 0.02,
                    .compile_limit = 60,
                    .run_limit = tuner->target.simulated ? 300 : 15};
    return KGEN_OK;
}

void kg_job_end(kg_job *job) {
    kg_worker *workers = job->tuner->workers;
    for (int i = 0; i < KG_MAX_WORKERS; i++)
        if (workers[i].state != KG_IDLE || (workers[i].pid && workers[i].background))
            kg_worker_stop(&workers[i]);
    if (job->holds_operands && workers[0].pid)
        kg_worker_send(workers, &(kg_request){.kind = KG_RESET, .target = job->tuner->target}, NULL,
                       false, 0);
    free((char *)job->key.problem);
}

bool kg_job_is_over(const kg_job *job) {
    return job->cancelled || kg_now() >= job->deadline;
}

bool kg_job_must_stop(const kg_job *job, kgen_status status) {
    return kg_job_is_over(job) || status == KGEN_NO_DEVICE || status == KGEN_SYSTEM ||
           status == KGEN_DATABASE || status == KGEN_CANCELLED || status == KGEN_PERMISSION;
}

int kg_job_compilers(const kg_job *job) {
    int wanted = job->options->compilers;
    if (wanted <= 0)
        wanted = job->options->background ? (kg_host_cpus() + 1) / 2 : kg_host_cpus();
    return (int)kg_min(wanted, KG_MAX_WORKERS - 1);
}

double kg_job_share(const kg_job *job) {
    const kg_tune_options *options = job->options;
    if (!options->background)
        return 1;
    return options->background_share > 0 ? fmin(options->background_share, 1) : 0.5;
}

/* At the lowest priority, honest work can be slow. */
static double allowing_for_priority(const kg_job *job, double limit) {
    return job->options->background || job->options->nice > 0 ? 4 * limit : limit;
}

static void adapt_compile_limit(kg_job *job) {
    kg_worker *workers = job->tuner->workers;
    for (int i = 1; i < KG_MAX_WORKERS; i++)
        if (workers[i].state == KG_REPLIED && workers[i].reply.status == KGEN_OK)
            job->slowest_compile = fmax(job->slowest_compile, workers[i].seconds);
    if (job->slowest_compile > 0)
        job->compile_limit = 3 + 10 * job->slowest_compile;
    for (int i = 1; i < KG_MAX_WORKERS; i++)
        workers[i].limit = allowing_for_priority(job, job->compile_limit);
}

/* Waits a little for the workers, and no later than `until`. */
static kgen_status step(kg_job *job, double until) {
    job->progress.elapsed_seconds = kg_now() - job->started;
    const kg_tune_options *options = job->options;
    job->cancelled |= options->watch && !options->watch(&job->progress, options->context);
    if (job->cancelled)
        return kg_fail(KGEN_CANCELLED, "tuning was cancelled");
    if (kg_job_is_over(job))
        return kg_fail(KGEN_TIMEOUT, "the budget ran out");
    kg_workers_poll(job->tuner->workers, KG_MAX_WORKERS,
                    fmin(fmin(until, job->deadline) - kg_now(), 0.05));
    if (job->adapts)
        adapt_compile_limit(job);
    return KGEN_OK;
}

static kgen_status await(kg_job *job, kg_worker *worker) {
    while (worker->state == KG_WORKING) {
        kgen_status status = step(job, INFINITY);
        if (status != KGEN_OK) {
            kg_worker_stop(worker);
            return status;
        }
    }
    return KGEN_OK;
}

kgen_status kg_job_await_compilers(kg_job *job, const kg_build *only) {
    const kg_worker *workers = job->tuner->workers;
    for (const kg_worker *worker = workers + 1; worker < workers + KG_MAX_WORKERS; worker++)
        while (worker->state == KG_WORKING && (!only || worker == only->compiler))
            KG_TRY(step(job, INFINITY));
    return KGEN_OK;
}

static kgen_status assign(const kg_job *job, kg_worker *worker, kg_request *request,
                          const kg_bytes *payload, double limit) {
    const kg_tune_options *options = job->options;
    request->target = job->tuner->target;
    request->patience = fmin(job->patience, (job->deadline - kg_now()) / 2);
    KG_TRY(kg_worker_send(worker, request, payload, options->background,
                          allowing_for_priority(job, limit)));
    if (options->nice > 0 && !options->background && worker->pid)
        setpriority(PRIO_PGRP, worker->pid, options->nice);
    return KGEN_OK;
}

kgen_status kg_build_start(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                           kg_build *build) {
    *build = (kg_build){.tiling = *tiling};
    kg_kernel kernel;
    KG_TRY(kg_generate(task, tiling, &kernel));
    build->plan = kernel.plan;
    if (!kernel.source)
        return KGEN_OK;
    kg_worker *worker = &job->tuner->workers[1];
    while (worker->state != KG_IDLE)
        worker++;
    kg_request request = {.kind = KG_COMPILE};
    snprintf(request.text, sizeof request.text, "%s", kernel.options);
    kgen_status status =
        assign(job, worker, &request, &(kg_bytes){kernel.source, strlen(kernel.source)},
               job->compile_limit);
    kg_kernel_free(&kernel);
    KG_TRY(status);
    build->compiler = worker;
    job->tuner->counters.compiles++;
    /* Opening a GPU takes as long as a compile. If it fails, the first kernel will say why. */
    if (job->tuner->workers[0].pid == 0)
        assign(job, job->tuner->workers, &(kg_request){.kind = KG_RESET}, NULL, 0);
    return KGEN_OK;
}

kgen_status kg_build_finish(kg_job *job, kg_build *build) {
    kg_worker *worker = build->compiler;
    if (!worker)
        return KGEN_OK;
    build->compiler = NULL;
    KG_TRY(await(job, worker));
    kgen_status status = kg_worker_collect(worker, &build->code);
    if (status == KGEN_CRASHED || status == KGEN_TIMEOUT)
        return kg_fail_within(status, "while compiling");
    KG_TRY(status);
    build->plan.code = kg_hash_of(build->code.data, build->code.size);
    return KGEN_OK;
}

kgen_status kg_build_now(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                         kg_build *build) {
    KG_TRY(kg_build_start(job, task, tiling, build));
    return kg_build_finish(job, build);
}

void kg_build_free(kg_build *build) {
    if (build->compiler)
        kg_worker_stop(build->compiler);
    free(build->code.data);
    build->compiler = NULL;
    build->code = (kg_bytes){0};
}

/* In the background, each use of the device earns the application a rest in proportion. */
static kgen_status run(kg_job *job, kg_request *request, const kg_bytes *code) {
    while (job->options->background && kg_now() < job->rest_until)
        KG_TRY(step(job, job->rest_until));
    kg_worker *worker = &job->tuner->workers[0];
    KG_TRY(assign(job, worker, request, code, job->run_limit));
    job->holds_operands = true;
    KG_TRY(await(job, worker));
    job->rest_until = kg_now() + worker->seconds * (1 / kg_job_share(job) - 1);
    kgen_status status = kg_worker_collect(worker, NULL);
    if (status == KGEN_CRASHED || status == KGEN_TIMEOUT)
        return kg_fail_within(status, "while running a kernel");
    return status;
}

kgen_status kg_job_verify(kg_job *job, const kg_problem *problem, const kg_plan *plan,
                          const kg_bytes *code, double *seconds) {
    if (plan->launch_count == 0 && kg_tensor_elements(&problem->tensors[KG_OUT]) == 0)
        return KGEN_OK;
    KG_TRY(run(job, &(kg_request){.kind = KG_VERIFY, .problem = *problem, .plan = *plan}, code));
    if (seconds)
        *seconds = job->tuner->workers[0].seconds;
    return KGEN_OK;
}

kgen_status kg_job_time(kg_job *job, const kg_build *build, int samples, double give_up_us,
                        kg_timing *timing) {
    kg_request request = {.kind = KG_TIME,
                          .problem = *job->problem,
                          .plan = build->plan,
                          .cold = job->key.cold,
                          .samples = samples,
                          .give_up_us = give_up_us};
    KG_TRY(run(job, &request, &build->code));
    const kg_worker *worker = &job->tuner->workers[0];
    *timing = (kg_timing){worker->reply.time_us, worker->seconds, worker->reply.busy};
    return KGEN_OK;
}

/* Three launches, and the host's passes over the operands. */
double kg_verify_seconds(const kg_target *target, const kg_problem *problem, double estimate_us) {
    double bytes_per_second = target->backend == KG_CPU ? 2e9 : 3e9;
    return 3e-6 * estimate_us + kg_problem_bytes(problem) / bytes_per_second;
}

kgen_status kg_config_text(const kg_tiling *tiling, char **config) {
    return kg_json_finish(kg_tiling_to_json(tiling), config);
}

kgen_status kg_config_parse(const kg_task *task, const char *config, kg_tiling *tiling) {
    cJSON *json;
    KG_TRY(kg_json_parse(config, strlen(config), &json));
    kgen_status status = kg_tiling_from_json(json, tiling);
    cJSON_Delete(json);
    KG_TRY(status);
    return kg_tiling_fits(task, tiling)
               ? KGEN_OK
               : kg_fail(KGEN_UNSUPPORTED, "the tiling does not fit this problem and device");
}

kgen_status kg_job_winner(kg_job *job, const kg_tiling *tiling, const kg_plan *plan,
                          const kg_bytes *code, kg_winner facts, kg_winner **winner) {
    char *config = NULL, *plan_text = NULL;
    kgen_status status = kg_config_text(tiling, &config);
    if (status == KGEN_OK)
        status = kg_json_finish(kg_plan_to_json(plan), &plan_text);
    facts.key = job->key;
    facts.config = config;
    facts.plan = plan_text;
    facts.toolchain = kg_tuner_toolchain(job->tuner);
    if (status == KGEN_OK && code)
        status = kg_db_put_winner(job->tuner->db, &facts, code->size ? code : NULL);
    if (status == KGEN_OK)
        status = kg_winner_copy(&facts, winner);
    free(config);
    free(plan_text);
    return status;
}
