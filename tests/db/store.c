#include "tests/db/store.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

void sample_fill(sample *made, int m, int tile, const char *toolchain, double time_us) {
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f32','m':%d,'n':8,'k':8}", m);
    char *key;
    assert_ok(kg_problem_key(&problem, &key));
    snprintf(made->problem, sizeof made->problem, "%s", key);
    free(key);
    made->content = m * 1000 + tile;
    made->code = (kg_bytes){&made->content, sizeof made->content};
    made->hash = kg_hash_of(made->code.data, made->code.size);
    snprintf(made->config, sizeof made->config, "{\"kernel\":\"test\",\"tile\":%d}", tile);
    snprintf(made->plan, sizeof made->plan, "{\"code\":\"%s\",\"launches\":[]}", made->hash.hex);
    made->winner = (kg_winner){.key = {made->problem, DEVICE, false},
                               .config = made->config,
                               .toolchain = toolchain,
                               .plan = made->plan,
                               .tuned = time_us > 0,
                               .time_us = time_us};
}

kgen_status put_sample(kg_db *db, int m, int tile, const char *toolchain, double time_us) {
    sample made;
    sample_fill(&made, m, tile, toolchain, time_us);
    return kg_db_put_winner(db, &made.winner, &made.code);
}

int stored_tile(kg_db *db, int m) {
    sample made;
    sample_fill(&made, m, 0, "", 0);
    kg_winner *winner;
    assert_ok(kg_db_get_winner(db, &made.winner.key, &winner));
    int tile = winner ? (int)strtol(strrchr(winner->config, ':') + 1, NULL, 10) : 0;
    free(winner);
    return tile;
}

void fresh_path(const char *extension, char path[PATH_MAX]) {
    static int count;
    char name[64];
    snprintf(name, sizeof name, "file%d.%s", ++count, extension);
    scratch_path(name, path);
}

kg_db *fresh_db(void) {
    char path[PATH_MAX];
    fresh_path("db", path);
    kg_db *db;
    assert_ok(kg_db_open(path, &db));
    return db;
}

char *export_text(kg_db *db, const kg_filter *filter) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_ok(kg_db_export(db, filter, stream));
    fclose(stream);
    return text;
}

kg_bytes read_file(const char *path) {
    FILE *file = fopen(path, "re");
    if (!file)
        fail_because("cannot open %s", path);
    fseek(file, 0, SEEK_END);
    kg_bytes bytes = {.size = (size_t)ftell(file)};
    bytes.data = calloc(bytes.size + 1, 1);
    rewind(file);
    assert_int_equal(fread(bytes.data, 1, bytes.size, file), bytes.size);
    fclose(file);
    return bytes;
}

void write_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "we");
    if (!file)
        fail_because("cannot create %s", path);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

kgen_status import_text(kg_db *db, const char *text, kg_import_report *report) {
    char path[PATH_MAX];
    fresh_path("jsonl", path);
    write_file(path, text, strlen(text));
    return kg_db_import(db, (const char *[]){path}, 1, NULL, false,
                        report ? report : &(kg_import_report){0});
}

static int expect_ok(void *context, int columns, char **values, char **names) {
    (void)context;
    (void)columns;
    return strcmp(names[0], "integrity_check") == 0 && strcmp(values[0], "ok") != 0;
}

void run_sql(const char *path, const char *sql) {
    sqlite3 *handle;
    assert_int_equal(sqlite3_open(path, &handle), SQLITE_OK);
    sqlite3_busy_timeout(handle, 240000);
    if (sqlite3_exec(handle, sql, expect_ok, NULL, NULL) != SQLITE_OK)
        fail_because("%s: %.60s: %s", path, sql, sqlite3_errmsg(handle));
    sqlite3_close(handle);
}

void assert_intact(const char *path) {
    run_sql(path, "PRAGMA integrity_check");
}
