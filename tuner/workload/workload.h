/* Problems read from users' files, in any mix of the formats that kgen knows. */
#ifndef KG_TUNER_WORKLOAD_WORKLOAD_H
#define KG_TUNER_WORKLOAD_WORKLOAD_H

#include "core/problem.h"

typedef struct {
    kg_problem problem; /* as first seen */
    char *key;
    int64_t count; /* how often it occurs */
} kg_workload_entry;

/* Whose defaults fill in a convolution line that names neither MIOpenDriver nor rocMLIR. */
typedef enum { KG_DIALECT_AUTO, KG_DIALECT_MIOPEN, KG_DIALECT_ROCMLIR } kg_dialect;

enum { KG_MAX_WORKLOAD_PROBLEMS = 1000000, KG_MAX_WORKLOAD_BYTES = INT32_MAX };

/* Distinct problems in the order first seen. Starts zeroed. */
typedef struct {
    size_t count;
    kg_workload_entry *entries;
    size_t refused; /* problems that were broken or unsupported */
    /* Hears "FILE:LINE: CAUSE" for each of those; NULL writes it to standard error. */
    void (*report)(const char *message, void *context);
    void *context;
    kg_dialect dialect;
    size_t capacity;
    struct kg_workload_index *index;
} kg_workload;

/* Adds a file's problems; "-" is standard input. A refused line is no failure of the call;
 * a file with no problem at all, good or refused, is. */
kgen_status kg_workload_read_file(kg_workload *workload, const char *path);

/* The same for text in memory; `origin` names it in reports. */
kgen_status kg_workload_read_text(kg_workload *workload, const char *origin, const char *text,
                                  size_t length);

/* Counts a problem `count` more times. */
kgen_status kg_workload_add(kg_workload *workload, const kg_problem *problem, int64_t count);

void kg_workload_free(kg_workload *workload);

#endif
