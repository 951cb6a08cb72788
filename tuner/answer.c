/* First answers: a verified kernel with no search. */
#include "tuner/answer.h"

#include "core/util.h"
#include "tuner/generic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Tilings to try before giving up. */
enum { ATTEMPTS = 4 };

static bool is_empty(const kg_problem *problem) {
    return kg_tensor_elements(&problem->tensors[KG_OUT]) == 0;
}

static kgen_status first_choice(const kg_task *task, kg_tiling *tiling) {
    kg_space space;
    KG_TRY(kg_space_build(task, &space));
    *tiling = space.candidates[0].tiling;
    kg_space_free(&space);
    return KGEN_OK;
}

static kgen_status empty_winner(kg_job *job, const kg_task *task, const kg_bytes *code,
                                kg_winner **winner) {
    kg_tiling tiling;
    KG_TRY(first_choice(task, &tiling));
    return kg_job_winner(job, &tiling, &(kg_plan){0}, code, (kg_winner){.tuned = true}, winner);
}

kgen_status kg_answer_empty(kg_job *job, const kg_task *task, kg_winner **winner) {
    return empty_winner(job, task, &(kg_bytes){0}, winner);
}

static kgen_status build_verified(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                                  kg_winner facts, kg_winner **winner) {
    kg_build build;
    double limit = job->run_limit;
    job->run_limit +=
        20 * kg_verify_seconds(&task->target, job->problem, kg_tiling_estimate(task, tiling));
    kgen_status status = kg_build_now(job, task, tiling, &build);
    if (status == KGEN_OK)
        status = kg_job_verify(job, job->problem, &build.plan, &build.code, NULL);
    if (status == KGEN_OK)
        status = kg_job_winner(job, tiling, &build.plan, &build.code, facts, winner);
    job->run_limit = limit;
    kg_build_free(&build);
    return status;
}

/* Times from another toolchain mean nothing here. Dropping them also marks it for a retune. */
static kgen_status rebuild(kg_job *job, const kg_task *task, const kg_winner *stored,
                           kg_winner **winner) {
    kg_tiling tiling;
    if (kg_config_parse(task, stored->config, &tiling) != KGEN_OK)
        return KGEN_UNSUPPORTED;
    /* A request must not wait minutes for a check, when a generic kernel can answer it. */
    if (kg_verify_seconds(&task->target, job->problem, kg_tiling_estimate(task, &tiling)) >
        fmax(job->options->budget_seconds, KG_DEFAULT_BUDGET_SECONDS))
        return kg_fail(KGEN_LIMIT, "the problem is too large to verify within the budget");
    kg_winner facts = *stored;
    if (strcmp(stored->toolchain, kg_tuner_toolchain(job->tuner)) != 0)
        facts = (kg_winner){.tuned = true, .provisional = true};
    return build_verified(job, task, &tiling, facts, winner);
}

kgen_status kg_answer_rebuilt(kg_job *job, const kg_task *task, kg_winner **winner) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        kg_winner *stored;
        KG_TRY(kg_db_get_winner(job->tuner->db, &job->key, &stored));
        if (!stored || !stored->tuned) {
            free(stored);
            break;
        }
        kgen_status status = rebuild(job, task, stored, winner);
        /* Any other failure may be the machine's fault, and must not cost a result. */
        bool is_bad = status == KGEN_WRONG_RESULT || status == KGEN_UNSUPPORTED;
        if (is_bad)
            status = kg_db_reject(job->tuner->db, &job->key, stored->config);
        free(stored);
        if (is_bad ? status != KGEN_OK : status == KGEN_OK || kg_job_must_stop(job, status))
            return status;
        if (!is_bad && (status != KGEN_CRASHED || attempt > 0))
            break;
    }
    return kg_fail(KGEN_NOT_FOUND, "no stored tiling could be rebuilt");
}

static kgen_status generic_winner(kg_job *job, const kg_tiling *tiling, const kg_plan *plan,
                                  kg_winner **winner) {
    return kg_job_winner(job, tiling, plan, NULL, (kg_winner){0}, winner);
}

/* A frozen answer must not depend on which other kernels happen to be built. */
static kgen_status find_generic(kg_job *job, const kg_task *task, kg_winner **winner) {
    kg_tiling tiling;
    kg_plan plan;
    kgen_status status;
    if (!job->options->frozen)
        status = kg_generic_choose(job->tuner, task, &tiling, &plan);
    else if ((status = first_choice(task, &tiling)) == KGEN_OK)
        status = kg_generic_get(job->tuner, task, &tiling, &plan);
    if (status == KGEN_UNSUPPORTED)
        return KGEN_NOT_FOUND;
    KG_TRY(status);
    return generic_winner(job, &tiling, &plan, winner);
}

/* `to_rebuild` is set where the stored winner is better than any first answer, but has no code. */
static kgen_status look_up(kg_job *job, kg_task *task, bool *to_rebuild, kg_winner **winner) {
    kg_task_init(task, job->problem, &job->tuner->target, true);
    kg_winner *stored;
    KG_TRY(kg_db_get_winner(job->tuner->db, &job->key, &stored));
    /* An untuned winner is the model's choice where there is no generic kernel, frozen or not. */
    if (stored && kg_tuner_can_serve(job->tuner, stored)) {
        *winner = stored;
        return KGEN_OK;
    }
    *to_rebuild = stored && stored->tuned;
    free(stored);
    if (is_empty(job->problem))
        return empty_winner(job, task, NULL, winner);
    if (*to_rebuild)
        return kg_fail(KGEN_NOT_FOUND, "the stored winner must be rebuilt");
    return find_generic(job, task, winner);
}

kgen_status kg_tuner_lookup(kg_tuner *tuner, const kg_problem *problem,
                            const kg_tune_options *options, kg_winner **winner) {
    kg_job job;
    KG_TRY(kg_job_begin(&job, tuner, problem, options));
    kg_task task;
    bool to_rebuild = false;
    kgen_status status = look_up(&job, &task, &to_rebuild, winner);
    kg_job_end(&job);
    return status;
}

static kgen_status build_choice(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                                kg_winner **winner) {
    if (!task->generic)
        return build_verified(job, task, tiling, (kg_winner){0}, winner);
    kg_plan plan;
    KG_TRY(kg_generic_add(job, task, tiling, false, &plan));
    return generic_winner(job, tiling, &plan, winner);
}

/* The model's choices in order. After a failure it looks ever further down, since neighbours in the
 * ranking tend to share a fault. A lost worker gets a second try, so that a frozen answer does not
 * depend on luck. */
static kgen_status build_first_choice(kg_job *job, const kg_task *task, kg_winner **winner) {
    kg_space space;
    KG_TRY(kg_space_build(task, &space));
    kgen_status status = KGEN_OK;
    for (size_t attempt = 0, rank = 0; attempt < ATTEMPTS && rank < space.count; attempt++) {
        const kg_tiling *tiling = &space.candidates[rank].tiling;
        status = build_choice(job, task, tiling, winner);
        if (status == KGEN_CRASHED && attempt == 0)
            status = build_choice(job, task, tiling, winner);
        if (status == KGEN_OK || kg_job_must_stop(job, status))
            break;
        job->tuner->counters.failures++;
        rank = kg_max((int64_t)rank + 1, (int64_t)space.count >> 2 * (ATTEMPTS - 1 - attempt));
    }
    kg_space_free(&space);
    return status;
}

static kgen_status answer(kg_job *job, kg_winner **winner) {
    kgen_status compiler = kg_tuner_need_compiler(job->tuner);
    kg_task task;
    bool to_rebuild = false;
    kgen_status status = look_up(job, &task, &to_rebuild, winner);
    if (status != KGEN_NOT_FOUND)
        return status;
    if (compiler != KGEN_OK)
        KG_TRY(kg_tuner_need_compiler(job->tuner));

    if (to_rebuild) {
        task.generic = false;
        if ((status = kg_answer_rebuilt(job, &task, winner)) != KGEN_NOT_FOUND)
            return status;
        task.generic = true;
        if ((status = find_generic(job, &task, winner)) != KGEN_NOT_FOUND)
            return status;
    }
    status = build_first_choice(job, &task, winner);
    if (status == KGEN_OK || kg_job_must_stop(job, status))
        return status;
    task.generic = false;
    return build_first_choice(job, &task, winner);
}

kgen_status kg_tuner_answer(kg_tuner *tuner, const kg_problem *problem,
                            const kg_tune_options *options, kg_winner **winner) {
    kg_job job;
    KG_TRY(kg_job_begin(&job, tuner, problem, options));
    kgen_status status = answer(&job, winner);
    kg_job_end(&job);
    return status;
}
