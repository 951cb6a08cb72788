/* The SQLite store. A kg_db is one connection, for one thread at a time; any number of them, in
 * any number of processes, may share a file. A write that returns KGEN_OK is on disk. */
#ifndef KG_DB_DB_H
#define KG_DB_DB_H

#include "core/error.h"
#include "core/hash.h"

#include <stdbool.h>
#include <stdio.h>

typedef struct kg_db kg_db;

/* What a result is a result of. */
typedef struct {
    const char *problem; /* kg_problem_key */
    const char *device;  /* kg_target_model */
    bool cold;           /* timed with cold caches */
} kg_key;

/* The best tiling known for a key. One that the store returns is a single block: free() it. */
typedef struct {
    kg_key key;
    const char *config;    /* the tiling's JSON */
    const char *toolchain; /* generator and compiler; times compare only within one */
    const char *plan;      /* the JSON of a plan verified here; NULL after an import */
    bool tuned;            /* false for a first answer */
    bool provisional;      /* timed on a busy device */
    double time_us;        /* 0 where never timed */
    double first_us;       /* the first answer's time; 0 where never timed */
} kg_winner;

/* One tiling tried. */
typedef struct {
    kg_key key;
    const char *config;
    const char *toolchain;
    double time_us;      /* 0 for a failure */
    const char *failure; /* its cause, or NULL */
} kg_trial;

/* A visitor's argument lasts for the call. Any status but KGEN_OK ends the walk with it. */
typedef kgen_status (*kg_winner_visitor)(const kg_winner *winner, void *context);
typedef kgen_status (*kg_trial_visitor)(const kg_trial *trial, void *context);

/* A NULL path means KGEN_DB, or else the user's own database. Creates what is missing. */
kgen_status kg_db_open(const char *path, kg_db **db);
void kg_db_close(kg_db *db);

/* `winner` is NULL where there is none. */
kgen_status kg_db_get_winner(kg_db *db, const kg_key *key, kg_winner **winner);

/* Stores a winner with the code that its plan names (NULL: stored already, or none), at once.
 * It replaces what is there, except that an untuned one never replaces a tuned one. */
kgen_status kg_db_put_winner(kg_db *db, const kg_winner *winner, const kg_bytes *code);

/* Fails with KGEN_NOT_FOUND where there is none. */
kgen_status kg_db_get_code(kg_db *db, const kg_hash *hash, kg_bytes *code);

/* In key order; a NULL `device` means every one. */
kgen_status kg_db_each_winner(kg_db *db, const char *device, kg_winner_visitor visit,
                              void *context);

kgen_status kg_db_add_trials(kg_db *db, const kg_trial trials[], size_t count);

/* In the order tried. */
kgen_status kg_db_each_trial(kg_db *db, const kg_key *key, kg_trial_visitor visit, void *context);

/* Verified shape-generic code. `family` is a hash of its source, device model and toolchain.
 * Get fails with KGEN_NOT_FOUND where there is none. */
kgen_status kg_db_get_generic(kg_db *db, const kg_hash *family, kg_hash *code);
kgen_status kg_db_put_generic(kg_db *db, const kg_hash *family, const kg_bytes *code);

#endif
