/* Checks of what a text reads as. */
#ifndef KG_TESTS_WORKLOAD_EXPECT_H
#define KG_TESTS_WORKLOAD_EXPECT_H

#include "tests/support/support.h"
#include "tuner/workload/workload.h"

/* Reads a text as the file "in". The caller frees the result. */
kg_workload workload_of(const char *text);

/* The text gives exactly these problems, written with ' for ", and nothing is refused. */
#define expect(text, ...) expect_problems(text, (const char *[]){__VA_ARGS__, NULL})
void expect_problems(const char *text, const char *const wanted[]);

void expect_count(const char *text, size_t count);

/* One thing is refused, in a report that holds `words`, and `others` problems are still read. */
void expect_refusal(const char *text, const char *words, size_t others);

#endif
