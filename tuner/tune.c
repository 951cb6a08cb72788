/* One tuning: the stored tilings, then the search, then the final. */
#include "tuner/answer.h"
#include "tuner/contest.h"
#include "tuner/generic.h"
#include "tuner/history.h"

#include "core/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_STORED = 8, MOST_FAILURES_AT_START = 12 };

/* Where verifying should take no more than `quick` seconds, the first kernel may outlast the budget
 * until `grace`: a short budget or a loaded machine must not leave the problem with no winner. */
static const double quick = 2, grace = 60;

typedef struct {
    kg_contest contest;
    kg_winner *stored;
    kg_space space;
    kg_search *search; /* NULL where only stored tilings compete */
    kg_leads leads;
    int next_lead;
    kg_tiling stored_tilings[MOST_STORED]; /* the incumbent first, then its rivals */
    int stored_count, next_stored;
    bool has_incumbent;
    int tried;            /* entries before this have been tried */
    double round_seconds; /* from a compile's start to its timing, lately */
    const kg_entry *first_choice;
} tuning;

static kgen_status note_stored(const kg_winner *winner, void *context) {
    tuning *t = context;
    if (t->stored_count < MOST_STORED &&
        kg_config_parse(&t->contest.task, winner->config, &t->stored_tilings[t->stored_count]) ==
            KGEN_OK)
        t->stored_count++;
    return KGEN_OK;
}

static kgen_status enter_stored(tuning *t) {
    const kg_tiling *tiling = &t->stored_tilings[t->next_stored++];
    bool exact = false;
    size_t place = t->search ? kg_space_nearest(&t->space, tiling, &exact) : KG_NOWHERE;
    if (!exact || kg_search_take(t->search, place) != KGEN_OK)
        place = KG_NOWHERE;
    kg_entry *entry;
    KG_TRY(kg_contest_enter(&t->contest, tiling, place, &entry));
    if (t->next_stored == 1 && t->has_incumbent)
        t->contest.incumbent = entry;
    return KGEN_OK;
}

static bool has_time_for_another(const tuning *t) {
    const kg_contest *c = &t->contest;
    if (!c->best_verified)
        return c->count < MOST_FAILURES_AT_START && (c->count == t->tried || kg_now() < c->end);
    return kg_now() + t->round_seconds + kg_final_seconds(c) < c->end;
}

/* Fails with KGEN_NOT_FOUND where there is nothing more to try. */
static kgen_status enter_next(tuning *t) {
    if (!has_time_for_another(t))
        return KGEN_NOT_FOUND;
    if (t->next_stored < t->stored_count)
        return enter_stored(t);
    if (!t->search || kg_search_is_done(t->search))
        return KGEN_NOT_FOUND;
    size_t place = KG_NOWHERE;
    while (place == KG_NOWHERE && t->next_lead < t->leads.count)
        if (kg_search_take(t->search, t->leads.places[t->next_lead++]) == KGEN_OK)
            place = t->leads.places[t->next_lead - 1];
    if (place == KG_NOWHERE)
        KG_TRY(kg_search_next(t->search, &place));
    kg_entry *entry;
    return kg_contest_enter(&t->contest, &t->space.candidates[place].tiling, place, &entry);
}

static kgen_status try_next(tuning *t) {
    kg_contest *c = &t->contest;
    kg_entry *entry = c->entries[t->tried++];
    KG_TRY(kg_contest_try(c, entry));
    if (entry->place != KG_NOWHERE)
        kg_search_report(t->search, entry->place, entry->timing.time_us);
    if (entry->place == 0)
        t->first_choice = entry;
    if (t->search) {
        c->job.progress.evaluations++;
        c->job.tuner->counters.evaluations++;
    }
    return KGEN_OK;
}

/* Waits for the oldest entry's compile; on a CPU for all, as none may run beside a timing. Running
 * out of time here costs only the compiles: the final's time is kept. */
static kgen_status await_compiles(tuning *t, bool all) {
    kg_contest *c = &t->contest;
    double deadline = c->job.deadline;
    if (c->best_verified)
        c->job.deadline = c->end - kg_final_seconds(c);
    kgen_status status = kg_job_await_compilers(&c->job, all ? NULL : &c->entries[t->tried]->build);
    c->job.deadline = deadline;
    return status;
}

/* On a GPU the compilers stay busy while kernels are timed. A CPU takes the two in turns. */
static kgen_status run_round(tuning *t) {
    kg_contest *c = &t->contest;
    bool on_cpu = c->task.target.backend == KG_CPU;
    double start = kg_now();
    kgen_status status = KGEN_OK;
    for (int room = kg_job_compilers(&c->job); status == KGEN_OK && c->count - t->tried < room;)
        status = enter_next(t);
    if (status != KGEN_OK && (status != KGEN_NOT_FOUND || t->tried == c->count))
        return status;
    KG_TRY(await_compiles(t, on_cpu));
    double compiling = kg_now() - start;
    do {
        double lap = c->best ? 2 * c->best->timing.seconds : 0;
        if (c->best_verified && kg_now() + lap + kg_final_seconds(c) > c->end)
            return KGEN_NOT_FOUND;
        t->round_seconds = compiling + lap;
        KG_TRY(try_next(t));
    } while (on_cpu && t->tried < c->count);
    return KGEN_OK;
}

static kgen_status run_rounds(tuning *t) {
    kg_contest *c = &t->contest;
    kgen_status status;
    while ((status = run_round(t)) == KGEN_OK)
        continue;
    for (int i = t->tried; i < c->count; i++)
        kg_build_free(&c->entries[i]->build);
    if (status != KGEN_NOT_FOUND && status != KGEN_TIMEOUT)
        return status;
    if (c->best_verified)
        return KGEN_OK;
    if (status == KGEN_NOT_FOUND && c->last_failure != KGEN_OK)
        return kg_fail(c->last_failure, "none of the %d tilings tried works; the last: %s",
                       t->tried, c->last_cause);
    return kg_fail(KGEN_LIMIT, "no tiling could be verified and timed within the budget of %g s",
                   c->budget);
}

/* What users ran until now: the family's generic kernel, or else the model's first choice. */
static const kg_build *first_answer(tuning *t, kg_build *generic) {
    kg_contest *c = &t->contest;
    c->task.generic = true;
    bool found =
        kg_generic_choose(c->job.tuner, &c->task, &generic->tiling, &generic->plan) == KGEN_OK &&
        kg_db_get_code(c->job.tuner->db, &generic->plan.code, &generic->code) == KGEN_OK;
    c->task.generic = false;
    return found                                          ? generic
           : t->first_choice && !t->first_choice->failure ? &t->first_choice->build
                                                          : NULL;
}

/* The first answer's time over the winner's, from timings side by side where the budget allows.
 * 0 where it is not known. */
static double gain_of(tuning *t, const kg_entry *winner) {
    enum { PAIRS = 3 };
    kg_contest *c = &t->contest;
    kg_build generic = {0};
    const kg_build *builds[] = {first_answer(t, &generic), &winner->build};
    kg_timing timings[2];
    double best_us[] = {INFINITY, INFINITY};
    for (int pair = 0; builds[0] && builds[0] != builds[1] && pair < PAIRS; pair++) {
        if (kg_now() + 4 * winner->timing.seconds / kg_job_share(&c->job) > c->end ||
            kg_job_time(&c->job, builds[0], 3, 0, &timings[0]) != KGEN_OK ||
            kg_job_time(&c->job, builds[1], 3, 0, &timings[1]) != KGEN_OK)
            break;
        for (int i = 0; i < 2; i++)
            best_us[i] = fmin(best_us[i], timings[i].time_us);
    }
    kg_build_free(&generic);
    if (isfinite(best_us[0]))
        return best_us[0] / best_us[1];
    return t->first_choice ? t->first_choice->timing.time_us / winner->timing.time_us : 0;
}

/* Refuses at once what cannot be done, and sets the clock. */
static kgen_status set_limits(tuning *t) {
    kg_contest *c = &t->contest;
    kg_job *job = &c->job;
    double bytes = kg_contest_operand_bytes(c), cap = kg_contest_memory_cap(c);
    if (bytes > cap)
        return kg_fail(KGEN_LIMIT,
                       "too large to tune in the background: its operands take %.0f MiB, and the "
                       "cap is %.0f MiB",
                       bytes / 0x1p20, cap / 0x1p20);
    double needed =
        kg_verify_seconds(&c->task.target, job->problem, t->space.candidates[0].estimate_us);
    double allowed = needed <= quick ? fmax(c->budget, grace) : c->budget;
    if (needed > allowed)
        return kg_fail(KGEN_LIMIT,
                       "too large to tune in %g s: verifying one kernel takes %.0f s or more, so "
                       "raise the budget",
                       c->budget, ceil(needed));
    if (c->task.target.simulated)
        allowed = fmax(allowed, job->run_limit);
    else
        job->run_limit = fmax(c->budget / 4, 2 + 10 * needed);
    c->end = job->started + c->budget;
    job->deadline = job->started + allowed;
    job->compile_limit = fmax(c->budget / 2, 10);
    job->adapts = true;
    job->patience = 5;
    return KGEN_OK;
}

/* A killed compiler or a stall must not cost a result that is verified and can be served. */
static bool incumbent_missed_the_race(const tuning *t) {
    const kg_entry *incumbent = t->contest.incumbent;
    return incumbent && incumbent->timing.time_us == 0 && !incumbent->is_wrong &&
           kg_tuner_can_serve(t->contest.job.tuner, t->stored);
}

static kgen_status compete(tuning *t, bool searches, kg_winner **winner) {
    kg_contest *c = &t->contest;
    kg_db *db = c->job.tuner->db;
    KG_TRY(kg_db_check_writable(db));
    KG_TRY(kg_space_build(&c->task, &t->space));
    KG_TRY(set_limits(t));
    if (t->stored && t->stored->tuned)
        note_stored(t->stored, t);
    t->has_incumbent = t->stored_count > 0;
    KG_TRY(kg_db_each_rival(db, &c->job.key, note_stored, t));
    if (searches || !t->has_incumbent)
        KG_TRY(kg_history_start_search(&c->job, &c->task, &t->space, &t->search, &t->leads));

    kg_entry *best = NULL;
    kg_winner facts = {.tuned = true};
    kgen_status status = run_rounds(t);
    if (status == KGEN_OK)
        status = kg_final(c, &best, &facts);
    /* An interrupted tuning leaves its trials for the next to learn from. */
    if (status == KGEN_CANCELLED && kg_contest_store_trials(c) != KGEN_OK)
        return kg_fail(KGEN_CANCELLED, "tuning was cancelled");
    KG_TRY(status);
    KG_TRY(kg_contest_store_trials(c));
    if (incumbent_missed_the_race(t))
        return kg_winner_copy(t->stored, winner);
    facts.first_us = facts.time_us * gain_of(t, best);
    KG_TRY(kg_job_winner(&c->job, &best->build.tiling, &best->build.plan, &best->build.code, facts,
                         winner));
    /* Rivals that are left unsettled are only raced again. */
    if (t->stored_count > t->has_incumbent && t->tried >= t->stored_count)
        kg_db_settle_rivals(db, &c->job.key);
    return KGEN_OK;
}

static kgen_status tune(tuning *t, kg_winner **winner) {
    kg_job *job = &t->contest.job;
    kg_tuner *tuner = job->tuner;
    kg_task *task = &t->contest.task;
    kgen_status compiler = kg_tuner_need_compiler(tuner);
    KG_TRY(kg_db_get_winner(tuner->db, &job->key, &t->stored));
    kg_standing standing;
    KG_TRY(kg_tuner_standing(tuner, t->stored, &standing));
    bool has_work = standing == KG_UNSETTLED || job->options->again;
    if (t->stored && t->stored->tuned && kg_tuner_can_serve(tuner, t->stored) &&
        (!has_work || compiler != KGEN_OK))
        return kg_winner_copy(t->stored, winner);

    kg_task_init(task, job->problem, &tuner->target, false);
    if (kg_tensor_elements(&job->problem->tensors[KG_OUT]) == 0)
        return kg_answer_empty(job, task, winner);
    if (compiler != KGEN_OK)
        KG_TRY(kg_tuner_need_compiler(tuner));
    if (!has_work) {
        kgen_status status = kg_answer_rebuilt(job, task, winner);
        if (status != KGEN_NOT_FOUND)
            return status;
    }
    return compete(t, !has_work || job->options->again || kg_tuner_needs_search(tuner, t->stored),
                   winner);
}

kgen_status kg_tuner_tune(kg_tuner *tuner, const kg_problem *problem,
                          const kg_tune_options *options, kg_winner **winner) {
    tuning *t = calloc(1, sizeof *t);
    if (!t)
        return kg_fail_memory();
    kg_contest *c = &t->contest;
    c->budget = options->budget_seconds > 0 ? options->budget_seconds : KG_DEFAULT_BUDGET_SECONDS;
    kgen_status status = kg_job_begin(&c->job, tuner, problem, options);
    if (status == KGEN_OK) {
        status = tune(t, winner);
        kg_contest_free_entries(c);
        kg_job_end(&c->job);
    }
    kg_search_free(t->search);
    kg_space_free(&t->space);
    free(t->stored);
    free(t);
    return status;
}
