#include "client/link.h"

#include "client/autostart.h"
#include "client/lock.h"
#include "core/util.h"
#include "device/pool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

static const double open_seconds = 30;

unsigned kg_link_topic(const char *key) {
    unsigned hash;
    HASH_FNV(key, (unsigned)strlen(key), hash);
    return hash % KG_TOPICS;
}

static void hear(const char *method, const cJSON *params, void *context) {
    kg_link *link = context;
    const char *key = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(params, "key"));
    if (key && strcmp(method, "improved") == 0)
        link->topic_news[kg_link_topic(key)] = ++link->news;
}

/* The daemon's promises to notify go with the line. */
static void drop_line(kg_link *link, kg_line *line) {
    kg_connection_close(line->connection);
    free(line);
    link->lost_news = ++link->news;
}

static void drop_idle_lines(kg_link *link) {
    for (kg_line *line; (line = link->idle);) {
        link->idle = line->next;
        drop_line(link, line);
    }
}

/* A child that used its parent's lines would read the parent's replies. Needs the lock. */
static void notice_fork(kg_link *link) {
    if (link->generation == kg_fork_generation())
        return;
    link->generation = kg_fork_generation();
    link->lost_news = ++link->news;
    drop_idle_lines(link);
}

static kgen_status open_line(kg_link *link, bool may_start, double deadline, kg_line **line) {
    kg_connection *connection;
    kgen_status status = kg_connection_open(link->path, deadline, &connection);
    if (status == KGEN_CONNECTION && may_start && link->may_start)
        status = kg_autostart(link->path, deadline, &connection);
    KG_TRY(status);
    *line = calloc(1, sizeof **line);
    if (!*line) {
        kg_connection_close(connection);
        return kg_fail_memory();
    }
    kg_connection_on_notification(connection, hear, link);
    (*line)->connection = connection;
    return KGEN_OK;
}

kgen_status kg_link_take(kg_link *link, bool may_start, double deadline, kg_line **line) {
    kg_lock();
    notice_fork(link);
    *line = link->idle;
    if (*line)
        link->idle = (*line)->next;
    kg_unlock();
    return *line ? KGEN_OK : open_line(link, may_start, deadline, line);
}

/* Closing a line that timed out tells the daemon that nobody waits any more. */
void kg_link_give_back(kg_link *link, kg_line *line, kgen_status outcome) {
    if (outcome == KGEN_CONNECTION || outcome == KGEN_TIMEOUT) {
        drop_line(link, line);
        return;
    }
    kg_lock();
    line->reused = true;
    line->next = link->idle;
    link->idle = line;
    kg_unlock();
}

static bool drain(kg_line *line) {
    kgen_status status;
    do
        status = kg_connection_listen(line->connection, 0);
    while (status == KGEN_OK);
    return status == KGEN_TIMEOUT;
}

void kg_link_listen(kg_link *link) {
    if (!kg_try_lock())
        return;
    notice_fork(link);
    for (kg_line **place = &link->idle, *line; (line = *place);) {
        if (drain(line)) {
            place = &line->next;
        } else {
            *place = line->next;
            drop_line(link, line);
        }
    }
    kg_unlock();
}

/* A relative path is made absolute where it then still fits, so that it outlasts a chdir. */
static kgen_status choose_path(const char *given, kg_link *link) {
    char path[PATH_MAX], folder[PATH_MAX];
    KG_TRY(given ? kg_path_format(path, "%s", given) : kg_connect_path(path, &link->may_start));
    struct sockaddr_un address;
    if (*path && *path != '/' && getcwd(folder, sizeof folder) &&
        kg_path_format(link->path, "%s/%s", folder, path) == KGEN_OK &&
        kg_socket_address(link->path, &address) == KGEN_OK)
        return KGEN_OK;
    return kg_path_format(link->path, "%s", path);
}

kgen_status kg_link_open(kg_link *link, const kgen_open_options *options) {
    KG_TRY(choose_path(options->socket_path, link));
    link->may_start &= !(options->flags & KGEN_NO_AUTOSTART) && kg_autostart_allowed();
    link->generation = kg_fork_generation();
    double seconds = options->timeout_seconds > 0 ? options->timeout_seconds : open_seconds;
    kg_line *line;
    KG_TRY(open_line(link, true, kg_now() + seconds, &line));
    kg_link_give_back(link, line, KGEN_OK);
    return KGEN_OK;
}

void kg_link_close(kg_link *link) {
    drop_idle_lines(link);
}
