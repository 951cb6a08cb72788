#include "db/internal.h"

enum { TRIALS_KEPT = 200000 };

#define TRIAL_COLUMNS "device, problem, cold, toolchain, config, time_us, failure"

typedef struct {
    const kg_trial *trials;
    size_t count;
} trial_list;

static kgen_status add_trials(kg_db *db, const void *argument) {
    const trial_list *list = argument;
    for (size_t i = 0; i < list->count; i++) {
        const kg_trial *trial = &list->trials[i];
        KG_TRY(kg_sql_run(
            db,
            "INSERT INTO trials (" TRIAL_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, substr(?, 1, 300))",
            KG_VALUES(KG_KEY(&trial->key), KG_TEXT(trial->toolchain), KG_TEXT(trial->config),
                      KG_REAL(trial->time_us), KG_TEXT(trial->failure))));
    }
    return kg_sql_run(db, "DELETE FROM trials WHERE id <= (SELECT max(id) FROM trials) - ?1",
                      KG_VALUES(KG_INTEGER(TRIALS_KEPT)));
}

kgen_status kg_db_add_trials(kg_db *db, const kg_trial trials[], size_t count) {
    return count ? kg_db_write(db, add_trials, &(trial_list){trials, count}) : KGEN_OK;
}

typedef struct {
    kg_trial_visitor visit;
    void *context;
} trial_walk;

static kgen_status visit_trial(sqlite3_stmt *row, void *context) {
    const trial_walk *walking = context;
    kg_trial trial = {.key = kg_sql_key(row),
                      .toolchain = kg_sql_text(row, 3),
                      .config = kg_sql_text(row, 4),
                      .time_us = sqlite3_column_double(row, 5),
                      .failure = (const char *)sqlite3_column_text(row, 6)};
    return walking->visit(&trial, walking->context);
}

kgen_status kg_db_each_trial(kg_db *db, const kg_key *key, kg_trial_visitor visit, void *context) {
    return kg_db_read(db, "SELECT " TRIAL_COLUMNS " FROM trials WHERE" KG_KEY_SQL "ORDER BY id",
                      KG_VALUES(KG_KEY(key)), visit_trial, &(trial_walk){visit, context});
}

kgen_status kg_db_each_recent_trial(kg_db *db, const char *device, int limit,
                                    kg_trial_visitor visit, void *context) {
    return kg_db_read(db,
                      "SELECT " TRIAL_COLUMNS " FROM trials WHERE ?1 IS NULL OR device = ?1"
                      " ORDER BY id DESC LIMIT ?2",
                      KG_VALUES(KG_TEXT(device), KG_INTEGER(limit)), visit_trial,
                      &(trial_walk){visit, context});
}
