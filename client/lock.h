/* The one lock over every client's tables. A fork waits for it, so a child finds them whole. No
 * cached lookup or launch waits for it, and nobody holds it while waiting for the daemon. */
#ifndef KG_CLIENT_LOCK_H
#define KG_CLIENT_LOCK_H

#include <stdbool.h>

void kg_lock(void);
bool kg_try_lock(void);
void kg_unlock(void);

#endif
