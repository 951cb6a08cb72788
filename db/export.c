#include "db/internal.h"

#define SAME_TOOLCHAIN KG_SAME_KEY("w", "i") "AND w.toolchain = i.toolchain AND w.tuned "
#define IMPORT_IS_BETTER "((" KG_RANK("i") ") < (" KG_RANK("w") "))"

/* Of a winner and an import from one toolchain, the better. Importing a database runs this on
 * files of every earlier format. */
kgen_status kg_db_each_result(kg_db *db, const kg_filter *filter, kg_winner_visitor visit,
                              void *context) {
    kg_filter wanted = filter ? *filter : (kg_filter){0};
    return kg_db_walk(
        db,
        "SELECT " KG_RESULT_COLUMNS ", NULL, 1 FROM winners w WHERE tuned AND" KG_FILTER_SQL
        "AND NOT EXISTS (SELECT 1 FROM imports i WHERE" SAME_TOOLCHAIN "AND " IMPORT_IS_BETTER ")"
        " UNION ALL SELECT " KG_RESULT_COLUMNS ", NULL, 1 FROM imports i WHERE" KG_FILTER_SQL
        "AND NOT EXISTS (SELECT 1 FROM winners w WHERE" SAME_TOOLCHAIN "AND NOT " IMPORT_IS_BETTER
        ") ORDER BY 1, 2, 3, 4",
        KG_VALUES(KG_FILTER(&wanted)), visit, context);
}

kgen_status kg_db_export(kg_db *db, const kg_filter *filter, FILE *out) {
    KG_TRY(kg_db_each_result(db, filter, kg_record_write, out));
    return fflush(out) == 0 ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot write the export");
}
