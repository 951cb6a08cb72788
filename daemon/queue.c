#include "core/util.h"
#include "daemon/ahead.h"
#include "daemon/changes.h"
#include "daemon/interest.h"
#include "daemon/job.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MAX_ACTIVE = 4096,
    MAX_SINGLE_USE = 64, /* queued subjects that were asked for once and that nobody waits for */
    MAX_LINGERING = 8192,
    MAX_ROUNDS = 8,
    PAUSE_SECONDS = 30 /* before a second round; it doubles with each */
};

static struct {
    kg_job *by_id, *active, *lingering; /* the oldest first */
    int active_count, lingering_count, single_use_count;
    int64_t last_number;
    uint64_t last_turn;
} queue;

const kg_job *kg_queue_jobs(void) {
    return queue.active;
}

static void free_job(kg_job *job) {
    HASH_DEL(queue.by_id, job);
    kg_subject_release(job->subject);
    free(job->error);
    free(job);
}

kg_job *kg_queue_find(const kg_id *id) {
    kg_job *job;
    HASH_FIND(hh, queue.by_id, id, sizeof *id, job);
    return job;
}

/* Those that the ledger has yet to write stay. */
static void forget_oldest(void) {
    for (kg_job *job = queue.lingering, *next; job && queue.lingering_count >= MAX_LINGERING;
         job = next) {
        next = job->next;
        if (job->changed)
            continue;
        DL_DELETE(queue.lingering, job);
        queue.lingering_count--;
        free_job(job);
    }
}

static kg_job *job_for(kg_subject *subject) {
    kg_job *job = kg_queue_find(&subject->id);
    if (job)
        return job;
    forget_oldest();
    job = kg_allocate(sizeof *job);
    job->subject = kg_subject_hold(subject);
    job->state = KG_SEEN;
    HASH_ADD_KEYPTR(hh, queue.by_id, &subject->id, sizeof subject->id, job);
    DL_APPEND(queue.lingering, job);
    queue.lingering_count++;
    return job;
}

static void set_uses(kg_job *job, int64_t uses) {
    if (kg_job_is_active(job)) {
        queue.single_use_count += (uses == 1) - (job->uses == 1);
        kg_ledger_note(job);
    }
    job->uses = kg_min(uses, KG_JSON_MAX_INTEGER);
}

static void set_error(kg_job *job, const char *error) {
    free(job->error);
    job->error = kg_format("%s", error);
}

static void retire(kg_job *job, kg_job_state state) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it does not know that this is listed
    DL_DELETE(queue.active, job);
    DL_APPEND(queue.lingering, job);
    queue.active_count--;
    queue.lingering_count++;
    queue.single_use_count -= job->uses == 1;
    job->state = state;
    kg_ledger_note(job);
}

/* Drops the least used job that nobody waits for, unless it is used as much as `uses`. */
static bool make_room(int64_t uses) {
    kg_job *least = NULL;
    for (kg_job *job = queue.active; job && uses > 1; job = job->next)
        if (job->state == KG_QUEUED && !job->waiters && job->uses < (least ? least->uses : uses))
            least = job;
    if (least)
        retire(least, KG_SEEN);
    return least != NULL;
}

static bool enqueue(kg_job *job, int64_t claim) {
    if (queue.active_count == MAX_ACTIVE && !make_room(claim))
        return false;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): as in retire
    DL_DELETE(queue.lingering, job);
    DL_APPEND(queue.active, job);
    queue.lingering_count--;
    queue.active_count++;
    queue.single_use_count += job->uses == 1;
    job->state = KG_QUEUED;
    job->number = ++queue.last_number;
    kg_ledger_note(job);
    return true;
}

/* When the least recently served of its waiting clients last had a job started. */
static uint64_t turn_of(const kg_job *job) {
    uint64_t turn = UINT64_MAX;
    for (const kg_waiter *waiter = job->waiters; waiter; waiter = waiter->next)
        if (!waiter->watching && kg_call_peer(waiter->call)->last_turn < turn)
            turn = kg_call_peer(waiter->call)->last_turn;
    return turn;
}

/* Waiting clients by turns, then the untuned by use, then repeats; the older of two that tie. */
static bool goes_before(const kg_job *job, const kg_job *older) {
    uint64_t turn = turn_of(job), older_turn = turn_of(older);
    if (turn != older_turn)
        return turn < older_turn;
    if (!job->waiting && job->is_repeat != older->is_repeat)
        return older->is_repeat;
    return job->uses > older->uses;
}

/* A result holds for a model of device, so any idle one of that model may take the job, unless
 * the one that was asked for is idle too. */
static bool can_run_on(const kg_job *job, const kg_site *site) {
    const kg_site *home = job->subject->site;
    return home == site || (home->job && !job->home_only && strcmp(home->model, site->model) == 0);
}

static bool is_ready(const kg_job *job, double now) {
    return job->state == KG_QUEUED && (job->waiting || job->not_before <= now);
}

static void job_ended(kg_errand *errand, kgen_status status);

static bool start_next(kg_site *site) {
    double now = kg_now();
    kg_job *best = NULL;
    for (kg_job *job = queue.active; job; job = job->next)
        if (is_ready(job, now) && can_run_on(job, site) && (!best || goes_before(job, best)))
            best = job;
    if (!best || (site->preparations && !best->waiting))
        return false;
    queue.last_turn++;
    for (kg_waiter *waiter = best->waiters; waiter; waiter = waiter->next)
        kg_call_peer(waiter->call)->last_turn = queue.last_turn;
    kg_job_start(best, site, job_ended);
    return true;
}

void kg_queue_dispatch(void) {
    if (kg_daemon_stopping)
        return;
    kg_site *site;
    for (int i = 0; (site = kg_site_at(i)); i++)
        if (!site->job && start_next(site))
            i = -1; /* those passed over may now take what was meant for this one */
    for (int i = 0; (site = kg_site_at(i)); i++) {
        site->urgent = site->job && site->job->waiting;
        kg_ahead_resume(site);
    }
    kg_ledger_save();
}

/* Sends one background search back to the queue. Its trials are stored, so little is lost. */
static void make_way_for(const kg_job *job) {
    kg_site *site;
    for (int i = 0; job->state == KG_QUEUED && (site = kg_site_at(i)); i++)
        if (site->job && can_run_on(job, site) && !site->job->waiting &&
            site->job->stop_as == KG_RUNNING) {
            site->job->stop_as = KG_QUEUED;
            return;
        }
}

static void put_off(kg_job *job) {
    job->not_before = kg_now() + (PAUSE_SECONDS << kg_min(job->rounds++, MAX_ROUNDS));
}

static void cancel(kg_job *job) {
    set_error(job, "the tuning job was cancelled");
    put_off(job);
    retire(job, KG_CANCELLED);
    kg_job_answer_waiters(job, NULL, KGEN_CANCELLED);
}

static void job_succeeded(kg_job *job) {
    kg_answer *answer = job->answer;
    const kg_subject *subject = job->subject;
    job->answer = NULL;
    kg_daemon_counters.tunings += job->searched;
    if (job->searched)
        kg_ahead_add(job->subject);
    kg_interests_announce(&subject->id, answer->edition);
    kg_changes_apply(&subject->id);
    retire(job, KG_DONE);
    kg_job_answer_waiters(job, answer, KGEN_OK);
    job->is_repeat = answer->unfinished;
    if (answer->unfinished || !answer->tuned)
        put_off(job);
    if (answer->unfinished && job->rounds < MAX_ROUNDS)
        enqueue(job, 0);
    free(answer);
}

static void job_ended(kg_errand *errand, kgen_status status) {
    kg_job *job = (kg_job *)errand;
    job->site->job = NULL;
    if (status == KGEN_OK && !job->answer->tuned && job->began_unwaited && job->waiting &&
        job->stop_as != KG_CANCELLED) {
        /* What is too large for the background may not be for a client that waits. */
        free(job->answer);
        job->answer = NULL;
        job->state = KG_QUEUED;
    } else if (status == KGEN_OK) {
        job_succeeded(job);
    } else if (job->stop_as == KG_CANCELLED) {
        cancel(job);
    } else if (job->stop_as == KG_QUEUED || kg_daemon_stopping) {
        job->state = KG_QUEUED;
    } else if (job->site != job->subject->site) {
        job->state = KG_QUEUED;
        job->home_only = true; /* the device that stood in may be the one at fault */
    } else {
        set_error(job, kg_error_message());
        kg_log(LOG_WARNING, "cannot tune %s on %s: %s", job->subject->key.problem,
               job->site->ordinal, job->error);
        kg_daemon_counters.failures++;
        put_off(job);
        retire(job, KG_FAILED);
        kg_job_answer_waiters(job, NULL, status);
    }
    kg_queue_dispatch();
}

static void enqueue_unwaited(kg_job *job, bool is_repeat) {
    job->is_repeat = is_repeat;
    if (is_repeat)
        put_off(job); /* whoever asked, or started the daemon, is about to use the device */
    if (enqueue(job, job->uses))
        kg_queue_dispatch();
}

void kg_queue_note_use(kg_subject *subject, int64_t uses, bool is_repeat) {
    kg_job *job = job_for(subject);
    set_uses(job, job->uses + uses);
    if (!kg_job_is_active(job) && job->not_before <= kg_now() &&
        (job->uses > 1 || queue.single_use_count < MAX_SINGLE_USE))
        enqueue_unwaited(job, is_repeat);
}

/* The row may be one that this daemon wrote itself, for a request that came early. */
void kg_queue_restore(kg_subject *subject, int64_t uses, bool is_repeat) {
    kg_job *job = job_for(subject);
    set_uses(job, kg_max(job->uses, uses));
    if (!kg_job_is_active(job))
        enqueue_unwaited(job, is_repeat);
}

void kg_queue_wait(kg_call *call, kg_subject *subject, bool notify) {
    kg_job *job = job_for(subject);
    set_uses(job, job->uses + 1);
    if (!kg_job_is_active(job) && !enqueue(job, INT64_MAX)) {
        kg_call_fail(call, kg_fail(KGEN_LIMIT, "the queue is at its limit of %d jobs", MAX_ACTIVE));
        return;
    }
    bool first = job->waiting == 0;
    kg_job_add_waiter(job, (kg_waiter){.call = call, .notify = notify});
    kg_queue_dispatch();
    if (first)
        make_way_for(job);
}

/* Answers the call where there is no such job, or it has ended. */
static kg_job *find_active(kg_call *call, int64_t number) {
    kg_job *job = queue.by_id;
    while (job && job->number != number)
        job = job->hh.next;
    if (job && kg_job_is_active(job))
        return job;
    if (job)
        kg_call_reply_json(call, kg_job_to_json(job));
    else
        kg_call_fail(call, kg_fail(KGEN_NOT_FOUND, "there is no job %lld", (long long)number));
    return NULL;
}

void kg_queue_watch(kg_call *call, int64_t number) {
    kg_job *job = find_active(call, number);
    if (job)
        kg_job_add_waiter(job, (kg_waiter){.call = call, .watching = true});
}

void kg_queue_cancel(kg_call *call, int64_t number) {
    kg_job *job = find_active(call, number);
    if (!job)
        return;
    kg_job_add_waiter(job, (kg_waiter){.call = call, .watching = true});
    if (job->state == KG_RUNNING)
        job->stop_as = KG_CANCELLED;
    else
        cancel(job);
    kg_ledger_save();
}

bool kg_queue_is_busy(void) {
    double now = kg_now();
    for (const kg_job *job = queue.active; job; job = job->next)
        if (job->state == KG_RUNNING || is_ready(job, now))
            return true;
    const kg_site *site;
    for (int i = 0; (site = kg_site_at(i)); i++)
        if (site->preparations)
            return true;
    return false;
}

void kg_queue_tick(void) {
    for (kg_job *job = queue.active; job; job = job->next)
        kg_job_tend_waiters(job);
    kg_queue_dispatch();
}

void kg_queue_stop(void) {
    for (kg_job *job = queue.active; job; job = job->next) {
        set_error(job, "the daemon is stopping");
        kg_job_answer_waiters(job, NULL, KGEN_CONNECTION);
    }
}

void kg_queue_free(void) {
    kg_site *site;
    for (int i = 0; (site = kg_site_at(i)); i++)
        kg_ahead_clear(site);
    while (queue.by_id)
        free_job(queue.by_id);
    queue.active = queue.lingering = NULL;
}
