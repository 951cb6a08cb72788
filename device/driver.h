/* What a kind of device implements: cpu.c for the CPU, gpu.c for both GPU vendors. */
#ifndef KG_DEVICE_DRIVER_H
#define KG_DEVICE_DRIVER_H

#include "device/device.h"

typedef struct {
    kgen_status (*load)(kg_device *device, const void *code, size_t size, void **handle);
    void (*unload)(kg_device *device, void *handle);
    /* Finds a launch's entry point, and readies all that running it needs. */
    kgen_status (*prepare)(kg_device *device, void *handle, const kg_launch *launch, void **entry);
    kgen_status (*run)(const kg_executable *executable, kg_arguments *arguments,
                       const kg_route *route);
    void (*close)(kg_device *device);
} kg_driver;

/* The first member of each driver's own record. */
struct kg_device {
    const kg_driver *driver;
    kg_target target;
};

struct kg_module {
    kg_device *device;
    void *handle;
};

/* A launch with its symbol resolved. */
typedef struct {
    void *entry;
    unsigned grid[3], block[3];
    unsigned shared_bytes;
} kg_step;

struct kg_executable {
    kg_device *device;
    int step_count, size_count, map_count;
    int64_t *sizes;
    kg_tensor_map *maps;
    kg_step steps[];
};

#endif
