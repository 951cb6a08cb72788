/* A client's connections to its daemon, and the news of better kernels that comes over them.
 * Each thread that is asking has a connection to itself, so one that waits delays no other. */
#ifndef KG_CLIENT_LINK_H
#define KG_CLIENT_LINK_H

#include "core/paths.h"
#include "core/wire.h"

#include <stdatomic.h>

enum { KG_TOPICS = 1024 };

typedef struct kg_line {
    kg_connection *connection;
    bool reused; /* it has lain idle, so the daemon may have gone meanwhile */
    struct kg_line *next;
} kg_line;

typedef struct {
    char path[PATH_MAX];
    bool may_start;
    unsigned generation; /* of the process that the idle lines belong to */
    kg_line *idle;
    /* Each piece of news takes the next number. Losing a line is news on every topic. */
    _Atomic uint64_t news, lost_news, topic_news[KG_TOPICS];
} kg_link;

/* `link` is all zero. Makes the first connection. */
kgen_status kg_link_open(kg_link *link, const kgen_open_options *options);
void kg_link_close(kg_link *link);

/* An idle line, or else a new one; with `may_start`, to a daemon started for it if need be. */
kgen_status kg_link_take(kg_link *link, bool may_start, double deadline, kg_line **line);

/* `outcome` is that of the calls made on it, and decides whether it is kept. */
void kg_link_give_back(kg_link *link, kg_line *line, kgen_status outcome);

/* Takes in what has arrived on idle lines. Never waits. */
void kg_link_listen(kg_link *link);

/* The daemon's keys share topics, so news on one is only a reason to ask again. */
unsigned kg_link_topic(const char *key);

static inline bool kg_link_has_news(kg_link *link, unsigned topic, uint64_t since) {
    return link->topic_news[topic] > since || link->lost_news > since;
}

#endif
