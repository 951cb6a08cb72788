/* Code objects. They are a cache: whatever is dropped can be built again from its tiling. */
#include "db/internal.h"

#include <stdlib.h>
#include <string.h>

static kgen_status drop_code(kg_db *db, const void *hash) {
    const kg_value values[] = {KG_TEXT(((const kg_hash *)hash)->hex)};
    KG_TRY(kg_sql_run(db,
                      "UPDATE code_size SET total = total -"
                      " coalesce((SELECT length(bytes) FROM code WHERE hash = ?1), 0)",
                      values));
    KG_TRY(kg_sql_run(db, "DELETE FROM code WHERE hash = ?1", values));
    KG_TRY(kg_sql_run(db, "DELETE FROM generics WHERE code = ?1", values));
    KG_TRY(kg_sql_run(db, "UPDATE winners SET plan = NULL, code = NULL WHERE code = ?1", values));
    return kg_db_note_change(db, NULL);
}

static kg_hash hash_in(sqlite3_stmt *row, int column) {
    kg_hash hash = {""};
    snprintf(hash.hex, sizeof hash.hex, "%s", kg_sql_text(row, column));
    return hash;
}

static kgen_status read_hash(sqlite3_stmt *row, void *hash) {
    *(kg_hash *)hash = hash_in(row, 0);
    return KGEN_OK;
}

typedef struct {
    kg_db *db;
    int64_t excess;
} trimming;

static kgen_status drop_if_needed(sqlite3_stmt *row, void *context) {
    trimming *trim = context;
    if (trim->excess <= 0)
        return KGEN_OK;
    kg_hash hash = hash_in(row, 0);
    trim->excess -= sqlite3_column_int64(row, 1);
    return drop_code(trim->db, &hash);
}

/* Unused code goes first and generic code last, the oldest of each first. A tenth of the room is
 * freed at a time, so that this is rare. */
static kgen_status make_room(kg_db *db, int64_t size) {
    int64_t total = 0;
    KG_TRY(kg_sql_integer(db, "SELECT total FROM code_size", NULL, &total));
    if (total + size <= db->code_limit)
        return KGEN_OK;
    return kg_sql_rows(db,
                       "SELECT hash, length(bytes) FROM code ORDER BY hash IN (SELECT code FROM "
                       "generics), EXISTS (SELECT 1 FROM winners WHERE code = hash), id",
                       NULL, drop_if_needed,
                       &(trimming){db, total + size - db->code_limit / 10 * 9});
}

kgen_status kg_db_store_code(kg_db *db, const kg_bytes *code, kg_hash *hash) {
    *hash = kg_hash_of(code->data, code->size);
    int64_t present = 0;
    KG_TRY(kg_sql_integer(db, "SELECT 1 FROM code WHERE hash = ?1", KG_VALUES(KG_TEXT(hash->hex)),
                          &present));
    if (present)
        return KGEN_OK;
    KG_TRY(make_room(db, (int64_t)code->size));
    KG_TRY(kg_sql_run(db, "UPDATE code_size SET total = total + ?1",
                      KG_VALUES(KG_INTEGER((int64_t)code->size))));
    return kg_sql_run(db, "INSERT INTO code (hash, bytes) VALUES (?1, ?2)",
                      KG_VALUES(KG_TEXT(hash->hex), KG_BLOB(code)));
}

static kgen_status read_bytes(sqlite3_stmt *row, void *context) {
    kg_bytes *code = context;
    const void *bytes = sqlite3_column_blob(row, 0);
    code->size = (size_t)sqlite3_column_bytes(row, 0);
    code->data = malloc(code->size + 1);
    if (!code->data)
        return kg_fail_memory();
    if (bytes)
        memcpy(code->data, bytes, code->size);
    return KGEN_OK;
}

kgen_status kg_db_get_code(kg_db *db, const kg_hash *hash, kg_bytes *code) {
    *code = (kg_bytes){0};
    const kg_value values[] = {KG_TEXT(hash->hex)};
    kgen_status status =
        kg_db_read(db, "SELECT bytes FROM code WHERE hash = ?1", values, read_bytes, code);
    if (status == KGEN_OK && code->data &&
        strcmp(kg_hash_of(code->data, code->size).hex, hash->hex) == 0)
        return KGEN_OK;
    /* SQLite has no checksums. Forgetting damaged or missing code has its winners built again. */
    int64_t broken = code->data != NULL;
    free(code->data);
    *code = (kg_bytes){0};
    KG_TRY(status);
    KG_TRY(kg_db_read(db, "SELECT 1 FROM winners WHERE code = ?1 LIMIT 1", values,
                      kg_sql_read_integer, &broken));
    if (broken && db->depth == 0)
        KG_TRY(kg_db_write(db, drop_code, hash));
    return kg_fail(KGEN_NOT_FOUND, "no code with the hash %s is stored", hash->hex);
}

kgen_status kg_db_get_generic(kg_db *db, const kg_hash *family, kg_hash *code) {
    *code = (kg_hash){""};
    KG_TRY(kg_db_read(db, "SELECT code FROM generics WHERE family = ?1",
                      KG_VALUES(KG_TEXT(family->hex)), read_hash, code));
    return code->hex[0] ? KGEN_OK : kg_fail(KGEN_NOT_FOUND, "no generic kernel is stored");
}

typedef struct {
    const kg_hash *family;
    const char *kind, *config;
    const kg_bytes *code;
} generic;

static kgen_status put_generic(kg_db *db, const void *argument) {
    const generic *putting = argument;
    kg_hash hash;
    KG_TRY(kg_db_store_code(db, putting->code, &hash));
    return kg_sql_run(db, "INSERT OR REPLACE INTO generics VALUES (?1, ?4, ?3, ?2)",
                      KG_VALUES(KG_TEXT(putting->family->hex), KG_TEXT(putting->config),
                                KG_TEXT(putting->kind), KG_TEXT(hash.hex)));
}

kgen_status kg_db_put_generic(kg_db *db, const kg_hash *family, const char *kind,
                              const char *config, const kg_bytes *code) {
    return kg_db_write(db, put_generic, &(generic){family, kind, config, code});
}

typedef struct {
    kg_generic_visitor visit;
    void *context;
} generic_walk;

static kgen_status visit_generic(sqlite3_stmt *row, void *context) {
    const generic_walk *walking = context;
    kg_hash family = hash_in(row, 0), code = hash_in(row, 1);
    return walking->visit(&family, &code, kg_sql_text(row, 2), walking->context);
}

kgen_status kg_db_each_generic(kg_db *db, const char *kind, kg_generic_visitor visit,
                               void *context) {
    return kg_db_read(db,
                      "SELECT family, code, config FROM generics WHERE kind = ?1 ORDER BY family",
                      KG_VALUES(KG_TEXT(kind)), visit_generic, &(generic_walk){visit, context});
}
