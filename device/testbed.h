/* What tuning and benchmarks need of a device beyond launching: discovery, memory and a clock.
 * All of it works on the default stream. */
#ifndef KG_DEVICE_TESTBED_H
#define KG_DEVICE_TESTBED_H

#include "device/device.h"

enum { KG_MAX_DEVICES = 65 };

/* HIP devices by ordinal, then CUDA devices; returns how many, which leaves room for the CPU. */
int kg_device_enumerate(kg_target targets[KG_MAX_DEVICES]);

/* Aligned to 256 bytes. On the CPU it is host memory, whose pages cost nothing until touched. */
kgen_status kg_device_allocate(kg_device *device, size_t bytes, void **memory);
void kg_device_free(kg_device *device, void *memory, size_t bytes);
kgen_status kg_device_available_memory(kg_device *device, size_t *bytes);

kgen_status kg_device_upload(kg_device *device, void *memory, const void *host, size_t bytes);
kgen_status kg_device_download(kg_device *device, void *host, const void *memory, size_t bytes);
kgen_status kg_device_copy(kg_device *device, void *to, const void *from, size_t bytes);
kgen_status kg_device_fill(kg_device *device, void *memory, unsigned char byte, size_t bytes);
kgen_status kg_device_synchronise(kg_device *device);

/* Times the work launched between the two: with events on a GPU. Stop waits for it. */
kgen_status kg_device_timer_start(kg_device *device);
kgen_status kg_device_timer_stop(kg_device *device, double *microseconds);

#endif
