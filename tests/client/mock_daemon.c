#include "tests/client/mock_daemon.h"

#include "core/paths.h"
#include "device/compile.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct mock mock;

static const char source[] =
    "struct arguments { void *pointers[8]; float alpha, beta; long long edition; };\n"
    "struct record { struct arguments seen; int runs[4]; };\n"
    "void note(const struct arguments *args, int part, int parts) {\n"
    "    struct record *record = args->pointers[0];\n"
    "    if (part == 0) record->seen = *args;\n"
    "    record->runs[part]++;\n"
    "}\n";

enum { MAX_PEERS = 64 };

static kg_bytes code;
static pthread_t thread;
static atomic_bool running;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* over the rest */
static struct pollfd peers[MAX_PEERS];                    /* the first is the listener */
static int peer_count;
static cJSON *last_get;

static void send_json(int peer, cJSON *json) {
    char *text = cJSON_PrintUnformatted(json);
    size_t length = strlen(text);
    text[length] = '\n';
    send(peer, text, length + 1, MSG_NOSIGNAL);
    free(text);
    cJSON_Delete(json);
}

static void answer_get(cJSON *reply) {
    kg_plan plan = {.code = kg_hash_of(code.data, code.size),
                    .workspace_bytes = mock.workspace_bytes,
                    .launch_count = 1,
                    .launches = {{"note", {MOCK_PARTS, 1, 1}, {1, 1, 1}, 0}},
                    .size_count = 1,
                    .sizes = {mock.edition}};
    cJSON *result = cJSON_AddObjectToObject(reply, "result");
    cJSON_AddBoolToObject(result, "tuned", mock.tuned);
    cJSON_AddStringToObject(result, "key", "the key");
    cJSON_AddNumberToObject(cJSON_AddObjectToObject(result, "config"), "edition", mock.edition);
    if (mock.manner != MOCK_NO_PLAN)
        kg_json_add(result, "plan", kg_plan_to_json(&plan));
}

static void answer_code(cJSON *reply) {
    if (mock.lost_codes > 0) {
        mock.lost_codes--;
        kg_json_add(reply, "error", cJSON_Parse("{\"code\":15,\"message\":\"no such code\"}"));
        return;
    }
    size_t size = code.size - (mock.manner == MOCK_WRONG_CODE);
    char *text;
    if (kg_wire_encode(code.data, size, &text) != KGEN_OK)
        return;
    cJSON *result = cJSON_AddObjectToObject(reply, "result");
    cJSON_AddNumberToObject(result, "size", (double)size);
    cJSON_AddStringToObject(result, "data", text);
    free(text);
}

/* A client has one short request in flight, so each read is a whole line. */
static bool serve_request(int peer) {
    char line[4096];
    ssize_t length = recv(peer, line, sizeof line, 0);
    cJSON *request;
    if (length <= 0 || kg_json_parse(line, (size_t)length, &request) != KGEN_OK)
        return false;
    cJSON *reply = cJSON_CreateObject();
    kg_json_add(reply, "id", cJSON_DetachItemFromObject(request, "id"));
    bool silent = mock.manner == MOCK_SILENT;
    if (strcmp(cJSON_GetStringValue(cJSON_GetObjectItem(request, "method")), "get") == 0) {
        mock.gets++;
        cJSON_Delete(last_get);
        last_get = cJSON_DetachItemFromObject(request, "params");
        silent |= !mock.tuned && cJSON_IsTrue(cJSON_GetObjectItem(last_get, "wait"));
        answer_get(reply);
    } else {
        mock.codes++;
        answer_code(reply);
    }
    cJSON_Delete(request);
    if (silent || mock.manner == MOCK_HANG_UP)
        cJSON_Delete(reply);
    else
        send_json(peer, reply);
    return mock.manner != MOCK_HANG_UP;
}

static void *serve(void *unused) {
    while (running) {
        poll(peers, (nfds_t)peer_count, 5);
        pthread_mutex_lock(&mutex);
        for (int i = peer_count - 1; i > 0; i--)
            if (peers[i].revents && !serve_request(peers[i].fd)) {
                shutdown(peers[i].fd, SHUT_RDWR); /* a forked child may hold a copy */
                close(peers[i].fd);
                peers[i] = peers[--peer_count];
            }
        if (peers[0].revents && peer_count < MAX_PEERS)
            peers[peer_count++] =
                (struct pollfd){accept4(peers[0].fd, NULL, NULL, SOCK_CLOEXEC), POLLIN, 0};
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

void mock_start(void) {
    if (!code.data)
        assert_ok(kg_compile(&(kg_target){.arch = "portable"}, source, "", &code, NULL));
    struct sockaddr_un address;
    scratch_path("mock.sock", mock.socket);
    assert_ok(kg_socket_address(mock.socket, &address));
    peers[0] = (struct pollfd){socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), POLLIN, 0};
    peer_count = 1;
    assert_int_equal(bind(peers[0].fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(peers[0].fd, MAX_PEERS), 0);
    mock.gets = mock.codes = 0;
    running = true;
    pthread_create(&thread, NULL, serve, NULL);
}

void mock_stop(void) {
    if (!atomic_exchange(&running, false))
        return;
    pthread_join(thread, NULL);
    while (peer_count > 0)
        close(peers[--peer_count].fd);
    unlink(mock.socket);
}

void mock_announce(void) {
    pthread_mutex_lock(&mutex);
    for (int i = 1; i < peer_count; i++)
        send_json(peers[i].fd,
                  cJSON_Parse("{\"method\":\"improved\",\"params\":{\"key\":\"the key\"}}"));
    pthread_mutex_unlock(&mutex);
}

cJSON *mock_last_get(void) {
    pthread_mutex_lock(&mutex);
    cJSON *copy = cJSON_Duplicate(last_get, true);
    pthread_mutex_unlock(&mutex);
    return copy;
}

int mock_set_up(void **state) {
    mock.manner = MOCK_RIGHT;
    mock.tuned = true;
    mock.edition = mock.workspace_bytes = mock.lost_codes = 0;
    mock_start();
    assert_client_ok(kgen_open(mock.socket, (kgen_client **)state));
    return 0;
}

int mock_tear_down(void **state) {
    kgen_close(*state);
    mock_stop();
    return 0;
}
