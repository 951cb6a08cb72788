#include "daemon/peer.h"

#include "core/util.h"
#include "core/wire.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MAX_PEERS = 4096,
    OWN_DESCRIPTORS = 256, /* kept back for the database and the workers */
    MAX_CALLS = 1024,
    BUSY_LOAD = 2048, /* of all peers together; past it each has one request on the lanes */
    MAX_UNREAD = 256 << 10,
    MAX_HELD = 128 << 20, /* by all peers together */
    READ_SIZE = 16 << 10,
    ACCEPTS_PER_TURN = 64
};

static struct {
    kg_peer_handlers handlers;
    uv_poll_t listener;
    uv_prepare_t before_waiting;
    int listener_fd, count, limit, load;
    int64_t held;
    kg_peer *all, *due;
} peers;

int kg_peers_count(void) {
    return peers.count;
}

void kg_peer_charge(kg_peer *peer, int64_t bytes) {
    if (peer->closed)
        return;
    peer->held += bytes;
    peers.held += bytes;
}

static size_t size_of(const kg_buffer *buffer) {
    return buffer->end - buffer->start;
}

static void release_buffer(kg_peer *peer, kg_buffer *buffer) {
    kg_peer_charge(peer, -(int64_t)buffer->capacity);
    free(buffer->data);
    *buffer = (kg_buffer){0};
}

static void append(kg_peer *peer, kg_buffer *buffer, const char *data, size_t size) {
    if (buffer->end + size > buffer->capacity) {
        size_t kept = size_of(buffer), capacity = kg_max(kept + kg_max(kept, size), 1024);
        char *larger = malloc(capacity);
        if (!larger)
            kg_out_of_memory();
        if (kept)
            memcpy(larger, buffer->data + buffer->start, kept);
        release_buffer(peer, buffer);
        kg_peer_charge(peer, (int64_t)capacity);
        *buffer = (kg_buffer){.data = larger, .end = kept, .capacity = capacity};
    }
    memcpy(buffer->data + buffer->end, data, size);
    buffer->end += size;
}

static void make_due(kg_peer *peer) {
    if (peer->due || peer->closed)
        return;
    peer->due = true;
    LL_PREPEND2(peers.due, peer, next_due);
}

void kg_peer_write(kg_peer *peer, const char *data, size_t size) {
    if (peer->closed || size == 0)
        return;
    append(peer, &peer->out, data, size);
    make_due(peer);
}

void kg_peer_add_load(kg_peer *peer, int load) {
    peer->load += load;
    peers.load += load;
    if (load < 0)
        make_due(peer);
}

void kg_peer_begin_call(kg_peer *peer) {
    peer->calls++;
}

void kg_peer_end_call(kg_peer *peer) {
    make_due(peer);
    if (--peer->calls == 0 && peer->released)
        free(peer);
}

bool kg_peer_is_behind(const kg_peer *peer) {
    return size_of(&peer->out) >= MAX_UNREAD;
}

static void on_released(uv_handle_t *handle) {
    kg_peer *peer = handle->data;
    peer->released = true;
    if (peer->calls == 0)
        free(peer);
}

static void close_peer(kg_peer *peer) {
    if (peer->closed)
        return;
    if (peer->due)
        LL_DELETE2(peers.due, peer, next_due);
    DL_DELETE(peers.all, peer);
    peers.count--;
    release_buffer(peer, &peer->in);
    release_buffer(peer, &peer->out);
    kg_peer_charge(peer, -peer->held);
    peer->closed = true;
    peers.handlers.closed(peer);
    uv_close((uv_handle_t *)&peer->poll, on_released);
    close(peer->fd);
}

static bool has_room(const kg_peer *peer) {
    int share = peers.load < BUSY_LOAD ? KG_MAX_LOAD : 1;
    return !kg_daemon_stopping && peer->calls < MAX_CALLS && peer->load < share &&
           !kg_peer_is_behind(peer);
}

/* Returns whether a line was there, be it handled or passed over. */
static bool take_line(kg_peer *peer) {
    size_t size = size_of(&peer->in);
    if (size == 0)
        return false;
    const char *start = peer->in.data + peer->in.start;
    const char *newline = memchr(start + peer->scanned, '\n', size - peer->scanned);
    size_t length = newline ? (size_t)(newline - start) : size;
    if (length > KG_MAX_MESSAGE && !peer->skipping) {
        peers.handlers.refuse(peer, kg_fail(KGEN_LIMIT, "the message is over the limit of 1 MiB"));
        peer->skipping = true;
    }
    if (!newline && !peer->ended && !peer->skipping) {
        peer->scanned = size;
        return false;
    }
    if (!peer->skipping)
        peers.handlers.line(peer, (kg_span){start, length});
    peer->skipping = peer->skipping && !newline;
    peer->in.start += length + (newline != NULL);
    peer->scanned = 0;
    return true;
}

/* Replies to a peer that has gone are dropped, but what it sent is still carried out. */
static void flush(kg_peer *peer) {
    while (size_of(&peer->out) > 0) {
        ssize_t sent =
            send(peer->fd, peer->out.data + peer->out.start, size_of(&peer->out), MSG_NOSIGNAL);
        if (sent >= 0)
            peer->out.start += (size_t)sent;
        else if (errno == EAGAIN)
            return;
        else if (errno != EINTR)
            break;
    }
    release_buffer(peer, &peer->out);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void serve(kg_peer *peer) {
    for (bool stalled = true; stalled;) {
        while (has_room(peer) && take_line(peer)) {
        }
        stalled = kg_peer_is_behind(peer);
        flush(peer);
        stalled = stalled && !kg_peer_is_behind(peer);
    }
    if (size_of(&peer->in) == 0)
        release_buffer(peer, &peer->in);
    int events = (!peer->ended && has_room(peer) ? UV_READABLE : 0) |
                 (size_of(&peer->out) > 0 ? UV_WRITABLE : 0);
    if (events != peer->events)
        uv_poll_start(&peer->poll, events, on_ready);
    peer->events = events;
}

/* Many peers can each keep within their own limits and still hold too much together. */
static void shed_memory(void) {
    static double quiet_until;
    while (peers.held > MAX_HELD && peers.all) {
        kg_peer *largest = peers.all;
        for (kg_peer *peer = peers.all; peer; peer = peer->next)
            largest = peer->held > largest->held ? peer : largest;
        if (kg_now() >= quiet_until) {
            kg_log(LOG_WARNING, "connections hold over %d MiB; closing the largest",
                   MAX_HELD >> 20);
            quiet_until = kg_now() + 60;
        }
        close_peer(largest);
    }
}

static void serve_due(uv_prepare_t *handle) {
    (void)handle;
    while (peers.due) {
        kg_peer *peer = peers.due;
        peers.due = peer->next_due;
        serve(peer);
        peer->due = false;
        if (peer->ended && peer->calls == 0 && !peer->in.data && !peer->out.data)
            close_peer(peer);
        shed_memory();
    }
    peers.handlers.before_waiting();
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    kg_peer *peer = poll->data;
    if (status < 0) {
        close_peer(peer);
        return;
    }
    if (events & UV_READABLE) {
        char data[READ_SIZE];
        ssize_t size = recv(peer->fd, data, sizeof data, 0);
        if (size > 0)
            append(peer, &peer->in, data, (size_t)size);
        else if (size == 0 || (errno != EAGAIN && errno != EINTR))
            peer->ended = true;
    }
    make_due(peer);
}

static void admit(uv_loop_t *loop, int fd) {
    kg_peer *peer = kg_allocate(sizeof *peer);
    if (uv_poll_init(loop, &peer->poll, fd) != 0) {
        close(fd);
        free(peer);
        return;
    }
    peer->poll.data = peer;
    peer->fd = fd;
    DL_APPEND(peers.all, peer);
    if (++peers.count <= peers.limit) {
        make_due(peer);
        return;
    }
    peers.handlers.refuse(
        peer, kg_fail(KGEN_LIMIT, "the daemon is at its limit of %d connections", peers.limit));
    flush(peer);
    close_peer(peer);
}

static void on_connection(uv_poll_t *listener, int status, int events) {
    (void)status;
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(peers.listener_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                uv_poll_stop(listener); /* until the next tick, or the loop would spin */
            return;
        }
        admit(listener->loop, fd);
    }
}

void kg_peers_tick(void) {
    if (!uv_is_active((uv_handle_t *)&peers.listener))
        uv_poll_start(&peers.listener, UV_READABLE, on_connection);
    for (kg_peer *peer = peers.all, *next; peer; peer = next) {
        next = peer->next;
        struct pollfd watched = {.fd = peer->fd};
        if (peer->events == 0 && peer->load == 0 && !peer->due && poll(&watched, 1, 0) > 0)
            close_peer(peer);
    }
}

static int connection_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max < 2 * MAX_PEERS ? limit.rlim_max : 2 * MAX_PEERS;
    setrlimit(RLIMIT_NOFILE, &limit);
    int64_t descriptors = (int64_t)limit.rlim_cur;
    return (int)kg_min(MAX_PEERS, kg_max(descriptors - OWN_DESCRIPTORS, descriptors / 4));
}

kgen_status kg_peers_start(uv_loop_t *loop, int listener, const kg_peer_handlers *handlers) {
    peers.handlers = *handlers;
    peers.listener_fd = listener;
    peers.limit = connection_limit();
    int failure = uv_poll_init(loop, &peers.listener, listener);
    if (failure != 0)
        return kg_fail(KGEN_SYSTEM, "cannot watch the socket: %s", uv_strerror(failure));
    uv_poll_start(&peers.listener, UV_READABLE, on_connection);
    uv_prepare_init(loop, &peers.before_waiting);
    uv_prepare_start(&peers.before_waiting, serve_due);
    return KGEN_OK;
}

void kg_peers_pause(void) {
    uv_close((uv_handle_t *)&peers.listener, NULL);
    uv_close((uv_handle_t *)&peers.before_waiting, NULL);
}

void kg_peers_stop(void) {
    while (peers.all) {
        flush(peers.all);
        close_peer(peers.all);
    }
}
