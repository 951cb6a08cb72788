#include "tests/db/store.h"

#include <stdlib.h>
#include <string.h>

#define GEMM "{'op':'gemm','dtype':'f32','m':1,'n':8,'k':8}"
#define LINE(problem, config, rest) \
    "{'version':1,'device':'d','toolchain':'t','problem':" problem ",'config':" config rest "}"
#define GOOD LINE(GEMM, "{'kernel':'test','tile':4}", ",'time_us':2")
#define OTHER                                                                             \
    LINE("{'op':'transpose','dtype':'f16','shape':[3,4],'perm':[1,0]}", "{'kernel':'t'}", \
         ",'time_us':2")

static kgen_status import_quoted(kg_db *db, const char *quoted) {
    char text[2048];
    snprintf(text, sizeof text, "%s", quoted);
    double_quote(text);
    return import_text(db, text, NULL);
}

static kg_import_report import_sample(kg_db *db, int m, int tile, const char *toolchain,
                                      double time_us) {
    sample made;
    sample_fill(&made, m, tile, toolchain, time_us);
    char line[512];
    snprintf(line, sizeof line,
             "{\"version\":1,\"device\":\"" DEVICE "\",\"problem\":%s,\"toolchain\":\"%s\","
             "\"config\":%s,\"time_us\":%.17g}\n",
             made.problem, toolchain, made.config, time_us);
    kg_import_report report;
    assert_ok(import_text(db, line, &report));
    return report;
}

static void assert_same_export(kg_db *db, const char *wanted) {
    char *text = export_text(db, NULL);
    assert_string_equal(text, wanted);
    free(text);
}

static void within_a_toolchain_the_faster_wins(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    assert_ok(put_sample(db, 1, 8, "a", 0));
    assert_int_equal(import_sample(db, 1, 16, "a", 7).added, 1);
    assert_int_equal(stored_tile(db, 1), 16);
    assert_ok(put_sample(db, 1, 16, "a", 5));
    assert_int_equal(import_sample(db, 1, 32, "a", 6).unchanged, 1);
    assert_int_equal(stored_tile(db, 1), 16);
    assert_int_equal(import_sample(db, 1, 64, "a", 4).improved, 1);

    sample made;
    sample_fill(&made, 1, 64, "a", 4);
    kg_winner *winner;
    assert_ok(kg_db_get_winner(db, &made.winner.key, &winner));
    assert_string_equal(winner->config, made.config);
    assert_null(winner->plan);
    free(winner);
    kg_db_close(db);
}

static kgen_status count_one(const kg_winner *winner, void *count) {
    (void)winner;
    (*(int *)count)++;
    return KGEN_OK;
}

static int rivals_of(kg_db *db, const kg_key *key) {
    int count = 0;
    assert_ok(kg_db_each_rival(db, key, count_one, &count));
    return count;
}

static void other_toolchains_are_rivals_until_settled(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    sample made;
    sample_fill(&made, 1, 16, "a", 5);
    const kg_key *key = &made.winner.key;
    assert_ok(kg_db_put_winner(db, &made.winner, &made.code));
    assert_int_equal(import_sample(db, 1, 32, "b", 1).rivals, 1);
    assert_int_equal(stored_tile(db, 1), 16);
    assert_int_equal(rivals_of(db, key), 1);
    assert_ok(kg_db_settle_rivals(db, key));
    assert_int_equal(import_sample(db, 1, 32, "b", 1).unchanged, 1);
    assert_int_equal(rivals_of(db, key), 0);
    kg_db_close(db);
}

static void a_rejected_import_gives_way_and_is_still_exported(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    assert_ok(put_sample(db, 1, 8, "a", 0));
    import_sample(db, 1, 16, "b", 1);
    import_sample(db, 1, 32, "c", 2);
    char *before = export_text(db, NULL);
    for (int tile = 16; tile <= 32; tile *= 2) {
        sample made;
        sample_fill(&made, 1, tile, "", 1);
        assert_int_equal(stored_tile(db, 1), tile);
        assert_int_equal(rivals_of(db, &made.winner.key), tile == 16);
        assert_ok(kg_db_reject(db, &made.winner.key, made.config));
    }
    assert_int_equal(stored_tile(db, 1), 8);
    assert_same_export(db, before);
    free(before);
    kg_db_close(db);
}

static void a_faster_import_that_is_rejected_costs_no_winner(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    assert_ok(put_sample(db, 1, 8, "a", 3));
    char *before = export_text(db, NULL);
    import_sample(db, 1, 16, "a", 2);
    import_sample(db, 1, 32, "a", 1);
    assert_int_equal(stored_tile(db, 1), 32);
    sample made;
    sample_fill(&made, 1, 32, "a", 1);
    assert_ok(kg_db_reject(db, &made.winner.key, made.config));
    assert_int_equal(stored_tile(db, 1), 8);
    assert_same_export(db, before);
    free(before);
    kg_db_close(db);
}

static void the_order_of_a_tilings_keys_does_not_count(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    sample made;
    sample_fill(&made, 1, 16, "t", 2);
    made.winner.key.device = "d";
    made.winner.first_us = 0;
    assert_ok(kg_db_put_winner(db, &made.winner, &made.code));
    char *before = export_text(db, NULL);
    assert_ok(import_quoted(db, LINE(GEMM, "{'tile':16,'kernel':'test'}", ",'time_us':2")));
    assert_same_export(db, before);
    assert_ok(import_quoted(db, LINE(GEMM, "{'tile':16,'kernel':'test'}", ",'time_us':1")));
    kg_winner *winner;
    assert_ok(kg_db_get_winner(db, &made.winner.key, &winner));
    assert_true(winner->time_us == 1);
    assert_non_null(winner->plan);
    free(winner);
    free(before);
    kg_db_close(db);

    db = fresh_db();
    assert_ok(import_quoted(db, LINE(GEMM, "{'tile':16,'kernel':'test'}", ",'time_us':2")));
    assert_ok(kg_db_put_winner(db, &made.winner, &made.code));
    assert_int_equal(rivals_of(db, &made.winner.key), 0);
    kg_db_close(db);
}

enum { PROBLEMS = 6, SOURCES = 4 };

static kg_db *random_db(uint64_t seed) {
    kg_db *db = fresh_db();
    for (int m = 1; m <= PROBLEMS; m++)
        if (kg_random(&seed) % 4)
            assert_ok(put_sample(db, m, (int)kg_random_between(&seed, 1, 3),
                                 kg_random(&seed) % 2 ? "a" : "b",
                                 (double)kg_random_between(&seed, 0, 3) / 3));
    return db;
}

/* Merges the sources into a copy of one database, in turn from `first`, as files or as exports. */
static kg_db *merged(uint64_t seed, kg_db *const sources[], int first, int step) {
    kg_db *db = random_db(seed);
    for (int i = 0; i < 2 * SOURCES; i++) {
        kg_db *source = sources[(first + i * step) % SOURCES];
        kg_import_report report;
        char *text = export_text(source, NULL);
        assert_ok(step == 1 ? import_text(db, text, &report)
                            : kg_db_import(db, (const char *[]){kg_db_path(source)}, 1, NULL, false,
                                           &report));
        if (i >= SOURCES)
            assert_int_equal(report.unchanged, report.read);
        free(text);
    }
    return db;
}

static void merging_is_idempotent_and_independent_of_order(void **state) {
    (void)state;
    for (int round = 0; round < sweep_length(6); round++) {
        uint64_t seed = (uint64_t)round * 100;
        kg_db *sources[SOURCES];
        for (int i = 0; i < SOURCES; i++)
            sources[i] = random_db(seed + 1 + i);
        kg_db *one = merged(seed, sources, 0, 1),
              *other = merged(seed, sources, round, SOURCES - 1);
        char *text = export_text(one, NULL);
        assert_same_export(other, text);
        for (int m = 1; m <= PROBLEMS; m++)
            assert_int_equal(stored_tile(one, m), stored_tile(other, m));
        assert_null(strstr(text, "code"));
        free(text);
        kg_db_close(one);
        kg_db_close(other);
        for (int i = 0; i < SOURCES; i++)
            kg_db_close(sources[i]);
    }
}

static void files_are_read_as_people_save_them(void **state) {
    (void)state;
    static const char *const variants[] = {
        "\xef\xbb\xbf" GOOD "\r\n" OTHER "\r\n",
        "Results from the cluster\n\n  " OTHER " \n\n# node 2\n\xef\xbb\xbf" GOOD,
        GOOD OTHER "\n" GOOD "\n",
        OTHER "\n" LINE("{'k':8,'n':8,'m':1,'name':'x','batch':[1],'dtype':'F32','op':'gemm'}",
                        "{'kernel': 'test', 'tile': 4}", ",'time_us':2.0")};
    kg_db *clean = fresh_db();
    assert_ok(import_quoted(clean, GOOD "\n" OTHER "\n"));
    char *wanted = export_text(clean, NULL);
    for (int i = 0; i < KG_COUNT(variants); i++) {
        kg_db *db = fresh_db();
        assert_ok(import_quoted(db, variants[i]));
        assert_same_export(db, wanted);
        kg_db_close(db);
    }
    free(wanted);
    kg_db_close(clean);
}

static void one_bad_line_imports_nothing(void **state) {
    (void)state;
    static const char *const bad[][2] = {
        {"{'version':1,'devi", "JSON"},
        {"[]", "object"},
        {LINE(GEMM, "{'kernel':'test'}", ""), "time_us"},
        {LINE(GEMM, "{'kernel':'test'}", ",'time_us':-1"), "time_us"},
        {LINE(GEMM, "{'kernel':'test'}", ",'time_us':1,'code':'AAAA'"), "code"},
        {LINE(GEMM, "{'kernel':'test','tile':'1); system(x'}", ",'time_us':1"), "tile"},
        {LINE(GEMM, "{'kernel':'test','tile':1e30}", ",'time_us':1"), "tile"},
        {LINE(GEMM, "7", ",'time_us':1"), "config"},
        {LINE("{'op':'gemm','dtype':'f32','m':-1,'n':8,'k':8}", "{'kernel':'t'}", ",'time_us':1"),
         "\"m\""}};
    kg_db *db = fresh_db();
    for (int i = 0; i < KG_COUNT(bad); i++) {
        char text[1024];
        snprintf(text, sizeof text, GOOD "\n%s\n", bad[i][0]);
        assert_fails(import_quoted(db, text), KGEN_INVALID, bad[i][1]);
        assert_non_null(strstr(kg_error_message(), ".jsonl:2: "));
    }
    assert_fails(import_quoted(db, GOOD "\n{'version':2}"), KGEN_UNSUPPORTED, "newer");
    assert_fails(import_quoted(db, "just words\n"), KGEN_INVALID, "not a kgen export");
    assert_same_export(db, "");
    kg_db_close(db);
}

static void filters_dry_runs_and_removal(void **state) {
    (void)state;
    kg_db *source = fresh_db(), *db = fresh_db();
    assert_ok(import_quoted(source, GOOD "\n" OTHER));
    assert_ok(put_sample(source, 2, 16, "gcc 12", 1));
    const char *paths[] = {kg_db_path(source)};
    const kg_filter filters[] = {{.device = "GFX942"},
                                 {.op = "transpose"},
                                 {.dtype = "f16"},
                                 {.toolchain = "gcc"},
                                 {.op = "gemm", .toolchain = "t"}};
    kg_import_report report;
    int64_t removed;
    for (int i = 0; i < KG_COUNT(filters); i++) {
        assert_ok(kg_db_import(db, paths, 1, &filters[i], true, &report));
        assert_true(report.read == 3 && report.added == 1);
        assert_same_export(db, "");
        assert_ok(kg_db_import(db, paths, 1, &filters[i], false, &report));
        char *wanted = export_text(source, &filters[i]);
        assert_ok(kg_db_remove(db, &filters[i], true, &removed));
        assert_int_equal(removed, 1);
        assert_same_export(db, wanted);
        assert_ok(kg_db_remove(db, &filters[i], false, &removed));
        free(wanted);
    }
    assert_ok(kg_db_remove(source, &filters[0], false, &removed));
    int left = 0;
    assert_ok(kg_db_each_winner(source, NULL, count_one, &left));
    assert_int_equal(left, 2);
    kg_db_close(source);
    kg_db_close(db);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(within_a_toolchain_the_faster_wins),
        cmocka_unit_test(other_toolchains_are_rivals_until_settled),
        cmocka_unit_test(a_rejected_import_gives_way_and_is_still_exported),
        cmocka_unit_test(a_faster_import_that_is_rejected_costs_no_winner),
        cmocka_unit_test(the_order_of_a_tilings_keys_does_not_count),
        cmocka_unit_test(merging_is_idempotent_and_independent_of_order),
        cmocka_unit_test(files_are_read_as_people_save_them),
        cmocka_unit_test(one_bad_line_imports_nothing),
        cmocka_unit_test(filters_dry_runs_and_removal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
