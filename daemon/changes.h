/* Follows the database, which other processes write too, and drops cached answers that it outdates.
 */
#ifndef KG_DAEMON_CHANGES_H
#define KG_DAEMON_CHANGES_H

#include "daemon/devices.h"

/* `checked` is called whenever a check has ended. */
void kg_changes_start(void (*checked)(void));

/* Starts a check, unless one is under way. */
void kg_changes_check(void);

/* Whether the cache may answer a request that came at `arrived`. If not, a check is on its way. */
bool kg_changes_cover(double arrived);

/* Acts on a change to one subject's winner, or with NULL to any. */
void kg_changes_apply(const kg_id *id);

/* Goes up with every change seen. What was read before it moved may be out of date. */
uint64_t kg_changes_seen(void);

#endif
