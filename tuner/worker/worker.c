#include "tuner/worker/worker.h"

#include "core/util.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STALL_SECONDS = 20,  /* in the middle of a message */
    SETUP_SECONDS = 120, /* before work begins */
    EXIT_SECONDS = 3     /* a process stuck in a GPU driver may never end */
};

/* /proc/self/exe is this very program, even after an upgrade has replaced its file. */
static int spawn(int socket, bool background, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, KG_WORKER_SOCKET);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    char *arguments[] = {KG_WORKER_NAME, background ? "background" : "foreground", NULL};
    int error = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static kgen_status start(kg_worker *worker, bool background) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot make a socket for a worker");
    struct timeval stall = {.tv_sec = STALL_SECONDS};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof stall);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall);
    pid_t pid;
    int error = spawn(ends[1], background, &pid);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        errno = error;
        return kg_fail_errno(KGEN_SYSTEM, "cannot start a worker");
    }
    *worker = (kg_worker){.pid = pid, .socket = ends[0], .background = background};
    return KGEN_OK;
}

/* Returns the wait status. The group is killed before its leader is reaped, while its number
 * cannot have passed to anyone else. */
static int end_process(kg_worker *worker) {
    int ending = SIGKILL;
    if (worker->pid == 0)
        return ending;
    kill(-worker->pid, SIGKILL);
    close(worker->socket);
    for (double until = kg_now() + EXIT_SECONDS;
         waitpid(worker->pid, &ending, WNOHANG) == 0 && kg_now() < until;)
        usleep(200);
    worker->pid = 0;
    return ending;
}

void kg_worker_stop(kg_worker *worker) {
    end_process(worker);
    free(worker->payload.data);
    *worker = (kg_worker){0};
}

/* Makes this thread's message the worker's reply. */
static void fail(kg_worker *worker, kgen_status status) {
    worker->reply = (kg_reply){.status = status};
    snprintf(worker->reply.message, sizeof worker->reply.message, "%s", kg_error_message());
    worker->state = KG_REPLIED;
}

static kgen_status report_death(kg_worker *worker) {
    int ending = end_process(worker);
    if (WIFSIGNALED(ending))
        return kg_fail(KGEN_CRASHED, "the worker died: %s", strsignal(WTERMSIG(ending)));
    return kg_fail(KGEN_CRASHED, "the worker exited with status %d", WEXITSTATUS(ending));
}

static bool has_news(const kg_worker *worker) {
    return poll(&(struct pollfd){worker->socket, POLLIN, 0}, 1, 0) > 0;
}

kgen_status kg_worker_send(kg_worker *worker, kg_request *request, const kg_bytes *payload,
                           bool background, double limit) {
    /* An idle worker has nothing to say unless it has died. A priority cannot be raised again. */
    if (worker->pid && (worker->background != background || has_news(worker)))
        kg_worker_stop(worker);
    if (worker->pid == 0)
        KG_TRY(start(worker, background));
    kg_bytes bytes = payload ? *payload : (kg_bytes){0};
    request->payload_size = bytes.size;
    worker->state = request->kind == KG_RESET ? KG_IDLE : KG_WORKING;
    worker->limit = limit;
    worker->sent = kg_now();
    worker->begun = worker->seconds = 0;
    if (!kg_send_message(worker->socket, request, sizeof *request, &bytes) &&
        worker->state == KG_WORKING)
        fail(worker, report_death(worker));
    return KGEN_OK;
}

static void receive(kg_worker *worker) {
    kg_reply *reply = &worker->reply;
    if (!kg_receive_bytes(worker->socket, reply, sizeof *reply) ||
        (!reply->begun &&
         !kg_receive_payload(worker->socket, reply->payload_size, &worker->payload))) {
        fail(worker, report_death(worker));
    } else if (reply->begun) {
        worker->begun = kg_now();
    } else {
        reply->message[sizeof reply->message - 1] = '\0';
        worker->seconds = kg_now() - (worker->begun ? worker->begun : worker->sent);
        worker->state = KG_REPLIED;
    }
}

static void enforce_limit(kg_worker *worker) {
    double limit = worker->begun ? worker->limit : fmax(worker->limit, SETUP_SECONDS);
    if (kg_now() - (worker->begun ? worker->begun : worker->sent) <= limit || has_news(worker))
        return;
    end_process(worker);
    fail(worker, kg_fail(KGEN_TIMEOUT, "the worker was stopped after %.1f s", limit));
}

void kg_workers_poll(kg_worker workers[], int count, double seconds) {
    struct pollfd sockets[KG_MAX_WORKERS];
    for (int i = 0; i < count; i++)
        sockets[i] =
            (struct pollfd){workers[i].state == KG_WORKING ? workers[i].socket : -1, POLLIN, 0};
    poll(sockets, count, (int)ceil(1e3 * fmax(seconds, 0)));
    for (int i = 0; i < count; i++)
        if (sockets[i].revents)
            receive(&workers[i]);
        else if (workers[i].state == KG_WORKING)
            enforce_limit(&workers[i]);
}

kgen_status kg_worker_collect(kg_worker *worker, kg_bytes *payload) {
    kgen_status status = worker->reply.status;
    if (payload && status == KGEN_OK)
        *payload = worker->payload;
    else
        free(worker->payload.data);
    worker->payload = (kg_bytes){0};
    worker->state = KG_IDLE;
    /* A GPU's errors stick to the process. */
    if (status == KGEN_DEVICE || status == KGEN_NO_DEVICE)
        end_process(worker);
    return status == KGEN_OK ? KGEN_OK : kg_fail(status, "%s", worker->reply.message);
}

kgen_status kg_worker_once(kg_request *request, const kg_bytes *input, kg_reply *reply,
                           kg_bytes *output) {
    kg_worker worker = {0};
    KG_TRY(kg_worker_send(&worker, request, input, false, SETUP_SECONDS));
    while (worker.state == KG_WORKING)
        kg_workers_poll(&worker, 1, 1);
    if (reply)
        *reply = worker.reply;
    kgen_status status = kg_worker_collect(&worker, output);
    kg_worker_stop(&worker);
    return status;
}
