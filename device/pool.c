#include "device/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

static unsigned generation = 1;

static void count_fork(void) {
    generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

unsigned kg_fork_generation(void) {
    return generation;
}

static bool try_hold(kg_pool *pool) {
    unsigned holder = atomic_load_explicit(&pool->held_by, memory_order_relaxed);
    return holder != generation &&
           atomic_compare_exchange_strong(&pool->held_by, &holder, generation);
}

static void let_go(kg_pool *pool) {
    atomic_store_explicit(&pool->held_by, 0, memory_order_release);
}

/* A parent's pool is abandoned, since destroying it would wait for threads that are not here.
 * Where creation fails, pthreadpool takes the NULL as a pool of one. */
static void start_workers(kg_pool *pool) {
    if (pool->started_by == generation)
        return;
    sigset_t all, before; /* the application's signals are for its own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pool->workers = pthreadpool_create((size_t)pool->threads);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pool->started_by = generation;
}

void kg_pool_start(kg_pool *pool) {
    if (!try_hold(pool))
        return;
    start_workers(pool);
    let_go(pool);
}

void kg_pool_stop(kg_pool *pool) {
    if (pool->started_by == generation)
        pthreadpool_destroy(pool->workers);
}

typedef struct {
    pthreadpool_task_1d_t task;
    void *closure;
    size_t first;
} later_parts;

/* ThreadSanitizer cannot see the futexes by which pthreadpool hands `closure` over. */
__attribute__((no_sanitize("thread"))) static void run_later_part(void *closure, size_t part) {
    const later_parts *rest = closure;
    rest->task(rest->closure, rest->first + part);
}

/* While another launch has the workers, the caller gets on with its own parts. */
void kg_pool_run(kg_pool *pool, pthreadpool_task_1d_t task, void *closure, size_t parts) {
    for (size_t part = 0; part < parts; part++) {
        if (try_hold(pool)) {
            start_workers(pool);
            pthreadpool_parallelize_1d(pool->workers, run_later_part,
                                       &(later_parts){task, closure, part}, parts - part, 0);
            let_go(pool);
            return;
        }
        task(closure, part);
    }
}
