/* A daemon with two simulated GPUs of one model. */
#include "tests/daemon/talk.h"
#include "tests/db/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ON(device, more) "{'device':'" device "'," more "'problem':" GEMM "}"

static void device_name(const private_daemon *daemon, int index, const char *key, char name[96]) {
    cJSON *status = daemon_ask(daemon, "status", "{}");
    const cJSON *device = cJSON_GetArrayItem(cJSON_GetObjectItem(status, "devices"), index);
    assert_ok(kg_json_text(device, key, name, 96));
    cJSON_Delete(status);
}

static void every_gpu_tunes_at_once(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    setenv("KGEN_SIM_FAULT", "hang", 1);
    daemon_start(&daemon, "--budget", LONG_BUDGET, NULL);
    unsetenv("KGEN_SIM_FAULT");
    FILE *line = dial(&daemon);
    for (int m = 1; m <= 3; m++)
        say(line, REQUEST("get", "{'wait':true,'problem':" GEMM "}"), m, m);
    daemon_await_count(&daemon, "queue", "waiting", 3);
    assert_int_equal(daemon_count(&daemon, "queue", "running"), 2);
    daemon_stop(&daemon);
    fclose(line);
}

static void a_result_serves_every_gpu_of_its_model_and_no_other_device(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    char first[96], second[96];
    device_name(&daemon, 0, "name", first);
    device_name(&daemon, 1, "stable_name", second);
    assert_true(is_tuned(daemon_ask(&daemon, "get", ON("%s", "'wait':true,"), first, 5)));
    assert_true(is_tuned(daemon_ask(&daemon, "get", ON("%s", ""), second, 5)));
    assert_false(is_tuned(daemon_ask(&daemon, "get", ON("cpu", ""), 5)));
    cJSON *result;
    assert_fails(
        daemon_call(&daemon, &result, "get", ON("%s", "'runtime_version':502,"), second, 5),
        KGEN_UNSUPPORTED, "5.3 or later, and the client has 5.2");
    assert_true(
        is_tuned(daemon_ask(&daemon, "get", ON("%s", "'runtime_version':507,"), second, 5)));
    daemon_stop(&daemon);
}

/* The fault strikes the first launch that finds the file `ticket`. */
static void start_with_fault(private_daemon *daemon, const char *fault, const char *ticket,
                             const char *budget) {
    daemon_prepare(daemon);
    setenv("KGEN_SIM_FAULT", fault, 1);
    setenv("KGEN_SIM_FAULT_ONCE", ticket, 1);
    daemon_start(daemon, "--budget", budget, NULL);
    unsetenv("KGEN_SIM_FAULT");
    unsetenv("KGEN_SIM_FAULT_ONCE");
}

#define STOPPED "the worker was stopped"

typedef struct {
    const char *cause;
    int blamed, timed;
} tally;

/* On a loaded machine any candidate may be stopped for being slow; none may fail otherwise. */
static kgen_status count_trial(const kg_trial *trial, void *context) {
    tally *trials = context;
    if (!trial->failure)
        trials->timed++;
    else if (strstr(trial->failure, trials->cause))
        trials->blamed++;
    else if (!strstr(trial->failure, STOPPED))
        fail_because("a candidate failed with \"%s\", not \"%s\"", trial->failure, trials->cause);
    return KGEN_OK;
}

static tally count_trials(const private_daemon *daemon, const char *cause) {
    kg_db *db;
    tally trials = {.cause = cause};
    assert_ok(kg_db_open(daemon->database, &db));
    assert_ok(kg_db_each_recent_trial(db, NULL, INT_MAX, count_trial, &trials));
    kg_db_close(db);
    return trials;
}

static void a_fault_in_one_candidate_costs_only_that(void **state) {
    (void)state;
    static const struct {
        const char *fault, *cause;
    } cases[] = {{"crash", "the worker died"}, {"lost", "launch failure"}, {"skip", "out["}};
    for (int i = 0; i < KG_COUNT(cases); i++) {
        private_daemon daemon;
        char ticket[PATH_MAX];
        fresh_path("ticket", ticket);
        write_file(ticket, "", 0);
        start_with_fault(&daemon, cases[i].fault, ticket, SHORT_BUDGET);
        assert_true(is_tuned(daemon_ask(&daemon, "get", ON("hip:0", "'wait':true,"), 5)));
        daemon_stop(&daemon);
        tally trials = count_trials(&daemon, cases[i].cause);
        assert_int_equal(trials.blamed, 1);
        assert_true(trials.timed > 0);
    }
}

static double progress_of(const private_daemon *daemon, int m, const char *key) {
    cJSON *jobs = daemon_ask(daemon, "jobs", "{}");
    assert_non_null(job_of(jobs, m));
    double value = cJSON_GetNumberValue(cJSON_GetObjectItem(job_of(jobs, m), key));
    cJSON_Delete(jobs);
    return value;
}

static void pause_before(double deadline) {
    assert_true(kg_now() < deadline);
    usleep(10000);
}

/* The hang waits for a candidate that works: until then a simulated kernel is allowed minutes. */
static void a_search_goes_on_past_a_hung_candidate(void **state) {
    (void)state;
    private_daemon daemon;
    char ticket[PATH_MAX];
    fresh_path("ticket", ticket);
    start_with_fault(&daemon, "hang", ticket, LONG_BUDGET);
    FILE *line = dial(&daemon);
    say(line, REQUEST("get", ON("hip:0", "'wait':true,")), 1, 5);
    daemon_await_count(&daemon, "queue", "waiting", 1);
    double deadline = kg_now() + PATIENCE_SECONDS;
    while (progress_of(&daemon, 5, "best_us") == 0)
        pause_before(deadline);
    write_file(ticket, "", 0);
    while (access(ticket, F_OK) == 0)
        pause_before(deadline);
    /* The count may lag by one; then come the hung candidate and another. */
    double enough = progress_of(&daemon, 5, "evaluations") + 3;
    while (progress_of(&daemon, 5, "evaluations") < enough)
        pause_before(deadline);
    daemon_stop(&daemon);
    fclose(line);
    tally trials = count_trials(&daemon, "while running a kernel: " STOPPED);
    assert_true(trials.blamed > 0);
    assert_true(trials.timed > 0);
}

static void a_lost_device_fails_only_what_must_run_on_it(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    assert_true(is_tuned(daemon_ask(&daemon, "get", ON("hip:0", "'wait':true,"), 5)));
    daemon_stop(&daemon);

    setenv("KGEN_SIM_FAULT", "lost", 1);
    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    unsetenv("KGEN_SIM_FAULT");
    cJSON *result;
    assert_fails(daemon_call(&daemon, &result, "get", ON("hip:0", "'wait':true,"), 6), KGEN_DEVICE,
                 "launch failure");
    assert_true(is_tuned(daemon_ask(&daemon, "get", ON("hip:0", ""), 5)));
    daemon_stop(&daemon);

    daemon_start(&daemon, "--budget", SHORT_BUDGET, NULL);
    assert_true(is_tuned(daemon_ask(&daemon, "get", ON("hip:0", "'wait':true,"), 6)));
    daemon_stop(&daemon);
}

int main(void) {
    setenv("KGEN_SIM_DEVICES", "2", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gpu_tunes_at_once),
        cmocka_unit_test(a_result_serves_every_gpu_of_its_model_and_no_other_device),
        cmocka_unit_test(a_fault_in_one_candidate_costs_only_that),
        cmocka_unit_test(a_search_goes_on_past_a_hung_candidate),
        cmocka_unit_test(a_lost_device_fails_only_what_must_run_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
