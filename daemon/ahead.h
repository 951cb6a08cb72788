/* Builds a family's shape-generic kernels before they are asked for. This goes before background
 * searches, and gives way to one that a client waits for. */
#ifndef KG_DAEMON_AHEAD_H
#define KG_DAEMON_AHEAD_H

#include "daemon/devices.h"

void kg_ahead_add(kg_subject *subject);
void kg_ahead_resume(kg_site *site);
void kg_ahead_clear(kg_site *site);

#endif
