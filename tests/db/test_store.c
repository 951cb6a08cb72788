#include "tests/db/store.h"

#include <stdlib.h>
#include <string.h>

static void a_winner_comes_back_with_its_code(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    sample made;
    sample_fill(&made, 5, 16, "it's; DROP TABLE winners --", 1.25);
    made.winner.provisional = true;
    made.winner.first_us = 3;
    assert_ok(kg_db_put_winner(db, &made.winner, &made.code));

    kg_winner *found;
    assert_ok(kg_db_get_winner(db, &made.winner.key, &found));
    assert_string_equal(found->key.problem, made.problem);
    assert_string_equal(found->toolchain, made.winner.toolchain);
    assert_string_equal(found->plan, made.plan);
    assert_true(found->tuned && found->provisional && found->time_us == 1.25 &&
                found->first_us == 3);
    free(found);
    kg_bytes code;
    assert_ok(kg_db_get_code(db, &made.hash, &code));
    assert_memory_equal(code.data, made.code.data, made.code.size);
    free(code.data);

    assert_ok(kg_db_get_winner(db, &(kg_key){made.problem, DEVICE, true}, &found));
    assert_null(found);
    assert_ok(kg_db_get_winner(db, &(kg_key){made.problem, "cpu", false}, &found));
    assert_null(found);
    kg_db_close(db);
}

static void a_first_answer_never_replaces_a_tuned_winner(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    assert_ok(put_sample(db, 1, 8, "a", 0));
    assert_ok(put_sample(db, 1, 16, "a", 2));
    assert_ok(put_sample(db, 1, 32, "a", 0));
    assert_int_equal(stored_tile(db, 1), 16);
    assert_ok(put_sample(db, 1, 64, "b", 9));
    assert_int_equal(stored_tile(db, 1), 64);
    kg_db_close(db);
}

static bool has_plan(kg_db *db, int m) {
    sample made;
    sample_fill(&made, m, 0, "", 0);
    kg_winner *winner;
    assert_ok(kg_db_get_winner(db, &made.winner.key, &winner));
    bool planned = winner->plan != NULL;
    free(winner);
    return planned;
}

static kgen_status expect_generic(const kg_hash *family, const kg_hash *code, const char *config,
                                  void *context) {
    kg_hash *hash = context;
    assert_string_equal(code->hex, hash->hex);
    assert_string_equal(config, "second");
    *hash = *family;
    return KGEN_OK;
}

static void code_is_bounded_and_tilings_are_kept(void **state) {
    (void)state;
    enum { SIZE = 200 << 10, WINNERS = 12 };
    setenv("KGEN_DB_CODE_MB", "1", 1);
    kg_db *db = fresh_db();
    unsetenv("KGEN_DB_CODE_MB");
    static char bytes[SIZE];
    kg_bytes code = {bytes, SIZE};
    kg_hash family = kg_hash_of("family", 6), generic;
    assert_ok(kg_db_put_generic(db, &family, "kind", "first", &code));
    assert_ok(kg_db_put_generic(db, &family, "kind", "second", &code));
    for (int m = 1; m <= WINNERS; m++) {
        sample made;
        sample_fill(&made, m, 16, "a", 1);
        bytes[0] = (char)m;
        assert_ok(kg_db_put_winner(db, &made.winner, &code));
    }
    int planned = 0;
    for (int m = 1; m <= WINNERS; m++) {
        assert_int_equal(stored_tile(db, m), 16);
        planned += has_plan(db, m);
    }
    assert_in_range(planned, 2, (1 << 20) / SIZE - 1);
    assert_true(has_plan(db, WINNERS));
    assert_ok(kg_db_get_generic(db, &family, &generic));
    assert_ok(kg_db_each_generic(db, "kind", expect_generic, &generic));
    assert_string_equal(generic.hex, family.hex);
    kg_db_close(db);
}

static void altered_code_is_never_returned(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    sample made;
    sample_fill(&made, 1, 16, "a", 1);
    assert_ok(kg_db_put_winner(db, &made.winner, &made.code));
    run_sql(kg_db_path(db), "UPDATE code SET bytes = x'01020304'");
    kg_bytes code;
    assert_fails(kg_db_get_code(db, &made.hash, &code), KGEN_NOT_FOUND, made.hash.hex);
    assert_false(has_plan(db, 1));
    assert_ok(kg_db_put_winner(db, &made.winner, &made.code));
    assert_ok(kg_db_get_code(db, &made.hash, &code));
    free(code.data);
    kg_db_close(db);
}

static kgen_status add_digit(const kg_trial *trial, void *number) {
    *(int *)number = *(int *)number * 10 + (trial->failure ? 9 : (int)trial->time_us);
    return KGEN_OK;
}

static void trials_keep_their_order(void **state) {
    (void)state;
    kg_db *db = fresh_db();
    kg_key key = {"p", DEVICE, false}, other = {"q", "cpu", false};
    kg_trial trials[] = {{key, "c", "t", 3, NULL},
                         {other, "c", "t", 5, NULL},
                         {key, "c", "t", 0, "crashed"},
                         {key, "c", "t", 1, NULL}};
    assert_ok(kg_db_add_trials(db, trials, KG_COUNT(trials)));
    int of_key = 0, recent = 0;
    assert_ok(kg_db_each_trial(db, &key, add_digit, &of_key));
    assert_ok(kg_db_each_recent_trial(db, NULL, 3, add_digit, &recent));
    assert_int_equal(of_key, 391);
    assert_int_equal(recent, 195);
    kg_db_close(db);
}

static kgen_status count_change(const kg_key *key, void *count) {
    *(int *)count += key ? 1 : 100;
    return KGEN_OK;
}

static void changes_reach_other_connections(void **state) {
    (void)state;
    kg_db *writer = fresh_db(), *reader;
    assert_ok(kg_db_open(kg_db_path(writer), &reader));
    int64_t revision = -1, removed;
    int count = 0;
    assert_ok(kg_db_each_change(reader, &revision, count_change, &count));
    assert_int_equal(count, 100);
    assert_ok(put_sample(writer, 1, 16, "a", 1));
    assert_ok(put_sample(writer, 2, 16, "a", 1));
    assert_ok(kg_db_each_change(reader, &revision, count_change, &count));
    assert_int_equal(count, 102);
    assert_ok(kg_db_remove(writer, NULL, false, &removed));
    assert_ok(kg_db_each_change(reader, &revision, count_change, &count));
    assert_ok(kg_db_each_change(reader, &revision, count_change, &count));
    assert_int_equal(count, 202);
    kg_db_close(reader);
    kg_db_close(writer);
}

/* A file of every format ever released must still open, import, and give the same export. */
static void version_1_still_opens(void **state) {
    (void)state;
    char path[PATH_MAX];
    fresh_path("db", path);
    kg_bytes dump = read_file(KGEN_SOURCE_DIR "/tests/db/formats/version-1.sql");
    kg_bytes exported = read_file(KGEN_SOURCE_DIR "/tests/db/formats/version-1.jsonl");
    run_sql(path, dump.data);
    kg_db *dbs[] = {fresh_db(), fresh_db(), NULL};
    kg_import_report report;
    assert_ok(kg_db_import(dbs[0], (const char *[]){path}, 1, NULL, false, &report));
    assert_ok(import_text(dbs[1], exported.data, NULL));
    assert_ok(kg_db_open(path, &dbs[2]));
    for (int i = 0; i < KG_COUNT(dbs); i++) {
        char *text = export_text(dbs[i], NULL);
        assert_string_equal(text, exported.data);
        assert_int_equal(stored_tile(dbs[i], 64), 16);
        free(text);
        kg_db_close(dbs[i]);
    }
    free(dump.data);
    free(exported.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_winner_comes_back_with_its_code),
        cmocka_unit_test(a_first_answer_never_replaces_a_tuned_winner),
        cmocka_unit_test(code_is_bounded_and_tilings_are_kept),
        cmocka_unit_test(altered_code_is_never_returned),
        cmocka_unit_test(trials_keep_their_order),
        cmocka_unit_test(changes_reach_other_connections),
        cmocka_unit_test(version_1_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
