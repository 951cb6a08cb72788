/* What every part of kgend shares. One thread, the loop, owns all state but what is marked atomic;
 * whatever can block runs on a lane.
 *
 *     peer -> request -> call -> get -> cache | lookup lane | answer lane | job -> tune lane
 */
#ifndef KG_DAEMON_DAEMON_H
#define KG_DAEMON_DAEMON_H

#include "core/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <syslog.h>

typedef struct {
    const char *socket, *database, *group;
    double budget_seconds;
    double idle_seconds; /* 0: never exit */
    bool frozen;
    double started;
} kg_settings;

typedef struct {
    long requests, hits, misses, tunings, failures;
    atomic_long answers; /* gets answered without waiting for a search */
    atomic_long compiles, compiles_ahead, evaluations;
} kg_counters;

extern kg_settings kg_daemon_settings;
extern kg_counters kg_daemon_counters;
extern atomic_bool kg_daemon_stopping;

/* One line on standard error, with its syslog priority where the journal is reading. */
void kg_log(int priority, const char *format, ...) KG_PRINTF(2, 3);

/* Zeroed memory. The daemon's own use is bounded and small and its state is on disk, so when even
 * this fails it logs and exits, to be restarted. */
void *kg_allocate(size_t size) __attribute__((returns_nonnull, malloc));
char *kg_format(const char *format, ...) KG_PRINTF(1, 2) __attribute__((returns_nonnull));
_Noreturn void kg_out_of_memory(void);

#define uthash_fatal(message) kg_out_of_memory()
#include <uthash.h>

/* Each step along a chain is a cache miss, so tables grow sooner than at uthash's 10. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

#endif
