/* The winner of a key is this machine's tuned result, or else the best import, or else its first
 * answer. Among imports the least time is only a first guess: the others stay as rivals. */
#include "core/json.h"
#include "core/util.h"
#include "db/internal.h"

#include <stdlib.h>
#include <string.h>

enum { CHANGES_KEPT = 1024 };

/* An import is settled by losing to a tuned winner or by being rejected. */
#define HAS_IMPORT "EXISTS (SELECT 1 FROM imports i WHERE NOT settled AND" KG_SAME_KEY("i", "w") ")"
#define IS_TUNED_HERE "EXISTS (SELECT 1 FROM winners w WHERE tuned AND" KG_SAME_KEY("w", "i") ")"
#define UNSETTLED_PEERS "imports b WHERE NOT settled AND" KG_SAME_KEY("b", "i")
#define BEST_TOOLCHAIN \
    "(SELECT toolchain FROM " UNSETTLED_PEERS "ORDER BY " KG_RANK("b") ", 1 LIMIT 1)"
#define WINNERS_WHERE(condition)                                               \
    "SELECT " KG_RESULT_COLUMNS ", plan, tuned FROM winners w WHERE" condition \
    "AND (tuned OR NOT " HAS_IMPORT ") UNION ALL SELECT " KG_RESULT_COLUMNS    \
    ", NULL, 1 FROM imports i WHERE" condition "AND NOT " IS_TUNED_HERE        \
    " AND toolchain = " BEST_TOOLCHAIN
#define WINNER_OF_KEY WINNERS_WHERE(KG_KEY_SQL)
#define IN_ORDER " ORDER BY 1, 2, 3"

#define IS_TILING " config = ?4 COLLATE tiling "
#define SETTLE_CONFIG "UPDATE imports SET settled = 1 WHERE" KG_KEY_SQL "AND" IS_TILING
#define FORGET_DISPLACED "DELETE FROM displaced WHERE" KG_KEY_SQL

typedef struct {
    kg_winner_visitor visit;
    void *context;
} walk;

static kgen_status visit_row(sqlite3_stmt *row, void *context) {
    const walk *walking = context;
    kg_winner winner = {.key = kg_sql_key(row),
                        .toolchain = kg_sql_text(row, 3),
                        .provisional = sqlite3_column_int(row, 4) != 0,
                        .time_us = sqlite3_column_double(row, 5),
                        .config = kg_sql_text(row, 6),
                        .first_us = sqlite3_column_double(row, 7),
                        .plan = (const char *)sqlite3_column_text(row, 8),
                        .tuned = sqlite3_column_int(row, 9) != 0};
    return walking->visit(&winner, walking->context);
}

kgen_status kg_db_walk(kg_db *db, const char *sql, const kg_value values[], kg_winner_visitor visit,
                       void *context) {
    return kg_db_read(db, sql, values, visit_row, &(walk){visit, context});
}

kgen_status kg_winner_copy(const kg_winner *winner, kg_winner **copy) {
    kg_winner moved = *winner;
    const char **texts[] = {&moved.key.problem, &moved.key.device, &moved.config, &moved.toolchain,
                            &moved.plan};
    size_t size = sizeof moved;
    for (int i = 0; i < KG_COUNT(texts); i++)
        size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    *copy = malloc(size);
    if (!*copy)
        return kg_fail_memory();
    char *next = (char *)(*copy + 1);
    for (int i = 0; i < KG_COUNT(texts); i++) {
        const char *text = *texts[i];
        if (!text)
            continue;
        *texts[i] = next;
        next = mempcpy(next, text, strlen(text) + 1);
    }
    **copy = moved;
    return KGEN_OK;
}

static kgen_status keep_first(const kg_winner *winner, void *context) {
    kg_winner **kept = context;
    return *kept ? KGEN_OK : kg_winner_copy(winner, kept);
}

kgen_status kg_db_get_winner(kg_db *db, const kg_key *key, kg_winner **winner) {
    *winner = NULL;
    /* The usual case, in a third of the time. */
    kgen_status status = kg_db_walk(
        db, "SELECT " KG_RESULT_COLUMNS ", plan, tuned FROM winners WHERE tuned AND" KG_KEY_SQL,
        KG_VALUES(KG_KEY(key)), keep_first, winner);
    if (status == KGEN_OK && !*winner)
        status = kg_db_walk(db, WINNER_OF_KEY, KG_VALUES(KG_KEY(key)), keep_first, winner);
    if (status != KGEN_OK) {
        free(*winner);
        *winner = NULL;
    }
    return status;
}

kgen_status kg_db_each_winner(kg_db *db, const char *device, kg_winner_visitor visit,
                              void *context) {
    if (!device)
        return kg_db_each_matching(db, NULL, visit, context);
    return kg_db_walk(db, WINNERS_WHERE(" device = ?1 ") IN_ORDER, KG_VALUES(KG_TEXT(device)),
                      visit, context);
}

kgen_status kg_db_each_matching(kg_db *db, const kg_filter *filter, kg_winner_visitor visit,
                                void *context) {
    kg_filter wanted = filter ? *filter : (kg_filter){0};
    return kg_db_walk(db, WINNERS_WHERE(KG_FILTER_SQL) IN_ORDER, KG_VALUES(KG_FILTER(&wanted)),
                      visit, context);
}

kgen_status kg_db_note_change(kg_db *db, const kg_key *key) {
    const kg_key any = {0};
    KG_TRY(kg_sql_run(db, "INSERT INTO changes (device, problem, cold) VALUES (?1, ?2, ?3)",
                      KG_VALUES(KG_KEY(key ? key : &any))));
    return kg_sql_run(db, "DELETE FROM changes WHERE revision <= last_insert_rowid() - ?1",
                      KG_VALUES(KG_INTEGER(CHANGES_KEPT)));
}

typedef struct {
    int64_t *revision;
    kg_change_visitor visit;
    void *context;
} change_walk;

static kgen_status visit_change(sqlite3_stmt *row, void *context) {
    const change_walk *walking = context;
    kg_key key = kg_sql_key(row);
    int64_t revision = sqlite3_column_int64(row, 3);
    bool known = revision == *walking->revision + 1 && *key.problem;
    *walking->revision = revision;
    return walking->visit(known ? &key : NULL, walking->context);
}

kgen_status kg_db_each_change(kg_db *db, int64_t *revision, kg_change_visitor visit,
                              void *context) {
    if (db->replaced || *revision < 0) {
        db->replaced = false;
        *revision = 0;
        KG_TRY(visit(NULL, context));
    }
    return kg_db_read(db,
                      "SELECT device, problem, cold, revision FROM changes WHERE revision > ?1"
                      " ORDER BY revision",
                      KG_VALUES(KG_INTEGER(*revision)), visit_change,
                      &(change_walk){revision, visit, context});
}

typedef struct {
    const kg_winner *winner;
    const kg_bytes *code;
} put;

static kgen_status code_of_plan(const char *plan, kg_hash *hash) {
    cJSON *json;
    KG_TRY(kg_json_parse(plan, strlen(plan), &json));
    const char *hex = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "code"));
    snprintf(hash->hex, sizeof hash->hex, "%s", hex ? hex : "");
    cJSON_Delete(json);
    return KGEN_OK;
}

static kgen_status put_winner(kg_db *db, const void *argument) {
    const put *putting = argument;
    const kg_winner *winner = putting->winner;
    kg_hash code = {""};
    if (putting->code && putting->code->size > 0)
        KG_TRY(kg_db_store_code(db, putting->code, &code));
    else if (winner->plan)
        KG_TRY(code_of_plan(winner->plan, &code));
    int64_t tuned = 0;
    KG_TRY(kg_sql_integer(db, "SELECT tuned FROM winners WHERE" KG_KEY_SQL,
                          KG_VALUES(KG_KEY(&winner->key)), &tuned));
    if (tuned && !winner->tuned)
        return KGEN_OK;
    KG_TRY(kg_sql_run(db,
                      "INSERT OR REPLACE INTO winners (" KG_RESULT_COLUMNS ", plan, tuned, code)"
                      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''))",
                      KG_VALUES(KG_RESULT(winner), KG_TEXT(winner->plan), KG_INTEGER(winner->tuned),
                                KG_TEXT(code.hex))));
    if (winner->tuned) {
        const kg_value values[] = {KG_KEY(&winner->key), KG_TEXT(winner->config)};
        KG_TRY(kg_sql_run(db, SETTLE_CONFIG, values));
        KG_TRY(kg_sql_run(db, FORGET_DISPLACED, values));
    }
    return kg_db_note_change(db, &winner->key);
}

kgen_status kg_db_put_winner(kg_db *db, const kg_winner *winner, const kg_bytes *code) {
    return kg_db_write(db, put_winner, &(put){winner, code});
}

kgen_status kg_db_each_rival(kg_db *db, const kg_key *key, kg_winner_visitor visit, void *context) {
    /* Every lookup asks, and there is seldom one. */
    int64_t any = 0;
    KG_TRY(kg_db_read(db, "SELECT 1 FROM imports WHERE NOT settled AND" KG_KEY_SQL,
                      KG_VALUES(KG_KEY(key)), kg_sql_read_integer, &any));
    if (!any)
        return KGEN_OK;
    return kg_db_walk(
        db,
        "SELECT " KG_RESULT_COLUMNS ", NULL, 1 FROM imports r WHERE" KG_KEY_SQL
        "AND NOT settled AND config COLLATE tiling NOT IN (SELECT config FROM (" WINNER_OF_KEY
        ")) ORDER BY " KG_RANK("r"),
        KG_VALUES(KG_KEY(key)), visit, context);
}

kgen_status kg_db_settle_rivals(kg_db *db, const kg_key *key) {
    return kg_db_write_one(db,
                           "UPDATE imports SET settled = 1 WHERE" KG_KEY_SQL
                           "AND EXISTS (SELECT 1 FROM winners WHERE tuned AND" KG_KEY_SQL ")",
                           KG_VALUES(KG_KEY(key)));
}

/* The import that took its place goes, or it would hide the winner from exports. */
static kgen_status restore_displaced(kg_db *db, const kg_value key_and_config[]) {
    KG_TRY(kg_sql_run(db,
                      "INSERT OR IGNORE INTO winners SELECT *, NULL, 1, NULL FROM displaced"
                      " WHERE" KG_KEY_SQL "AND NOT" IS_TILING,
                      key_and_config));
    if (sqlite3_changes(db->handle) == 0)
        return KGEN_OK;
    KG_TRY(kg_sql_run(db,
                      "DELETE FROM imports WHERE" KG_KEY_SQL "AND" IS_TILING
                      " AND toolchain = (SELECT toolchain FROM displaced WHERE" KG_KEY_SQL ")",
                      key_and_config));
    return kg_sql_run(db, FORGET_DISPLACED, key_and_config);
}

/* The result is kept for export, since it may be this machine that is at fault. */
static kgen_status reject(kg_db *db, const void *argument) {
    const kg_winner *rejected = argument;
    const kg_value values[] = {KG_KEY(&rejected->key), KG_TEXT(rejected->config)};
    KG_TRY(kg_sql_run(db, SETTLE_CONFIG, values));
    KG_TRY(kg_sql_run(db,
                      "INSERT OR IGNORE INTO imports SELECT " KG_RESULT_COLUMNS
                      ", 1 FROM winners WHERE tuned AND" KG_KEY_SQL "AND" IS_TILING,
                      values));
    KG_TRY(kg_sql_run(db, "DELETE FROM winners WHERE" KG_KEY_SQL "AND" IS_TILING, values));
    KG_TRY(restore_displaced(db, values));
    return kg_db_note_change(db, &rejected->key);
}

kgen_status kg_db_reject(kg_db *db, const kg_key *key, const char *config) {
    return kg_db_write(db, reject, &(kg_winner){.key = *key, .config = config});
}
