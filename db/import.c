/* Files are first read into a temporary table, with no lock held, and then merged in one write. */
#include "db/internal.h"

#include <string.h>
#include <unistd.h>

#define SAME_AS_STAGED(t) KG_SAME_KEY(t, "s") "AND " t ".toolchain = s.toolchain "
#define AS_GOOD(t) SAME_AS_STAGED(t) "AND (" KG_RANK(t) ") <= (" KG_RANK("s") ")"
#define ANY_TOOLCHAIN(t) KG_SAME_KEY(t, "s")
#define IMPORTED(same) "EXISTS (SELECT 1 FROM imports i WHERE" same("i") ")"
#define TUNED_HERE(same) "EXISTS (SELECT 1 FROM winners w WHERE tuned AND" same("w") ")"
#define KNOWN(same) "(" IMPORTED(same) " OR " TUNED_HERE(same) ")"
#define SAME_TILING " w.config = s.config COLLATE tiling "
#define KEY_IS_KNOWN KNOWN(ANY_TOOLCHAIN)
#define TOOLCHAIN_IS_KNOWN KNOWN(SAME_AS_STAGED)

typedef struct {
    kg_db *db;
    const char *const *paths;
    int count;
    kg_filter filter;
    bool salvaging; /* take what can be read, and pass over the rest */
    kg_import_report *report;
} importer;

static kgen_status stage(const kg_winner *result, void *context) {
    const importer *importing = context;
    importing->report->read++;
    return kg_sql_run(
        importing->db,
        "INSERT INTO staged AS s VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET (provisional, time_us, config, first_us) = (?5, ?6, ?7, ?8)"
        " WHERE (" KG_RANK("excluded") ") < (" KG_RANK("s") ")",
        KG_VALUES(KG_RESULT(result)));
}

static kgen_status stage_stored(const kg_winner *result, void *context) {
    kgen_status status = kg_record_check(result, stage, context);
    return ((const importer *)context)->salvaging ? KGEN_OK : status;
}

static kgen_status stage_database(importer *importing, const char *path) {
    kg_db *source;
    KG_TRY(kg_db_open_source(path, &source));
    kgen_status status = kg_db_each_result(source, NULL, stage_stored, importing);
    kg_db_close(source);
    if (status == KGEN_OK || importing->salvaging)
        return KGEN_OK;
    return kg_fail_within(status, "%s", path);
}

static kgen_status stage_file(importer *importing, const char *path) {
    if (strcmp(path, "-") == 0)
        return kg_record_read_all(stdin, "standard input", stage, importing);
    struct stat file;
    if (stat(path, &file) != 0)
        return kg_fail_errno(KGEN_INVALID, "cannot read %s", path);
    /* Closing a stream on our own file would drop SQLite's locks on it. */
    if (file.st_ino == importing->db->file.st_ino && file.st_dev == importing->db->file.st_dev)
        return stage_database(importing, path);
    FILE *in = fopen(path, "re");
    if (!in)
        return kg_fail_errno(KGEN_INVALID, "cannot read %s", path);
    char start[16] = "";
    bool is_database = S_ISREG(file.st_mode) && pread(fileno(in), start, sizeof start, 0) > 0 &&
                       memcmp(start, "SQLite format 3", sizeof start) == 0;
    kgen_status status = is_database ? KGEN_OK : kg_record_read_all(in, path, stage, importing);
    fclose(in);
    return is_database ? stage_database(importing, path) : status;
}

static kgen_status stage_files(kg_db *db, const void *argument) {
    importer importing = *(const importer *)argument;
    KG_TRY(kg_sql_script(
        db, "DROP TABLE IF EXISTS temp.staged; CREATE TEMP TABLE staged (" KG_RESULT_COLUMNS
            ", PRIMARY KEY (device, problem, cold, toolchain))"
            " WITHOUT ROWID"));
    for (int i = 0; i < importing.count; i++)
        KG_TRY(stage_file(&importing, importing.paths[i]));
    return kg_sql_run(db, "DELETE FROM staged WHERE NOT (" KG_FILTER_SQL ")",
                      KG_VALUES(KG_FILTER(&importing.filter)));
}

static kgen_status tally(sqlite3_stmt *row, void *context) {
    kg_import_report *report = context;
    int64_t *counts[] = {&report->added, &report->improved, &report->rivals};
    (*counts[sqlite3_column_int(row, 0)])++;
    return KGEN_OK;
}

/* Drops from the staged results those that would change nothing, and counts each kind. */
static kgen_status compare(kg_db *db, const void *argument) {
    kg_import_report *report = ((const importer *)argument)->report;
    *report = (kg_import_report){.read = report->read};
    KG_TRY(kg_sql_run(db, "DELETE FROM staged AS s WHERE " KNOWN(AS_GOOD), NULL));
    report->unchanged = sqlite3_changes(db->handle);
    return kg_sql_rows(db,
                       "SELECT CASE WHEN NOT " KEY_IS_KNOWN " THEN 0 WHEN " TOOLCHAIN_IS_KNOWN
                       " THEN 1 ELSE 2 END FROM staged s",
                       NULL, tally, report);
}

static kgen_status merge(kg_db *db, const void *argument) {
    KG_TRY(compare(db, argument));
    /* Within one toolchain times compare, so the faster result takes the winner's place. */
    KG_TRY(
        kg_sql_run(db,
                   "INSERT OR IGNORE INTO displaced SELECT " KG_RESULT_COLUMNS
                   " FROM winners w WHERE tuned AND (device, problem, cold) IN"
                   " (SELECT device, problem, cold FROM staged) AND EXISTS (SELECT 1 FROM staged s"
                   " WHERE NOT" SAME_TILING "AND" SAME_AS_STAGED("w") ")",
                   NULL));
    KG_TRY(kg_sql_run(db,
                      "UPDATE winners AS w SET plan = iif(" SAME_TILING ", plan, NULL),"
                      " code = iif(" SAME_TILING ", code, NULL), config = s.config,"
                      " provisional = s.provisional, time_us = s.time_us, first_us = s.first_us"
                      " FROM staged s WHERE tuned AND" SAME_AS_STAGED("w"),
                      NULL));
    KG_TRY(kg_sql_run(db,
                      "INSERT OR REPLACE INTO imports SELECT s.*, EXISTS (SELECT 1 FROM winners w"
                      " WHERE tuned AND" SAME_TILING "AND" ANY_TOOLCHAIN("w") ") FROM staged s",
                      NULL));
    return sqlite3_changes(db->handle) > 0 ? kg_db_note_change(db, NULL) : KGEN_OK;
}

static kgen_status run_import(importer *importing, bool dry_run) {
    kg_db *db = importing->db;
    *importing->report = (kg_import_report){0};
    KG_TRY(dry_run ? KGEN_OK : kg_db_check_writable(db));
    KG_TRY(kg_db_read(db, "SELECT 1", NULL, NULL, NULL)); /* follows a file that was replaced */
    KG_TRY(kg_sql_script(db, "PRAGMA temp.page_size = 32768; PRAGMA temp.secure_delete = OFF"));
    KG_TRY(kg_sql_transaction(db, "BEGIN", stage_files, importing));
    kgen_status status = dry_run ? kg_sql_transaction(db, "BEGIN", compare, importing)
                                 : kg_db_write(db, merge, importing);
    if (db->handle)
        sqlite3_exec(db->handle, "DROP TABLE IF EXISTS temp.staged", NULL, NULL, NULL);
    return status;
}

kgen_status kg_db_import(kg_db *db, const char *const paths[], int count, const kg_filter *filter,
                         bool dry_run, kg_import_report *report) {
    return run_import(
        &(importer){db, paths, count, filter ? *filter : (kg_filter){0}, false, report}, dry_run);
}

int64_t kg_db_salvage(kg_db *db, const char *damaged) {
    kg_import_report report;
    importer importing = {db, &damaged, 1, .salvaging = true, .report = &report};
    return run_import(&importing, false) == KGEN_OK ? report.read : 0;
}
