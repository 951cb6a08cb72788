#include "daemon/work.h"

#include <stdlib.h>

static bool until_stopped(const kg_progress *progress, void *context) {
    (void)progress;
    (void)context;
    return !kg_daemon_stopping;
}

static kgen_status set_up(const kg_subject *subject, kg_problem *problem,
                          kg_tune_options *options) {
    options->budget_seconds = kg_daemon_settings.budget_seconds;
    options->frozen = kg_daemon_settings.frozen;
    options->cold = subject->key.cold;
    options->watch = options->watch ? options->watch : until_stopped;
    return kg_problem_parse(subject->key.problem, problem);
}

/* Takes `winner`. */
static kgen_status make_answer(const kg_subject *subject, kg_tuner *tuner, kg_winner *winner,
                               kg_answer **answer) {
    kg_standing standing = KG_SETTLED;
    kgen_status status = winner->tuned ? kg_tuner_standing(tuner, winner, &standing) : KGEN_OK;
    if (status == KGEN_OK)
        *answer = kg_answer_create(subject, winner, standing != KG_SETTLED);
    free(winner);
    return status;
}

kgen_status kg_work_look_up(const kg_subject *subject, kg_lane *lane, bool wait, kg_answer **answer,
                            bool *needs_search) {
    kg_tuner *tuner;
    kg_winner *winner;
    KG_TRY(kg_subject_tuner(subject, subject->site, lane, &tuner));
    KG_TRY(kg_db_get_winner(lane->db, &subject->key, &winner));
    bool tuned = winner && winner->tuned;
    if (tuned && kg_tuner_can_serve(tuner, winner))
        return make_answer(subject, tuner, winner, answer);
    free(winner);
    *needs_search = wait && !tuned;
    if (tuned || wait)
        return KGEN_OK;
    kg_problem problem;
    kg_tune_options options = {0};
    KG_TRY(set_up(subject, &problem, &options));
    kgen_status status = kg_tuner_lookup(tuner, &problem, &options, &winner);
    if (status == KGEN_OK)
        return make_answer(subject, tuner, winner, answer);
    return status == KGEN_NOT_FOUND ? KGEN_OK : status;
}

kgen_status kg_work_build(const kg_subject *subject, kg_lane *lane, kg_answer **answer,
                          bool *compiled) {
    kg_tuner *tuner;
    kg_problem problem;
    kg_winner *winner;
    kg_tune_options options = {0};
    KG_TRY(set_up(subject, &problem, &options));
    KG_TRY(kg_subject_tuner(subject, subject->site, lane, &tuner));
    long compiles = kg_tuner_count(tuner).compiles;
    KG_TRY(kg_tuner_answer(tuner, &problem, &options, &winner));
    *compiled = kg_tuner_count(tuner).compiles > compiles;
    return make_answer(subject, tuner, winner, answer);
}

static kgen_status is_provisional(const kg_subject *subject, kg_db *db, bool *provisional) {
    kg_winner *stored;
    KG_TRY(kg_db_get_winner(db, &subject->key, &stored));
    *provisional = stored && stored->provisional;
    free(stored);
    return KGEN_OK;
}

kgen_status kg_work_tune(const kg_subject *subject, const kg_site *site, kg_lane *lane,
                         kg_tune_options *options, kg_answer **answer, bool *searched) {
    kg_tuner *tuner;
    kg_problem problem;
    kg_winner *winner;
    KG_TRY(set_up(subject, &problem, options));
    KG_TRY(kg_subject_tuner(subject, site, lane, &tuner));
    if (options->background)
        KG_TRY(is_provisional(subject, lane->db, &options->again));
    long evaluations = kg_tuner_count(tuner).evaluations;
    kgen_status status = kg_tuner_tune(tuner, &problem, options, &winner);
    *searched = status == KGEN_OK && kg_tuner_count(tuner).evaluations > evaluations;
    if (*searched)
        kg_log(LOG_INFO, "tuned %s on %s: %.4g us after %ld evaluations", subject->key.problem,
               site->ordinal, winner->time_us, kg_tuner_count(tuner).evaluations - evaluations);
    if (status == KGEN_LIMIT || status == KGEN_NO_MEMORY) {
        kg_log(LOG_NOTICE, "not tuning %s: %s", subject->key.problem, kg_error_message());
        status = kg_tuner_answer(tuner, &problem, options, &winner);
    }
    if (status == KGEN_OK)
        status = make_answer(subject, tuner, winner, answer);
    kg_tuner_rest(tuner);
    return status;
}

kgen_status kg_work_prepare(const kg_subject *subject, kg_lane *lane, kg_tune_options *options) {
    kg_tuner *tuner;
    kg_problem problem;
    KG_TRY(set_up(subject, &problem, options));
    KG_TRY(kg_subject_tuner(subject, subject->site, lane, &tuner));
    kgen_status status = kg_tuner_prepare(tuner, &problem, options);
    kg_tuner_rest(tuner);
    return status;
}
