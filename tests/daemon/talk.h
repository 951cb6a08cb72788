/* Raw lines to and from a daemon, and the problems and checks that its tests share. */
#ifndef KG_TESTS_DAEMON_TALK_H
#define KG_TESTS_DAEMON_TALK_H

#include "tests/daemon/private_daemon.h"

#include <stdio.h>

#define SHORT_BUDGET "0.3"
#define LONG_BUDGET "100000"

/* These take m. They are written with ' for ". */
#define GEMM "{'op':'gemm','dtype':'f32','m':%d,'n':24,'k':16}"
#define ON_CPU "'device':'cpu','threads':1"
#define GET "{" ON_CPU ",'problem':" GEMM "}"
#define GET_TUNED "{" ON_CPU ",'wait':true,'problem':" GEMM "}"

/* Takes the id first. */
#define REQUEST(method, params) \
    "{'jsonrpc':'2.0','id':%d,'method':'" method "','params':" params "}"

/* A stream to read from; say and send_bytes write to its descriptor. */
FILE *dial(const private_daemon *daemon);
void send_bytes(FILE *line, const void *data, size_t size);

/* Sends one line, written with ' for ". */
void say(FILE *line, const char *format, ...) KG_PRINTF(2, 3);

/* The next line, which lasts until the next call; NULL once the daemon has hung up. */
const char *hear(FILE *line);

/* The next line must hold `words`, written with ' for ". */
const char *expect(FILE *line, const char *words);

/* Whether a `get` result is tuned. Deletes it. */
bool is_tuned(cJSON *result);

/* Fetches the kernel of a `get` result for GEMM, runs it, and compares it with the reference. */
void assert_runs_right(const private_daemon *daemon, const cJSON *result, int m);

/* A group's setup: puts KGEN_CC behind a script that set_compiler controls. */
int wrap_compiler(void **state);

/* "working", "missing", or "stuck": a compile then lasts until the state changes. */
void set_compiler(const char *state);
void await_stuck_compiler(void);

/* Waits until nothing is being built or tuned. */
void await_idle(const private_daemon *daemon);

/* Prepares a daemon whose database has the generic kernels of GEMM, and m = 1 tuned. */
void prepare_warm(private_daemon *daemon);

/* The job of GEMM in a `jobs` result, or NULL. */
const cJSON *job_of(const cJSON *jobs, int m);

#endif
