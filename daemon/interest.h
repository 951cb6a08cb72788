/* Who has asked to be told when a better kernel replaces the one that they were given. */
#ifndef KG_DAEMON_INTEREST_H
#define KG_DAEMON_INTEREST_H

#include "daemon/devices.h"

/* For reads and writes that nobody is waiting for. */
extern kg_lane kg_chore_lane;

void kg_interest_add(kg_peer *peer, kg_subject *subject, uint64_t edition);
void kg_interests_drop(kg_peer *peer);
bool kg_interests_exist(void);

/* Tells those who hold another edition than this one, if it is tuned. */
void kg_interests_announce(const kg_id *id, uint64_t edition);

/* Reads the stored winner and announces it; a NULL id means every subject of interest. */
void kg_interests_recheck(const kg_id *id);

#endif
