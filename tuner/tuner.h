/* The tuner that kgend and kgen-tune share. Its calls block; compilers and kernels run in worker
 * processes, so this process never loads a vendor library. One thread at a time per kg_tuner. */
#ifndef KG_TUNER_TUNER_H
#define KG_TUNER_TUNER_H

#include "db/db.h"
#include "device/compile.h"
#include "device/testbed.h"
#include "kernels/kernels.h"

#define KG_DEFAULT_BUDGET_SECONDS 10.0

typedef struct kg_tuner kg_tuner;

/* Workers are this same program, run again. Every main that uses a tuner calls this first: in a
 * worker it serves requests and exits, and elsewhere it returns at once. */
void kg_worker_enter(int argc, char **argv);

/* kg_device_enumerate, in a worker. */
kgen_status kg_probe_devices(kg_target targets[KG_MAX_DEVICES], int *count);

/* Describes the device that kg_device_open would open, in a worker. */
kgen_status kg_probe_device(const char *name, int threads, kg_target *target);

/* kg_compile, in a worker. */
kgen_status kg_compile_isolated(const kg_target *target, const kg_kernel *kernel, kg_bytes *code,
                                kg_resources *resources);

/* `db` stays the caller's. Workers start when first needed. */
kgen_status kg_tuner_open(const kg_target *target, kg_db *db, kg_tuner **tuner);
void kg_tuner_close(kg_tuner *tuner);

/* Stops the workers, which frees their memory; the next call starts new ones. */
void kg_tuner_rest(kg_tuner *tuner);

/* A stored winner can be served as it is when it has a plan and this toolchain. */
const char *kg_tuner_toolchain(const kg_tuner *tuner);

typedef struct {
    long compiles;    /* compiler runs */
    long evaluations; /* tilings tried in searches, failed ones included */
    long failures;
} kg_tuner_counters;

/* Totals since the tuner was opened. */
kg_tuner_counters kg_tuner_count(const kg_tuner *tuner);

typedef struct {
    double elapsed_seconds;
    long evaluations;
    double best_us; /* 0 until something is timed */
} kg_progress;

typedef struct {
    double budget_seconds; /* wall clock, for the whole of kg_tuner_tune */
    bool cold;             /* time with cold caches */
    bool again;            /* search even where a tuned winner is stored */
    /* Called at least ten times a second, if not NULL; false cancels the call. */
    bool (*watch)(const kg_progress *progress, void *context);
    void *context;
} kg_tune_options;

/* A verified kernel, with no search: the stored winner, rebuilt if it is imported or from another
 * toolchain, or else the model's first choice. Its code is in the store. The caller frees it. */
kgen_status kg_tuner_answer(kg_tuner *tuner, const kg_problem *problem,
                            const kg_tune_options *options, kg_winner **winner);

/* The tuned winner: the stored one, or else the best that a search finds and stores. */
kgen_status kg_tuner_tune(kg_tuner *tuner, const kg_problem *problem,
                          const kg_tune_options *options, kg_winner **winner);

#endif
