/* Moving results between databases: export, import and removal. Code never moves. */
#ifndef KG_DB_TRANSFER_H
#define KG_DB_TRANSFER_H

#include "db/db.h"

/* A result passes when it meets every field that is not NULL. A NULL filter passes all. */
typedef struct {
    const char *device;    /* text within the device model, in any letter case: "gfx942" */
    const char *toolchain; /* text within the toolchain, likewise */
    const char *op;        /* "gemm", "conv" or "transpose" */
    const char *dtype;
    const char *problem; /* a kg_problem_key */
} kg_filter;

/* What an import did with each distinct problem, device, cache state and toolchain. */
typedef struct {
    int64_t read;      /* results in the files, repeats and those filtered out included */
    int64_t added;     /* the database had no tuned result for the key */
    int64_t improved;  /* faster than the one stored from the same toolchain */
    int64_t rivals;    /* from another toolchain than those stored; kept to be re-timed */
    int64_t unchanged; /* no better than the one stored */
} kg_import_report;

/* kg_db_each_winner for those that pass. Untuned ones are included. */
kgen_status kg_db_each_matching(kg_db *db, const kg_filter *filter, kg_winner_visitor visit,
                                void *context);

/* Writes the best tuned result of each key and toolchain as sorted JSON Lines, and flushes. */
kgen_status kg_db_export(kg_db *db, const kg_filter *filter, FILE *out);

/* Each path is an export, a database, or "-" for an export on standard input. Takes all of them
 * or, after an error that names the file and line, none. */
kgen_status kg_db_import(kg_db *db, const char *const paths[], int count, const kg_filter *filter,
                         bool dry_run, kg_import_report *report);

/* Removes the results that pass, with their trials. `removed` counts keys. */
kgen_status kg_db_remove(kg_db *db, const kg_filter *filter, bool dry_run, int64_t *removed);

#endif
