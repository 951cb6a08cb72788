/* Tuning jobs: one for each subject, however many ask. queue.c decides which exist and which runs
 * next, job.c runs and describes one, and ledger.c keeps the queue on disk. */
#ifndef KG_DAEMON_JOB_H
#define KG_DAEMON_JOB_H

#include "daemon/answer.h"
#include "daemon/call.h"

typedef enum { KG_QUEUED, KG_RUNNING, KG_DONE, KG_FAILED, KG_CANCELLED, KG_SEEN } kg_job_state;

/* A request that is answered when a job ends. */
typedef struct kg_waiter {
    kg_call *call;
    bool watching; /* it gets the job and its progress, and not the kernel */
    bool notify;
    struct kg_waiter *prev, *next;
} kg_waiter;

/* Outside the queue a job lingers for a while, to be watched and to remember how it was used. */
typedef struct kg_job {
    kg_errand errand;
    kg_subject *subject;
    int64_t number, uses;
    kg_job_state state;
    bool is_repeat;      /* its subject has a tuned result already */
    bool home_only;      /* no other device of its model may take it */
    bool began_unwaited; /* so under the limits of the background */
    int rounds;          /* searches that left something to do, or failed */
    double not_before;
    kg_waiter *waiters;
    char *error;
    bool changed; /* on the ledger's list */
    struct kg_job *prev, *next, *next_changed;
    UT_hash_handle hh;
    /* Shared with the tune lane while it runs. */
    kg_site *site;
    kg_answer *answer;
    bool searched;
    long answers_at_start;
    kg_tune_options options;
    atomic_int waiting;            /* waiters that are not watching */
    _Atomic(kg_job_state) stop_as; /* anything but KG_RUNNING ends the search */
    atomic_long evaluations;
    _Atomic(double) elapsed_seconds, best_us;
} kg_job;

/* queue.c */

/* Counts a request that was given an untuned or unfinished answer. */
void kg_queue_note_use(kg_subject *subject, int64_t uses, bool is_repeat);
void kg_queue_restore(kg_subject *subject, int64_t uses, bool is_repeat);

/* These answer the call, now or when the job ends. */
void kg_queue_wait(kg_call *call, kg_subject *subject, bool notify);
void kg_queue_watch(kg_call *call, int64_t number);
void kg_queue_cancel(kg_call *call, int64_t number);

kg_job *kg_queue_find(const kg_id *id);

/* Those queued or running, linked by `next`. */
const kg_job *kg_queue_jobs(void);

/* Gives every idle device its next piece of work. */
void kg_queue_dispatch(void);

/* Whether anything is running or could be started. */
bool kg_queue_is_busy(void);
void kg_queue_tick(void);

/* After kg_lanes_stop: refuses every waiter. The ledger's last save goes between the two. */
void kg_queue_stop(void);
void kg_queue_free(void);

/* job.c */

static inline bool kg_job_is_active(const kg_job *job) {
    return job->state == KG_QUEUED || job->state == KG_RUNNING;
}

void kg_job_start(kg_job *job, kg_site *site, void (*done)(kg_errand *, kgen_status));
cJSON *kg_job_to_json(const kg_job *job);
void kg_job_add_waiter(kg_job *job, kg_waiter waiter);

/* Answers every waiter: with `answer`, or where that is NULL with `status` and the job's error. */
void kg_job_answer_waiters(kg_job *job, const kg_answer *answer, kgen_status status);

/* Drops the waiters that have hung up, and sends progress to those who watch. */
void kg_job_tend_waiters(kg_job *job);

/* ledger.c */

void kg_ledger_restore(void (*done)(void));
void kg_ledger_note(kg_job *job);

/* Starts writing what was noted, on a lane. kg_ledger_close writes the rest and waits for it. */
void kg_ledger_save(void);
void kg_ledger_close(void);

#endif
