/* The library with a real daemon, on the CPU. */
#include "core/paths.h"
#include "device/cpu.h"
#include "tests/client/served.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static kg_problem gemm_of(int m) {
    return problem_of("{'op':'gemm','dtype':'f32','m':%d,'n':40,'k':24,'alpha':0.5,'beta':2}", m);
}

static kgen_client *open_client(const private_daemon *daemon) {
    kgen_client *client;
    assert_ok(kg_from_client(kgen_open(daemon->socket, &client)));
    return client;
}

static void a_first_answer_gives_way_to_the_tuned_kernel(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--budget", "0.3", NULL);
    kgen_client *client = open_client(&daemon), *other = open_client(&daemon);
    kg_problem problem = gemm_of(33);
    assert_false(check_served(client, "cpu", &problem, 0));
    assert_true(check_served(other, "cpu", &problem, KGEN_WAIT_TUNED));
    for (double deadline = kg_now() + PATIENCE_SECONDS; !check_served(client, "cpu", &problem, 0);)
        assert_true(kg_now() < deadline);
    kgen_close(client);
    kgen_close(other);
    daemon_stop(&daemon);
}

static void a_restarted_daemon_tunes_and_compiles_nothing(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--budget", "0.3", NULL);
    kgen_client *tuning = open_client(&daemon), *idle = open_client(&daemon);
    kg_problem problem = gemm_of(34);
    assert_true(check_served(tuning, "cpu", &problem, KGEN_WAIT_TUNED));
    daemon_kill(&daemon);
    assert_true(check_served(tuning, "cpu", &problem, 0));

    daemon_start(&daemon, "--budget", "0.3", NULL);
    assert_true(check_served(idle, "cpu", &problem, KGEN_WAIT_TUNED));
    assert_int_equal(daemon_count(&daemon, "counters", "hits"), 1);
    assert_int_equal(daemon_count(&daemon, "counters", "compiles"), 0);
    assert_int_equal(daemon_count(&daemon, "counters", "evaluations"), 0);
    kgen_close(tuning);
    kgen_close(idle);
    daemon_stop(&daemon);
}

/* As under Valgrind, which hides AVX-512 from the client alone. */
static void a_client_is_served_its_own_isa_level(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_start(&daemon, "--budget", "0.3", NULL);
    kg_problem problem = gemm_of(36);
    kgen_client *native = open_client(&daemon), *limited = open_client(&daemon);
    assert_true(check_served(native, "cpu", &problem, KGEN_WAIT_TUNED));
    setenv("KGEN_CPU_ISA", "portable", 1);
    assert_true(check_served(limited, "cpu", &problem, KGEN_WAIT_TUNED));
    unsetenv("KGEN_CPU_ISA");
    kg_target own;
    assert_ok(kg_cpu_describe(0, &own));
    daemon_await_count(&daemon, "counters", "tunings", strcmp(own.arch, "portable") ? 2 : 1);
    cJSON *result;
    assert_fails(daemon_call(&daemon, &result, "get",
                             "{'device':'cpu','isa':'mmx','problem':"
                             "{'op':'gemm','dtype':'f32','m':1,'n':1,'k':1}}"),
                 KGEN_INVALID, "\"isa\"");
    kgen_close(native);
    kgen_close(limited);
    daemon_stop(&daemon);
}

/* Points the default socket and database into the scratch folder. */
static void use_private_defaults(const char *name, private_daemon *daemon) {
    char folder[PATH_MAX];
    scratch_path(name, folder);
    mkdir(folder, 0700);
    setenv("XDG_RUNTIME_DIR", folder, 1);
    setenv("XDG_STATE_HOME", folder, 1);
    unsetenv("KGEN_SOCKET");
    unsetenv("KGEN_DB");
    unsetenv("KGEN_DAEMON");
    unsetenv("KGEN_AUTOSTART");
    bool own;
    assert_ok(kg_connect_path(daemon->socket, &own));
    if (!own)
        skip_because("this machine has a system service, which the default socket would reach");
}

/* Returns once nothing listens. */
static void end_started_daemon(const private_daemon *daemon) {
    cJSON *status = daemon_ask(daemon, "status", "{}");
    assert_int_equal(kill(cJSON_GetObjectItem(status, "pid")->valueint, SIGKILL), 0);
    cJSON_Delete(status);
    for (kg_connection *connection;
         kg_connection_open(daemon->socket, KG_NO_DEADLINE, &connection) == KGEN_OK; usleep(1000))
        kg_connection_close(connection);
}

static void racing_clients_start_one_daemon(void **state) {
    (void)state;
    private_daemon daemon = {0};
    use_private_defaults("racing", &daemon);
    kgen_client *client;
    for (int i = 0; i < 3; i++)
        if (fork() == 0)
            _exit(kgen_open(NULL, &client));
    assert_ok(kg_from_client(kgen_open(NULL, &client)));
    int ending, children = 0;
    for (; wait(&ending) > 0; children++) /* would never end if the daemon were a child */
        assert_int_equal(ending, 0);
    assert_int_equal(children, 3);

    end_started_daemon(&daemon);
    kg_problem problem = gemm_of(35);
    check_served(client, "cpu", &problem, 0);
    kgen_close(client);
    end_started_daemon(&daemon);
}

static void starting_can_be_turned_off_and_its_failures_are_explained(void **state) {
    (void)state;
    private_daemon daemon = {0};
    use_private_defaults("refusing", &daemon);
    kgen_client *client;
    kgen_open_options options = {.size = sizeof options, .flags = KGEN_NO_AUTOSTART};
    assert_fails(kg_from_client(kgen_open_ex(&options, &client)), KGEN_CONNECTION, "cannot reach");
    setenv("KGEN_AUTOSTART", "0", 1);
    assert_fails(kg_from_client(kgen_open(NULL, &client)), KGEN_CONNECTION, "cannot reach");
    unsetenv("KGEN_AUTOSTART");
    setenv("KGEN_DAEMON", "/nowhere/kgend", 1);
    assert_fails(kg_from_client(kgen_open(NULL, &client)), KGEN_CONNECTION, "/nowhere/kgend");
    unsetenv("KGEN_DAEMON");
    setenv("KGEN_DB", "/dev/null/kgen.db", 1);
    assert_fails(kg_from_client(kgen_open(NULL, &client)), KGEN_CONNECTION, "/dev/null");
}

int main(void) {
    setenv("KGEN_THREADS", "1", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_first_answer_gives_way_to_the_tuned_kernel),
        cmocka_unit_test(a_restarted_daemon_tunes_and_compiles_nothing),
        cmocka_unit_test(a_client_is_served_its_own_isa_level),
        cmocka_unit_test(racing_clients_start_one_daemon),
        cmocka_unit_test(starting_can_be_turned_off_and_its_failures_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
