/* What the files of the store share: the connection, statements and transactions. */
#ifndef KG_DB_INTERNAL_H
#define KG_DB_INTERNAL_H

#include "db/transfer.h"

#include <limits.h>
#include <sqlite3.h>
#include <sys/stat.h>

#define KG_DB_APPLICATION_ID "kgen" /* at byte 68 of the file */

enum { KG_DB_STATEMENTS = 48, KG_DB_MAX_PARAMETERS = 64 };

struct kg_db {
    char path[PATH_MAX];
    sqlite3 *handle;  /* NULL between losing a file and opening the next */
    struct stat file; /* as it was when opened */
    bool read_only;
    bool damaged;   /* SQLite has said so, and nothing has been done about it yet */
    bool visited;   /* a caller has seen a row, so the operation cannot be started again */
    bool recovered; /* this connection has set a damaged file aside */
    bool replaced;  /* this is not the file that kg_db_each_change last read */
    int depth;      /* operations in progress */
    int64_t code_limit;
    const atomic_bool *stop;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[KG_DB_STATEMENTS];
};

/* A statement's parameter. A NULL text binds NULL. */
typedef struct {
    int type; /* SQLITE_TEXT and so on */
    const void *data;
    int64_t integer; /* or a blob's size */
    double real;
} kg_value;

#define KG_TEXT(text) \
    { SQLITE_TEXT, .data = (text) }
#define KG_BLOB(bytes) \
    { SQLITE_BLOB, .data = (bytes)->data, .integer = (int64_t)(bytes)->size }
#define KG_INTEGER(value) \
    { SQLITE_INTEGER, .integer = (value) }
#define KG_REAL(value) \
    { SQLITE_FLOAT, .real = (value) }
#define KG_VALUES(...) ((const kg_value[]){__VA_ARGS__})

/* Each pair is a piece of SQL and the parameters that go with it, from ?1. */
#define KG_KEY_SQL " device = ?1 AND problem = ?2 AND cold = ?3 "
#define KG_KEY(key) KG_TEXT((key)->device), KG_TEXT((key)->problem), KG_INTEGER((key)->cold)

#define KG_FILTER_SQL                                                          \
    " (?1 IS NULL OR instr(lower(device), lower(?1)))"                         \
    " AND (?2 IS NULL OR instr(lower(toolchain), lower(?2)))"                  \
    " AND (?3 IS NULL OR instr(problem, '\"op\":\"' || lower(?3) || '\"'))"    \
    " AND (?4 IS NULL OR instr(problem, '\"dtype\":\"' || lower(?4) || '\"'))" \
    " AND (?5 IS NULL OR problem = ?5) "
#define KG_FILTER(filter)                                                           \
    KG_TEXT((filter)->device), KG_TEXT((filter)->toolchain), KG_TEXT((filter)->op), \
        KG_TEXT((filter)->dtype), KG_TEXT((filter)->problem)

#define KG_RESULT_COLUMNS "device, problem, cold, toolchain, provisional, time_us, config, first_us"
#define KG_RESULT(winner)                                                                    \
    KG_KEY(&(winner)->key), KG_TEXT((winner)->toolchain), KG_INTEGER((winner)->provisional), \
        KG_REAL((winner)->time_us), KG_TEXT((winner)->config), KG_REAL((winner)->first_us)

/* Orders results, the best first. No two that differ tie, so imports merge alike in any order. */
#define KG_RANK(t) \
    t ".provisional," t ".time_us = 0," t ".time_us," t ".config COLLATE tiling," t ".first_us"
#define KG_SAME_KEY(a, b) \
    " " a ".device = " b ".device AND " a ".problem = " b ".problem AND " a ".cold = " b ".cold "

/* sql.c. `sql` is a literal, as statements are kept by its address. */
typedef kgen_status (*kg_row_visitor)(sqlite3_stmt *row, void *context);
kgen_status kg_sql_rows(kg_db *db, const char *sql, const kg_value values[], kg_row_visitor visit,
                        void *context);
kgen_status kg_sql_run(kg_db *db, const char *sql, const kg_value values[]);
/* Leaves `value` as it is where there is no row. */
kgen_status kg_sql_integer(kg_db *db, const char *sql, const kg_value values[], int64_t *value);
kgen_status kg_sql_read_integer(sqlite3_stmt *row, void *value);
kgen_status kg_sql_script(kg_db *db, const char *sql);
kgen_status kg_sql_fail(kg_db *db, int code);
const char *kg_sql_text(sqlite3_stmt *row, int column); /* "" for NULL */
kg_key kg_sql_key(sqlite3_stmt *row);                   /* from the first three columns */

/* Runs `work` after the statement `begin`, and commits only if it succeeds. */
typedef kgen_status (*kg_db_work)(kg_db *db, const void *argument);
kgen_status kg_sql_transaction(kg_db *db, const char *begin, kg_db_work work, const void *argument);

/* open.c. Every public operation goes through one of these, which recover from damage. */
kgen_status kg_db_write(kg_db *db, kg_db_work work, const void *argument);
kgen_status kg_db_write_one(kg_db *db, const char *sql, const kg_value values[]);
kgen_status kg_db_read(kg_db *db, const char *sql, const kg_value values[], kg_row_visitor visit,
                       void *context);
/* Opens any kgen database to read its results, trusting nothing in it. */
kgen_status kg_db_open_source(const char *path, kg_db **db);

/* schema.c. `version` is 0 for a file with nothing in it; a foreign or newer one fails. */
kgen_status kg_db_identify(kg_db *db, int64_t *version);
kgen_status kg_db_migrate(kg_db *db, int64_t version);

/* file.c */
bool kg_db_on_network(const char *path);
bool kg_db_has_log(const char *path);
kgen_status kg_db_check_owner(const char *path);
/* Lets the file be recognised even after all of it has been overwritten. */
void kg_db_mark_as_ours(const char *path);
/* `aside` is the file's new name, or "" where another connection has moved it already. */
kgen_status kg_db_set_aside(const kg_db *db, char aside[PATH_MAX]);

/* winners.c. Walks a query of KG_RESULT_COLUMNS, then plan and tuned. */
kgen_status kg_db_walk(kg_db *db, const char *sql, const kg_value values[], kg_winner_visitor visit,
                       void *context);
kgen_status kg_db_note_change(kg_db *db, const kg_key *key);

/* tiling.c. The collation "tiling", under which the order of a config's keys does not count. */
int kg_db_compare_tilings(void *unused, int left_length, const void *left, int right_length,
                          const void *right);

/* code.c. Inside a write. */
kgen_status kg_db_store_code(kg_db *db, const kg_bytes *code, kg_hash *hash);

/* record.c. One line of an export. */
kgen_status kg_record_write(const kg_winner *result, void *stream);
/* These check a result as untrusted and visit it in canonical form. */
kgen_status kg_record_check(const kg_winner *result, kg_winner_visitor visit, void *context);
kgen_status kg_record_read_all(FILE *in, const char *name, kg_winner_visitor visit, void *context);

/* export.c. The best tuned result of each key and toolchain, in order. */
kgen_status kg_db_each_result(kg_db *db, const kg_filter *filter, kg_winner_visitor visit,
                              void *context);

/* import.c. Takes what can still be read from a damaged file; returns how many results. */
int64_t kg_db_salvage(kg_db *db, const char *damaged);

#endif
