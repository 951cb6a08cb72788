/* The queue on disk. Changes are gathered while one write is under way, and go in the next. */
#include "core/util.h"
#include "daemon/interest.h"
#include "daemon/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

typedef struct {
    kg_errand errand;
    size_t count;
    kg_queued *rows;
    kg_subject **subjects; /* hold the rows' texts */
} page;

static struct {
    kg_job *changed;
    bool saving, overdue, failing;
    void (*restored)(void);
} ledger;

void kg_ledger_note(kg_job *job) {
    if (job->changed)
        return;
    job->changed = true;
    LL_PREPEND2(ledger.changed, job, next_changed);
}

static page *take_changes(void) {
    page *changes = kg_allocate(sizeof *changes);
    kg_job *job;
    LL_COUNT2(ledger.changed, job, changes->count, next_changed);
    changes->rows = kg_allocate((changes->count + 1) * sizeof(kg_queued));
    changes->subjects = kg_allocate((changes->count + 1) * sizeof(kg_subject *));
    for (size_t i = 0; (job = ledger.changed); i++) {
        kg_subject *subject = changes->subjects[i] = kg_subject_hold(job->subject);
        changes->rows[i] = (kg_queued){subject->key, subject->site->name, subject->threads,
                                       kg_job_is_active(job) ? job->uses : 0};
        job->changed = false;
        ledger.changed = job->next_changed;
    }
    return changes;
}

static kgen_status write_page(kg_errand *errand, kg_lane *lane) {
    const page *changes = (page *)errand;
    kg_db *db;
    KG_TRY(kg_lane_db(lane, &db));
    return kg_db_update_queue(db, changes->rows, changes->count);
}

static void page_written(kg_errand *errand, kgen_status status) {
    page *changes = (page *)errand;
    if (status != KGEN_OK && status != KGEN_CONNECTION && !ledger.failing)
        kg_log(LOG_WARNING, "cannot save the queue: %s", kg_error_message());
    ledger.failing = status != KGEN_OK;
    ledger.saving = false;
    for (size_t i = 0; i < changes->count; i++) {
        kg_job *job = ledger.failing ? kg_queue_find(&changes->subjects[i]->id) : NULL;
        if (job && (kg_job_is_active(job) || kg_daemon_stopping))
            kg_ledger_note(job);
        kg_subject_release(changes->subjects[i]);
    }
    free(changes->subjects);
    free(changes->rows);
    free(changes);
    if (ledger.overdue && !ledger.failing)
        kg_ledger_save();
}

void kg_ledger_save(void) {
    ledger.overdue = ledger.saving;
    if (!ledger.changed || ledger.saving || kg_daemon_stopping)
        return;
    ledger.saving = true;
    page *changes = take_changes();
    changes->errand = (kg_errand){.run = write_page, .done = page_written};
    kg_lane_send(&kg_chore_lane, &changes->errand, NULL);
}

void kg_ledger_close(void) {
    if (!ledger.changed)
        return;
    page *changes = take_changes();
    kg_lane here = {0};
    page_written(&changes->errand, write_page(&changes->errand, &here));
    kg_db_close(here.db);
    ledger.changed = NULL;
}

typedef struct restored {
    kg_subject *subject;
    int64_t uses;
    bool is_repeat;
    struct restored *prev, *next;
} restored;

static restored *restoring;

/* Rows for a model that this machine lacks stay, as other machines may share the file. The sites
 * no longer change by now, so the lane may read them. */
static kgen_status read_row(const kg_queued *row, void *db) {
    kg_subject *match = NULL;
    kg_site *site;
    int64_t threads = kg_min(kg_max(row->threads, 0), KG_MAX_THREADS);
    char isa[24] = "";
    sscanf(row->key.device, "cpu %23s", isa); /* see kg_target_model */
    for (int i = 0; (site = kg_site_at(i)); i++) {
        kg_target target;
        if (kg_site_target(site, threads, isa, &target) != KGEN_OK)
            continue;
        kg_subject *subject = kg_subject_create(site, &target, row->key.problem, row->key.cold);
        bool better = strcmp(subject->key.device, row->key.device) == 0 &&
                      (!match || strcmp(site->name, row->device_name) == 0);
        kg_subject *unused = better ? match : subject;
        match = better ? subject : match;
        if (unused)
            kg_subject_release(unused);
    }
    if (!match)
        return KGEN_OK;
    kg_winner *winner;
    kgen_status status = kg_db_get_winner(db, &match->key, &winner);
    restored *job = kg_allocate(sizeof *job);
    *job = (restored){.subject = match,
                      .uses = kg_min(kg_max(row->uses, 1), INT32_MAX),
                      .is_repeat = winner && winner->tuned};
    DL_APPEND(restoring, job);
    free(winner);
    return status;
}

static kgen_status read_rows(kg_errand *errand, kg_lane *lane) {
    (void)errand;
    kg_db *db;
    KG_TRY(kg_lane_db(lane, &db));
    return kg_db_each_queued(db, read_row, db);
}

static void rows_read(kg_errand *errand, kgen_status status) {
    (void)errand;
    if (status != KGEN_OK && !kg_daemon_stopping)
        kg_log(LOG_WARNING, "cannot restore the queue: %s", kg_error_message());
    for (restored *job; (job = restoring); free(job)) {
        restoring = job->next;
        kg_queue_restore(job->subject, job->uses, job->is_repeat);
        kg_subject_release(job->subject);
    }
    ledger.restored();
}

void kg_ledger_restore(void (*done)(void)) {
    static kg_errand errand = {.run = read_rows, .done = rows_read};
    ledger.restored = done;
    kg_lane_send(&kg_chore_lane, &errand, NULL);
}
