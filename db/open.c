/* A connection's life: opening, waiting for other writers, and starting afresh after damage. */
#include "core/paths.h"
#include "core/util.h"
#include "db/internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WAIT_STEP_MS = 4,
    WAIT_STEPS = 10 * 60 * 1000 / WAIT_STEP_MS, /* only a stopped process holds a lock so long */
    DEFAULT_CODE_MEGABYTES = 1024
};

/* Its count of memory takes one lock, shared by all threads, at every allocation. */
__attribute__((constructor)) static void configure_sqlite(void) {
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

static int wait_for_lock(void *context, int waits) {
    const kg_db *db = context;
    if (waits >= WAIT_STEPS || (db->stop && *db->stop))
        return 0;
    sqlite3_sleep(waits < 8 ? 1 : WAIT_STEP_MS);
    return 1;
}

static void disconnect(kg_db *db) {
    for (int i = 0; i < KG_DB_STATEMENTS; i++)
        if (db->prepared[i].sql)
            sqlite3_finalize(db->prepared[i].statement);
    memset(db->prepared, 0, sizeof db->prepared);
    sqlite3_close(db->handle);
    db->handle = NULL;
}

/* As a URI, so that no path is special to SQLite. */
static kgen_status open_handle(kg_db *db, int flags, bool immutable) {
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, db->path[0] == '/' ? "file://" : "file:./");
    for (const char *c = db->path; *c; c++)
        sqlite3_str_appendf(text, strchr("%?#", *c) ? "%%%02x" : "%c", *c);
    sqlite3_str_appendall(text, immutable ? "?immutable=1" : "");
    char *uri = sqlite3_str_finish(text);
    if (!uri)
        return kg_fail_memory();
    /* First, so that damage in a file just replaced is never laid on its replacement. */
    bool existed = stat(db->path, &db->file) == 0;
    int code =
        sqlite3_open_v2(uri, &db->handle, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_free(uri);
    if (code != SQLITE_OK)
        return kg_sql_fail(db, code);
    if (!existed)
        stat(db->path, &db->file);
    sqlite3_busy_handler(db->handle, wait_for_lock, db);
    /* The schema has none of these, and a file from elsewhere could make them run without end. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    code = sqlite3_create_collation(db->handle, "tiling", SQLITE_UTF8, NULL, kg_db_compare_tilings);
    return code == SQLITE_OK ? KGEN_OK : kg_sql_fail(db, code);
}

static bool can_write(const char *path) {
    char folder[PATH_MAX];
    if (!realpath(path, folder))
        return true; /* creating it will say what is wrong */
    strrchr(folder, '/')[1] = '\0';
    return eaccess(path, W_OK) == 0 && eaccess(folder, W_OK) == 0;
}

/* Reading a file in WAL mode needs an index beside it, which cannot be made in a read-only place.
 * With no log there, nobody has the file open and it is complete. */
static kgen_status open_to_read(kg_db *db) {
    db->read_only = true;
    return open_handle(db, SQLITE_OPEN_READONLY, !can_write(db->path) && !kg_db_has_log(db->path));
}

/* WAL needs memory shared by all who use the file, so a network file system gets a rollback
 * journal. A file keeps that mode, as its server may see it as local. */
static kgen_status choose_journal(kg_db *db, bool is_new) {
    const char *pragma = kg_db_on_network(db->path) ? "PRAGMA journal_mode = DELETE"
                         : is_new                   ? "PRAGMA journal_mode = WAL"
                                                    : "";
    int code, waits = 0;
    do /* a change of mode does not go through the busy handler */
        code = sqlite3_exec(db->handle, pragma, NULL, NULL, NULL);
    while (code == SQLITE_BUSY && wait_for_lock(db, waits++));
    KG_TRY(code == SQLITE_OK ? KGEN_OK : kg_sql_fail(db, code));
    return kg_sql_script(db, "PRAGMA synchronous = EXTRA; PRAGMA journal_size_limit = 16777216");
}

static kgen_status attach(kg_db *db) {
    struct stat file;
    if (stat(db->path, &file) == 0 && !S_ISREG(file.st_mode))
        return kg_fail(KGEN_DATABASE, "the database %s is not a regular file", db->path);
    KG_TRY(kg_make_parents(db->path));
    bool had_log = kg_db_has_log(db->path);
    db->read_only = db->damaged = false;
    KG_TRY(can_write(db->path) ? open_handle(db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, false)
                               : open_to_read(db));
    /* Closing a file that is refused must not fold its log into it. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_log, NULL);
    int64_t version;
    KG_TRY(kg_db_identify(db, &version));
    if (db->file.st_size == 1) /* SQLite takes this for an empty file, and would overwrite it */
        return kg_sql_fail(db, SQLITE_NOTADB);
    KG_TRY(kg_db_check_owner(db->path));
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (!db->read_only)
        KG_TRY(choose_journal(db, version == 0));
    if (version == 0)
        kg_db_mark_as_ours(db->path);
    return kg_db_migrate(db, version);
}

static kgen_status attach_or_close(kg_db *db) {
    disconnect(db);
    kgen_status status = attach(db);
    if (status != KGEN_OK)
        disconnect(db);
    db->replaced = true;
    return status;
}

static kgen_status recover(kg_db *db) {
    if (db->read_only)
        return kg_fail_within(KGEN_DATABASE, "damaged, and read-only so it cannot be set aside");
    if (db->handle)
        sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    disconnect(db);
    char aside[PATH_MAX];
    KG_TRY(kg_db_set_aside(db, aside));
    KG_TRY(attach_or_close(db));
    if (aside[0]) {
        db->recovered = true;
        db->depth++; /* one recovery at a time */
        fprintf(stderr,
                "%s: the database %s was damaged; it is set aside as %s, and a new one holds the "
                "%lld results that could be read from it\n",
                program_invocation_short_name, db->path, aside,
                (long long)kg_db_salvage(db, aside));
        db->depth--;
    }
    return KGEN_OK;
}

static kgen_status connect_to_file(kg_db *db) {
    kgen_status status = attach_or_close(db);
    return status != KGEN_OK && db->damaged ? recover(db) : status;
}

/* Another process may have set the file aside, and what is written to it then would be lost. */
static kgen_status follow_path(kg_db *db) {
    int moved = !db->handle;
    if (db->handle && !db->read_only)
        sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved || (db->damaged && !db->read_only) ? connect_to_file(db) : KGEN_OK;
}

static kgen_status attempt(kg_db *db, bool writes, kg_db_work work, const void *argument) {
    db->depth++;
    db->visited = false;
    kgen_status status = writes ? kg_db_check_writable(db) : work(db, argument);
    if (writes && status == KGEN_OK)
        status = kg_sql_transaction(db, "BEGIN IMMEDIATE", work, argument);
    db->depth--;
    return status;
}

static kgen_status perform(kg_db *db, bool writes, kg_db_work work, const void *argument) {
    if (db->depth > 0)
        return attempt(db, writes, work, argument);
    KG_TRY(follow_path(db));
    kgen_status status = attempt(db, writes, work, argument);
    if (status == KGEN_OK || !db->damaged)
        return status;
    bool can_repeat = writes || !db->visited;
    KG_TRY(recover(db));
    return can_repeat ? attempt(db, writes, work, argument)
                      : kg_fail(KGEN_DATABASE,
                                "the database %s was damaged and has been replaced; "
                                "try again",
                                db->path);
}

kgen_status kg_db_write(kg_db *db, kg_db_work work, const void *argument) {
    return perform(db, true, work, argument);
}

typedef struct {
    const char *sql;
    const kg_value *values;
    kg_row_visitor visit;
    void *context;
} query;

static kgen_status run_query(kg_db *db, const void *argument) {
    const query *asked = argument;
    return kg_sql_rows(db, asked->sql, asked->values, asked->visit, asked->context);
}

kgen_status kg_db_write_one(kg_db *db, const char *sql, const kg_value values[]) {
    return perform(db, true, run_query, &(query){.sql = sql, .values = values});
}

kgen_status kg_db_read(kg_db *db, const char *sql, const kg_value values[], kg_row_visitor visit,
                       void *context) {
    return perform(db, false, run_query, &(query){sql, values, visit, context});
}

kgen_status kg_db_begin_reads(kg_db *db) {
    KG_TRY(kg_db_read(db, "BEGIN", NULL, NULL, NULL));
    db->depth++;
    return KGEN_OK;
}

void kg_db_end_reads(kg_db *db) {
    db->depth--;
    if (!sqlite3_get_autocommit(db->handle))
        kg_sql_run(db, "ROLLBACK", NULL);
    if (db->damaged)
        recover(db); /* if this fails, the next operation tries again and reports it */
}

static kgen_status read_code_limit(kg_db *db) {
    const char *text = getenv("KGEN_DB_CODE_MB");
    char *end = NULL;
    long megabytes = text && *text ? strtol(text, &end, 10) : DEFAULT_CODE_MEGABYTES;
    if ((end && *end) || megabytes < 1 || megabytes > INT_MAX)
        return kg_fail(KGEN_INVALID, "KGEN_DB_CODE_MB must be a positive whole number");
    db->code_limit = (int64_t)megabytes << 20;
    return KGEN_OK;
}

static kgen_status open_with(kgen_status (*start)(kg_db *), const char *path, kg_db **db) {
    *db = NULL;
    if (path && !*path)
        return kg_fail(KGEN_INVALID, "the database path is empty");
    *db = calloc(1, sizeof **db);
    if (!*db)
        return kg_fail_memory();
    kgen_status status =
        path ? kg_path_format((*db)->path, "%s", path) : kg_database_path((*db)->path);
    if (status == KGEN_OK)
        status = read_code_limit(*db);
    if (status == KGEN_OK)
        status = start(*db);
    if (status != KGEN_OK) {
        kg_db_close(*db);
        *db = NULL;
    }
    return status;
}

kgen_status kg_db_open(const char *path, kg_db **db) {
    return open_with(connect_to_file, path, db);
}

static kgen_status connect_or_pretend(kg_db *db) {
    if (access(db->path, F_OK) == 0 || errno != ENOENT)
        return connect_to_file(db);
    KG_TRY(open_handle(db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_MEMORY, false));
    return kg_db_migrate(db, 0);
}

kgen_status kg_db_open_to_look(const char *path, kg_db **db) {
    return open_with(connect_or_pretend, path, db);
}

static kgen_status attach_source(kg_db *db) {
    int64_t version;
    KG_TRY(open_to_read(db));
    /* Lets a file that was cut short be read as far as it goes. Nothing can be written. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
    KG_TRY(kg_db_identify(db, &version));
    return version ? KGEN_OK : kg_fail(KGEN_DATABASE, "%s is not a kgen database", db->path);
}

kgen_status kg_db_open_source(const char *path, kg_db **db) {
    return open_with(attach_source, path, db);
}

void kg_db_close(kg_db *db) {
    if (db)
        disconnect(db);
    free(db);
}

const char *kg_db_path(const kg_db *db) {
    return db->path;
}

kgen_status kg_db_check_whole(const kg_db *db) {
    return db->recovered
               ? kg_fail(KGEN_DATABASE,
                         "results may be missing from %s; try again to read what was recovered",
                         db->path)
               : KGEN_OK;
}

kgen_status kg_db_check_writable(const kg_db *db) {
    if (!db->read_only)
        return KGEN_OK;
    return kg_fail(KGEN_DATABASE,
                   "the database %s is read-only: it, its folder or its file system cannot be "
                   "written by this user",
                   db->path);
}

void kg_db_stop_on(kg_db *db, const atomic_bool *stop) {
    db->stop = stop;
}
