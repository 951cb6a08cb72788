/* A daemon with two simulated GPUs of one model. */
#include "tests/daemon/talk.h"

#include <stdlib.h>
#include <string.h>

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

int main(void) {
    setenv("KGEN_SIM_DEVICES", "2", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gpu_tunes_at_once),
        cmocka_unit_test(a_result_serves_every_gpu_of_its_model_and_no_other_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
