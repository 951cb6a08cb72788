#include "tuner/generic.h"

#include "core/util.h"
#include "tuner/edges.h"
#include "tuner/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Every lookup weighs all of a family's kernels, so tuned winners stop joining a large one. */
enum { MOST_WITH_WINNERS = 24, MOST_TILINGS = 64, SHELF_SIZE = 512 };

/* What the store lists a family's kernels under. */
static void shelf_of(const kg_tuner *tuner, const kg_task *task, char shelf[SHELF_SIZE]) {
    char family[KG_FAMILY_SIZE];
    kg_family_name(&task->problem, family);
    snprintf(shelf, SHELF_SIZE, "%s; %s; %s", family, tuner->model, kg_tuner_toolchain(tuner));
}

/* Generates the kernel, and names it by all that decides its code and where it was verified. */
static kgen_status identify(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                            kg_hash *identity, kg_plan *plan) {
    kg_kernel kernel;
    KG_TRY(kg_generate(task, tiling, &kernel));
    const char *source = kernel.source ? kernel.source : "";
    char shelf[SHELF_SIZE], text[SHELF_SIZE + sizeof(kg_hash) + sizeof kernel.options];
    shelf_of(tuner, task, shelf);
    int length = snprintf(text, sizeof text, "%s%s%s", kg_hash_of(source, strlen(source)).hex,
                          kernel.options, shelf);
    *identity = kg_hash_of(text, length);
    *plan = kernel.plan;
    kg_kernel_free(&kernel);
    return KGEN_OK;
}

kgen_status kg_generic_get(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                           kg_plan *plan) {
    kg_hash identity;
    KG_TRY(identify(tuner, task, tiling, &identity, plan));
    return kg_db_get_generic(tuner->db, &identity, &plan->code);
}

typedef struct {
    const kg_task *task;
    kg_outline outline;
    int rows, count;
    kg_candidate candidates[MOST_TILINGS];
} shortlist;

/* A tiling that won at the same sizes is taken to beat the model by a third, and one that won far
 * away by nothing. */
static double winners_edge(const shortlist *list, const cJSON *config) {
    kg_outline won;
    int count = 0;
    if (kg_json_integers(config, "won_at", 0, KG_MAX_ELEMENTS, KG_OUTLINE_SIZES, won.sizes,
                         &count) != KGEN_OK ||
        count != KG_OUTLINE_SIZES)
        return 1;
    return 1 + 0.5 * exp(-kg_outline_distance(&won, &list->outline) / 3);
}

static void enlist(shortlist *list, const kg_tiling *tiling, double estimate_us) {
    kg_candidate *place = list->candidates, *end = place + list->count;
    while (place < end && memcmp(&place->tiling, tiling, sizeof *tiling) != 0)
        place++;
    if (place < end)
        place->estimate_us = fmin(place->estimate_us, estimate_us);
    else if (list->count < MOST_TILINGS)
        list->candidates[list->count++] = (kg_candidate){*tiling, estimate_us};
}

static kgen_status weigh(const kg_hash *identity, const kg_hash *code, const char *config,
                         void *context) {
    (void)identity;
    (void)code;
    shortlist *list = context;
    list->rows++;
    cJSON *json = cJSON_Parse(config);
    kg_tiling tiling;
    if (json && kg_tiling_from_json(json, &tiling) == KGEN_OK &&
        kg_tiling_fits(list->task, &tiling))
        enlist(list, &tiling, kg_tiling_estimate(list->task, &tiling) / winners_edge(list, json));
    cJSON_Delete(json);
    return KGEN_OK;
}

static kgen_status make_shortlist(const kg_tuner *tuner, const kg_task *task, shortlist *list) {
    list->task = task;
    list->outline = kg_outline_of(task);
    list->rows = list->count = 0;
    char shelf[SHELF_SIZE];
    shelf_of(tuner, task, shelf);
    return kg_db_each_generic(tuner->db, shelf, weigh, list);
}

static int by_estimate(const void *left, const void *right) {
    double a = ((const kg_candidate *)left)->estimate_us;
    double b = ((const kg_candidate *)right)->estimate_us;
    return (a > b) - (a < b);
}

kgen_status kg_generic_choose(const kg_tuner *tuner, const kg_task *task, kg_tiling *tiling,
                              kg_plan *plan) {
    shortlist list;
    KG_TRY(make_shortlist(tuner, task, &list));
    qsort(list.candidates, list.count, sizeof(kg_candidate), by_estimate);
    for (int i = 0; i < list.count; i++) {
        *tiling = list.candidates[i].tiling;
        kgen_status status = kg_generic_get(tuner, task, tiling, plan);
        if (status != KGEN_NOT_FOUND && status != KGEN_UNSUPPORTED)
            return status;
    }
    return kg_fail(KGEN_NOT_FOUND, "no kernel that is built serves this problem");
}

/* The edges are found while the compiler runs. */
static kgen_status build_and_verify(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                                    kg_edge edges[], kg_build *build) {
    KG_TRY(kg_build_start(job, task, tiling, build));
    int count = kg_find_edges(task, tiling, edges);
    if (count == 0)
        return kg_fail(KGEN_UNSUPPORTED, "no small problem shares this kernel's source");
    KG_TRY(kg_build_finish(job, build));
    for (int i = 0; i < count; i++)
        KG_TRY(kg_job_verify(job, &edges[i].problem, &edges[i].plan, &build->code, NULL));
    return KGEN_OK;
}

/* A NULL `code` changes only the listing. */
static kgen_status shelve(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                          bool won, const kg_hash *identity, const kg_bytes *code) {
    cJSON *json = kg_tiling_to_json(tiling);
    kg_outline outline = kg_outline_of(task);
    bool complete = !won || kg_json_add_integers(json, "won_at", outline.sizes, KG_OUTLINE_SIZES);
    char *config, shelf[SHELF_SIZE];
    KG_TRY(kg_json_finish(kg_json_keep_if(json, complete), &config));
    shelf_of(tuner, task, shelf);
    kgen_status status = kg_db_put_generic(tuner->db, identity, shelf, config, code);
    free(config);
    return status;
}

kgen_status kg_generic_add(kg_job *job, const kg_task *task, const kg_tiling *tiling, bool won,
                           kg_plan *plan) {
    const kg_tuner *tuner = job->tuner;
    kg_hash identity;
    KG_TRY(identify(tuner, task, tiling, &identity, plan));
    kgen_status status = kg_db_get_generic(tuner->db, &identity, &plan->code);
    if (status == KGEN_OK && won)
        return shelve(tuner, task, tiling, won, &identity, NULL);
    if (status != KGEN_NOT_FOUND)
        return status;
    if (won) {
        shortlist list;
        KG_TRY(make_shortlist(tuner, task, &list));
        if (list.rows >= MOST_WITH_WINNERS)
            return kg_fail(KGEN_LIMIT, "the family has enough kernels");
    }

    kg_edge *edges = calloc(KG_MAX_EDGES, sizeof *edges);
    kg_build build = {0};
    status = edges ? build_and_verify(job, task, tiling, edges, &build) : kg_fail_memory();
    if (status == KGEN_OK)
        status = shelve(tuner, task, tiling, won, &identity, &build.code);
    plan->code = build.plan.code;
    kg_build_free(&build);
    free(edges);
    return status;
}
