/* Starting and stopping: the socket, the database and systemd. */
#include "core/paths.h"
#include "tests/daemon/talk.h"
#include "tests/db/store.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static char kgend[] = KGEN_BINARY_DIR "/bin/kgend";

static void assert_refuses(private_daemon daemon, const char *words) {
    daemon_spawn(&daemon, NULL);
    assert_int_equal(daemon_wait(&daemon), 1);
    assert_true(daemon_logged(&daemon, words));
}

static void assert_serves(const private_daemon *daemon) {
    cJSON *status = daemon_ask(daemon, "status", "{}");
    assert_int_equal(cJSON_GetNumberValue(cJSON_GetObjectItem(status, "pid")), daemon->pid);
    assert_true(cJSON_GetArraySize(cJSON_GetObjectItem(status, "devices")) > 0);
    cJSON_Delete(status);
    struct stat file;
    assert_int_equal(stat(daemon->socket, &file), 0);
    assert_int_equal(file.st_mode & ALLPERMS, 0600);
}

static void the_socket_is_private_and_never_stolen(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_start(&daemon, NULL);
    assert_refuses(daemon, "already running");
    assert_serves(&daemon);
    daemon_kill(&daemon);
    daemon_start(&daemon, NULL);
    assert_serves(&daemon);
    daemon_stop(&daemon);
    assert_int_not_equal(access(daemon.socket, F_OK), 0);
}

/* The test holds what a worker does whose daemon was killed while starting it. */
static void a_socket_that_outlasts_its_daemon_is_replaced(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    char lock_path[PATH_MAX];
    struct sockaddr_un address;
    assert_ok(kg_path_format(lock_path, "%s.lock", daemon.socket));
    assert_ok(kg_socket_address(daemon.socket, &address));
    int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);

    daemon_spawn(&daemon, NULL);
    struct pollfd probed = {.fd = listener, .events = POLLIN};
    assert_int_equal(poll(&probed, 1, PATIENCE_SECONDS * 1000), 1);
    close(listener);
    close(lock);
    daemon_await(&daemon);
    assert_serves(&daemon);
    daemon_stop(&daemon);
}

static void unusable_paths_are_refused(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    write_file(daemon.socket, "mine", 4);
    assert_refuses(daemon, "not a socket");
    assert_int_equal(access(daemon.socket, F_OK), 0);
    snprintf(daemon.socket + strlen(daemon.socket), 128, "%0100d", 0);
    assert_refuses(daemon, "too long");

    daemon_prepare(&daemon);
    run_sql(daemon.database, "PRAGMA application_id = 0x6b67656e; PRAGMA user_version = 1000");
    assert_refuses(daemon, "newer");
    assert_int_not_equal(access(daemon.socket, F_OK), 0);
}

static void a_damaged_database_does_not_stop_it_starting(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    kg_db *db;
    assert_ok(kg_db_open(daemon.database, &db));
    kg_db_close(db);
    kg_bytes bytes = read_file(daemon.database);
    memset(bytes.data, 0x55, 100);
    write_file(daemon.database, bytes.data, bytes.size);
    free(bytes.data);
    daemon_start(&daemon, NULL);
    assert_serves(&daemon);
    assert_true(daemon_logged(&daemon, "set aside"));
    daemon_stop(&daemon);
}

static void it_exits_when_idle(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_spawn(&daemon, "--idle-exit", "0.1", NULL);
    assert_int_equal(daemon_wait(&daemon), 0);
    assert_true(daemon_logged(&daemon, "idle"));
}

static void connections_past_the_limit_are_told(void **state) {
    (void)state;
    enum { LIMIT = 400 - 256 };
    private_daemon daemon;
    daemon_prepare(&daemon);
    daemon_spawn_command(&daemon, (char *[]){"prlimit", "--nofile=400", kgend, "--socket",
                                             daemon.socket, "--db", daemon.database, NULL});
    daemon_await(&daemon);
    FILE *lines[LIMIT + 1];
    for (int i = 0; i <= LIMIT; i++) {
        lines[i] = dial(&daemon);
        if (i < LIMIT)
            say(lines[i], REQUEST("jobs", "{}"), i);
        expect(lines[i], i < LIMIT ? "'result'" : "limit of 144 connections");
    }
    for (int i = 0; i <= LIMIT; i++)
        fclose(lines[i]);
    daemon_stop(&daemon);
}

static void expect_notice(int fd, const char *wanted) {
    char notice[64] = "";
    assert_true(recv(fd, notice, sizeof notice - 1, 0) > 0);
    assert_string_equal(notice, wanted);
}

static void it_serves_under_socket_activation(void **state) {
    (void)state;
    private_daemon daemon;
    daemon_prepare(&daemon);
    char path[PATH_MAX], setting[PATH_MAX];
    struct sockaddr_un address;
    scratch_path("notify", path);
    assert_ok(kg_path_format(setting, "NOTIFY_SOCKET=%s", path));
    assert_ok(kg_socket_address(path, &address));
    int notices = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(notices, (struct sockaddr *)&address, sizeof address), 0);

    mode_t mask = umask(0);
    daemon_spawn_command(&daemon, (char *[]){"systemd-socket-activate", "-l", daemon.socket, "-E",
                                             setting, "-E", "JOURNAL_STREAM=0:0", kgend, "--db",
                                             daemon.database, NULL});
    umask(mask);
    daemon_await(&daemon);
    expect_notice(notices, "READY=1");
    cJSON *result = daemon_ask(&daemon, "get", GET, 3);
    assert_runs_right(&daemon, result, 3);
    cJSON_Delete(result);
    assert_true(daemon_logged(&daemon, "<6>listening on"));
    assert_refuses(daemon, "already running");
    struct stat file;
    daemon_stop(&daemon);
    expect_notice(notices, "STOPPING=1");
    assert_true(stat(daemon.socket, &file) == 0 && !(file.st_mode & S_IWOTH));
    close(notices);
}

static void verify_units(char *scope, char *service, char *socket) {
    private_daemon command;
    daemon_prepare(&command);
    daemon_spawn_command(&command,
                         (char *[]){"systemd-analyze", scope, "verify", service, socket, NULL});
    assert_int_equal(daemon_wait(&command), 0);
    assert_false(daemon_logged(&command, "kgend."));
}

static void the_units_pass_verification(void **state) {
    (void)state;
#define UNITS(scope)                                                \
    "--" scope, KGEN_SOURCE_DIR "/systemd/" scope "/kgend.service", \
        KGEN_SOURCE_DIR "/systemd/" scope "/kgend.socket"
    char runtime[PATH_MAX];
    scratch_path("", runtime);
    setenv("XDG_RUNTIME_DIR", runtime, 1);
    verify_units(UNITS("system"));
    verify_units(UNITS("user"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_socket_is_private_and_never_stolen),
        cmocka_unit_test(a_socket_that_outlasts_its_daemon_is_replaced),
        cmocka_unit_test(unusable_paths_are_refused),
        cmocka_unit_test(a_damaged_database_does_not_stop_it_starting),
        cmocka_unit_test(it_exits_when_idle),
        cmocka_unit_test(connections_past_the_limit_are_told),
        cmocka_unit_test(it_serves_under_socket_activation),
        cmocka_unit_test(the_units_pass_verification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
