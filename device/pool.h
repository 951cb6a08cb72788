/* Threads that run a launch's parts. Several threads may launch at once, and so may a forked
 * child, which gets threads of its own. */
#ifndef KG_DEVICE_POOL_H
#define KG_DEVICE_POOL_H

#include <pthreadpool.h>
#include <stdatomic.h>

/* All zero, but for `threads`, is a pool that has not started. */
typedef struct {
    int threads;
    /* The two name a process by its kg_fork_generation, so a fork voids both. */
    atomic_uint held_by;
    unsigned started_by;
    pthreadpool_t workers;
} kg_pool;

/* Starts the threads now, so that no launch has to. */
void kg_pool_start(kg_pool *pool);
void kg_pool_stop(kg_pool *pool);

void kg_pool_run(kg_pool *pool, pthreadpool_task_1d_t task, void *closure, size_t parts);

/* Never 0, and higher in a forked child than in its parent. Cheaper than getpid. */
unsigned kg_fork_generation(void);

#endif
