#include "daemon/lane.h"

#include "core/util.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define REST_AFTER_NS UINT64_C(5000000000)
#define ROUND_SECONDS 300e-6

enum { WAKE_AFTER = 32, LONG_SLICE_NS = 10000000 };

static struct {
    kg_lane *all;
    uv_async_t signal;
    uv_mutex_t mutex;
    kg_errand *finished;
} lanes;

kgen_status kg_lane_db(kg_lane *lane, kg_db **db) {
    if (!lane->db) {
        KG_TRY(kg_db_open(kg_daemon_settings.database, &lane->db));
        kg_db_stop_on(lane->db, &kg_daemon_stopping);
    }
    *db = lane->db;
    return KGEN_OK;
}

kgen_status kg_lane_tuner(kg_lane *lane, const kg_target *target, kg_tuner **tuner) {
    char model[KG_MODEL_SIZE];
    kg_target_model(target, model);
    int at = 0;
    while (at < KG_LANE_TUNERS - 1 && strcmp(lane->tuners[at].model, model) != 0)
        at++;
    struct kg_lane_tuner found = lane->tuners[at];
    if (!found.tuner || strcmp(found.model, model) != 0) {
        kg_db *db;
        kg_tuner *oldest = found.tuner;
        found = (struct kg_lane_tuner){0};
        memcpy(found.model, model, sizeof model);
        KG_TRY(kg_lane_db(lane, &db));
        KG_TRY(kg_tuner_open(target, db, &found.tuner));
        if (oldest)
            kg_tuner_close(oldest);
    }
    memmove(&lane->tuners[1], &lane->tuners[0], at * sizeof found);
    lane->tuners[0] = found;
    *tuner = found.tuner;
    return KGEN_OK;
}

static void count_work(kg_lane *lane) {
    struct kg_lane_tuner *latest = &lane->tuners[0];
    kg_counters *counters = &kg_daemon_counters;
    if (!latest->tuner)
        return;
    kg_tuner_counters now = kg_tuner_count(latest->tuner);
    if (now.compiles != latest->counted.compiles)
        *(lane->works_ahead ? &counters->compiles_ahead : &counters->compiles) +=
            now.compiles - latest->counted.compiles;
    if (now.evaluations != latest->counted.evaluations)
        counters->evaluations += now.evaluations - latest->counted.evaluations;
    latest->counted = now;
}

static void each_tuner(kg_lane *lane, void (*act)(kg_tuner *)) {
    for (int i = 0; i < KG_LANE_TUNERS && lane->tuners[i].tuner; i++)
        act(lane->tuners[i].tuner);
}

/* False once the daemon is stopping and none is left. An idle lane lets its workers go. */
static bool await_errands(kg_lane *lane) {
    uv_mutex_lock(&lane->mutex);
    for (bool rested = false; !lane->queue && !kg_daemon_stopping;) {
        if (rested) {
            uv_cond_wait(&lane->wake, &lane->mutex);
        } else if (uv_cond_timedwait(&lane->wake, &lane->mutex, REST_AFTER_NS) != 0) {
            uv_mutex_unlock(&lane->mutex);
            each_tuner(lane, kg_tuner_rest);
            rested = true;
            uv_mutex_lock(&lane->mutex);
        }
    }
    lane->round++;
    bool any = lane->queue != NULL;
    uv_mutex_unlock(&lane->mutex);
    return any;
}

/* NULL where the next came after this round's view of the database was taken. */
static kg_errand *take_errand(kg_lane *lane) {
    uv_mutex_lock(&lane->mutex);
    kg_errand *errand = lane->queue && lane->queue->round < lane->round ? lane->queue : NULL;
    if (errand) {
        DL_DELETE(lane->queue, errand);
        lane->rank = errand->rank;
    }
    uv_mutex_unlock(&lane->mutex);
    return errand;
}

static void set_outcome(kg_errand *errand, kgen_status status) {
    /* Clients answer this status by asking the next daemon. */
    if (status != KGEN_OK && kg_daemon_stopping)
        status = kg_fail(KGEN_CONNECTION, "the daemon is stopping");
    errand->status = status;
    errand->error = status == KGEN_OK ? NULL : kg_format("%s", kg_error_message());
}

static void hand_back(kg_errand *errands) {
    uv_mutex_lock(&lanes.mutex);
    DL_CONCAT(lanes.finished, errands);
    uv_mutex_unlock(&lanes.mutex);
    uv_async_send(&lanes.signal);
}

/* Locking the database and waking the loop cost more than a lookup, so several share them. */
static void run_round(kg_lane *lane) {
    bool shared = lane->only_reads && lane->db && kg_db_begin_reads(lane->db) == KGEN_OK;
    double end = shared ? kg_now() + ROUND_SECONDS : 0;
    kg_errand *finished = NULL;
    for (kg_errand *errand; (!finished || kg_now() < end) && (errand = take_errand(lane));) {
        set_outcome(errand, kg_daemon_stopping ? KGEN_CANCELLED : errand->run(errand, lane));
        count_work(lane);
        DL_APPEND(finished, errand);
    }
    if (shared)
        kg_db_end_reads(lane->db);
    hand_back(finished);
}

/* Since Linux 6.12 a thread that wakes preempts one with a longer time slice, and otherwise waits
 * for the slice to end. So a long slice, which workers inherit, makes tuning delay lookups less,
 * and costs it none of its share. Older kernels ignore it. */
static void give_way_to_wakers(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0}; /* sched_attr, which glibc declares only from 2.41 */
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = LONG_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void run_lane(void *argument) {
    kg_lane *lane = argument;
    if (lane->computes)
        give_way_to_wakers();
    while (await_errands(lane))
        run_round(lane);
    each_tuner(lane, kg_tuner_close);
    kg_db_close(lane->db);
}

static void collect(uv_async_t *signal) {
    (void)signal;
    uv_mutex_lock(&lanes.mutex);
    kg_errand *errand = lanes.finished;
    lanes.finished = NULL;
    uv_mutex_unlock(&lanes.mutex);
    for (kg_errand *next; errand; errand = next) {
        next = errand->next;
        errand->lane->errands--;
        if (errand->error)
            kg_error_set("%s", errand->error);
        free(errand->error);
        errand->done(errand, errand->status);
    }
}

static kgen_status start_lane(kg_lane *lane) {
    uv_mutex_init(&lane->mutex);
    uv_cond_init(&lane->wake);
    int failure = uv_thread_create(&lane->thread, run_lane, lane);
    if (failure != 0)
        return kg_fail(KGEN_SYSTEM, "cannot start a thread: %s", uv_strerror(failure));
    lane->started = true;
    LL_PREPEND(lanes.all, lane);
    return KGEN_OK;
}

void kg_lane_send(kg_lane *lane, kg_errand *errand, kg_peer *peer) {
    errand->lane = lane;
    lane->errands++;
    kgen_status status = kg_daemon_stopping ? KGEN_CANCELLED
                         : lane->started    ? KGEN_OK
                                            : start_lane(lane);
    if (status != KGEN_OK) {
        kg_errand *refused = NULL;
        set_outcome(errand, status);
        DL_APPEND(refused, errand);
        hand_back(refused);
        return;
    }
    uv_mutex_lock(&lane->mutex);
    /* A peer's nth unanswered request goes in the nth round from now. */
    errand->rank = lane->rank + (peer ? peer->load : 0);
    kg_errand *before = lane->queue ? lane->queue->prev : NULL;
    while (before && before->rank > errand->rank)
        before = before == lane->queue ? NULL : before->prev;
    DL_APPEND_ELEM(lane->queue, before, errand);
    errand->round = lane->round;
    uv_mutex_unlock(&lane->mutex);
    if (++lane->unannounced == WAKE_AFTER)
        kg_lanes_wake();
}

void kg_lanes_wake(void) {
    for (kg_lane *lane = lanes.all; lane; lane = lane->next) {
        if (lane->unannounced > 0)
            uv_cond_signal(&lane->wake);
        lane->unannounced = 0;
    }
}

void kg_lanes_start(uv_loop_t *loop) {
    uv_mutex_init(&lanes.mutex);
    uv_async_init(loop, &lanes.signal, collect);
}

void kg_lanes_stop(void) {
    for (kg_lane *lane = lanes.all; lane; lane = lane->next) {
        uv_mutex_lock(&lane->mutex);
        uv_cond_signal(&lane->wake);
        uv_mutex_unlock(&lane->mutex);
    }
    for (kg_lane *lane = lanes.all; lane; lane = lane->next)
        uv_thread_join(&lane->thread);
    while (lanes.finished)
        collect(NULL);
    uv_close((uv_handle_t *)&lanes.signal, NULL);
}
