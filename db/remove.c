#include "db/internal.h"

#define COUNT_KEYS                                                                        \
    "SELECT count(*) FROM (SELECT device, problem, cold FROM winners WHERE" KG_FILTER_SQL \
    "UNION SELECT device, problem, cold FROM imports WHERE" KG_FILTER_SQL ")"

typedef struct {
    kg_filter filter;
    int64_t *removed;
} removal;

static kgen_status remove_results(kg_db *db, const void *argument) {
    const removal *removing = argument;
    const kg_value values[] = {KG_FILTER(&removing->filter)};
    KG_TRY(kg_sql_integer(db, COUNT_KEYS, values, removing->removed));
    KG_TRY(kg_sql_run(db, "DELETE FROM imports WHERE" KG_FILTER_SQL, values));
    /* Imports that lost to a winner now being removed are in the running again. */
    KG_TRY(kg_sql_run(db,
                      "UPDATE imports SET settled = 0 WHERE (device, problem, cold) IN"
                      " (SELECT device, problem, cold FROM winners WHERE" KG_FILTER_SQL ")",
                      values));
    KG_TRY(kg_sql_run(db, "DELETE FROM winners WHERE" KG_FILTER_SQL, values));
    KG_TRY(kg_sql_run(db, "DELETE FROM displaced WHERE" KG_FILTER_SQL, values));
    KG_TRY(kg_sql_run(db, "DELETE FROM trials WHERE" KG_FILTER_SQL, values));
    return kg_db_note_change(db, NULL);
}

kgen_status kg_db_remove(kg_db *db, const kg_filter *filter, bool dry_run, int64_t *removed) {
    removal removing = {filter ? *filter : (kg_filter){0}, removed};
    if (!dry_run)
        return kg_db_write(db, remove_results, &removing);
    return kg_db_read(db, COUNT_KEYS, KG_VALUES(KG_FILTER(&removing.filter)), kg_sql_read_integer,
                      removed);
}
