#include "db/internal.h"

#include <string.h>

kgen_status kg_sql_fail(kg_db *db, int code) {
    const char *cause = db->handle ? sqlite3_errmsg(db->handle) : sqlite3_errstr(code);
    int system = db->handle ? sqlite3_system_errno(db->handle) : 0;
    switch (code & 0xff) {
    case SQLITE_NOMEM:
        return kg_fail_memory();
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        db->damaged = true;
        break;
    case SQLITE_BUSY:
        if (db->stop && *db->stop)
            return kg_fail(KGEN_CANCELLED, "stopped while waiting for the database %s", db->path);
        cause = "another process has held its write lock for too long";
        break;
    case SQLITE_FULL:
        cause = "the disk is full";
        break;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (system != 0)
            return kg_fail(KGEN_DATABASE, "database %s: %s: %s", db->path, cause, strerror(system));
        break;
    default:
        break;
    }
    return kg_fail(KGEN_DATABASE, "database %s: %s", db->path, cause);
}

static int bind(sqlite3_stmt *statement, int index, const kg_value *value) {
    switch (value->type) {
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->data ? value->data : "",
                                   (sqlite3_uint64)value->integer, SQLITE_STATIC);
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    default:
        return sqlite3_bind_double(statement, index, value->real);
    }
}

/* A statement leaves the cache while it runs, so that a visitor may run the same one. */
static int take_statement(kg_db *db, const char *sql, sqlite3_stmt **statement) {
    for (int i = 0; i < KG_DB_STATEMENTS; i++)
        if (db->prepared[i].sql == sql) {
            *statement = db->prepared[i].statement;
            db->prepared[i].sql = NULL;
            return SQLITE_OK;
        }
    return sqlite3_prepare_v2(db->handle, sql, -1, statement, NULL);
}

static void keep_statement(kg_db *db, const char *sql, sqlite3_stmt *statement) {
    sqlite3_reset(statement);
    for (int i = 0; statement && i < KG_DB_STATEMENTS; i++)
        if (!db->prepared[i].sql) {
            db->prepared[i].sql = sql;
            db->prepared[i].statement = statement;
            return;
        }
    sqlite3_finalize(statement);
}

kgen_status kg_sql_rows(kg_db *db, const char *sql, const kg_value values[], kg_row_visitor visit,
                        void *context) {
    sqlite3_stmt *statement = NULL;
    int code = take_statement(db, sql, &statement);
    for (int i = 0; values && code == SQLITE_OK && i < sqlite3_bind_parameter_count(statement); i++)
        code = bind(statement, i + 1, &values[i]);
    kgen_status status = KGEN_OK;
    if (code == SQLITE_OK)
        while (status == KGEN_OK && (code = sqlite3_step(statement)) == SQLITE_ROW) {
            db->visited = true;
            status = visit ? visit(statement, context) : KGEN_OK;
        }
    if (status == KGEN_OK && code != SQLITE_DONE)
        status = kg_sql_fail(db, code);
    keep_statement(db, sql, statement);
    return status;
}

kgen_status kg_sql_run(kg_db *db, const char *sql, const kg_value values[]) {
    return kg_sql_rows(db, sql, values, NULL, NULL);
}

kgen_status kg_sql_read_integer(sqlite3_stmt *row, void *value) {
    *(int64_t *)value = sqlite3_column_int64(row, 0);
    return KGEN_OK;
}

kgen_status kg_sql_integer(kg_db *db, const char *sql, const kg_value values[], int64_t *value) {
    return kg_sql_rows(db, sql, values, kg_sql_read_integer, value);
}

kgen_status kg_sql_script(kg_db *db, const char *sql) {
    int code = sqlite3_exec(db->handle, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? KGEN_OK : kg_sql_fail(db, code);
}

const char *kg_sql_text(sqlite3_stmt *row, int column) {
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

kg_key kg_sql_key(sqlite3_stmt *row) {
    return (kg_key){.device = kg_sql_text(row, 0),
                    .problem = kg_sql_text(row, 1),
                    .cold = sqlite3_column_int(row, 2) != 0};
}

kgen_status kg_sql_transaction(kg_db *db, const char *begin, kg_db_work work,
                               const void *argument) {
    KG_TRY(kg_sql_run(db, begin, NULL));
    kgen_status status = work(db, argument);
    if (status == KGEN_OK)
        status = kg_sql_run(db, "COMMIT", NULL);
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    return status;
}
