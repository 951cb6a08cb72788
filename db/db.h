/* The SQLite store. A kg_db is one connection, for one thread at a time; any number of them, in
 * any number of processes, may share a file. A write that returns KGEN_OK is on disk. */
#ifndef KG_DB_DB_H
#define KG_DB_DB_H

#include "core/error.h"
#include "core/hash.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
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

/* Makes such a block. */
kgen_status kg_winner_copy(const kg_winner *winner, kg_winner **copy);

/* One tiling tried. */
typedef struct {
    kg_key key;
    const char *config;
    const char *toolchain;
    double time_us;      /* 0 for a failure */
    const char *failure; /* its cause, or NULL */
} kg_trial;

/* A visitor's argument lasts for the call. Any status but KGEN_OK ends the walk with it. A visitor
 * may read from the same kg_db, but not write to it. */
typedef kgen_status (*kg_winner_visitor)(const kg_winner *winner, void *context);
typedef kgen_status (*kg_trial_visitor)(const kg_trial *trial, void *context);

/* A NULL path means KGEN_DB, or else the user's own database. Creates what is missing. A file
 * found damaged, now or later, is set aside with a warning on standard error. */
kgen_status kg_db_open(const char *path, kg_db **db);

/* The same, but creates nothing: an empty database in memory stands in for a missing one. */
kgen_status kg_db_open_to_look(const char *path, kg_db **db);
void kg_db_close(kg_db *db);
const char *kg_db_path(const kg_db *db);

/* Fails where this connection has replaced a damaged file, which may have held more. */
kgen_status kg_db_check_whole(const kg_db *db);

/* Fails, saying why, where the database can only be read. */
kgen_status kg_db_check_writable(const kg_db *db);

/* Waits for other writers end, with KGEN_CANCELLED, once `*stop` is true. */
void kg_db_stop_on(kg_db *db, const atomic_bool *stop);

/* `winner` is NULL where there is none. */
kgen_status kg_db_get_winner(kg_db *db, const kg_key *key, kg_winner **winner);

/* Stores a winner with the code that its plan names (NULL: stored already, or none), at once.
 * It replaces what is there, except that an untuned one never replaces a tuned one. */
kgen_status kg_db_put_winner(kg_db *db, const kg_winner *winner, const kg_bytes *code);

/* Imported results for a key, other than the winner's tiling, that have not been weighed against
 * it on this device. Their times do not compare with its own: re-time them, store the best, and
 * then settle them. */
kgen_status kg_db_each_rival(kg_db *db, const kg_key *key, kg_winner_visitor visit, void *context);
kgen_status kg_db_settle_rivals(kg_db *db, const kg_key *key);

/* Stops offering a tiling that cannot be built or verified here, as the winner or as a rival.
 * The winner that it displaced comes back; or else the best remaining import, if any, wins. */
kgen_status kg_db_reject(kg_db *db, const kg_key *key, const char *config);

/* Fails with KGEN_NOT_FOUND where there is none. Old code is dropped to bound the file, and the
 * winners that used it are left with no plan. */
kgen_status kg_db_get_code(kg_db *db, const kg_hash *hash, kg_bytes *code);

/* By device, then problem; a NULL `device` means every one. */
kgen_status kg_db_each_winner(kg_db *db, const char *device, kg_winner_visitor visit,
                              void *context);

kgen_status kg_db_add_trials(kg_db *db, const kg_trial trials[], size_t count);

/* In the order tried. */
kgen_status kg_db_each_trial(kg_db *db, const kg_key *key, kg_trial_visitor visit, void *context);

/* The latest `limit` trials of any problem, newest first; a NULL `device` means every one. */
kgen_status kg_db_each_recent_trial(kg_db *db, const char *device, int limit,
                                    kg_trial_visitor visit, void *context);

/* Verified shape-generic code. `family` is a hash of its source, device model and toolchain.
 * Get fails with KGEN_NOT_FOUND where there is none. */
kgen_status kg_db_get_generic(kg_db *db, const kg_hash *family, kg_hash *code);

/* `kind` groups families. A stored family is replaced. */
kgen_status kg_db_put_generic(kg_db *db, const kg_hash *family, const char *kind,
                              const char *config, const kg_bytes *code);

/* By family. */
typedef kgen_status (*kg_generic_visitor)(const kg_hash *family, const kg_hash *code,
                                          const char *config, void *context);
kgen_status kg_db_each_generic(kg_db *db, const char *kind, kg_generic_visitor visit,
                               void *context);

/* Visits the keys whose winners changed after `*revision`, in any process, and advances it. A NULL
 * key means that any may have. Start from a revision of -1. */
typedef kgen_status (*kg_change_visitor)(const kg_key *key, void *context);
kgen_status kg_db_each_change(kg_db *db, int64_t *revision, kg_change_visitor visit, void *context);

/* Reads between these two see one state of the file, and cost less. Write nothing between them. */
kgen_status kg_db_begin_reads(kg_db *db);
void kg_db_end_reads(kg_db *db);

/* A problem in the daemon's queue. */
typedef struct {
    kg_key key;
    const char *device_name; /* as kg_device_open takes it, with `threads` */
    int64_t threads;
    int64_t uses; /* 0 removes it */
} kg_queued;

typedef kgen_status (*kg_queued_visitor)(const kg_queued *queued, void *context);
kgen_status kg_db_update_queue(kg_db *db, const kg_queued changes[], size_t count);

/* The most used first. */
kgen_status kg_db_each_queued(kg_db *db, kg_queued_visitor visit, void *context);

#endif
