/* Connections: lines in, bytes out, and the limits that keep one client's cost its own. */
#ifndef KG_DAEMON_PEER_H
#define KG_DAEMON_PEER_H

#include "daemon/daemon.h"
#include "daemon/request.h"

#include <uv.h>

typedef struct {
    char *data;
    size_t start, end, capacity;
} kg_buffer;

typedef struct kg_peer kg_peer;

struct kg_peer {
    uv_poll_t poll;
    int fd, events;
    kg_buffer in, out;
    size_t scanned;     /* bytes of `in` known to hold no newline */
    bool skipping;      /* the rest of a line that was too long */
    bool ended;         /* it will send no more */
    bool closed;        /* nothing more is read or written */
    bool released;      /* the loop has let go of it */
    bool due;           /* to be served before the loop next waits */
    int calls;          /* unanswered; the peer is not freed while there are any */
    int load;           /* their weight on the lanes */
    int64_t held;       /* bytes of memory on its account */
    uint64_t last_turn; /* when a job last started for it */
    struct kg_interest *interests;
    kg_peer *prev, *next, *next_due;
};

/* A peer is not read while its load is this or more. */
enum { KG_MAX_LOAD = 256 };

typedef struct {
    void (*line)(kg_peer *peer, kg_span line);
    void (*refuse)(kg_peer *peer, kgen_status status); /* the cause is in kg_error_message */
    void (*closed)(kg_peer *peer);
    void (*before_waiting)(void); /* at the end of each turn of the loop */
} kg_peer_handlers;

kgen_status kg_peers_start(uv_loop_t *loop, int listener, const kg_peer_handlers *handlers);

/* Stops accepting and reading. */
void kg_peers_pause(void);

/* Sends what can be sent at once, and closes every connection. */
void kg_peers_stop(void);

/* Finds peers that hung up while they were not being read. */
void kg_peers_tick(void);
int kg_peers_count(void);

/* None of these reads, writes or closes before the loop's next turn. */
void kg_peer_write(kg_peer *peer, const char *data, size_t size);
void kg_peer_charge(kg_peer *peer, int64_t bytes);
void kg_peer_add_load(kg_peer *peer, int load);
void kg_peer_begin_call(kg_peer *peer);
void kg_peer_end_call(kg_peer *peer); /* may free a closed peer */

bool kg_peer_is_behind(const kg_peer *peer);

#endif
