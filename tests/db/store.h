/* What the store's tests share. */
#ifndef KG_TESTS_DB_STORE_H
#define KG_TESTS_DB_STORE_H

#include "db/transfer.h"
#include "tests/support/support.h"

#define DEVICE "hip gfx942:sramecc+:xnack- 304cu"

/* A result for the f32 GEMM of m rows, with its texts. */
typedef struct {
    kg_winner winner;
    char problem[160], config[64], plan[128];
    int content; /* its code */
    kg_bytes code;
    kg_hash hash;
} sample;

/* A time of 0 makes a first answer. */
void sample_fill(sample *made, int m, int tile, const char *toolchain, double time_us);
kgen_status put_sample(kg_db *db, int m, int tile, const char *toolchain, double time_us);

/* The winner's tile, or 0 where there is none. */
int stored_tile(kg_db *db, int m);

/* An unused name in the scratch folder. */
void fresh_path(const char *extension, char path[PATH_MAX]);
kg_db *fresh_db(void);

/* The caller frees these. */
char *export_text(kg_db *db, const kg_filter *filter);
kg_bytes read_file(const char *path);

void write_file(const char *path, const void *data, size_t size);
kgen_status import_text(kg_db *db, const char *text, kg_import_report *report);
void run_sql(const char *path, const char *sql);
void assert_intact(const char *path);

#endif
