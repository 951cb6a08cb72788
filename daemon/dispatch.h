/* From a line of input to its method. */
#ifndef KG_DAEMON_DISPATCH_H
#define KG_DAEMON_DISPATCH_H

#include "daemon/peer.h"

extern const kg_peer_handlers kg_dispatch_handlers;

/* Probes the devices and restores the queue. Requests that need either are held until then. */
void kg_dispatch_start(void);
bool kg_dispatch_is_ready(void);

#endif
