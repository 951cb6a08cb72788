/* What the tests of the transposes and of the direct kernels share. */
#ifndef KG_TESTS_MEMORY_BOUND_HARNESS_H
#define KG_TESTS_MEMORY_BOUND_HARNESS_H

#include "tests/support/kernel_check.h"

enum { EVERY_DTYPE = (1 << KG_I32) - 1, MOST_CASES = 128 };

/* Opens the device that the first argument names, or the default one. Returns false on failure. */
bool open_test_device(int argc, char **argv);
void close_test_device(void);
kg_device *test_device(void);
bool on_cpu(void);

/* A seed that differs between targets, so that together they cover more. */
uint64_t target_seed(void);

/* Every simulated GPU takes a share of a list of cases; the CPU takes all. */
bool is_our_share(int position);

/* The first of the solvers whose name holds `word`; the test fails where they offer nothing. */
kg_tiling first_tiling(const kg_task *task, const char *word);

/* Checks that tiling, with constant sizes or as a generic kernel. */
void check_first(const kg_problem *problem, const char *word, bool generic);

/* Checks a random tiling of those solvers, on a random ISA level, compiler and thread count where
 * the device is a CPU. Some values are ones that only an import could bring. Returns false if there
 * is none.
 */
bool check_random(const kg_problem *problem, const char *word, uint64_t *seed);

#endif
