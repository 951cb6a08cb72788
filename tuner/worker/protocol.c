#include "tuner/worker/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

static bool send_bytes(int socket, const char *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? sent : 0;
    }
    return true;
}

bool kg_send_message(int socket, const void *head, size_t size, const kg_bytes *payload) {
    return send_bytes(socket, head, size) && send_bytes(socket, payload->data, payload->size);
}

bool kg_receive_bytes(int socket, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(socket, (char *)data + done, size - done, 0);
        if (received == 0 || (received < 0 && errno != EINTR))
            return false;
        done += received > 0 ? received : 0;
    }
    return true;
}

bool kg_receive_payload(int socket, size_t size, kg_bytes *payload) {
    /* A runaway kernel may have written over the worker's idea of the size. */
    char *data = size < 1U << 30 ? calloc(size + 1, 1) : NULL;
    if (!data || !kg_receive_bytes(socket, data, size)) {
        free(data);
        return false;
    }
    *payload = (kg_bytes){data, size};
    return true;
}
