#ifndef KG_CLIENT_CLIENT_H
#define KG_CLIENT_CLIENT_H

#include "client/cache.h"
#include "client/devices.h"
#include "client/link.h"

struct kgen_client {
    kg_client_device *devices;
    /* On the coarse clock of lookup.c. */
    _Atomic int64_t listened_at, quiet_until;
    kg_link link;
    kg_cache cache;
};

#endif
