#include "daemon/ahead.h"

#include "daemon/job.h"
#include "daemon/work.h"

#include <stdlib.h>
#include <utlist.h>

enum { MAX_PREPARATIONS = 256 };

typedef struct kg_preparation {
    kg_errand errand;
    kg_subject *subject;
    struct kg_preparation *next;
} kg_preparation;

void kg_ahead_add(kg_subject *subject) {
    kg_preparation *added;
    int count;
    LL_COUNT(subject->site->preparations, added, count);
    if (count == MAX_PREPARATIONS)
        return;
    added = kg_allocate(sizeof *added);
    added->subject = kg_subject_hold(subject);
    LL_APPEND(subject->site->preparations, added);
}

static void drop_first(kg_site *site) {
    kg_preparation *first = site->preparations;
    site->preparations = first->next;
    kg_subject_release(first->subject);
    free(first);
}

void kg_ahead_clear(kg_site *site) {
    while (site->preparations)
        drop_first(site);
}

static bool may_go_on(const kg_progress *progress, void *site) {
    (void)progress;
    return !((kg_site *)site)->urgent && !kg_daemon_stopping;
}

static kgen_status prepare(kg_errand *errand, kg_lane *lane) {
    const kg_subject *subject = ((kg_preparation *)errand)->subject;
    kg_tune_options options = {.background = true, .watch = may_go_on, .context = subject->site};
    return kg_work_prepare(subject, lane, &options);
}

static void prepared(kg_errand *errand, kgen_status status) {
    const kg_subject *subject = ((kg_preparation *)errand)->subject;
    if (status != KGEN_OK && status != KGEN_CANCELLED && !kg_daemon_stopping)
        kg_log(LOG_NOTICE, "cannot build generic kernels for %s: %s", subject->key.problem,
               kg_error_message());
    if (status != KGEN_CANCELLED)
        drop_first(subject->site);
    kg_queue_dispatch();
}

void kg_ahead_resume(kg_site *site) {
    if (!site->preparations || site->urgent || site->ahead.errands > 0)
        return;
    site->preparations->errand = (kg_errand){.run = prepare, .done = prepared};
    kg_lane_send(&site->ahead, &site->preparations->errand, NULL);
}
