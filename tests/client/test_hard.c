/* Every hard case, on the simulated GPU if there is one and else on the CPU. */
#include "tests/client/served.h"

static void every_hard_case_is_right(void **state) {
    (void)state;
    static kg_problem problems[64];
    int count = read_cases("hard.jsonl", problems, KG_COUNT(problems));
    private_daemon daemon;
    kgen_client *client;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--frozen", NULL);
    assert_ok(kg_from_client(kgen_open(daemon.socket, &client)));
    assert_true(count > 0);
    for (int i = 0; i < count; i++)
        check_served(client, getenv("KGEN_SIM_TARGET") ? NULL : "cpu", &problems[i], 0);
    kgen_close(client);
    daemon_stop(&daemon);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_hard_case_is_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
