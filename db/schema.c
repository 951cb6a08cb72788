#include "core/util.h"
#include "db/internal.h"

extern const char kg_db_schema_1[], kg_db_schema_2[];

/* Step N takes a file from format version N to N + 1. */
static const char *const migrations[] = {kg_db_schema_1, kg_db_schema_2};

enum { FORMAT_VERSION = KG_COUNT(migrations), APPLICATION_ID = 0x6b67656e };

typedef struct {
    int64_t application, version, objects;
} identity;

static kgen_status read_identity(sqlite3_stmt *row, void *found) {
    *(identity *)found = (identity){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                    sqlite3_column_int64(row, 2)};
    return KGEN_OK;
}

kgen_status kg_db_identify(kg_db *db, int64_t *version) {
    identity found = {0};
    /* One statement, so that all three come from before another process's creation, or after. */
    KG_TRY(kg_sql_rows(db,
                       "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                       " FROM pragma_application_id, pragma_user_version",
                       NULL, read_identity, &found));
    bool empty = found.application == 0 && found.version == 0 && found.objects == 0;
    if (!empty && (found.application != APPLICATION_ID || found.version < 1))
        return kg_fail(KGEN_DATABASE, "%s is not a kgen database; it was left untouched", db->path);
    if (found.version > FORMAT_VERSION)
        return kg_fail(KGEN_DATABASE,
                       "the database %s has format version %lld, newer than this kgen's %d; it was "
                       "left untouched",
                       db->path, (long long)found.version, FORMAT_VERSION);
    *version = found.version;
    return KGEN_OK;
}

static kgen_status run_migrations(kg_db *db, const void *unused) {
    (void)unused;
    int64_t version;
    KG_TRY(kg_db_identify(db, &version)); /* another process may have had the lock first */
    for (; version < FORMAT_VERSION; version++) {
        char stamp[48];
        snprintf(stamp, sizeof stamp, "PRAGMA user_version = %d", (int)version + 1);
        KG_TRY(kg_sql_script(db, migrations[version]));
        KG_TRY(kg_sql_script(db, stamp));
    }
    return KGEN_OK;
}

kgen_status kg_db_migrate(kg_db *db, int64_t version) {
    if (version == FORMAT_VERSION)
        return KGEN_OK;
    KG_TRY(kg_db_check_writable(db));
    return kg_sql_transaction(db, "BEGIN IMMEDIATE", run_migrations, NULL);
}
