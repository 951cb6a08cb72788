#include "db/internal.h"

typedef struct {
    const kg_queued *changes;
    size_t count;
} change_list;

static kgen_status update_queue(kg_db *db, const void *argument) {
    const change_list *list = argument;
    for (size_t i = 0; i < list->count; i++) {
        const kg_queued *queued = &list->changes[i];
        KG_TRY(kg_sql_run(db,
                          queued->uses ? "INSERT OR REPLACE INTO queue VALUES (?, ?, ?, ?, ?, ?)"
                                       : "DELETE FROM queue WHERE" KG_KEY_SQL,
                          KG_VALUES(KG_KEY(&queued->key), KG_TEXT(queued->device_name),
                                    KG_INTEGER(queued->threads), KG_INTEGER(queued->uses))));
    }
    return KGEN_OK;
}

kgen_status kg_db_update_queue(kg_db *db, const kg_queued changes[], size_t count) {
    return count ? kg_db_write(db, update_queue, &(change_list){changes, count}) : KGEN_OK;
}

typedef struct {
    kg_queued_visitor visit;
    void *context;
} queue_walk;

static kgen_status visit_queued(sqlite3_stmt *row, void *context) {
    const queue_walk *walking = context;
    kg_queued queued = {.key = kg_sql_key(row),
                        .device_name = kg_sql_text(row, 3),
                        .threads = sqlite3_column_int64(row, 4),
                        .uses = sqlite3_column_int64(row, 5)};
    return walking->visit(&queued, walking->context);
}

kgen_status kg_db_each_queued(kg_db *db, kg_queued_visitor visit, void *context) {
    return kg_db_read(
        db,
        "SELECT device, problem, cold, device_name, threads, uses FROM queue ORDER BY uses DESC",
        NULL, visit_queued, &(queue_walk){visit, context});
}
