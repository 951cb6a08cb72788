/* Runs the race between a tuning's best entries. */
#include "tuner/contest.h"

#include "core/util.h"
#include "tuner/race.h"

#include <math.h>

enum { FINAL_SAMPLES = 3, ROUNDS_BEFORE_CUT = 5 };

/* A search's single timing may be this far off. */
static const double within_reach = 1.15;

/* What it costs to hand work to another thread changes with where the system puts that thread, and
 * a timing seldom sees the worst. So threads must gain this much on each launch that uses them. */
static const double handover_us = 0.5;

typedef struct {
    kg_race race;
    kg_entry *runners[KG_MAX_RUNNERS];
    int incumbent;
    int busy[KG_MAX_RUNNERS]; /* rounds on a busy device */
} final;

static double verifying_seconds(const kg_contest *c) {
    return 0.02 + 1.5 * c->verify_seconds / kg_job_share(&c->job);
}

double kg_final_seconds(const kg_contest *c) {
    double lap = c->best ? c->best->timing.seconds / kg_job_share(&c->job) : 0;
    return verifying_seconds(c) + fmin(0.15 * c->budget, 6 * KG_MAX_ROUNDS * lap);
}

static double handicap_us(const kg_contest *c, const kg_entry *entry) {
    const kg_plan *plan = &entry->build.plan;
    int handovers = 0;
    for (int i = 0; c->task.target.backend == KG_CPU && i < plan->launch_count; i++)
        handovers += plan->launches[i].grid[0] > 1;
    return handovers * handover_us;
}

static double standing_us(const kg_contest *c, const kg_entry *entry) {
    return entry->timing.time_us + handicap_us(c, entry);
}

static bool is_chosen(const final *f, const kg_entry *entry) {
    for (int i = 0; i < f->race.runners; i++)
        if (f->runners[i] == entry)
            return true;
    return false;
}

static bool can_run(const final *f, const kg_entry *entry) {
    return entry && entry->timing.time_us > 0 && !entry->repeat && !is_chosen(f, entry) &&
           f->race.runners < KG_MAX_RUNNERS;
}

static kg_entry *fastest_left(const kg_contest *c, const final *f) {
    kg_entry *fastest = NULL;
    for (int i = 0; i < c->count; i++)
        if (can_run(f, c->entries[i]) &&
            (!fastest || standing_us(c, c->entries[i]) < standing_us(c, fastest)))
            fastest = c->entries[i];
    return fastest;
}

/* As many as leave time for several rounds. */
static void choose_runners(const kg_contest *c, final *f) {
    f->incumbent = can_run(f, c->incumbent) ? 0 : -1;
    if (f->incumbent == 0)
        f->runners[f->race.runners++] = c->incumbent;
    double laps = (c->end - kg_now() - verifying_seconds(c)) * kg_job_share(&c->job) /
                  c->best->timing.seconds;
    for (kg_entry *entry; (entry = fastest_left(c, f));) {
        if (standing_us(c, entry) > within_reach * standing_us(c, c->best) ||
            (f->race.runners >= 2 && f->race.runners >= laps / ROUNDS_BEFORE_CUT))
            break;
        f->runners[f->race.runners++] = entry;
    }
}

static kgen_status run_round(kg_contest *c, final *f) {
    kg_race *race = &f->race;
    for (int step = 0; step < race->runners; step++) {
        int runner = (step + race->rounds) % race->runners;
        kg_timing timing = {0};
        if (!race->out[runner])
            KG_TRY(kg_contest_time(c, f->runners[runner], FINAL_SAMPLES, 0, &timing));
        race->out[runner] |= f->runners[runner]->failure != NULL;
        race->times[runner][race->rounds] = timing.time_us + handicap_us(c, f->runners[runner]);
        f->busy[runner] += timing.busy;
    }
    race->rounds++;
    int leader = kg_race_winner(race, -1);
    for (int runner = 0; race->rounds >= ROUNDS_BEFORE_CUT && runner < race->runners; runner++)
        race->out[runner] = race->out[runner] || kg_race_loses(race, runner, leader, 0.02);
    return KGEN_OK;
}

static kgen_status run_rounds(kg_contest *c, final *f) {
    while (f->race.rounds < KG_MAX_ROUNDS) {
        double round = 0;
        int left = 0;
        for (int runner = 0; runner < f->race.runners; runner++)
            if (!f->race.out[runner]) {
                round += f->runners[runner]->timing.seconds / kg_job_share(&c->job);
                left++;
            }
        if (kg_now() + round + verifying_seconds(c) > c->end ||
            left <= (f->race.rounds >= ROUNDS_BEFORE_CUT))
            break;
        KG_TRY(run_round(c, f));
    }
    return KGEN_OK;
}

/* Sets `winner` only where the race has one that verifies. */
static kgen_status hold_race(kg_contest *c, kg_entry **winner, kg_winner *facts) {
    final f = {0};
    choose_runners(c, &f);
    KG_TRY(run_rounds(c, &f));
    for (int first; f.race.rounds > 0 && (first = kg_race_winner(&f.race, f.incumbent)) >= 0;) {
        KG_TRY(kg_contest_verify(c, f.runners[first]));
        f.race.out[first] = !f.runners[first]->verified;
        if (f.race.out[first])
            continue;
        *winner = f.runners[first];
        facts->time_us = kg_race_time(&f.race, first) - handicap_us(c, *winner);
        /* A GPU does not say who else is using it. */
        facts->provisional =
            2 * f.busy[first] > f.race.rounds ||
            (c->task.target.backend != KG_CPU && kg_race_is_erratic(&f.race, first));
        break;
    }
    return KGEN_OK;
}

kgen_status kg_final(kg_contest *c, kg_entry **winner, kg_winner *facts) {
    *winner = NULL;
    kgen_status status = hold_race(c, winner, facts);
    while (status == KGEN_OK && !*winner && c->best != c->best_verified)
        status = kg_contest_verify(c, c->best);
    if (status != KGEN_OK && status != KGEN_TIMEOUT)
        return status;
    if (*winner)
        return KGEN_OK;
    if (!c->best_verified)
        return kg_fail(c->last_failure, "%s", c->last_cause);
    /* Without a race, only a clear lead unseats the incumbent. */
    const kg_entry *incumbent = c->incumbent;
    bool stays = incumbent && incumbent->verified && incumbent->timing.time_us > 0 &&
                 incumbent->timing.time_us < 1.05 * c->best_verified->timing.time_us;
    *winner = stays ? c->incumbent : c->best_verified;
    facts->time_us = (*winner)->timing.time_us;
    facts->provisional = (*winner)->timing.busy;
    return KGEN_OK;
}
