/* The devices that a client has opened, and the code loaded on each. */
#ifndef KG_CLIENT_DEVICES_H
#define KG_CLIENT_DEVICES_H

#include "device/device.h"

typedef struct kg_client_device {
    kg_device *device;
    struct kg_device_alias *aliases; /* the names and thread counts that have meant it */
    struct kg_loaded_code *code;     /* by hash */
    struct kg_client_device *next;
} kg_client_device;

/* `name` and `threads` are kg_device_open's. `devices` is a list, NULL at first. */
kgen_status kg_devices_get(kg_client_device **devices, const char *name, int threads,
                           kg_client_device **device);
void kg_devices_close(kg_client_device *devices);

/* NULL where that code is not loaded. */
kg_module *kg_devices_find_code(kg_client_device *device, const kg_hash *hash);

kgen_status kg_devices_load_code(kg_client_device *device, const kg_hash *hash,
                                 const kg_bytes *code, kg_module **module);

#endif
