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

/* `db` stays the caller's. The first tuner of a process for a kind of device asks a worker for the
 * compiler's name; a missing compiler is no failure until something must be compiled. A tuner may
 * move between threads. */
kgen_status kg_tuner_open(const kg_target *target, kg_db *db, kg_tuner **tuner);
void kg_tuner_close(kg_tuner *tuner);

/* Stops the workers, which frees their memory; the next call starts new ones. */
void kg_tuner_rest(kg_tuner *tuner);

/* The generator and the compiler; empty while no compiler has been found. */
const char *kg_tuner_toolchain(const kg_tuner *tuner);

/* Whether a stored winner can be served as it is: it has a plan, and either this toolchain or no
 * compiler to rebuild it with. */
bool kg_tuner_can_serve(const kg_tuner *tuner, const kg_winner *winner);

/* What is left to do for a key. */
typedef enum {
    KG_SETTLED,
    KG_PROVISIONAL, /* timed on a busy device: tune with `again` once it is idle */
    KG_UNSETTLED    /* not tuned, tuned by another toolchain, or with rivals: tune */
} kg_standing;

/* `winner` is the stored one, or NULL. */
kgen_status kg_tuner_standing(kg_tuner *tuner, const kg_winner *winner, kg_standing *standing);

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
    double budget_seconds; /* wall clock, for the whole of kg_tuner_tune; 0 for the default */
    bool cold;             /* time with cold caches */
    bool again;            /* search even where a tuned winner is stored */
    bool frozen;           /* answer a miss by the cost model alone */
    /* Yield to the application: lowest priority, a share of the device's time, a memory cap.
     * Read afresh for every step, so `watch` may change it. */
    bool background;
    double background_share;   /* of the device's time; 0 for a half */
    int64_t background_memory; /* bytes; 0 for an eighth of the device's, up to 2 GiB */
    int nice;      /* outside the background, the workers' nice value; read afresh too */
    int compilers; /* at once; 0 for one per CPU, up to 16 */
    uint64_t seed;
    /* Called at least ten times a second, if not NULL; false cancels the call. */
    bool (*watch)(const kg_progress *progress, void *context);
    void *context;
} kg_tune_options;

/* The three calls below give a verified kernel whose code is in the store. The caller frees it.
 *
 * Lookup starts no worker and writes nothing. It gives the stored winner, or else the likeliest
 * shape-generic kernel already built, or else fails with KGEN_NOT_FOUND. */
kgen_status kg_tuner_lookup(kg_tuner *tuner, const kg_problem *problem,
                            const kg_tune_options *options, kg_winner **winner);

/* Like lookup, but compiles where it must, with no search: it rebuilds a winner that is imported
 * or from another toolchain, or builds the model's first choice. The budget does not apply. */
kgen_status kg_tuner_answer(kg_tuner *tuner, const kg_problem *problem,
                            const kg_tune_options *options, kg_winner **winner);

/* The tuned winner: the stored one, or else the best that a search finds and stores. A problem too
 * large to tune fails with KGEN_LIMIT (for the budget or the cap) or KGEN_NO_MEMORY; it still has
 * an answer. */
kgen_status kg_tuner_tune(kg_tuner *tuner, const kg_problem *problem,
                          const kg_tune_options *options, kg_winner **winner);

/* Builds what lookup needs to answer other sizes of this problem well: shape-generic kernels for
 * small and large sizes, and one from its tuned winner. It costs some milliseconds where all are
 * there, and a few seconds where none is. The budget does not apply. */
kgen_status kg_tuner_prepare(kg_tuner *tuner, const kg_problem *problem,
                             const kg_tune_options *options);

/* One problem of each common family, from 0, for preparing ahead of time; false after the last. */
bool kg_common_family(int position, kg_problem *problem);

#endif
