/* Inside the tuner: one call's problem, clock and workers. */
#ifndef KG_TUNER_JOB_H
#define KG_TUNER_JOB_H

#include "tuner/tuner.h"
#include "tuner/worker/worker.h"

struct kg_tuner {
    kg_target target;
    char model[KG_MODEL_SIZE];
    kg_db *db;
    struct kg_toolchain *toolchain;
    struct kg_generic_note *notes;
    kg_tuner_counters counters;
    kg_worker workers[KG_MAX_WORKERS]; /* the first runs kernels, and the rest compile */
};

/* Asks again for a compiler that was missing, and fails with the cause if it still is. */
kgen_status kg_tuner_need_compiler(kg_tuner *tuner);

/* Whether a key's stored winner (NULL: none) is other than a search's result on this toolchain. */
bool kg_tuner_needs_search(const kg_tuner *tuner, const kg_winner *winner);

typedef struct {
    kg_tuner *tuner;
    const kg_problem *problem;
    const kg_tune_options *options;
    kg_key key;
    double started, deadline;
    bool cancelled;
    double patience;                 /* for a turn on the device */
    double compile_limit, run_limit; /* seconds after which work counts as hung */
    double slowest_compile;
    bool adapts; /* whether the compile limit follows the slowest compile */
    bool holds_operands;
    double rest_until;
    kg_progress progress;
} kg_job;

/* A job starts with no deadline, and with the limits and patience of a first answer. */
kgen_status kg_job_begin(kg_job *job, kg_tuner *tuner, const kg_problem *problem,
                         const kg_tune_options *options);

/* Stops any work left over and frees the operands. Keeps the error message. */
void kg_job_end(kg_job *job);

/* Whether the job was cancelled or is past its deadline. */
bool kg_job_is_over(const kg_job *job);

/* Whether a failure says nothing of the tiling, so that trying another is pointless. */
bool kg_job_must_stop(const kg_job *job, kgen_status status);

int kg_job_compilers(const kg_job *job);

/* The share of the device's time that the job may use. */
double kg_job_share(const kg_job *job);

/* A tiling on its way to code. */
typedef struct {
    kg_tiling tiling;
    kg_plan plan;
    kg_bytes code;
    kg_worker *compiler; /* while it is being compiled */
} kg_build;

/* Hands a kernel to a compiler. No more than kg_job_compilers may be unfinished at once. */
kgen_status kg_build_start(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                           kg_build *build);
kgen_status kg_build_finish(kg_job *job, kg_build *build);

/* Both of the above. */
kgen_status kg_build_now(kg_job *job, const kg_task *task, const kg_tiling *tiling,
                         kg_build *build);
void kg_build_free(kg_build *build);

/* Waits until a build's compiler has replied, or where that is NULL, every compiler. */
kgen_status kg_job_await_compilers(kg_job *job, const kg_build *only);

/* `seconds` (may be NULL) is how long it took. */
kgen_status kg_job_verify(kg_job *job, const kg_problem *problem, const kg_plan *plan,
                          const kg_bytes *code, double *seconds);

typedef struct {
    double time_us;
    double seconds; /* that measuring took */
    bool busy;
} kg_timing;

kgen_status kg_job_time(kg_job *job, const kg_build *build, int samples, double give_up_us,
                        kg_timing *timing);

/* A low guess at the seconds that verifying a kernel takes, given the cost model's time. */
double kg_verify_seconds(const kg_target *target, const kg_problem *problem, double estimate_us);

/* Completes a winner from `facts` (its flags and times), and stores it unless `code` is NULL. */
kgen_status kg_job_winner(kg_job *job, const kg_tiling *tiling, const kg_plan *plan,
                          const kg_bytes *code, kg_winner facts, kg_winner **winner);

kgen_status kg_config_text(const kg_tiling *tiling, char **config);

/* Fails unless the text is a tiling that fits the task. */
kgen_status kg_config_parse(const kg_task *task, const char *config, kg_tiling *tiling);

#endif
