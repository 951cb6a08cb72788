/* What every C test shares: cmocka, status checks, outside data and scratch folders. */
#ifndef KG_TESTS_SUPPORT_SUPPORT_H
#define KG_TESTS_SUPPORT_SUPPORT_H

#include "core/problem.h"
#include "core/util.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_ok(call) check_status((call), KGEN_OK, "", __FILE__, __LINE__)

/* The call must fail with `status` and a message that holds `words`. */
#define assert_fails(call, status, words) check_status((call), status, words, __FILE__, __LINE__)

void check_status(kgen_status found, kgen_status wanted, const char *words, const char *file,
                  int line);

/* Skips the test, saying why. Fails instead under KGEN_NO_SKIP, which CI sets. */
_Noreturn void skip_because(const char *reason);

/* Ends the test as failed, in a way that analysers understand. */
_Noreturn void fail_because(const char *format, ...) KG_PRINTF(1, 2);

/* A file under KGEN_REFERENCE_DATA; skips the test where that is not set. */
void reference_path(const char *relative, char path[PATH_MAX]);

/* A path in a folder that is removed when the test program ends. */
void scratch_path(const char *name, char path[PATH_MAX]);

/* Turns each ' into ". */
void double_quote(char *text);

/* Parses a problem written with ' for ". */
kg_problem problem_of(const char *format, ...) KG_PRINTF(1, 2);

/* Reads a JSON Lines file from cases/, such as "hard.jsonl"; returns how many it has. */
int read_cases(const char *name, kg_problem problems[], int capacity);

/* A small problem with random sizes, strides, alignment and epilogue. `dtypes` has one bit per
 * kg_dtype to draw from. */
kg_problem random_problem(uint64_t *seed, kg_op op, unsigned dtypes);

/* The JSON behind random_problem, before it is made canonical. */
cJSON *random_problem_json(uint64_t *seed, kg_op op, unsigned dtypes);

/* KGEN_SWEEP where it is set, for a longer run; else `usual`. */
int sweep_length(int usual);

/* Runs `check` in a forked child of a test that has other threads. A child that hangs has failed.
 */
bool holds_in_a_child(bool (*check)(void *context), void *context);

#endif
