/* Starts the user's own daemon. */
#ifndef KG_CLIENT_AUTOSTART_H
#define KG_CLIENT_AUTOSTART_H

#include "core/wire.h"

/* False where KGEN_AUTOSTART turns it off. */
bool kg_autostart_allowed(void);

/* Starts a daemon at `path`, apart from this process, and connects to it or to one that another
 * process started first. */
kgen_status kg_autostart(const char *path, double deadline, kg_connection **connection);

#endif
