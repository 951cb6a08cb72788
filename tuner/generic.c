#include "tuner/generic.h"

#include "core/util.h"
#include "tuner/edges.h"
#include "tuner/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

/* Every lookup weighs all of a family's kernels, so a large one takes only those it needs. */
enum { MOST_WITH_EXTRAS = 24, MOST_LISTED = 96, MOST_NOTES = 128, SHELF_SIZE = 512 };

/* What earlier lookups worked out about a stored kernel. Parsing its listing and hashing its source
 * again would double the time of each. */
typedef struct kg_generic_note {
    kg_hash key, identity, code; /* of the listing, of its source, and of what that built */
    char *config;
    bool readable, has_won;
    kg_tiling tiling;
    kg_outline won_at;
    char *source; /* once one has matched */
    char options[sizeof((kg_kernel){0}.options)];
    double estimate_us; /* for the task in hand */
    UT_hash_handle hh;
} note;

typedef struct {
    kg_tuner *tuner;
    const kg_task *task;
    kg_outline outline;
    int count;
    note *notes[MOST_LISTED];
} shortlist;

/* What the store lists a family's kernels under. */
static void shelf_of(const kg_tuner *tuner, const kg_task *task, char shelf[SHELF_SIZE]) {
    char family[KG_FAMILY_SIZE];
    kg_family_name(&task->problem, family);
    snprintf(shelf, SHELF_SIZE, "%s; %s; %s", family, tuner->model, kg_tuner_toolchain(tuner));
}

/* Names a kernel by all that decides its code, and by where it was verified. */
static kg_hash identity_of(const kg_tuner *tuner, const kg_task *task, const kg_kernel *kernel) {
    const char *source = kernel->source ? kernel->source : "";
    char shelf[SHELF_SIZE], text[SHELF_SIZE + sizeof(kg_hash) + sizeof kernel->options];
    shelf_of(tuner, task, shelf);
    int length = snprintf(text, sizeof text, "%s%s%s", kg_hash_of(source, strlen(source)).hex,
                          kernel->options, shelf);
    return kg_hash_of(text, length);
}

static kgen_status find_built(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                              kg_hash *identity, kg_plan *plan) {
    kg_kernel kernel;
    KG_TRY(kg_generate(task, tiling, &kernel));
    *identity = identity_of(tuner, task, &kernel);
    *plan = kernel.plan;
    kg_kernel_free(&kernel);
    return kg_db_get_generic(tuner->db, identity, &plan->code);
}

kgen_status kg_generic_get(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                           kg_plan *plan) {
    kg_hash identity;
    return find_built(tuner, task, tiling, &identity, plan);
}

void kg_generic_forget(kg_tuner *tuner) {
    note *each = tuner->notes;
    HASH_CLEAR(hh, tuner->notes);
    for (note *next; each; each = next) {
        next = each->hh.next;
        free(each->config);
        free(each->source);
        free(each);
    }
}

static kgen_status read_listing(note *n, const char *config) {
    if (n->config && strcmp(n->config, config) == 0)
        return KGEN_OK;
    free(n->config);
    n->config = strdup(config);
    cJSON *json = cJSON_Parse(config);
    int count = 0;
    n->readable = json && kg_tiling_from_json(json, &n->tiling) == KGEN_OK &&
                  kg_json_integers(json, "won_at", 0, KG_MAX_ELEMENTS, KG_OUTLINE_SIZES,
                                   n->won_at.sizes, &count) == KGEN_OK;
    n->identity = n->key;
    n->readable = n->readable &&
                  kg_json_text(json, "shares", n->identity.hex, sizeof n->identity.hex) == KGEN_OK;
    n->has_won = count == KG_OUTLINE_SIZES;
    cJSON_Delete(json);
    return n->config ? KGEN_OK : kg_fail_memory();
}

static kgen_status weigh(const kg_hash *key, const kg_hash *code, const char *config,
                         void *context) {
    shortlist *list = context;
    note *n;
    HASH_FIND_STR(list->tuner->notes, key->hex, n);
    if (!n) {
        if (!(n = calloc(1, sizeof *n)))
            return kg_fail_memory();
        n->key = *key;
        HASH_ADD_STR(list->tuner->notes, key.hex, n);
    }
    n->code = *code;
    KG_TRY(read_listing(n, config));
    if (!n->readable || list->count == MOST_LISTED || !kg_tiling_fits(list->task, &n->tiling))
        return KGEN_OK;
    /* A tiling that won at the same sizes is taken to beat the model by a third, and one that won
     * far away by nothing. */
    double edge = n->has_won ? exp(-kg_outline_distance(&n->won_at, &list->outline) / 3) / 2 : 0;
    n->estimate_us = kg_tiling_estimate(list->task, &n->tiling) / (1 + edge);
    list->notes[list->count++] = n;
    return KGEN_OK;
}

static int by_estimate(const void *left, const void *right) {
    const note *a = *(note *const *)left, *b = *(note *const *)right;
    return (a->estimate_us > b->estimate_us) - (a->estimate_us < b->estimate_us);
}

static kgen_status make_shortlist(kg_tuner *tuner, const kg_task *task, shortlist *list) {
    if (HASH_COUNT(tuner->notes) > MOST_NOTES)
        kg_generic_forget(tuner);
    *list = (shortlist){.tuner = tuner, .task = task, .outline = kg_outline_of(task)};
    char shelf[SHELF_SIZE];
    shelf_of(tuner, task, shelf);
    KG_TRY(kg_db_each_generic(tuner->db, shelf, weigh, list));
    qsort(list->notes, list->count, sizeof(note *), by_estimate);
    return KGEN_OK;
}

/* The listed kernel with this very source, or NULL. It may take the source. */
static const note *match(const shortlist *list, kg_kernel *kernel) {
    for (int i = 0; i < list->count; i++) {
        const note *n = list->notes[i];
        if (n->source && strcmp(n->source, kernel->source) == 0 &&
            strcmp(n->options, kernel->options) == 0)
            return n;
    }
    kg_hash identity = identity_of(list->tuner, list->task, kernel);
    for (int i = 0; i < list->count; i++) {
        note *n = list->notes[i];
        if (!n->source && strcmp(n->identity.hex, identity.hex) == 0) {
            n->source = kernel->source;
            kernel->source = NULL;
            memcpy(n->options, kernel->options, sizeof n->options);
            return n;
        }
    }
    return NULL;
}

/* One tiling is listed once for each of its domains. */
static bool is_listed_earlier(const shortlist *list, int place) {
    for (int i = 0; i < place; i++)
        if (memcmp(&list->notes[i]->tiling, &list->notes[place]->tiling, sizeof(kg_tiling)) == 0)
            return true;
    return false;
}

kgen_status kg_generic_choose(kg_tuner *tuner, const kg_task *task, kg_tiling *tiling,
                              kg_plan *plan) {
    shortlist list;
    KG_TRY(make_shortlist(tuner, task, &list));
    for (int i = 0; i < list.count; i++) {
        *tiling = list.notes[i]->tiling;
        kg_kernel kernel;
        if (is_listed_earlier(&list, i) || kg_generate(task, tiling, &kernel) != KGEN_OK)
            continue;
        const note *found = kernel.source ? match(&list, &kernel) : NULL;
        *plan = kernel.plan;
        kg_kernel_free(&kernel);
        if (found) {
            plan->code = found->code;
            return KGEN_OK;
        }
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

/* A source's first tiling is listed under the source's identity. One that `shares` that source
 * differs in launch arguments alone, such as its blocks, and is listed beside it. */
static kgen_status shelve(const kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling,
                          bool won, const kg_hash *identity, bool shares, const kg_bytes *code) {
    cJSON *json = kg_tiling_to_json(tiling);
    kg_outline outline = kg_outline_of(task);
    bool complete = !won || kg_json_add_integers(json, "won_at", outline.sizes, KG_OUTLINE_SIZES);
    complete = complete && (!shares || kg_json_add_string(json, "shares", identity->hex));
    char *config, shelf[SHELF_SIZE];
    KG_TRY(kg_json_finish(kg_json_keep_if(json, complete), &config));
    shelf_of(tuner, task, shelf);
    kg_hash key = shares ? kg_hash_of(config, strlen(config)) : *identity;
    kgen_status status = kg_db_put_generic(tuner->db, &key, shelf, config, code);
    free(config);
    return status;
}

static kgen_status check_room(kg_tuner *tuner, const kg_task *task) {
    shortlist list;
    KG_TRY(make_shortlist(tuner, task, &list));
    return list.count < MOST_WITH_EXTRAS ? KGEN_OK
                                         : kg_fail(KGEN_LIMIT, "the family has enough kernels");
}

static kgen_status share(kg_tuner *tuner, const kg_task *task, const kg_tiling *tiling, bool won,
                         const kg_hash *identity, const kg_plan *plan) {
    if (check_room(tuner, task) != KGEN_OK)
        return KGEN_OK;
    kg_bytes code;
    KG_TRY(kg_db_get_code(tuner->db, &plan->code, &code));
    kgen_status status = shelve(tuner, task, tiling, won, identity, true, &code);
    free(code.data);
    return status;
}

kgen_status kg_generic_add(kg_job *job, const kg_task *task, const kg_tiling *tiling, bool won,
                           kg_plan *plan) {
    kg_tuner *tuner = job->tuner;
    kg_hash identity;
    kgen_status status = find_built(tuner, task, tiling, &identity, plan);
    if (status != KGEN_NOT_FOUND)
        return status == KGEN_OK ? share(tuner, task, tiling, won, &identity, plan) : status;
    if (won)
        KG_TRY(check_room(tuner, task));

    kg_edge *edges = calloc(KG_MAX_EDGES, sizeof *edges);
    kg_build build = {0};
    status = edges ? build_and_verify(job, task, tiling, edges, &build) : kg_fail_memory();
    if (status == KGEN_OK)
        status = shelve(tuner, task, tiling, won, &identity, false, &build.code);
    plan->code = build.plan.code;
    kg_build_free(&build);
    free(edges);
    return status;
}
