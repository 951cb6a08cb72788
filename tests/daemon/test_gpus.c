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

static void start_with_fault(private_daemon *daemon, const char *fault, const char *ticket) {
    setenv("KGEN_SIM_FAULT", fault, 1);
    setenv("KGEN_SIM_FAULT_ONCE", ticket, 1);
    daemon_start(daemon, "--budget", "2", NULL);
    unsetenv("KGEN_SIM_FAULT");
    unsetenv("KGEN_SIM_FAULT_ONCE");
}

static kgen_status count_failure(const kg_trial *trial, void *count) {
    *(int *)count += trial->failure != NULL;
    return KGEN_OK;
}

static int failed_trials(const private_daemon *daemon) {
    kg_db *db;
    int count = 0;
    assert_ok(kg_db_open(daemon->database, &db));
    assert_ok(kg_db_each_recent_trial(db, NULL, INT_MAX, count_failure, &count));
    kg_db_close(db);
    return count;
}

static void a_fault_in_one_candidate_costs_only_that(void **state) {
    (void)state;
    static const char *const faults[] = {"crash", "hang", "lost", "skip"};
    for (int i = 0; i < KG_COUNT(faults); i++) {
        private_daemon daemon;
        char ticket[PATH_MAX];
        fresh_path("ticket", ticket);
        write_file(ticket, "", 0);
        daemon_prepare(&daemon);
        start_with_fault(&daemon, faults[i], ticket);
        assert_true(is_tuned(daemon_ask(&daemon, "get", ON("hip:0", "'wait':true,"), 5)));
        assert_int_not_equal(access(ticket, F_OK), 0);
        daemon_stop(&daemon);
        assert_in_range(failed_trials(&daemon), 0, 1);
    }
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
                 "hip");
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
        cmocka_unit_test(a_lost_device_fails_only_what_must_run_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
