#include "tests/daemon/private_daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 32, POLL_MICROSECONDS = 2000 };

void daemon_prepare(private_daemon *daemon) {
    static int count;
    static const char *const extensions[] = {"sock", "db", "log"};
    char *paths[] = {daemon->socket, daemon->database, daemon->log};
    count++;
    for (int i = 0; i < KG_COUNT(paths); i++) {
        char name[32];
        snprintf(name, sizeof name, "daemon%d.%s", count, extensions[i]);
        scratch_path(name, paths[i]);
    }
    daemon->pid = 0;
    char locks[PATH_MAX];
    scratch_path("", locks);
    setenv("KGEN_LOCK_DIR", locks, 1);
}

void daemon_spawn_command(private_daemon *daemon, char *const argv[]) {
    int log = open(daemon->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    assert_true(log >= 0);
    daemon->pid = fork();
    if (daemon->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execvp(argv[0], argv);
        _exit(127);
    }
    close(log);
    assert_true(daemon->pid > 0);
}

static void spawn(private_daemon *daemon, va_list options) {
    static char program[] = KGEN_BINARY_DIR "/bin/kgend";
    char *argv[MAX_ARGUMENTS] = {program, "--socket", daemon->socket, "--db", daemon->database};
    for (int i = 5; (argv[i] = va_arg(options, char *)); i++)
        assert_true(i < MAX_ARGUMENTS - 1);
    daemon_spawn_command(daemon, argv);
}

void daemon_spawn(private_daemon *daemon, ...) {
    va_list options;
    va_start(options, daemon);
    spawn(daemon, options);
    va_end(options);
}

static const char *read_log(const private_daemon *daemon) {
    static char text[1 << 18];
    FILE *file = fopen(daemon->log, "re");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

bool daemon_logged(const private_daemon *daemon, const char *words) {
    return strstr(read_log(daemon), words) != NULL;
}

/* A connection proves nothing, since a killed daemon's socket may outlast it for a moment. A
 * refusal does, and comes before the devices are known. */
static bool answers(const private_daemon *daemon, double deadline) {
    kg_connection *connection;
    cJSON *result;
    if (kg_connection_open(daemon->socket, deadline, &connection) != KGEN_OK)
        return false;
    kgen_status status =
        kg_connection_call(connection, "code", cJSON_CreateObject(), deadline, &result);
    kg_connection_close(connection);
    return status == KGEN_INVALID;
}

void daemon_await(private_daemon *daemon) {
    double deadline = kg_now() + PATIENCE_SECONDS;
    while (!answers(daemon, deadline)) {
        if (waitpid(daemon->pid, NULL, WNOHANG) != 0 || kg_now() > deadline)
            fail_because("kgend did not start:\n%s", read_log(daemon));
        usleep(POLL_MICROSECONDS);
    }
}

void daemon_start(private_daemon *daemon, ...) {
    va_list options;
    va_start(options, daemon);
    spawn(daemon, options);
    va_end(options);
    daemon_await(daemon);
}

int daemon_wait(private_daemon *daemon) {
    int status = 0;
    assert_true(daemon->pid > 0);
    for (double deadline = kg_now() + PATIENCE_SECONDS; !waitpid(daemon->pid, &status, WNOHANG);) {
        if (kg_now() > deadline)
            fail_because("kgend did not end:\n%s", read_log(daemon));
        usleep(POLL_MICROSECONDS);
    }
    daemon->pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int end_with(private_daemon *daemon, int signal) {
    if (daemon->pid <= 0)
        fail_because("kgend is not running");
    kill(daemon->pid, signal);
    return daemon_wait(daemon);
}

void daemon_stop(private_daemon *daemon) {
    int status = end_with(daemon, SIGTERM);
    if (status != 0)
        fail_because("kgend ended with status %d:\n%s", status, read_log(daemon));
}

void daemon_kill(private_daemon *daemon) {
    assert_int_equal(end_with(daemon, SIGKILL), 128 + SIGKILL);
}

kg_connection *daemon_connect(const private_daemon *daemon) {
    kg_connection *connection;
    if (kg_connection_open(daemon->socket, kg_now() + PATIENCE_SECONDS, &connection) != KGEN_OK)
        fail_because("%s\n%s", kg_error_message(), read_log(daemon));
    return connection;
}

static kgen_status call(const private_daemon *daemon, cJSON **result, const char *method,
                        const char *format, va_list arguments) {
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    double_quote(text);
    cJSON *params;
    assert_ok(kg_json_parse(text, strlen(text), &params));
    kg_connection *connection = daemon_connect(daemon);
    kgen_status status =
        kg_connection_call(connection, method, params, kg_now() + PATIENCE_SECONDS, result);
    kg_connection_close(connection);
    return status;
}

kgen_status daemon_call(const private_daemon *daemon, cJSON **result, const char *method,
                        const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kgen_status status = call(daemon, result, method, format, arguments);
    va_end(arguments);
    return status;
}

cJSON *daemon_ask(const private_daemon *daemon, const char *method, const char *format, ...) {
    cJSON *result;
    va_list arguments;
    va_start(arguments, format);
    kgen_status status = call(daemon, &result, method, format, arguments);
    va_end(arguments);
    if (status != KGEN_OK)
        fail_because("%s: %s\n%s", method, kg_error_message(), read_log(daemon));
    return result;
}

long daemon_count(const private_daemon *daemon, const char *group, const char *name) {
    cJSON *status = daemon_ask(daemon, "status", "{}");
    const cJSON *number = cJSON_GetObjectItem(cJSON_GetObjectItem(status, group), name);
    assert_true(cJSON_IsNumber(number));
    long count = (long)cJSON_GetNumberValue(number);
    cJSON_Delete(status);
    return count;
}

void daemon_await_count(const private_daemon *daemon, const char *group, const char *name,
                        long wanted) {
    double deadline = kg_now() + PATIENCE_SECONDS;
    for (long count; (count = daemon_count(daemon, group, name)) != wanted;) {
        if (kg_now() > deadline)
            fail_because("%s.%s stayed %ld, not %ld:\n%s", group, name, count, wanted,
                         read_log(daemon));
        usleep(5 * POLL_MICROSECONDS);
    }
}
