/* First answers: generic kernels, frozen mode and rebuilt winners. */
#include "tests/tuner/fixture.h"

#include <stdlib.h>
#include <string.h>

static long compiles(void) {
    return kg_tuner_count(f.tuner).compiles;
}

static void only_a_familys_first_request_compiles(void **state) {
    (void)state;
    assert_fails(ask(kg_tuner_lookup, gemm(20, 30, 40)), KGEN_NOT_FOUND, "");
    assert_ok(ask(kg_tuner_answer, gemm(20, 30, 40)));
    assert_false(f.winner->tuned);
    uint64_t seed = 1;
    for (int i = 0; i < 20; i++) {
        kg_problem problem = gemm(kg_random_between(&seed, 2, 99), kg_random_between(&seed, 2, 99),
                                  kg_random_between(&seed, 2, 99));
        assert_ok(ask(kg_tuner_lookup, problem));
        assert_winner_is_right(problem);
    }
    assert_int_equal(compiles(), 1);
}

static void a_kernel_is_not_served_outside_its_domain(void **state) {
    (void)state;
    toy.knows_evenness = true;
    assert_ok(ask(kg_tuner_answer, gemm(2000, 3000, 4000)));
    assert_ok(ask(kg_tuner_lookup, gemm(9, 9, 10)));
    assert_fails(ask(kg_tuner_lookup, gemm(9, 9, 11)), KGEN_NOT_FOUND, "");
    assert_fails(ask(kg_tuner_lookup, gemm(1, 9, 10)), KGEN_NOT_FOUND, "");
}

static void preparing_covers_every_length(void **state) {
    (void)state;
    toy.knows_evenness = true;
    kg_problem problem = gemm(64, 48, 64);
    assert_ok(kg_tuner_prepare(f.tuner, &problem, &f.options));
    long built = compiles();
    for (int length = 1; length < 40; length++) {
        assert_ok(ask(kg_tuner_lookup, gemm(length, 48, 64)));
        assert_ok(ask(kg_tuner_lookup, gemm(length, 48, length)));
    }
    assert_ok(kg_tuner_prepare(f.tuner, &problem, &f.options));
    assert_int_equal(compiles(), built);
}

/* It is right on the problem asked for, whose k is a multiple of 4. */
static void a_kernel_wrong_on_edges_is_never_generic(void **state) {
    (void)state;
    toy.faults = 1 << WRONG_ON_EDGES | 1 << CRASHES;
    assert_ok(ask(kg_tuner_answer, gemm(16, 16, 16)));
    assert_int_equal(parameter("fault"), SOUND);
}

static void a_problem_too_large_to_tune_has_an_answer(void **state) {
    (void)state;
    kg_problem huge = gemm(3000000, 3000000, 3000);
    assert_fails(ask(kg_tuner_tune, huge), KGEN_LIMIT, "too large to tune in 600 s");
    assert_int_equal(compiles(), 0);
    assert_ok(ask(kg_tuner_answer, huge));
    assert_int_equal(compiles(), 1);
}

static void with_no_generic_kernel_a_specialised_one_is_stored(void **state) {
    (void)state;
    toy.never_generic = true;
    assert_ok(ask(kg_tuner_answer, gemm(5, 6, 7)));
    assert_ok(ask(kg_tuner_lookup, gemm(5, 6, 7)));
    assert_false(f.winner->tuned);
    assert_winner_is_right(gemm(5, 6, 7));
    assert_fails(ask(kg_tuner_lookup, gemm(6, 6, 7)), KGEN_NOT_FOUND, "");
}

static void a_neighbours_winner_is_preferred_unless_frozen(void **state) {
    (void)state;
    kg_problem tuned = gemm(20, 30, 40);
    store_import(tuned, SOUND, 3, NULL);
    assert_ok(kg_tuner_prepare(f.tuner, &tuned, &f.options));
    assert_ok(ask(kg_tuner_lookup, gemm(21, 30, 40)));
    assert_int_equal(parameter("pace"), 3);
    assert_ok(ask(kg_tuner_lookup, gemm(20000, 30000, 4000)));
    assert_int_equal(parameter("pace"), 1);
    f.options.frozen = true;
    assert_ok(ask(kg_tuner_lookup, gemm(21, 30, 40)));
    assert_int_equal(parameter("pace"), 1);
}

static void an_import_is_rebuilt_with_no_search(void **state) {
    (void)state;
    store_import(gemm(5, 6, 7), SOUND, 2, NULL);
    assert_fails(ask(kg_tuner_lookup, gemm(5, 6, 7)), KGEN_NOT_FOUND, "rebuilt");
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_true(f.winner->tuned && f.winner->time_us == 7);
    assert_int_equal(parameter("pace"), 2);
    assert_int_equal(kg_tuner_count(f.tuner).evaluations, 0);
    assert_ok(ask(kg_tuner_lookup, gemm(5, 6, 7)));
    assert_winner_is_right(gemm(5, 6, 7));
}

static void a_wrong_import_is_never_served(void **state) {
    (void)state;
    store_import(gemm(5, 6, 7), WRONG, 4, NULL);
    assert_ok(ask(kg_tuner_answer, gemm(5, 6, 7)));
    assert_false(f.winner->tuned);
    assert_int_equal(parameter("fault"), SOUND);
    store_import(gemm(5, 6, 8), WRONG, 4, NULL);
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 8)));
    assert_int_equal(parameter("fault"), SOUND);
}

static void an_old_winner_is_served_and_then_retuned(void **state) {
    (void)state;
    store_import(gemm(5, 6, 7), SOUND, 2, "an older one");
    assert_ok(ask(kg_tuner_answer, gemm(5, 6, 7)));
    assert_int_equal(parameter("pace"), 2);
    kg_standing standing;
    assert_ok(kg_tuner_standing(f.tuner, f.winner, &standing));
    assert_int_equal(standing, KG_UNSETTLED);
    assert_ok(ask(kg_tuner_tune, gemm(5, 6, 7)));
    assert_int_equal(parameter("pace"), 3);
    assert_ok(kg_tuner_standing(f.tuner, f.winner, &standing));
    assert_int_not_equal(standing, KG_UNSETTLED);
}

static void losing_the_compiler_loses_no_result(void **state) {
    (void)state;
    assert_ok(ask(kg_tuner_answer, gemm(5, 6, 7)));
    store_import(gemm(1, 6, 7), SOUND, 2, NULL);
    kg_tuner_rest(f.tuner);
    setenv("KGEN_CC", "/no/such/compiler", 1);
    assert_ok(ask(kg_tuner_answer, gemm(8, 6, 7)));
    assert_fails(ask(kg_tuner_answer, gemm(1, 6, 7)), KGEN_COMPILE, "/no/such/compiler");
    assert_fails(ask(kg_tuner_tune, gemm(1, 6, 7)), KGEN_COMPILE, "/no/such/compiler");
    kg_tuner_rest(f.tuner);
    unsetenv("KGEN_CC");
    assert_ok(ask(kg_tuner_answer, gemm(1, 6, 7)));
    assert_true(f.winner->tuned);
}

static void an_empty_result_needs_no_code(void **state) {
    (void)state;
    assert_ok(ask(kg_tuner_lookup, gemm(0, 6, 7)));
    assert_true(f.winner->tuned);
    assert_ok(ask(kg_tuner_tune, gemm(0, 6, 7)));
    assert_true(f.winner->tuned);
    assert_int_equal(compiles(), 0);
}

static void the_common_families_are_problems(void **state) {
    (void)state;
    kg_problem problem;
    int count = 0;
    while (kg_common_family(count, &problem))
        count++;
    assert_int_equal(count, 36);
}

int main(int argc, char **argv) {
    kg_worker_enter(argc, argv);
    const struct CMUnitTest tests[] = {
        tuner_test(only_a_familys_first_request_compiles),
        tuner_test(a_kernel_is_not_served_outside_its_domain),
        tuner_test(preparing_covers_every_length),
        tuner_test(a_kernel_wrong_on_edges_is_never_generic),
        tuner_test(a_problem_too_large_to_tune_has_an_answer),
        tuner_test(with_no_generic_kernel_a_specialised_one_is_stored),
        tuner_test(a_neighbours_winner_is_preferred_unless_frozen),
        tuner_test(an_import_is_rebuilt_with_no_search),
        tuner_test(a_wrong_import_is_never_served),
        tuner_test(an_old_winner_is_served_and_then_retuned),
        tuner_test(losing_the_compiler_loses_no_result),
        tuner_test(an_empty_result_needs_no_code),
        cmocka_unit_test(the_common_families_are_problems),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
