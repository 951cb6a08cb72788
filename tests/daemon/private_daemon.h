/* A kgend of the test's own, with its socket, database and log in the scratch folder.
 *
 *     private_daemon daemon;
 *     daemon_prepare(&daemon);
 *     daemon_start(&daemon, "--budget", "0.5", NULL);
 *     cJSON *status = daemon_ask(&daemon, "status", "{}");
 *     daemon_stop(&daemon);
 */
#ifndef KG_TESTS_DAEMON_PRIVATE_DAEMON_H
#define KG_TESTS_DAEMON_PRIVATE_DAEMON_H

#include "core/wire.h"
#include "tests/support/support.h"

#include <sys/types.h>

/* Only a hang takes this long, however slow the machine. */
enum { PATIENCE_SECONDS = 240 };

typedef struct {
    char socket[PATH_MAX], database[PATH_MAX], log[PATH_MAX];
    pid_t pid; /* 0 while it is not running */
} private_daemon;

/* Chooses fresh paths, which stay the same across stops and starts, and private device locks. */
void daemon_prepare(private_daemon *daemon);

/* Takes further options for kgend, up to a NULL, and returns once it accepts connections. It
 * inherits the environment, and dies with the calling thread. */
void daemon_start(private_daemon *daemon, ...) __attribute__((sentinel));

/* The same, returning at once. */
void daemon_spawn(private_daemon *daemon, ...) __attribute__((sentinel));

/* Runs any program in kgend's place, with the same log. */
void daemon_spawn_command(private_daemon *daemon, char *const argv[]);

/* Waits for it to accept connections. */
void daemon_await(private_daemon *daemon);

/* Waits for it to end; returns its exit status, or 128 plus the signal. */
int daemon_wait(private_daemon *daemon);

/* SIGTERM, after which it must exit with 0; and SIGKILL. */
void daemon_stop(private_daemon *daemon);
void daemon_kill(private_daemon *daemon);

bool daemon_logged(const private_daemon *daemon, const char *words);

kg_connection *daemon_connect(const private_daemon *daemon);

/* One call on a connection of its own. Parameters are written with ' for ". */
kgen_status daemon_call(const private_daemon *daemon, cJSON **result, const char *method,
                        const char *format, ...) KG_PRINTF(4, 5);

/* The same for a call that must succeed. The caller deletes the result. */
cJSON *daemon_ask(const private_daemon *daemon, const char *method, const char *format, ...)
    KG_PRINTF(3, 4);

/* A number from `status`, such as ("counters", "tunings") or ("queue", "running"). */
long daemon_count(const private_daemon *daemon, const char *group, const char *name);

/* Polls `status` until that number is `wanted`. */
void daemon_await_count(const private_daemon *daemon, const char *group, const char *name,
                        long wanted);

#endif
