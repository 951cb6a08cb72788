/* Times kgen and its peers in turns, so that a change of clock or load falls on all alike. Each
 * is credited with its median turn: on a shared machine the best one is a matter of luck. */
#include "bench/bench.h"

#include "core/util.h"
#include "tuner/race.h"
#include "tuner/rig.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_VARIANTS = 16,
    FINALISTS = 2,
    MOST_WRONG = 4, /* after so many, the rest of a peer's variants are not worth verifying */

    LEAST_ROUNDS = 3,
    MOST_REPEATS = 100000
};

static const double turn_us = 3000;        /* the least that a timed turn lasts */
static const double contest_seconds = 0.8; /* no round starts after this */
static const double settling_seconds = 0.01;
static const double close_call = 1.2; /* a peer's variant this near its best goes on too */
static const double out_of_reach = 2; /* one this far behind, and slow, needs no more turns */

typedef struct {
    const kg_peer *peer; /* NULL for kgen */
    int position;        /* in the field */
    int turns;
    kg_attempt attempt;
    const kg_executable *executable;
    void *workspace;
    double best_us, last_us;
    double turns_us[KG_MAX_ROUNDS];
} entrant;

typedef struct {
    kg_device *device;
    const kg_problem *problem;
    kg_rig *rig;
    int count;
    entrant entrants[1 + KG_MAX_PEERS * FINALISTS];
} contest;

static int running_threads(void) {
    glob_t found;
    int running = 0;
    if (glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char line[128] = "";
        FILE *file = fopen(found.gl_pathv[i], "re");
        running += file && fgets(line, sizeof line, file) && strstr(line, ") R ");
        if (file)
            fclose(file);
    }
    globfree(&found);
    return running;
}

/* Thread pools spin for a while after their work, on the cores that the next turn needs. */
static void wait_for_pools(const contest *all) {
    const kg_target *target = kg_device_target(all->device);
    double deadline = kg_now() + 1;
    while (target->backend == KG_CPU && running_threads() > 1 && kg_now() < deadline)
        usleep(500);
}

static kgen_status bind_operands(entrant *self, void *const operands[KG_OPERANDS]) {
    memcpy(self->attempt.operands, operands, sizeof self->attempt.operands);
    return self->peer && self->peer->bind ? self->peer->bind(&self->attempt) : KGEN_OK;
}

static kgen_status run(entrant *self, int64_t repeats) {
    const kg_problem *problem = self->attempt.problem;
    for (int64_t i = 0; self->peer && i < repeats; i++)
        KG_TRY(self->peer->run(&self->attempt));
    for (int64_t i = 0; !self->peer && i < repeats; i++)
        KG_TRY(kg_executable_launch(self->executable, self->attempt.operands, problem->alpha,
                                    problem->beta, self->workspace, NULL));
    return KGEN_OK;
}

static kgen_status time_repeats(const contest *all, entrant *self, int64_t repeats) {
    double microseconds;
    KG_TRY(kg_device_timer_start(all->device));
    KG_TRY(run(self, repeats));
    KG_TRY(kg_device_timer_stop(all->device, &microseconds));
    self->last_us = fmax(microseconds, 1e-3) / (double)repeats;
    self->best_us = fmin(self->best_us, self->last_us);
    return KGEN_OK;
}

static kgen_status take_turn(const contest *all, entrant *self, void *const operands[KG_OPERANDS]) {
    wait_for_pools(all);
    KG_TRY(bind_operands(self, operands));
    if (isinf(self->best_us))
        KG_TRY(time_repeats(all, self, 1));
    /* A short run is warmed up first; a long one warms itself. Threads that have slept may wake on
     * one core, and the scheduler takes a few ticks to part them. */
    double warm = kg_now() + (self->attempt.threads > 1 ? settling_seconds : 0);
    while (self->best_us < 3 * turn_us) {
        KG_TRY(run(self, 1));
        if (kg_now() >= warm)
            break;
    }
    return time_repeats(all, self, (int64_t)fmin(ceil(turn_us / self->best_us), MOST_REPEATS));
}

static kgen_status run_for_rig(void *const operands[KG_OPERANDS], void *workspace, void *context) {
    (void)workspace;
    KG_TRY(bind_operands(context, operands));
    return run(context, 1);
}

static void withdraw(entrant *self) {
    if (self->peer && self->peer->close && self->attempt.state)
        self->peer->close(&self->attempt);
    free(self->attempt.state);
}

static int fastest_first(const void *left, const void *right) {
    const entrant *a = left, *b = right;
    return (a->best_us > b->best_us) - (a->best_us < b->best_us);
}

static kgen_status try_variant(const contest *all, entrant *self) {
    self->attempt.state = calloc(1, self->peer->state_size);
    if (!self->attempt.state)
        return kg_fail_memory();
    KG_TRY(self->peer->open(&self->attempt));
    void *operands[KG_OPERANDS];
    KG_TRY(kg_rig_operands(all->rig, operands));
    return take_turn(all, self, operands);
}

/* Opens and times every variant that runs, and returns how many do. */
static int try_variants(const contest *all, const kg_peer *peer, int position,
                        entrant variants[MAX_VARIANTS], kg_phrase *fault) {
    kg_phrase failure = {""};
    int count = 0;
    for (int variant = 0; variant < kg_min(peer->variants, MAX_VARIANTS); variant++) {
        entrant *self = &variants[count];
        *self = (entrant){peer, position, .attempt = all->entrants[0].attempt, .best_us = INFINITY};
        self->attempt.variant = variant;
        kgen_status status = try_variant(all, self);
        if (status != KGEN_OK && status != KGEN_UNSUPPORTED)
            failure = kg_phrase_of("%s", kg_error_message());
        if (status != KGEN_OK)
            withdraw(self);
        count += status == KGEN_OK;
    }
    /* That one algorithm of several would not run is no news. */
    if (count == 0)
        *fault = failure;
    return count;
}

/* Enters the peer's fastest variants that give the right result. */
static void enter_peer(contest *all, const kg_peer *peer, int position, kg_phrase *fault) {
    entrant variants[MAX_VARIANTS];
    int count = try_variants(all, peer, position, variants, fault), entered = 0, wrong = 0;
    qsort(variants, (size_t)count, sizeof *variants, fastest_first);
    double bar = INFINITY;
    for (entrant *self = variants; self < variants + count; self++) {
        bool goes_on = entered < FINALISTS && wrong < MOST_WRONG && self->best_us <= bar;
        if (goes_on && !peer->is_limit &&
            kg_rig_verify_runner(all->rig, run_for_rig, self, 0) != KGEN_OK) {
            if (self == variants)
                *fault =
                    kg_phrase_of("its fastest variant (%s) is wrong, and left out: %s",
                                 kg_describe_time(self->best_us, false).text, kg_error_message());
            goes_on = false;
            wrong++;
        }
        if (goes_on) {
            all->entrants[all->count++] = *self;
            bar = fmin(bar, self->best_us * close_call);
            entered++;
        } else {
            withdraw(self);
        }
    }
}

static bool needs_turn(const contest *all, const entrant *self) {
    double best_peer = INFINITY;
    for (int i = 1; i < all->count; i++)
        if (!all->entrants[i].peer->is_limit)
            best_peer = fmin(best_peer, all->entrants[i].best_us);
    return !self->peer || self->best_us < 10 * turn_us || self->best_us < out_of_reach * best_peer;
}

static double credited_us(const entrant *self) {
    return self->turns ? kg_median(self->turns_us, self->turns) : self->best_us;
}

static kgen_status hold(contest *all, size_t workspace_bytes, const kg_field *field,
                        kg_outcome *outcome) {
    KG_TRY(kg_rig_open(all->device, all->problem, &all->rig));
    kg_rig_allow_for_peers(all->rig);
    KG_TRY(kg_rig_verify(all->rig, all->entrants[0].executable, workspace_bytes));
    bool empty = false;
    for (int i = KG_OUT; i <= KG_A; i++)
        empty = empty || kg_tensor_elements(&all->problem->tensors[i]) == 0;
    for (int i = 0; !empty && i < field->count; i++)
        enter_peer(all, field->peers[i], i, &outcome->faults[i]);

    void *operands[KG_OPERANDS];
    KG_TRY(kg_rig_operands(all->rig, operands));
    int most_rounds = kg_device_target(all->device)->simulated ? 1 : KG_MAX_ROUNDS;
    double deadline = kg_now() + contest_seconds;
    for (int round = 0; round < most_rounds && (round < LEAST_ROUNDS || kg_now() < deadline);
         round++)
        for (int i = 0; i < all->count; i++) {
            entrant *self = &all->entrants[(i + round) % all->count];
            if (!needs_turn(all, self))
                continue;
            KG_TRY(take_turn(all, self, operands));
            self->turns_us[self->turns++] = self->last_us;
        }
    wait_for_pools(all);

    outcome->kgen_us = credited_us(&all->entrants[0]);
    for (const entrant *self = all->entrants + 1; self < all->entrants + all->count; self++) {
        double *time = &outcome->peer_us[self->position];
        *time = *time > 0 ? fmin(*time, credited_us(self)) : credited_us(self);
    }
    return KGEN_OK;
}

static kgen_status load_winner(kg_device *device, kg_db *db, const kg_winner *winner, kg_plan *plan,
                               kg_module **module) {
    cJSON *json;
    KG_TRY(kg_json_parse(winner->plan, strlen(winner->plan), &json));
    kgen_status status = kg_plan_from_json(json, plan);
    cJSON_Delete(json);
    if (status != KGEN_OK || plan->launch_count == 0)
        return status;
    kg_bytes code;
    KG_TRY(kg_db_get_code(db, &plan->code, &code));
    status = kg_module_load(device, code.data, code.size, module);
    free(code.data);
    return status;
}

kgen_status kg_contest(kg_device *device, kg_db *db, const kg_winner *winner, const kg_field *field,
                       kg_outcome *outcome) {
    const kg_target *target = kg_device_target(device);
    contest all = {device, &outcome->problem, .count = 1};
    entrant *ours = &all.entrants[0];
    int threads = target->backend == KG_CPU ? (int)target->units : 1;
    *ours = (entrant){.attempt = {.device = device, .problem = all.problem, .threads = threads},
                      .best_us = INFINITY};
    kg_plan plan = {0};
    kg_module *module = NULL;
    kg_executable *executable = NULL;
    kgen_status status = load_winner(device, db, winner, &plan, &module);
    if (status == KGEN_OK)
        status = kg_executable_create(device, module, &plan, &executable);
    ours->executable = executable;
    if (status == KGEN_OK)
        status = kg_device_allocate(device, (size_t)plan.workspace_bytes, &ours->workspace);
    if (status == KGEN_OK)
        status = hold(&all, (size_t)plan.workspace_bytes, field, outcome);

    for (int i = 0; i < all.count; i++)
        withdraw(&all.entrants[i]);
    kg_rig_close(all.rig);
    kg_device_free(device, ours->workspace, (size_t)plan.workspace_bytes);
    kg_executable_free(executable);
    kg_module_unload(module);
    return status;
}
