/* Building a family's shape-generic kernels before they are asked for. */
#include "tuner/generic.h"

#include "core/util.h"
#include "tuner/resize.h"

#include <stdlib.h>

/* A size gets a kernel of its own where the model expects it to gain this much. */
static const double worthwhile = 1.1;

static kgen_status cover(kg_job *job, const kg_problem *problem) {
    kg_task task;
    kg_task_init(&task, problem, &job->tuner->target, true);
    kg_space space;
    KG_TRY(kg_space_build(&task, &space));
    kg_candidate best = space.candidates[0];
    kg_space_free(&space);
    kg_tiling built;
    kg_plan plan;
    if (kg_generic_choose(job->tuner, &task, &built, &plan) == KGEN_OK &&
        kg_tiling_estimate(&task, &built) <= worthwhile * best.estimate_us)
        return KGEN_OK;
    return kg_generic_add(job, &task, &best.tiling, false, &plan);
}

/* A sibling that fails is only an answer that must be built when it is asked for. */
static kgen_status cover_sibling(kg_job *job, const kg_sizes *sizes) {
    kg_problem sibling;
    if (kg_resize(job->problem, sizes, KG_OPERANDS, &sibling) != KGEN_OK)
        return KGEN_OK;
    kgen_status status = cover(job, &sibling);
    return kg_job_must_stop(job, status) ? status : KGEN_OK;
}

/* Sequence lengths and batches are what varies: m, then n and k with it as in attention, or the
 * images, or a transpose's first axis. Odd sizes have the widest domain. A size of 1 has a source
 * of its own. */
static kgen_status cover_siblings(kg_job *job) {
    static const int64_t lengths[] = {1021, 1, 4, 13, 61, 251, 2048}, images[] = {8, 1};
    const kg_sizes own = kg_sizes_of(job->problem);
    bool is_gemm = job->problem->op == KG_GEMM, is_conv = job->problem->op == KG_CONV;
    int first = is_gemm ? own.count - 3 : 0;
    for (int i = 0; own.count > 0 && i < (is_conv ? KG_COUNT(images) : KG_COUNT(lengths)); i++) {
        kg_sizes sizes = own;
        sizes.values[first] = is_conv ? images[i] : lengths[i];
        KG_TRY(cover_sibling(job, &sizes));
    }
    for (int other = first + 1; is_gemm && other < own.count; other++)
        for (int i = 0; i < KG_COUNT(lengths); i++) {
            kg_sizes sizes = own;
            sizes.values[other] = lengths[i];
            if (own.values[other] == own.values[first])
                sizes.values[first] = lengths[i];
            KG_TRY(cover_sibling(job, &sizes));
        }
    return KGEN_OK;
}

static kgen_status generalise_winner(kg_job *job) {
    kg_winner *winner;
    KG_TRY(kg_db_get_winner(job->tuner->db, &job->key, &winner));
    kg_task task;
    kg_task_init(&task, job->problem, &job->tuner->target, true);
    kg_tiling tiling;
    kg_plan plan;
    kgen_status status = KGEN_OK;
    if (winner && winner->tuned && kg_config_parse(&task, winner->config, &tiling) == KGEN_OK)
        status = kg_generic_add(job, &task, &tiling, true, &plan);
    free(winner);
    return kg_job_must_stop(job, status) ? status : KGEN_OK;
}

static kgen_status prepare(kg_job *job) {
    if (kg_tensor_elements(&job->problem->tensors[KG_OUT]) == 0)
        return KGEN_OK;
    KG_TRY(kg_tuner_need_compiler(job->tuner));
    kgen_status status = cover(job, job->problem);
    if (status == KGEN_UNSUPPORTED) /* its answers are specialised kernels */
        return KGEN_OK;
    KG_TRY(status);
    KG_TRY(cover_siblings(job));
    return generalise_winner(job);
}

kgen_status kg_tuner_prepare(kg_tuner *tuner, const kg_problem *problem,
                             const kg_tune_options *options) {
    kg_job job;
    KG_TRY(kg_job_begin(&job, tuner, problem, options));
    kgen_status status = prepare(&job);
    kg_job_end(&job);
    return status;
}

bool kg_common_family(int position, kg_problem *problem) {
#define GEMM "\"op\":\"gemm\",\"m\":512,\"n\":1024,\"k\":768"
#define CONV "\"op\":\"conv\",\"input\":[8,64,56,56],\"filter\":[128,64,"
    static const char *const dtypes[] = {"f32", "f16", "bf16"};
    static const char *const shapes[] = {
        GEMM,
        GEMM ",\"b_strides\":[1,768]",
        GEMM ",\"b_strides\":[1,768],\"bias\":true",
        GEMM ",\"a_strides\":[1,512]",
        GEMM ",\"batch\":[12]",
        GEMM ",\"batch\":[12],\"b_strides\":[786432,1,768]",
        CONV "1,1]",
        CONV "1,1],\"layout\":\"nhwc\"",
        CONV "3,3],\"padding\":[[1,1],[1,1]]",
        CONV "3,3],\"padding\":[[1,1],[1,1]],\"layout\":\"nhwc\"",
        "\"op\":\"transpose\",\"shape\":[1024,768],\"perm\":[1,0]",
        "\"op\":\"transpose\",\"shape\":[8,1024,768],\"perm\":[0,2,1]"};
#undef GEMM
#undef CONV
    if (position < 0 || position >= KG_COUNT(dtypes) * KG_COUNT(shapes))
        return false;
    char text[256];
    snprintf(text, sizeof text, "{%s,\"dtype\":\"%s\"}", shapes[position % KG_COUNT(shapes)],
             dtypes[position / KG_COUNT(shapes)]);
    return kg_problem_parse(text, problem) == KGEN_OK;
}
