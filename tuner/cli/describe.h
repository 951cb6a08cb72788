/* Problems, tilings and measurements in a few words, for tables. */
#ifndef KG_TUNER_CLI_DESCRIBE_H
#define KG_TUNER_CLI_DESCRIBE_H

#include "core/problem.h"

/* Returned by value, so that a call can sit among printf's arguments. Long text is cut. */
typedef struct {
    char text[400];
} kg_phrase;

kg_phrase kg_phrase_of(const char *format, ...) KG_PRINTF(1, 2);

/* "gemm f16 12x 197x197x64 nt bias gelu" */
kg_phrase kg_describe_problem(const kg_problem *problem);

/* The same, and then its name, if it has one. */
kg_phrase kg_describe_named(const kg_problem *problem);

/* "SOLVER name=value ..." from a tiling's JSON, without the values that are 0. */
kg_phrase kg_describe_config(const char *config);

/* A simulated device's clock counts operations, so these give no time or rate for it. */
bool kg_model_is_simulated(const char *model);
kg_phrase kg_describe_time(double microseconds, bool simulated);

/* GFLOP/s, or GB/s with that unit for a problem that only moves data. */
kg_phrase kg_describe_rate(const kg_problem *problem, double microseconds, bool simulated);

/* Prints `json` as a line of standard output, flushes, and deletes it. */
kgen_status kg_print_json(cJSON *json);

#endif
