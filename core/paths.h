/* Where the socket and the database are when nobody says. */
#ifndef KG_CORE_PATHS_H
#define KG_CORE_PATHS_H

#include "core/error.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#define KG_SYSTEM_SOCKET "/run/kgen/kgen.sock"

/* The system service's user, and the group that may use its socket. */
#define KG_SERVICE_ACCOUNT "kgen"

/* Whether code that comes from this user may be run: the caller, root and the service's user. */
bool kg_user_is_trusted(uid_t user);

/* Where a daemon listens: KGEN_SOCKET, or else kgen/kgen.sock under XDG_RUNTIME_DIR, or else
 * /tmp/kgen-UID/kgen.sock. */
kgen_status kg_listen_path(char path[PATH_MAX]);

/* Where a client connects: the same, except that without KGEN_SOCKET the system service's socket
 * comes first where the caller may use it. `own` (may be NULL) says whether the result is the
 * user's default socket, the only one at which a client starts a daemon. */
kgen_status kg_connect_path(char path[PATH_MAX], bool *own);

/* KGEN_DB, or else kgen/kgen.db under XDG_STATE_HOME or ~/.local/state. */
kgen_status kg_database_path(char path[PATH_MAX]);

/* Fails with KGEN_LIMIT where the path does not fit, instead of cutting it short. */
kgen_status kg_socket_address(const char *path, struct sockaddr_un *address);

/* snprintf that fails with KGEN_LIMIT where the path does not fit. */
kgen_status kg_path_format(char path[PATH_MAX], const char *format, ...) KG_PRINTF(2, 3);

/* Creates the missing folders above a file, for their owner alone. */
kgen_status kg_make_parents(const char *path);

#endif
