/* A tuner on one CPU thread, with a database and locks of its own and the toy solver. */
#ifndef KG_TESTS_TUNER_FIXTURE_H
#define KG_TESTS_TUNER_FIXTURE_H

#include "tests/support/support.h"
#include "tests/tuner/toy.h"
#include "tuner/tuner.h"

typedef struct {
    kg_target target;
    char model[KG_MODEL_SIZE];
    kg_db *db;
    kg_tuner *tuner;
    kg_tune_options options;
    kg_winner *winner; /* the latest that a call gave */
} fixture;

extern fixture f;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);

#define tuner_test(test) cmocka_unit_test_setup_teardown(test, fixture_set_up, fixture_tear_down)

kg_problem gemm(long m, long n, long k);

/* Makes a call, and keeps its winner. */
kgen_status ask(kgen_status (*call)(kg_tuner *, const kg_problem *, const kg_tune_options *,
                                    kg_winner **),
                kg_problem problem);

/* A parameter of the latest winner. */
int parameter(const char *name);

/* Stores a tuned winner with no code, as an import does. A NULL toolchain is the tuner's. */
void store_import(kg_problem problem, toy_fault fault, int pace, const char *toolchain);

/* Runs the latest winner's code from the store, in this process, and checks its result. */
void assert_winner_is_right(kg_problem problem);

#endif
