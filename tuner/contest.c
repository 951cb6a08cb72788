#include "tuner/contest.h"

#include "core/util.h"
#include "tuner/rig.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SEARCH_SAMPLES = 12, RETRIES = 3 };

/* An entry this much slower than the best gets few samples. */
static const double hopeless = 1.5;

static void find_best(kg_contest *c) {
    c->best = c->best_verified = NULL;
    for (int i = 0; i < c->count; i++) {
        kg_entry *entry = c->entries[i];
        double time_us = entry->timing.time_us;
        if (time_us == 0 || entry->repeat)
            continue;
        if (!c->best || time_us < c->best->timing.time_us)
            c->best = entry;
        if (entry->verified && (!c->best_verified || time_us < c->best_verified->timing.time_us))
            c->best_verified = entry;
    }
    c->job.progress.best_us = c->best ? c->best->timing.time_us : 0;
    if (c->best_verified)
        c->job.deadline = c->end;
}

kgen_status kg_contest_fail(kg_contest *c, kg_entry *entry, kgen_status status) {
    /* With no workspace to blame, it is the operands that do not fit. */
    bool no_room = status == KGEN_NO_MEMORY && !c->best && entry->build.plan.workspace_bytes == 0;
    if (status == KGEN_OK || no_room || kg_job_must_stop(&c->job, status))
        return status;
    c->last_failure = status;
    snprintf(c->last_cause, sizeof c->last_cause, "%s", kg_error_message());
    c->job.tuner->counters.failures++;
    free(entry->failure);
    entry->failure = strndup(c->last_cause, 300);
    entry->is_wrong = status == KGEN_WRONG_RESULT;
    entry->timing = (kg_timing){0};
    entry->verified = false;
    find_best(c);
    /* With nothing to compare with, it may be the limits that are wrong. */
    if (status == KGEN_TIMEOUT && !c->best) {
        c->job.run_limit *= 2;
        c->job.compile_limit *= 2;
    }
    return entry->failure ? KGEN_OK : kg_fail_memory();
}

kgen_status kg_contest_enter(kg_contest *c, const kg_tiling *tiling, size_t place,
                             kg_entry **entry) {
    kg_entry *made = c->count < KG_MAX_ENTRIES ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return kg_fail_memory();
    made->place = place;
    *entry = c->entries[c->count++] = made;
    return kg_contest_fail(c, made, kg_build_start(&c->job, &c->task, tiling, &made->build));
}

/* What counts as a hang follows from what the best entry took. */
static void set_run_limit(kg_contest *c) {
    if (c->best && c->best_verified)
        c->job.run_limit = 0.5 + 5 * c->best->timing.seconds + 3 * c->verify_seconds;
}

kgen_status kg_contest_verify(kg_contest *c, kg_entry *entry) {
    if (entry->verified)
        return KGEN_OK;
    set_run_limit(c);
    kgen_status status = kg_job_verify(&c->job, c->job.problem, &entry->build.plan,
                                       &entry->build.code, &c->verify_seconds);
    entry->verified = status == KGEN_OK;
    find_best(c);
    return kg_contest_fail(c, entry, status);
}

kgen_status kg_contest_time(kg_contest *c, kg_entry *entry, int samples, double give_up_us,
                            kg_timing *timing) {
    set_run_limit(c);
    return kg_contest_fail(c, entry,
                           kg_job_time(&c->job, &entry->build, samples, give_up_us, timing));
}

double kg_contest_memory_cap(const kg_contest *c) {
    const kg_tune_options *options = c->job.options;
    if (!options->background)
        return INFINITY;
    if (options->background_memory > 0)
        return (double)options->background_memory;
    return fmin((double)c->task.target.memory_bytes / 8, 0x1p31);
}

double kg_contest_operand_bytes(const kg_contest *c) {
    int64_t copies = c->job.key.cold ? kg_rig_cold_bytes(&c->task.target, c->job.problem) : 0;
    return kg_problem_bytes(c->job.problem) + (double)copies;
}

static bool same_kernel(const kg_plan *a, const kg_plan *b) {
    return strcmp(a->code.hex, b->code.hex) == 0 && a->launch_count == b->launch_count &&
           a->workspace_bytes == b->workspace_bytes &&
           memcmp(a->launches, b->launches, a->launch_count * sizeof(kg_launch)) == 0;
}

static bool repeats_another(const kg_contest *c, kg_entry *entry) {
    for (int i = 0; c->entries[i] != entry; i++) {
        const kg_entry *earlier = c->entries[i];
        if (earlier->timing.time_us > 0 && same_kernel(&earlier->build.plan, &entry->build.plan)) {
            entry->timing = earlier->timing;
            entry->repeat = true;
            return true;
        }
    }
    return false;
}

/* Every entry where it costs next to nothing, and each new best where it costs little. Otherwise
 * only the final's winner is verified. */
static bool is_worth_verifying(const kg_contest *c, const kg_entry *entry) {
    return c->verify_seconds < 0.01 || (entry == c->best && c->verify_seconds < c->budget / 50);
}

/* A short timing that was disturbed is cheap to take again, beside the compile that it cost. */
static kgen_status time_entry(kg_contest *c, kg_entry *entry) {
    double give_up_us = c->best ? hopeless * c->best->timing.time_us : 0;
    KG_TRY(kg_contest_time(c, entry, SEARCH_SAMPLES, give_up_us, &entry->timing));
    for (int retry = 0;
         retry < RETRIES && entry->timing.busy && entry->timing.seconds < c->budget / 200;
         retry++) {
        kg_timing again = {0};
        KG_TRY(kg_contest_time(c, entry, SEARCH_SAMPLES, give_up_us, &again));
        if (!entry->failure)
            entry->timing =
                (kg_timing){fmin(again.time_us, entry->timing.time_us), again.seconds, again.busy};
    }
    return KGEN_OK;
}

kgen_status kg_contest_try(kg_contest *c, kg_entry *entry) {
    if (!entry->failure)
        KG_TRY(kg_contest_fail(c, entry, kg_build_finish(&c->job, &entry->build)));
    double bytes = kg_contest_operand_bytes(c) + (double)entry->build.plan.workspace_bytes;
    if (entry->failure || bytes > kg_contest_memory_cap(c) || repeats_another(c, entry))
        return KGEN_OK;
    /* The first is verified first: that leaves the operands ready for timing. */
    if (!c->best_verified)
        KG_TRY(kg_contest_verify(c, entry));
    if (!entry->failure)
        KG_TRY(time_entry(c, entry));
    find_best(c);
    return !entry->failure && is_worth_verifying(c, entry) ? kg_contest_verify(c, entry) : KGEN_OK;
}

/* Failures count only where something else worked: otherwise the machine is at fault. */
kgen_status kg_contest_store_trials(kg_contest *c) {
    kg_trial trials[KG_MAX_ENTRIES];
    size_t count = 0;
    kgen_status status = KGEN_OK;
    for (int i = 0; i < c->count && c->best && status == KGEN_OK; i++) {
        const kg_entry *entry = c->entries[i];
        char *config;
        if ((entry->failure || entry->timing.time_us > 0) &&
            (status = kg_config_text(&entry->build.tiling, &config)) == KGEN_OK)
            trials[count++] = (kg_trial){c->job.key, config, kg_tuner_toolchain(c->job.tuner),
                                         entry->timing.time_us, entry->failure};
    }
    if (status == KGEN_OK && count > 0)
        status = kg_db_add_trials(c->job.tuner->db, trials, count);
    for (size_t i = 0; i < count; i++)
        free((char *)trials[i].config);
    return status;
}

void kg_contest_free_entries(kg_contest *c) {
    for (int i = 0; i < c->count; i++) {
        kg_build_free(&c->entries[i]->build);
        free(c->entries[i]->failure);
        free(c->entries[i]);
    }
    c->count = 0;
}
