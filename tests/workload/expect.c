#include "tests/workload/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char last_report[2 * KG_ERROR_SIZE];

static void remember(const char *message, void *context) {
    (void)context;
    snprintf(last_report, sizeof last_report, "%s", message);
}

kg_workload workload_of(const char *text) {
    kg_workload workload = {.report = remember};
    last_report[0] = '\0';
    if (kg_workload_read_text(&workload, "in", text, strlen(text)) != KGEN_OK)
        fail_because("%s\n%s", text, kg_error_message());
    return workload;
}

static kg_workload read_exactly(const char *text, size_t count, size_t refused) {
    kg_workload workload = workload_of(text);
    if (workload.count != count || workload.refused != refused)
        fail_because("%s\ngave %zu problems and %zu refusals, not %zu and %zu: %s", text,
                     workload.count, workload.refused, count, refused, last_report);
    return workload;
}

void expect_problems(const char *text, const char *const wanted[]) {
    size_t count = 0;
    while (wanted[count])
        count++;
    kg_workload workload = read_exactly(text, count, 0);
    for (size_t i = 0; i < count; i++) {
        kg_problem problem = problem_of("%s", wanted[i]);
        char *ours, *theirs;
        assert_ok(kg_json_finish(kg_problem_to_json(&problem), &ours));
        assert_ok(kg_json_finish(kg_problem_to_json(&workload.entries[i].problem), &theirs));
        assert_string_equal(theirs, ours);
        free(ours);
        free(theirs);
    }
    kg_workload_free(&workload);
}

void expect_count(const char *text, size_t count) {
    kg_workload workload = read_exactly(text, count, 0);
    kg_workload_free(&workload);
}

void expect_refusal(const char *text, const char *words, size_t others) {
    kg_workload workload = read_exactly(text, others, 1);
    if (!strstr(last_report, words))
        fail_because("%s\nwas refused with \"%s\", which lacks \"%s\"", text, last_report, words);
    kg_workload_free(&workload);
}
