#include "tuner/history.h"

#include "core/util.h"
#include "tuner/likeness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RECENT_TRIALS = 4000, NEIGHBOURS = 3, LESSONS = 32, MOST_KNOWN_FAILURES = 64 };

static const double farthest = 10, other_device = 3;

/* Another tuning's trials. */
typedef struct {
    double distance;
    int count;
    kg_candidate trials[LESSONS]; /* the fastest, in order; an estimate is the measured time */
    int others;
    kg_candidate slower[LESSONS]; /* some of the rest, failures among them */
} neighbour;

typedef struct {
    const kg_job *job;
    const kg_task *task;
    const kg_space *space;
    char *label; /* of the tuning being read */
    neighbour reading, nearest[NEIGHBOURS];
    kg_task other;
    kg_search *search;
    int failures;
} history;

size_t kg_space_nearest(const kg_space *space, const kg_tiling *tiling, bool *exact) {
    size_t nearest = space->count;
    float least = INFINITY;
    int parameters = kg_tiling_parameter_count(tiling);
    for (size_t place = 0; place < space->count && least > 0; place++) {
        const kg_tiling *other = &space->candidates[place].tiling;
        float distance = other->solver == tiling->solver ? 0 : INFINITY;
        for (int i = 0; i < parameters && distance < least; i++) {
            float a = (float)tiling->values[i], b = (float)other->values[i];
            distance += a == b ? 0 : fabsf(a - b) / (fabsf(a) + fabsf(b) + 1);
        }
        if (distance < least) {
            least = distance;
            nearest = place;
        }
    }
    if (exact)
        *exact = least == 0;
    return nearest;
}

static void finish_reading(history *h) {
    for (int i = 0; i < NEIGHBOURS && h->reading.count > 0; i++)
        if (h->reading.distance < h->nearest[i].distance) {
            memmove(&h->nearest[i + 1], &h->nearest[i], (NEIGHBOURS - 1 - i) * sizeof(neighbour));
            h->nearest[i] = h->reading;
            break;
        }
    h->reading.count = h->reading.others = 0;
}

static double distance_to(history *h, const kg_key *key) {
    kg_problem problem;
    if (kg_problem_parse(key->problem, &problem) != KGEN_OK)
        return INFINITY;
    kg_task_init(&h->other, &problem, &h->task->target, false);
    return kg_task_distance(h->task, &h->other) + (key->cold != h->job->key.cold) +
           (strcmp(key->device, h->job->key.device) != 0 ? other_device : 0);
}

static void keep_trial(neighbour *n, kg_candidate trial) {
    int place = n->count;
    while (trial.estimate_us > 0 && place > 0 &&
           n->trials[place - 1].estimate_us > trial.estimate_us)
        place--;
    bool is_fast = trial.estimate_us > 0 && place < LESSONS;
    if ((!is_fast || n->count == LESSONS) && n->others < LESSONS)
        n->slower[n->others++] = is_fast ? n->trials[--n->count] : trial;
    if (!is_fast)
        return;
    n->count = (int)kg_min(n->count + 1, LESSONS);
    memmove(&n->trials[place + 1], &n->trials[place], (n->count - 1 - place) * sizeof trial);
    n->trials[place] = trial;
}

/* One tuning's trials come together, and only their times compare. */
static kgen_status read_trial(const kg_trial *trial, void *context) {
    history *h = context;
    char *label;
    if (asprintf(&label, "%s %s %s %d", trial->key.problem, trial->key.device, trial->toolchain,
                 trial->key.cold) < 0)
        return kg_fail_memory();
    if (!h->label || strcmp(label, h->label) != 0) {
        finish_reading(h);
        h->reading.distance = distance_to(h, &trial->key);
    }
    free(h->label);
    h->label = label;
    if (h->reading.distance >= h->nearest[NEIGHBOURS - 1].distance)
        return KGEN_OK;
    cJSON *json = cJSON_Parse(trial->config);
    kg_candidate read = {.estimate_us = trial->time_us};
    if (json && kg_tiling_from_json(json, &read.tiling) == KGEN_OK)
        keep_trial(&h->reading, read);
    cJSON_Delete(json);
    return KGEN_OK;
}

static void add_lead(kg_leads *leads, const kg_space *space, size_t place) {
    if (place < space->count && leads->count < KG_MAX_LEADS)
        leads->places[leads->count++] = place;
}

static void teach(kg_search *pupil, const kg_space *space, const kg_candidate trials[], int count,
                  double best_us) {
    for (int i = 0; i < count; i++) {
        size_t place = kg_space_nearest(space, &trials[i].tiling, NULL);
        if (place < space->count && kg_search_take(pupil, place) == KGEN_OK)
            kg_search_report(pupil, place, trials[i].estimate_us / best_us);
    }
}

/* The second feature is what a search would expect, had it made the neighbours' trials here. */
static kgen_status add_experience(const history *h, kg_configuration all[]) {
    const kg_space *space = h->space;
    kg_search *pupil;
    KG_TRY(kg_search_create(all, space->count, 1, 0, &pupil));
    for (const neighbour *n = h->nearest; n < h->nearest + NEIGHBOURS && n->count; n++)
        if (n->distance <= h->nearest[0].distance + 2) {
            teach(pupil, space, n->trials, n->count, n->trials[0].estimate_us);
            teach(pupil, space, n->slower, n->others, n->trials[0].estimate_us);
        }
    const float *speeds = kg_search_expectations(pupil);
    for (size_t i = 0; i < space->count; i++)
        all[i].features[1] = fminf(fmaxf(speeds[i], 0), 1);
    kg_search_free(pupil);
    return KGEN_OK;
}

/* Each solver is a group, and its best by the model is a lead unless that is far behind. */
static void describe_space(const kg_space *space, kg_configuration all[], kg_leads *leads) {
    _Static_assert((int)KG_MAX_PARAMETERS <= KG_SEARCH_PARAMETERS, "a tiling fits");
    const kg_solver *solvers[KG_MAX_LEADS];
    int count = 0;
    for (size_t i = 0; i < space->count; i++) {
        const kg_candidate *candidate = &space->candidates[i];
        double speed = (space->candidates[0].estimate_us + 1e-9) / (candidate->estimate_us + 1e-9);
        int group = 0;
        while (group < count && solvers[group] != candidate->tiling.solver)
            group++;
        if (group == count && count < KG_COUNT(solvers)) {
            solvers[count++] = candidate->tiling.solver;
            if (speed > 0.2)
                add_lead(leads, space, i);
        }
        all[i] = (kg_configuration){.group = group, .features = {(float)speed}};
        memcpy(all[i].values, candidate->tiling.values, sizeof candidate->tiling.values);
    }
}

static kgen_status rule_out_failure(const kg_trial *trial, void *context) {
    history *h = context;
    kg_tiling tiling;
    if (!trial->failure || h->failures == MOST_KNOWN_FAILURES ||
        strcmp(trial->toolchain, kg_tuner_toolchain(h->job->tuner)) != 0 ||
        kg_config_parse(h->task, trial->config, &tiling) != KGEN_OK)
        return KGEN_OK;
    bool exact;
    size_t place = kg_space_nearest(h->space, &tiling, &exact);
    if (exact && kg_search_take(h->search, place) == KGEN_OK) {
        kg_search_report(h->search, place, 0);
        h->failures++;
    }
    return KGEN_OK;
}

static kgen_status start(history *h, kg_configuration all[], kg_leads *leads) {
    const kg_job *job = h->job;
    const kg_space *space = h->space;
    describe_space(space, all, leads);
    for (int i = 0; i < NEIGHBOURS; i++)
        h->nearest[i].distance = farthest;
    KG_TRY(kg_db_each_recent_trial(job->tuner->db, NULL, RECENT_TRIALS, read_trial, h));
    finish_reading(h);
    for (const neighbour *n = h->nearest; n < h->nearest + NEIGHBOURS && n->count; n++)
        add_lead(leads, space, kg_space_nearest(space, &n->trials[0].tiling, NULL));
    bool experienced = h->nearest[0].count > 0;
    if (experienced)
        KG_TRY(add_experience(h, all));
    KG_TRY(kg_search_create(all, space->count, 1 + experienced, job->options->seed, &h->search));
    return kg_db_each_trial(job->tuner->db, &job->key, rule_out_failure, h);
}

kgen_status kg_history_start_search(kg_job *job, const kg_task *task, const kg_space *space,
                                    kg_search **search, kg_leads *leads) {
    history *h = calloc(1, sizeof *h);
    kg_configuration *all = calloc(space->count, sizeof *all);
    kgen_status status = h && all ? KGEN_OK : kg_fail_memory();
    if (status == KGEN_OK) {
        h->job = job;
        h->task = task;
        h->space = space;
        leads->count = 0;
        status = start(h, all, leads);
        *search = h->search;
        free(h->label);
    }
    free(all);
    free(h);
    return status;
}
