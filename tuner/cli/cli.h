/* kgen-tune: what its commands share. */
#ifndef KG_TUNER_CLI_CLI_H
#define KG_TUNER_CLI_CLI_H

#include "db/transfer.h"
#include "tuner/cli/describe.h"
#include "tuner/tuner.h"
#include "tuner/workload/workload.h"

/* The command line. A command sees only the options that it lists in main.c. */
typedef struct {
    char **arguments;
    int argument_count;
    const char *db, *socket, *out, *target, *config;
    const char *device; /* devices to use, or text to find in a stored result's device model */
    kg_filter filter;
    kg_dialect dialect;
    double budget;
    int threads, shard, shards;
    bool json, cold, again, counts, generic, dry_run, all;
} kg_options;

/* A command that carries on after a failure has said why, and fails at its end with a count. */
kgen_status kg_run_command(const kg_options *options);
kgen_status kg_problems_command(const kg_options *options);
kgen_status kg_emit_command(const kg_options *options);
kgen_status kg_prepare_command(const kg_options *options);
kgen_status kg_list_command(const kg_options *options);
kgen_status kg_export_command(const kg_options *options);
kgen_status kg_import_command(const kg_options *options);
kgen_status kg_remove_command(const kg_options *options);
kgen_status kg_report_command(const kg_options *options);
kgen_status kg_devices_command(const kg_options *options);
kgen_status kg_status_command(const kg_options *options);
kgen_status kg_watch_command(const kg_options *options);
kgen_status kg_cancel_command(const kg_options *options);

/* problems.c. Reads the files named; with shards, only this one, the costliest first. A file
 * that cannot be read is reported and counted as refused; the others still count. */
kgen_status kg_read_arguments(const kg_options *options, kg_workload *workload);

/* The outcome of a command that went through a workload. */
kgen_status kg_conclude(const kg_workload *workload, size_t failed);

/* Says on standard error that a problem failed, and this thread's reason. */
void kg_warn_failed(const kg_problem *problem);

/* schedule.c. Adds the problems of one shard to `part`, the costliest first. */
kgen_status kg_schedule(const kg_workload *whole, int shard, int shards, kg_workload *part);

/* devices.c. The devices that --device names: one, a list with commas, or "all". */
kgen_status kg_choose_devices(const kg_options *options, kg_target targets[KG_MAX_DEVICES],
                              int *count);

/* results.c. Opens a database to read it, never making one at a mistyped path, nor passing off what
 * is left of a damaged one as the whole. */
kgen_status kg_open_existing(const kg_options *options, kg_db **db);
cJSON *kg_result_to_json(const kg_problem *problem, const kg_winner *winner);
/* "(cold) " and the like, or nothing. */
kg_phrase kg_result_caveats(const kg_winner *winner);
void kg_print_result_heading(int width);
void kg_print_result(int width, const kg_problem *problem, const kg_winner *winner);

/* progress.c. One line on standard error, where that is a terminal; else these do nothing. */
bool kg_progress_is_shown(void);
void kg_progress_draw(double fraction, const char *text);
void kg_progress_clear(void);

int kg_terminal_columns(int descriptor);

/* From now on SIGINT and SIGTERM only make kg_interrupted true. A second one ends the process. */
void kg_catch_interrupts(void);
bool kg_interrupted(void);

#endif
