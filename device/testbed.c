#include "device/testbed.h"

#include "core/util.h"
#include "device/cpu.h"
#include "device/gpu.h"
#include "device/host.h"

#include <string.h>
#include <sys/mman.h>

/* NULL for the CPU. */
static kg_gpu *gpu_of(kg_device *device) {
    return device->target.backend == KG_CPU ? NULL : (kg_gpu *)device;
}

int kg_device_enumerate(kg_target targets[KG_MAX_DEVICES]) {
    int count = 0;
    for (kg_backend backend = KG_HIP; backend <= KG_CUDA; backend++) {
        const kg_runtime *runtime;
        int gpus = kg_runtime_get(backend, &runtime) == KGEN_OK ? runtime->devices : 0;
        for (int ordinal = 0; ordinal < gpus && count < KG_MAX_DEVICES - 1; ordinal++) {
            kg_gpu gpu;
            if (kg_gpu_describe(backend, ordinal, &gpu) != KGEN_OK)
                break; /* to go on would give later devices the wrong ordinal */
            targets[count++] = gpu.base.target;
        }
    }
    return count;
}

kgen_status kg_device_allocate(kg_device *device, size_t bytes, void **memory) {
    kg_gpu *gpu = gpu_of(device);
    *memory = NULL;
    bytes += bytes == 0;
    if (gpu) {
        kg_current before;
        KG_TRY(kg_gpu_enter(gpu, &before));
        return kg_gpu_leave(gpu, &before, gpu->runtime->allocate(memory, bytes), "allocate memory");
    }
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return kg_fail_errno(KGEN_NO_MEMORY, "cannot allocate %zu bytes", bytes);
    *memory = pages;
    return KGEN_OK;
}

void kg_device_free(kg_device *device, void *memory, size_t bytes) {
    kg_gpu *gpu = gpu_of(device);
    kg_current before;
    if (!memory)
        return;
    if (!gpu) {
        munmap(memory, bytes + (bytes == 0));
    } else if (kg_gpu_enter(gpu, &before) == KGEN_OK) {
        kg_gpu_leave_quietly(gpu, &before, gpu->runtime->free(memory));
    }
}

kgen_status kg_device_available_memory(kg_device *device, size_t *bytes) {
    kg_gpu *gpu = gpu_of(device);
    if (!gpu) {
        *bytes = (size_t)kg_host_available_memory();
        return KGEN_OK;
    }
    size_t total;
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    return kg_gpu_leave(gpu, &before, gpu->runtime->memory_info(bytes, &total), "measure memory");
}

typedef enum { UPLOAD, DOWNLOAD, WITHIN } direction;

static kgen_status transfer(kg_device *device, direction way, void *to, const void *from,
                            size_t bytes) {
    kg_gpu *gpu = gpu_of(device);
    if (bytes == 0)
        return KGEN_OK;
    if (!gpu) {
        memcpy(to, from, bytes);
        return KGEN_OK;
    }
    const kg_runtime *runtime = gpu->runtime;
    int (*const calls[])(void *, const void *, size_t) = {
        [UPLOAD] = runtime->upload, [DOWNLOAD] = runtime->download, [WITHIN] = runtime->copy};
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    return kg_gpu_leave(gpu, &before, calls[way](to, from, bytes), "copy memory");
}

kgen_status kg_device_upload(kg_device *device, void *memory, const void *host, size_t bytes) {
    return transfer(device, UPLOAD, memory, host, bytes);
}

kgen_status kg_device_download(kg_device *device, void *host, const void *memory, size_t bytes) {
    return transfer(device, DOWNLOAD, host, memory, bytes);
}

kgen_status kg_device_copy(kg_device *device, void *to, const void *from, size_t bytes) {
    return transfer(device, WITHIN, to, from, bytes);
}

kgen_status kg_device_fill(kg_device *device, void *memory, unsigned char byte, size_t bytes) {
    kg_gpu *gpu = gpu_of(device);
    if (bytes == 0)
        return KGEN_OK;
    if (!gpu) {
        memset(memory, byte, bytes);
        return KGEN_OK;
    }
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    return kg_gpu_leave(gpu, &before, gpu->runtime->fill(memory, byte, bytes), "fill memory");
}

kgen_status kg_device_synchronise(kg_device *device) {
    kg_gpu *gpu = gpu_of(device);
    if (!gpu)
        return KGEN_OK;
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    return kg_gpu_leave(gpu, &before, gpu->runtime->synchronise(), "finish the queued work");
}

static _Thread_local double cpu_timer_started;

kgen_status kg_device_timer_start(kg_device *device) {
    kg_gpu *gpu = gpu_of(device);
    if (!gpu) {
        cpu_timer_started = kg_now();
        return KGEN_OK;
    }
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    int error = 0;
    for (int i = 0; i < 2 && !error; i++)
        if (!gpu->events[i])
            error = gpu->runtime->event_create(&gpu->events[i], 0);
    if (!error)
        error = gpu->runtime->event_record(gpu->events[0], NULL);
    return kg_gpu_leave(gpu, &before, error, "start the timer");
}

kgen_status kg_device_timer_stop(kg_device *device, double *microseconds) {
    kg_gpu *gpu = gpu_of(device);
    if (!gpu) {
        *microseconds = 1e6 * (kg_now() - cpu_timer_started);
        return KGEN_OK;
    }
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    float milliseconds = 0;
    int error = gpu->runtime->event_record(gpu->events[1], NULL);
    if (!error)
        error = gpu->runtime->event_wait(gpu->events[1]);
    if (!error)
        error = gpu->runtime->event_elapsed(&milliseconds, gpu->events[0], gpu->events[1]);
    *microseconds = 1e3 * milliseconds;
    return kg_gpu_leave(gpu, &before, error, "finish the timed work");
}
