/* Binds a vendor's runtime and describes its devices. */
#include "core/util.h"
#include "device/gpu.h"
#include "device/pool.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UUID_BYTES = 16, MAX_GRID_YZ = 65535 };

kgen_status kg_runtime_check(const kg_runtime *runtime, int error, const char *action) {
    if (!error)
        return KGEN_OK;
    const char *cause = runtime->vendor->explain(runtime, error);
    return kg_fail(error == KG_VENDOR_OUT_OF_MEMORY ? KGEN_NO_MEMORY : KGEN_DEVICE,
                   "cannot %s: %s (%s error %d)", action, cause ? cause : "unknown cause",
                   runtime->vendor->title, error);
}

kgen_status kg_runtime_check_process(const kg_runtime *runtime) {
    if (runtime->generation == kg_fork_generation())
        return KGEN_OK;
    return kg_fail(KGEN_DEVICE, "%s cannot be used in a process that was forked after it started",
                   runtime->vendor->title);
}

/* Streams and pointers mean nothing to a second copy of the runtime, so the loaded one wins. */
static void *find_library(kg_backend backend, const kg_vendor *vendor) {
    void *library = kg_library_loaded(vendor->stem);
    kg_words folders = {0};
    kg_library_folders(backend, &folders);
    for (int i = 0; i < folders.count && !library; i++)
        for (const char *const *file = vendor->files; *file && !library; file++)
            library = kg_library_open(folders.words[i], *file);
    return library;
}

static kgen_status start_runtime(kg_backend backend, kg_runtime *runtime) {
    const kg_vendor *vendor = backend == KG_HIP ? &kg_hip_vendor : &kg_cuda_vendor;
    runtime->vendor = vendor;
    runtime->generation = kg_fork_generation();
    runtime->library = find_library(backend, vendor);
    if (!runtime->library)
        return kg_fail(KGEN_NO_DEVICE, "no %s device: %s is not installed", vendor->title,
                       vendor->stem);
    KG_TRY(kg_library_bind(runtime->library, vendor->symbols, runtime));
    int version = 0, error = runtime->init(0);
    if (!error)
        error = runtime->version(&version);
    if (!error)
        error = runtime->device_count(&runtime->devices);
    if (kg_runtime_check(runtime, error, "start the runtime") != KGEN_OK)
        return kg_fail_within(KGEN_NO_DEVICE, "no %s device", vendor->title);
    runtime->release = vendor->release_of(version);
    return KGEN_OK;
}

/* Published without a lock, which a fork could leave held. A failure is not kept: the application
 * may yet load a runtime of its own. */
kgen_status kg_runtime_get(kg_backend backend, const kg_runtime **runtime) {
    static _Atomic(kg_runtime *) started[KG_CUDA + 1];
    *runtime = atomic_load(&started[backend]);
    if (*runtime)
        return kg_runtime_check_process(*runtime);
    kg_runtime *fresh = calloc(1, sizeof *fresh), *none = NULL;
    if (!fresh)
        return kg_fail_memory();
    kgen_status status = start_runtime(backend, fresh);
    if (status != KGEN_OK || !atomic_compare_exchange_strong(&started[backend], &none, fresh))
        free(fresh);
    *runtime = atomic_load(&started[backend]);
    return status;
}

/* Spelled as rocminfo and nvidia-smi do. AMD's is sixteen hexadecimal digits already, or "XX" on a
 * card that has none, where the PCI address serves. */
static int describe_uuid(const kg_gpu *gpu, kg_target *target) {
    static const char zeros[UUID_BYTES];
    char bytes[UUID_BYTES + 1] = {0}, *end = stpcpy(target->uuid, "GPU-");
    int error = gpu->runtime->device_uuid(bytes, gpu->handle);
    if (error)
        return error;
    if (memcmp(bytes, zeros, UUID_BYTES) == 0 || strcmp(bytes, "XX") == 0)
        return gpu->runtime->device_bus(stpcpy(target->uuid, "PCI-"), 32, gpu->handle);
    if (strspn(bytes, "0123456789abcdefABCDEF") == UUID_BYTES) {
        memcpy(end, bytes, sizeof bytes);
        return 0;
    }
    for (int i = 0; i < UUID_BYTES; i++)
        end += snprintf(end, 4, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                        (unsigned char)bytes[i]);
    return 0;
}

static int describe_limits(const kg_gpu *gpu, kg_target *target) {
    const kg_runtime *runtime = gpu->runtime;
    int values[KG_ATTRIBUTES] = {0};
    size_t memory = 0;
    int error = runtime->device_memory(&memory, gpu->handle);
    for (int i = 0; i < KG_ATTRIBUTES && !error; i++)
        error = runtime->device_attribute(&values[i], runtime->vendor->attributes[i], gpu->handle);
    target->memory_bytes = (int64_t)memory;
    target->units = values[KG_UNITS];
    target->clock_mhz = values[KG_CLOCK_KHZ] / 1000;
    target->cache_bytes[1] = values[KG_L2_BYTES];
    target->wave_size = values[KG_WAVE_SIZE];
    target->shared_bytes = values[KG_SHARED_BYTES];
    target->max_block_threads = values[KG_BLOCK_THREADS];
    target->max_grid[0] = values[KG_GRID_X];
    /* Some HIP versions claim more on these axes, and then truncate the launch. */
    target->max_grid[1] = kg_min(values[KG_GRID_Y], MAX_GRID_YZ);
    target->max_grid[2] = kg_min(values[KG_GRID_Z], MAX_GRID_YZ);
    return error;
}

kgen_status kg_gpu_describe(kg_backend backend, int ordinal, kg_gpu *gpu) {
    const kg_runtime *runtime;
    KG_TRY(kg_runtime_get(backend, &runtime));
    *gpu = (kg_gpu){.runtime = runtime, .ordinal = ordinal};
    kg_target *target = &gpu->base.target;
    target->backend = backend;
    target->runtime_version = runtime->release;
    int error = runtime->device_get(&gpu->handle, ordinal);
    if (!error)
        error = runtime->device_name(target->product, sizeof target->product - 1, gpu->handle);
    if (!error)
        error = describe_uuid(gpu, target);
    if (!error)
        error = describe_limits(gpu, target);
    KG_TRY(kg_runtime_check(runtime, error, "describe the device"));
    target->simulated = strcasestr(target->product, "simulated") != NULL;
    return runtime->vendor->describe_arch(gpu, target);
}
