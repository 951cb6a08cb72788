/* One GPU driver for HIP and CUDA, whose calls match nearly one for one. A kg_vendor holds the
 * few things that differ. */
#ifndef KG_DEVICE_GPU_H
#define KG_DEVICE_GPU_H

#include "device/driver.h"
#include "device/library.h"
#include "device/vendor_api.h"

#define KG_ATTRIBUTE_NAME(name, ...) name,
typedef enum { KG_DEVICE_ATTRIBUTES(KG_ATTRIBUTE_NAME) KG_ATTRIBUTES } kg_attribute;

typedef struct kg_vendor kg_vendor;

/* A vendor's library, bound and initialised. */
typedef struct {
    const kg_vendor *vendor;
    KG_RUNTIME_CALLS(KG_TWIN_POINTER)
    struct {
        KG_HIP_CALLS(KG_CALL_POINTER)
        const char *(*error_text)(int error);
    } hip;
    struct {
        KG_CUDA_CALLS(KG_CALL_POINTER)
    } cuda;
    void *library;
    int release; /* major * 100 + minor */
    int devices;
    unsigned generation; /* the kg_fork_generation that started it */
} kg_runtime;

typedef struct {
    kg_device base;
    const kg_runtime *runtime;
    int ordinal, handle;
    void *context;                    /* CUDA's primary context */
    void *events[2];                  /* the testbed's timer */
    KG_CUDA_12_CALLS(KG_CALL_POINTER) /* NULL where the driver has none */
} kg_gpu;

/* What was current on this thread before a call of ours. */
typedef struct {
    bool changed;
    int ordinal;
    void *context;
} kg_current;

/* Functions that return an int give the vendor's own error code. */
struct kg_vendor {
    const char *title;
    const char *stem;         /* of the runtime's file name */
    const char *const *files; /* its file names, best first, NULL-terminated */
    const kg_symbol *symbols;
    int attributes[KG_ATTRIBUTES];
    int (*release_of)(int version);
    const char *(*explain)(const kg_runtime *runtime, int error);
    kgen_status (*describe_arch)(const kg_gpu *gpu, kg_target *target);
    int (*attach)(kg_gpu *gpu);        /* may be NULL */
    void (*detach)(const kg_gpu *gpu); /* may be NULL */
    int (*enter)(const kg_gpu *gpu, kg_current *before);
    void (*restore)(const kg_gpu *gpu, const kg_current *before);
    int (*allow_shared)(const kg_gpu *gpu, void *function, int bytes); /* may be NULL */
};

extern const kg_vendor kg_hip_vendor, kg_cuda_vendor;

typedef struct {
    _Alignas(KG_CUDA_MAP_BYTES) char bytes[KG_CUDA_MAP_BYTES];
} kg_encoded_map;

/* Points a tensor map at one launch's operands. The driver only fills in the bytes. */
int kg_cuda_encode_map(const kg_gpu *gpu, const kg_tensor_map *map, const kg_arguments *arguments,
                       kg_encoded_map *encoded);

/* The runtime that this process has loaded, or else the first one found. */
kgen_status kg_runtime_get(kg_backend backend, const kg_runtime **runtime);

/* Turns a vendor's error code into a status, and `action` into "cannot ACTION: CAUSE". */
kgen_status kg_runtime_check(const kg_runtime *runtime, int error, const char *action);

/* Fails in a forked child, where a call into either vendor's runtime may hang. */
kgen_status kg_runtime_check_process(const kg_runtime *runtime);

/* Fills in all of `gpu` but its driver and context, and so takes none of the device's memory. */
kgen_status kg_gpu_describe(kg_backend backend, int ordinal, kg_gpu *gpu);

/* `which` is an ordinal or a UUID. */
kgen_status kg_gpu_open(kg_backend backend, const char *which, kg_device **device);

/* Calls go between these two. Leaving puts the caller's device back, and checks `error`. */
kgen_status kg_gpu_enter(const kg_gpu *gpu, kg_current *before);
kgen_status kg_gpu_leave(const kg_gpu *gpu, const kg_current *before, int error,
                         const char *action);

/* Leaves after cleaning up, whose `error` must not replace the one being cleaned up after. */
void kg_gpu_leave_quietly(const kg_gpu *gpu, const kg_current *before, int error);

#endif
