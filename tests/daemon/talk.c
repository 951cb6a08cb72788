#include "tests/daemon/talk.h"

#include "core/paths.h"
#include "tests/db/store.h"
#include "tuner/rig.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

FILE *dial(const private_daemon *daemon) {
    struct sockaddr_un address;
    assert_ok(kg_socket_address(daemon->socket, &address));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        fail_because("cannot connect: %s", strerror(errno));
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return fdopen(fd, "r");
}

void send_bytes(FILE *line, const void *data, size_t size) {
    for (size_t at = 0; at < size;) {
        ssize_t sent = send(fileno(line), (const char *)data + at, size - at, MSG_NOSIGNAL);
        assert_true(sent > 0 || errno == EINTR);
        at += sent > 0 ? (size_t)sent : 0;
    }
}

void say(FILE *line, const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    double_quote(text);
    text[length] = '\n';
    send_bytes(line, text, length + 1);
}

const char *hear(FILE *line) {
    static char *text;
    static size_t capacity;
    while (getline(&text, &capacity, line) < 0) {
        if (feof(line) || errno == ECONNRESET)
            return NULL;
        assert_int_equal(errno, EINTR);
        clearerr(line);
    }
    return text;
}

const char *expect(FILE *line, const char *words) {
    char wanted[512];
    snprintf(wanted, sizeof wanted, "%s", words);
    double_quote(wanted);
    const char *text = hear(line);
    if (!text || !strstr(text, wanted))
        fail_because("wanted %s in: %s", wanted, text ? text : "(the connection closed)");
    return text;
}

bool is_tuned(cJSON *result) {
    bool tuned = cJSON_IsTrue(cJSON_GetObjectItem(result, "tuned"));
    cJSON_Delete(result);
    return tuned;
}

void assert_runs_right(const private_daemon *daemon, const cJSON *result, int m) {
    kg_plan plan;
    kg_bytes code;
    assert_ok(kg_plan_from_json(cJSON_GetObjectItem(result, "plan"), &plan));
    kg_connection *connection = daemon_connect(daemon);
    assert_ok(kg_connection_fetch_code(connection, &plan.code, kg_now() + PATIENCE_SECONDS, &code));
    kg_connection_close(connection);

    kg_problem problem = problem_of(GEMM, m);
    kg_device *device;
    kg_module *module;
    kg_executable *executable;
    kg_rig *rig;
    assert_ok(kg_device_open("cpu", 1, &device));
    assert_ok(kg_module_load(device, code.data, code.size, &module));
    assert_ok(kg_executable_create(device, module, &plan, &executable));
    assert_ok(kg_rig_open(device, &problem, &rig));
    assert_ok(kg_rig_verify(rig, executable, (size_t)plan.workspace_bytes));
    kg_rig_close(rig);
    kg_executable_free(executable);
    kg_module_unload(module);
    kg_device_close(device);
    free(code.data);
}

const cJSON *job_of(const cJSON *jobs, int m) {
    const cJSON *job;
    cJSON_ArrayForEach(job, cJSON_GetObjectItem(jobs, "jobs")) {
        if (cJSON_GetNumberValue(cJSON_GetObjectItem(cJSON_GetObjectItem(job, "problem"), "m")) ==
            m)
            return job;
    }
    return NULL;
}

static char compiler_state[PATH_MAX];

void set_compiler(const char *state) {
    char next[PATH_MAX];
    fresh_path("state", next);
    write_file(next, state, strlen(state));
    assert_int_equal(rename(next, compiler_state), 0);
}

int wrap_compiler(void **state) {
    (void)state;
    scratch_path("compiler-state", compiler_state);
    set_compiler("working");
    setenv("COMPILER_STATE", compiler_state, 1);
    return setenv("KGEN_CC", KGEN_SOURCE_DIR "/tests/daemon/compiler", 1);
}

void await_idle(const private_daemon *daemon) {
    double deadline = kg_now() + PATIENCE_SECONDS;
    for (bool busy = true; busy; usleep(10000)) {
        assert_true(kg_now() < deadline);
        cJSON *worker, *status = daemon_ask(daemon, "status", "{}");
        busy = false;
        cJSON_ArrayForEach(worker, cJSON_GetObjectItem(status, "workers")) {
            busy |= cJSON_IsTrue(cJSON_GetObjectItem(worker, "busy"));
        }
        cJSON_Delete(status);
    }
}

void prepare_warm(private_daemon *daemon) {
    static private_daemon warm;
    set_compiler("working");
    if (!warm.database[0]) {
        daemon_prepare(&warm);
        daemon_start(&warm, "--budget", SHORT_BUDGET, NULL);
        assert_true(is_tuned(daemon_ask(&warm, "get", GET_TUNED, 1)));
        await_idle(&warm);
        daemon_stop(&warm);
        run_sql(warm.database, "DELETE FROM queue; UPDATE winners SET provisional = 0");
    }
    daemon_prepare(daemon);
    kg_bytes bytes = read_file(warm.database);
    write_file(daemon->database, bytes.data, bytes.size);
    free(bytes.data);
}

void await_stuck_compiler(void) {
    char sign[PATH_MAX];
    assert_ok(kg_path_format(sign, "%s.stuck", compiler_state));
    unlink(sign);
    for (double deadline = kg_now() + PATIENCE_SECONDS; access(sign, F_OK) != 0; usleep(5000))
        assert_true(kg_now() < deadline);
}
