/* Every hard case, on the simulated GPU if there is one and else on the CPU. With the argument
 * "tuned", the winners of short searches instead of first answers. */
#include "tests/client/served.h"

#include <string.h>

static bool tuned;

static void every_hard_case_is_right(void **state) {
    (void)state;
    static kg_problem problems[64];
    int count = read_cases("hard.jsonl", problems, KG_COUNT(problems)), winners = 0;
    private_daemon daemon;
    kgen_client *client;
    daemon_prepare(&daemon);
    if (tuned)
        daemon_start(&daemon, "--budget", "0.5", NULL);
    else
        daemon_start(&daemon, "--frozen", NULL);
    assert_ok(kg_from_client(kgen_open(daemon.socket, &client)));
    assert_true(count > 0);
    for (int i = 0; i < count; i++) {
        bool won = check_served(client, getenv("KGEN_SIM_TARGET") ? NULL : "cpu", &problems[i],
                                tuned ? KGEN_WAIT_TUNED : 0);
        /* An empty result needs no search to count as tuned. */
        winners += won && kg_tensor_elements(&problems[i].tensors[KG_OUT]) > 0;
    }
    /* A problem that cannot be timed within the budget keeps its first answer. */
    assert_int_equal(winners > 0, tuned);
    kgen_close(client);
    daemon_stop(&daemon);
}

int main(int argc, char **argv) {
    tuned = argc > 1 && strcmp(argv[1], "tuned") == 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_hard_case_is_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
