/* The listening socket: inherited from systemd, or bound here. */
#ifndef KG_DAEMON_LISTEN_H
#define KG_DAEMON_LISTEN_H

#include "core/error.h"

/* Makes the socket this daemon's, or fails if another has it. Nobody can connect yet to one that
 * was not inherited. A NULL path means the default. */
kgen_status kg_listen_claim(const char *path);

/* Listens, for this user alone or for `group` too. Call it before any thread starts. */
kgen_status kg_listen_start(const char *group, int *fd);

/* Closes the socket, and removes it if it was bound here. */
void kg_listen_stop(void);

const char *kg_listen_name(void);

#endif
