#include "core/paths.h"
#include "core/util.h"
#include "core/wire.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct kg_connection {
    int fd;
    int64_t last_id;
    char *buffer;
    size_t size, capacity;
    kg_notification_handler handler;
    void *context;
};

static kgen_status timed_out(void) {
    return kg_fail(KGEN_TIMEOUT, "timed out waiting for the daemon");
}

static kgen_status wait_for(int fd, short events, double deadline) {
    for (;;) {
        double milliseconds = fmax((deadline - kg_now()) * 1e3, 0);
        struct pollfd watched = {.fd = fd, .events = events};
        int ready = poll(&watched, 1, (int)ceil(fmin(milliseconds, INT_MAX - 1)));
        if (ready > 0)
            return KGEN_OK;
        if (ready < 0 && errno != EINTR)
            return kg_fail_errno(KGEN_SYSTEM, "poll");
        if (kg_now() >= deadline)
            return timed_out();
    }
}

/* The caller will run what the peer sends, so the peer must be someone it trusts already. */
static kgen_status check_peer(int fd, const char *path) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return kg_fail_errno(KGEN_SYSTEM, "cannot tell who listens at %s", path);
    if (kg_user_is_trusted(peer.uid))
        return KGEN_OK;
    return kg_fail(KGEN_PERMISSION,
                   "the daemon at %s is run by user %u, who is not this user, root or %s", path,
                   (unsigned)peer.uid, KG_SERVICE_ACCOUNT);
}

static kgen_status connect_to(int fd, const char *path, double deadline) {
    struct sockaddr_un address;
    KG_TRY(kg_socket_address(path, &address));
    while (connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno != EAGAIN && errno != EINTR)
            return kg_fail_errno(errno == EACCES ? KGEN_PERMISSION : KGEN_CONNECTION,
                                 "cannot reach the daemon at %s", path);
        if (kg_now() >= deadline)
            return timed_out();
        poll(NULL, 0, 2); /* the backlog is full, and no event tells when it has room */
    }
    return check_peer(fd, path);
}

kgen_status kg_connection_open(const char *path, double deadline, kg_connection **connection) {
    *connection = NULL;
    kg_connection *opened = calloc(1, sizeof *opened);
    if (!opened)
        return kg_fail_memory();
    opened->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    kgen_status status = opened->fd < 0 ? kg_fail_errno(KGEN_SYSTEM, "cannot create a socket")
                                        : connect_to(opened->fd, path, deadline);
    if (status == KGEN_OK)
        *connection = opened;
    else
        kg_connection_close(opened);
    return status;
}

void kg_connection_close(kg_connection *connection) {
    if (!connection)
        return;
    if (connection->fd >= 0)
        close(connection->fd);
    free(connection->buffer);
    free(connection);
}

void kg_connection_on_notification(kg_connection *connection, kg_notification_handler handler,
                                   void *context) {
    connection->handler = handler;
    connection->context = context;
}

static kgen_status send_all(int fd, const char *data, size_t size, double deadline) {
    while (size > 0) {
        ssize_t sent = send(fd, data, size, MSG_NOSIGNAL);
        if (sent >= 0) {
            data += sent;
            size -= (size_t)sent;
        } else if (errno == EPIPE) {
            return KGEN_OK; /* reading shows why the daemon hung up */
        } else if (errno != EAGAIN && errno != EINTR) {
            return kg_fail_errno(KGEN_CONNECTION, "cannot write to the daemon");
        } else if (wait_for(fd, POLLOUT, deadline) != KGEN_OK) {
            shutdown(fd, SHUT_RDWR); /* half a line is out, so nothing can follow it */
            return timed_out();
        }
    }
    return KGEN_OK;
}

static kgen_status send_request(kg_connection *connection, const char *method, cJSON *params,
                                double deadline) {
    cJSON *request = cJSON_CreateObject();
    bool complete = (!params || kg_json_add(request, "params", params)) &&
                    kg_json_add_string(request, "jsonrpc", "2.0") &&
                    kg_json_add_string(request, "method", method) &&
                    kg_json_add_integer(request, "id", ++connection->last_id);
    char *line;
    KG_TRY(kg_json_finish(kg_json_keep_if(request, complete), &line));
    size_t length = strlen(line);
    line[length] = '\n';
    kgen_status status =
        length > KG_MAX_MESSAGE
            ? kg_fail(KGEN_LIMIT, "the request is over the limit of %d bytes", KG_MAX_MESSAGE)
            : send_all(connection->fd, line, length + 1, deadline);
    free(line);
    return status;
}

static kgen_status receive_more(kg_connection *connection, double deadline) {
    if (connection->size == connection->capacity) {
        if (connection->capacity >= KG_MAX_REPLY)
            return kg_fail(KGEN_CONNECTION, "the daemon's reply is over %d bytes", KG_MAX_REPLY);
        size_t capacity = connection->capacity ? 2 * connection->capacity : 16384;
        char *buffer = realloc(connection->buffer, capacity);
        if (!buffer)
            return kg_fail_memory();
        connection->buffer = buffer;
        connection->capacity = capacity;
    }
    KG_TRY(wait_for(connection->fd, POLLIN, deadline));
    ssize_t received = recv(connection->fd, connection->buffer + connection->size,
                            connection->capacity - connection->size, 0);
    if (received == 0)
        return kg_fail(KGEN_CONNECTION, "the daemon closed the connection");
    if (received > 0)
        connection->size += (size_t)received;
    else if (errno != EAGAIN && errno != EINTR)
        return kg_fail_errno(KGEN_CONNECTION, "cannot read from the daemon");
    return KGEN_OK;
}

/* Reads one message, and shows it to the handler if it is a notification. */
static kgen_status receive(kg_connection *connection, double deadline, cJSON **message) {
    const char *end;
    while (connection->size == 0 || !(end = memchr(connection->buffer, '\n', connection->size)))
        KG_TRY(receive_more(connection, deadline));
    size_t length = (size_t)(end - connection->buffer);
    kgen_status status = kg_json_parse(connection->buffer, length, message);
    connection->size -= length + 1;
    memmove(connection->buffer, end + 1, connection->size);
    if (status != KGEN_OK)
        return kg_fail_within(KGEN_CONNECTION, "the daemon broke the protocol");
    const char *method = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(*message, "method"));
    if (method && connection->handler)
        connection->handler(method, cJSON_GetObjectItemCaseSensitive(*message, "params"),
                            connection->context);
    return KGEN_OK;
}

kgen_status kg_connection_listen(kg_connection *connection, double deadline) {
    cJSON *message;
    KG_TRY(receive(connection, deadline, &message));
    cJSON_Delete(message);
    return KGEN_OK;
}

static kgen_status take_result(cJSON *reply, cJSON **result) {
    *result = cJSON_DetachItemFromObjectCaseSensitive(reply, "result");
    if (*result)
        return KGEN_OK;
    const cJSON *error = cJSON_GetObjectItemCaseSensitive(reply, "error");
    const cJSON *code = cJSON_GetObjectItemCaseSensitive(error, "code");
    const char *message = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(error, "message"));
    if (!cJSON_IsNumber(code) || !message)
        return kg_fail(KGEN_CONNECTION, "the daemon's reply has neither a result nor an error");
    return kg_fail(kg_wire_error_status(code->valueint), "%s", message);
}

kgen_status kg_connection_call(kg_connection *connection, const char *method, cJSON *params,
                               double deadline, cJSON **result) {
    *result = NULL;
    KG_TRY(send_request(connection, method, params, deadline));
    for (;;) {
        cJSON *message;
        KG_TRY(receive(connection, deadline, &message));
        /* A null id is a refusal of the connection, or of a line that could not be read. */
        const cJSON *id = cJSON_GetObjectItemCaseSensitive(message, "id");
        bool ours = cJSON_IsNull(id) || cJSON_GetNumberValue(id) == (double)connection->last_id;
        kgen_status status = ours ? take_result(message, result) : KGEN_OK;
        cJSON_Delete(message);
        if (ours)
            return status;
    }
}

/* Appends one reply's data to `code`; `total` is the size of the whole. */
static kgen_status append_chunk(const cJSON *result, kg_bytes *code, int64_t *total) {
    const char *text = "";
    if (kg_json_integer(result, "size", 1, KG_MAX_CODE, total) != KGEN_OK ||
        kg_json_string(result, "data", &text) != KGEN_OK)
        return kg_fail_within(KGEN_CONNECTION, "the daemon broke the protocol");
    kg_bytes chunk;
    KG_TRY(kg_wire_decode(text, &chunk));
    char *grown = chunk.size ? realloc(code->data, code->size + chunk.size) : NULL;
    if (grown) {
        memcpy(grown + code->size, chunk.data, chunk.size);
        *code = (kg_bytes){grown, code->size + chunk.size};
    }
    free(chunk.data);
    if (chunk.size == 0)
        return kg_fail(KGEN_CONNECTION, "the daemon sent no code");
    return grown ? KGEN_OK : kg_fail_memory();
}

static kgen_status fetch_chunks(kg_connection *connection, const kg_hash *hash, double deadline,
                                kg_bytes *code) {
    for (int64_t total = 1; (int64_t)code->size < total;) {
        cJSON *result, *params = cJSON_CreateObject();
        params =
            kg_json_keep_if(params, kg_json_add_string(params, "hash", hash->hex) &&
                                        kg_json_add_integer(params, "offset", (int64_t)code->size));
        if (!params)
            return kg_fail_memory();
        KG_TRY(kg_connection_call(connection, "code", params, deadline, &result));
        kgen_status status = append_chunk(result, code, &total);
        cJSON_Delete(result);
        KG_TRY(status);
    }
    if (strcmp(kg_hash_of(code->data, code->size).hex, hash->hex) != 0)
        return kg_fail(KGEN_CONNECTION, "the code received does not have the hash %s", hash->hex);
    return KGEN_OK;
}

kgen_status kg_connection_fetch_code(kg_connection *connection, const kg_hash *hash,
                                     double deadline, kg_bytes *code) {
    *code = (kg_bytes){0};
    kgen_status status = fetch_chunks(connection, hash, deadline, code);
    if (status != KGEN_OK) {
        free(code->data);
        *code = (kg_bytes){0};
    }
    return status;
}
