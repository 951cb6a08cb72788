#include "client/autostart.h"

#include "core/paths.h"
#include "core/util.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char idle_seconds[] = "600";

/* How long to wait for our daemon, and for a rival once ours has exited. */
static const double start_seconds = 30, rival_seconds = 2;

bool kg_autostart_allowed(void) {
    static const char *const offs[] = {"0", "no", "off", "false"};
    const char *setting = getenv("KGEN_AUTOSTART");
    for (int i = 0; setting && i < KG_COUNT(offs); i++)
        if (strcasecmp(setting, offs[i]) == 0)
            return false;
    return true;
}

/* KGEN_DAEMON, or else the kgend that was installed with this library, or else the one on PATH. */
static kgen_status find_daemon(char program[PATH_MAX]) {
    static const char *const places[] = {"kgend", "../bin/kgend", "../../bin/kgend"};
    const char *chosen = secure_getenv("KGEN_DAEMON");
    if (chosen && *chosen)
        return kg_path_format(program, "%s", chosen);
    Dl_info library;
    char folder[PATH_MAX];
    if (dladdr(idle_seconds, &library) && realpath(library.dli_fname, folder)) {
        *strrchr(folder, '/') = '\0';
        for (int i = 0; i < KG_COUNT(places); i++)
            if (kg_path_format(program, "%s/%s", folder, places[i]) == KGEN_OK &&
                access(program, X_OK) == 0)
                return KGEN_OK;
    }
    return kg_path_format(program, "kgend");
}

/* The daemon will serve the user's other processes too, so it must see their GPUs. */
static char **daemon_environment(void) {
    static const char *const dropped[] = {
        "HIP_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=",
        "GPU_DEVICE_ORDINAL=",  "NOTIFY_SOCKET=",        "LISTEN_FDS="};
    size_t count = 0, kept = 0;
    while (environ && environ[count])
        count++;
    char **environment = calloc(count + 1, sizeof *environment);
    for (size_t i = 0; environment && i < count; i++) {
        bool wanted = true;
        for (int j = 0; j < KG_COUNT(dropped); j++)
            wanted = wanted && strncmp(environ[i], dropped[j], strlen(dropped[j])) != 0;
        if (wanted)
            environment[kept++] = environ[i];
    }
    return environment;
}

/* A session of its own, default signals, and none of the application's descriptors. */
static void plan_detachment(int log, posix_spawn_file_actions_t *actions,
                            posix_spawnattr_t *attributes) {
    posix_spawn_file_actions_init(actions);
    posix_spawn_file_actions_adddup2(actions, log, STDERR_FILENO);
    posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(actions, STDERR_FILENO + 1);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

/* Through a child that exits at once, so that the application never finds the daemon among its
 * own children. Returns an errno. */
static int spawn_detached(char *const command[], char *const environment[], int log) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    plan_detachment(log, &actions, &attributes);
    pid_t child = _Fork(); /* fork would run other libraries' handlers, which stop their threads */
    if (child == 0) {
        cpu_set_t every_cpu; /* the caller may be one rank of a job, pinned to one core */
        memset(&every_cpu, 0xff, sizeof every_cpu);
        sched_setaffinity(0, sizeof every_cpu, &every_cpu);
        _exit(posix_spawnp(&child, command[0], &actions, &attributes, command, environment));
    }
    int error = child < 0 ? errno : 0, ending = 0;
    while (child > 0 && waitpid(child, &ending, 0) < 0 && errno == EINTR)
        continue;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error ? error : WEXITSTATUS(ending);
}

static kgen_status spawn_daemon(const char *path, int log) {
    char program[PATH_MAX];
    KG_TRY(find_daemon(program));
    char **environment = daemon_environment();
    if (!environment)
        return kg_fail_memory();
    const char *const command[] = {program, "--socket", path, "--idle-exit", idle_seconds, NULL};
    int error = spawn_detached((char *const *)command, environment, log);
    free(environment);
    errno = error;
    if (error)
        return kg_fail_errno(KGEN_CONNECTION, "no daemon listens at %s, and %s cannot be started",
                             path, program);
    return KGEN_OK;
}

/* `log` is the daemon's standard error, which ends when it exits and says why it did. */
static kgen_status await_daemon(const char *path, int log, double deadline,
                                kg_connection **connection) {
    char said[512] = "", text[sizeof said];
    deadline = fmin(deadline, kg_now() + start_seconds);
    for (;;) {
        kgen_status status = kg_connection_open(path, deadline, connection);
        if (status != KGEN_CONNECTION)
            return status;
        ssize_t length = read(log, text, sizeof text - 1);
        if (length > 0)
            snprintf(said + strlen(said), sizeof said - strlen(said), "%.*s", (int)length, text);
        else if (length == 0)
            deadline = fmin(deadline, kg_now() + rival_seconds);
        if (kg_now() >= deadline)
            return kg_fail(KGEN_CONNECTION, "the daemon for %s did not start: %s", path,
                           *said ? said : "it gave no reason");
        poll(NULL, 0, 2);
    }
}

kgen_status kg_autostart(const char *path, double deadline, kg_connection **connection) {
    int log[2];
    if (pipe2(log, O_CLOEXEC | O_NONBLOCK) != 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot start a daemon");
    kgen_status status = spawn_daemon(path, log[1]);
    close(log[1]);
    if (status == KGEN_OK)
        status = await_daemon(path, log[0], deadline, connection);
    close(log[0]);
    return status;
}
