/* A line on a terminal that follows the daemon's search while the caller waits for it. */
#ifndef KG_CLIENT_RUN_PROGRESS_H
#define KG_CLIENT_RUN_PROGRESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *socket;
    size_t done, total; /* problems */
    double budget_seconds;
    bool shown;
    atomic_bool stop;
    pthread_t thread;
} kg_run_progress;

/* Shows nothing unless standard error is a terminal. */
void kg_run_progress_start(kg_run_progress *progress);
void kg_run_progress_stop(kg_run_progress *progress);

#endif
