/* A worker process, from the inside. */
#include "tuner/tuner.h"

#include "tuner/worker/measure.h"
#include "tuner/worker/turn.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* A worker keeps to one device, and keeps the latest problem's operands. */
typedef struct {
    kg_device *device;
    kg_rig *rig;
    char *problem;
    bool missed_turn;
} server;

/* Whoever made this worker miss a turn is likely to be stopped, so it does not wait again. */
static kg_turn begin(server *s, const kg_request *request, const char *device, bool alone) {
    kg_turn turn = kg_turn_take(device, alone, s->missed_turn ? 0 : request->patience);
    s->missed_turn = turn.missed && (s->missed_turn || request->patience >= 1);
    kg_send_message(KG_WORKER_SOCKET, &(kg_reply){.begun = true}, sizeof(kg_reply), &(kg_bytes){0});
    return turn;
}

static kgen_status copy_out(const void *data, size_t size, kg_bytes *output) {
    *output = (kg_bytes){malloc(size + 1), size};
    if (!output->data)
        return kg_fail_memory();
    memcpy(output->data, data, size);
    return KGEN_OK;
}

static kgen_status list_devices(kg_bytes *output) {
    kg_target targets[KG_MAX_DEVICES];
    int count = kg_device_enumerate(targets);
    return copy_out(targets, count * sizeof *targets, output);
}

static kgen_status describe_device(server *s, const kg_request *request, kg_bytes *output) {
    KG_TRY(kg_device_open(*request->text ? request->text : NULL, (int)request->target.units,
                          &s->device));
    return copy_out(kg_device_target(s->device), sizeof(kg_target), output);
}

static kgen_status name_compiler(const kg_request *request, kg_bytes *output) {
    char name[KG_COMPILER_NAME_SIZE];
    KG_TRY(kg_compiler_name(&request->target, name));
    return copy_out(name, strlen(name), output);
}

static kgen_status compile(server *s, const kg_request *request, const char *source,
                           kg_reply *reply, kg_bytes *code) {
    kg_turn turn = begin(s, request, "cpu", false);
    kgen_status status =
        kg_compile(&request->target, source, request->text, code, &reply->resources);
    kg_turn_end(turn);
    return status;
}

static void release(server *s) {
    kg_rig_close(s->rig);
    free(s->problem);
    s->rig = NULL;
    s->problem = NULL;
}

static kgen_status open_device(server *s, const kg_target *target) {
    char name[KG_DEVICE_NAME_SIZE];
    kg_device_stable_name(target, name);
    int threads = target->backend == KG_CPU ? (int)target->units : 0;
    return s->device ? KGEN_OK : kg_device_open(name, threads, &s->device);
}

static kgen_status set_up(server *s, const kg_request *request) {
    KG_TRY(open_device(s, &request->target));
    char *problem;
    KG_TRY(kg_json_finish(kg_problem_to_json(&request->problem), &problem));
    if (s->rig && strcmp(problem, s->problem) == 0) {
        free(problem);
        return KGEN_OK;
    }
    release(s);
    s->problem = problem;
    return kg_rig_open(s->device, &request->problem, &s->rig);
}

static kgen_status run_in_turn(server *s, const kg_request *request,
                               const kg_executable *executable, kg_reply *reply) {
    char device[KG_DEVICE_NAME_SIZE];
    kg_device_stable_name(&request->target, device);
    bool timing = request->kind == KG_TIME;
    kg_turn turn = begin(s, request, device, timing);
    kgen_status status;
    if (timing) {
        kg_rig_set_cold(s->rig, request->cold);
        status = kg_rig_prepare(s->rig, request->plan.workspace_bytes);
        if (status == KGEN_OK)
            status = kg_measure(s->rig, executable, request, reply);
        reply->busy |= turn.missed;
    } else {
        status = kg_rig_verify(s->rig, executable, request->plan.workspace_bytes);
    }
    kg_turn_end(turn);
    return status;
}

static kgen_status run_kernel(server *s, const kg_request *request, const kg_bytes *code,
                              kg_reply *reply) {
    KG_TRY(set_up(s, request));
    kg_module *module;
    KG_TRY(kg_module_load(s->device, code->data, code->size, &module));
    kg_executable *executable;
    kgen_status status = kg_executable_create(s->device, module, &request->plan, &executable);
    if (status == KGEN_OK) {
        status = run_in_turn(s, request, executable, reply);
        kg_executable_free(executable);
    }
    kg_module_unload(module);
    return status;
}

static kgen_status dispatch(server *s, const kg_request *request, const kg_bytes *input,
                            kg_reply *reply, kg_bytes *output) {
    switch (request->kind) {
    case KG_LIST_DEVICES:
        return list_devices(output);
    case KG_DESCRIBE_DEVICE:
        return describe_device(s, request, output);
    case KG_NAME_COMPILER:
        return name_compiler(request, output);
    case KG_COMPILE:
        return compile(s, request, input->data, reply, output);
    case KG_RESET:
        release(s);
        return open_device(s, &request->target);
    default:
        return run_kernel(s, request, input, reply);
    }
}

static bool serve_one(server *s) {
    kg_request request;
    kg_bytes input, output = {0};
    if (!kg_receive_bytes(KG_WORKER_SOCKET, &request, sizeof request) ||
        !kg_receive_payload(KG_WORKER_SOCKET, request.payload_size, &input))
        return false;
    kg_reply reply = {0};
    reply.status = dispatch(s, &request, &input, &reply, &output);
    if (reply.status != KGEN_OK) {
        snprintf(reply.message, sizeof reply.message, "%s", kg_error_message());
        output.size = 0;
    }
    reply.payload_size = output.size;
    bool sent = request.kind == KG_RESET ||
                kg_send_message(KG_WORKER_SOCKET, &reply, sizeof reply, &output);
    free(input.data);
    free(output.data);
    return sent;
}

/* Takes any compiler along. */
static _Noreturn void die(void) {
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

/* PR_SET_PDEATHSIG would not do: it fires when the starting thread ends, and spares compilers. */
static void *watch_parent(void *unused) {
    (void)unused;
    struct pollfd socket = {KG_WORKER_SOCKET, 0, 0};
    while (poll(&socket, 1, -1) <= 0)
        continue;
    die();
}

/* A crash is an ordinary outcome here, and this is the process to lose when memory runs out. */
static void become_expendable(void) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

void kg_worker_enter(int argc, char **argv) {
    if (argc != 2 || strcmp(argv[0], KG_WORKER_NAME) != 0)
        return;
    prctl(PR_SET_NAME, KG_WORKER_NAME);
    fcntl(KG_WORKER_SOCKET, F_SETFD, FD_CLOEXEC);
    signal(SIGTTOU, SIG_IGN); /* it is not the terminal's foreground group */
    become_expendable();
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_parent, NULL) != 0)
        die();
    /* This thread's alone, and inherited by those it starts: the watcher stays prompt. */
    if (strcmp(argv[1], "background") == 0)
        setpriority(PRIO_PROCESS, 0, PRIO_MAX);
    server s = {0};
    while (serve_one(&s))
        continue;
    die();
}
