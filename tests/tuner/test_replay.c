/* scripts/replay, as a user runs it. */
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns what it printed on both streams. */
static const char *replay(const char *path, bool succeeds) {
    static char output[4096];
    setenv("SPACE", path, 1);
    // NOLINTNEXTLINE(cert-env33-c): a fixed command; the path comes through the environment
    FILE *pipe = popen("'" KGEN_SOURCE_DIR "/scripts/replay' --seeds 9 \"$SPACE\" 2>&1", "r");
    assert_non_null(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    assert_int_equal(pclose(pipe) == 0, succeeds);
    return output;
}

static const char *replay_text(const char *text, bool succeeds) {
    char path[PATH_MAX];
    scratch_path("space.csv", path);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return replay(path, succeeds);
}

/* Kernel Tuner's best strategies take over a hundred here, and chance takes two thousand. */
static void a_recorded_space_is_searched_well(void **state) {
    (void)state;
    char path[PATH_MAX];
    reference_path("spaces/gemm_rtx3090.csv.gz", path);
    cJSON *json = cJSON_Parse(replay(path, true));
    double median = 0;
    assert_ok(kg_json_number(json, "median_evaluations", &median));
    assert_in_range((int)median, 1, 99);
    cJSON_Delete(json);
}

static void an_untidy_table_reads_as_a_clean_one(void **state) {
    (void)state;
    char clean[4096];
    snprintf(clean, sizeof clean, "%s", replay_text("x,y,time_ms\n1,0,3\n2,0,\n2,1,1.5\n", true));
    assert_string_equal(
        replay_text("\xef\xbb\xbf# title\r\nx,y,time_ms\r\n\r\n1, 0 ,3\r\n2,0,\r\n\"2\",1,1.5",
                    true),
        clean);
}

static void a_broken_table_is_refused_by_line(void **state) {
    (void)state;
    assert_non_null(strstr(replay_text("x,t\n1,2\n1.5,2\n", false), "line 3: column 1"));
    assert_non_null(strstr(replay_text("x,t\n1,2,3\n", false), "line 2: expected 2 columns"));
    assert_non_null(strstr(replay_text("x,t\n1,\n", false), "no row has a time"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recorded_space_is_searched_well),
        cmocka_unit_test(an_untidy_table_reads_as_a_clean_one),
        cmocka_unit_test(a_broken_table_is_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
