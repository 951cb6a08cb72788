/* Opens a GPU, loads code objects and queues launches. */
#include "device/gpu.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

kgen_status kg_gpu_enter(const kg_gpu *gpu, kg_current *before) {
    KG_TRY(kg_runtime_check_process(gpu->runtime));
    return kg_runtime_check(gpu->runtime, gpu->runtime->vendor->enter(gpu, before),
                            "select the device");
}

kgen_status kg_gpu_leave(const kg_gpu *gpu, const kg_current *before, int error,
                         const char *action) {
    kg_gpu_leave_quietly(gpu, before, 0);
    return kg_runtime_check(gpu->runtime, error, action);
}

void kg_gpu_leave_quietly(const kg_gpu *gpu, const kg_current *before, int error) {
    if (error)
        gpu->runtime->vendor->explain(gpu->runtime, error); /* which makes HIP forget it */
    if (before->changed)
        gpu->runtime->vendor->restore(gpu, before);
}

/* HIP may read a code object again at its first use, so a module keeps a copy. */
typedef struct {
    void *module;
    _Alignas(16) char code[];
} gpu_module;

static kgen_status gpu_load(kg_device *device, const void *code, size_t size, void **handle) {
    const kg_gpu *gpu = (kg_gpu *)device;
    gpu_module *loaded = malloc(sizeof *loaded + size);
    if (!loaded)
        return kg_fail_memory();
    memcpy(loaded->code, code, size);
    kg_current before;
    kgen_status status = kg_gpu_enter(gpu, &before);
    if (status == KGEN_OK)
        status =
            kg_gpu_leave(gpu, &before, gpu->runtime->module_load(&loaded->module, loaded->code),
                         "load the code");
    if (status == KGEN_OK)
        *handle = loaded;
    else
        free(loaded);
    return status;
}

static void gpu_unload(kg_device *device, void *handle) {
    const kg_gpu *gpu = (kg_gpu *)device;
    gpu_module *loaded = handle;
    kg_current before;
    if (kg_gpu_enter(gpu, &before) == KGEN_OK) {
        gpu->runtime->synchronise(); /* a queued launch may still need the code */
        kg_gpu_leave_quietly(gpu, &before, gpu->runtime->module_unload(loaded->module));
    }
    free(loaded);
}

/* HIP does not refuse every launch that is too large: it may run a part of it. */
static kgen_status check_launch(const kg_target *target, const kg_launch *launch) {
    int64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t grid = launch->grid[axis], block = launch->block[axis];
        if (block < 1 || block > target->max_block_threads / threads)
            return kg_fail(KGEN_LIMIT, "the block of %s must have 1 to %lld threads",
                           launch->symbol, (long long)target->max_block_threads);
        threads *= block;
        if (grid < 1 || grid > target->max_grid[axis] ||
            (target->backend == KG_HIP && grid * block > UINT32_MAX))
            return kg_fail(KGEN_LIMIT, "the device cannot run %lld blocks of %s on axis %d",
                           (long long)grid, launch->symbol, axis);
    }
    if (launch->shared_bytes > target->shared_bytes)
        return kg_fail(KGEN_LIMIT, "%s needs %lld bytes of shared memory, and the device has %lld",
                       launch->symbol, (long long)launch->shared_bytes,
                       (long long)target->shared_bytes);
    return KGEN_OK;
}

static kgen_status gpu_prepare(kg_device *device, void *handle, const kg_launch *launch,
                               void **entry) {
    const kg_gpu *gpu = (kg_gpu *)device;
    const kg_runtime *runtime = gpu->runtime;
    kg_current before;
    KG_TRY(check_launch(&device->target, launch));
    KG_TRY(kg_gpu_enter(gpu, &before));
    int error = runtime->module_function(entry, ((gpu_module *)handle)->module, launch->symbol);
    if (!error && runtime->vendor->allow_shared)
        error = runtime->vendor->allow_shared(gpu, *entry, (int)launch->shared_bytes);
    kgen_status status = kg_gpu_leave(gpu, &before, error, "prepare the kernel");
    return status == KGEN_OK ? status : kg_fail_within(status, "%s", launch->symbol);
}

static int launch_step(const kg_runtime *runtime, const kg_step *step, void *parameters[],
                       void *stream) {
    return runtime->launch(step->entry, step->grid[0], step->grid[1], step->grid[2], step->block[0],
                           step->block[1], step->block[2], step->shared_bytes, stream, parameters,
                           NULL);
}

static kgen_status gpu_run(const kg_executable *executable, kg_arguments *arguments,
                           const kg_route *route) {
    const kg_gpu *gpu = (kg_gpu *)executable->device;
    kg_current before;
    KG_TRY(kg_gpu_enter(gpu, &before));
    kg_encoded_map maps[KG_MAX_TENSOR_MAPS];
    void *parameters[] = {arguments, maps}; /* the runtime copies as much as a kernel declares */
    int error = 0;
    for (int i = 0; i < executable->map_count && !error; i++)
        error = kg_cuda_encode_map(gpu, &executable->maps[i], arguments, &maps[i]);
    for (int i = 0; i < executable->step_count && !error; i++)
        error = launch_step(gpu->runtime, &executable->steps[i], parameters, route->stream);
    return kg_gpu_leave(gpu, &before, error, "launch the kernel");
}

static void gpu_close(kg_device *device) {
    kg_gpu *gpu = (kg_gpu *)device;
    kg_current before;
    if (gpu->events[0] && kg_gpu_enter(gpu, &before) == KGEN_OK) {
        int error = 0;
        for (int i = 0; i < 2 && gpu->events[i] && !error; i++)
            error = gpu->runtime->event_destroy(gpu->events[i]);
        kg_gpu_leave_quietly(gpu, &before, error);
    }
    if (gpu->runtime->vendor->detach && kg_runtime_check_process(gpu->runtime) == KGEN_OK)
        gpu->runtime->vendor->detach(gpu);
    free(gpu);
}

static const kg_driver gpu_driver = {gpu_load, gpu_unload, gpu_prepare, gpu_run, gpu_close};

static kgen_status find_gpu(kg_backend backend, const char *which, kg_gpu *gpu) {
    const kg_runtime *runtime;
    KG_TRY(kg_runtime_get(backend, &runtime));
    if (which[strspn(which, "0123456789")] == '\0') {
        long ordinal = strtol(which, NULL, 10);
        if (ordinal < runtime->devices)
            return kg_gpu_describe(backend, (int)ordinal, gpu);
    }
    for (int ordinal = 0; ordinal < runtime->devices; ordinal++)
        if (kg_gpu_describe(backend, ordinal, gpu) == KGEN_OK &&
            strcasecmp(gpu->base.target.uuid, which) == 0)
            return KGEN_OK;
    return kg_fail(KGEN_NO_DEVICE, "no device %s:%.60s among the %d that %s shows",
                   kg_backend_names[backend], which, runtime->devices, runtime->vendor->title);
}

kgen_status kg_gpu_open(kg_backend backend, const char *which, kg_device **device) {
    kg_gpu *gpu = malloc(sizeof *gpu);
    if (!gpu)
        return kg_fail_memory();
    kgen_status status = find_gpu(backend, which, gpu);
    if (status == KGEN_OK && gpu->runtime->vendor->attach)
        status =
            kg_runtime_check(gpu->runtime, gpu->runtime->vendor->attach(gpu), "open the device");
    if (status != KGEN_OK) {
        free(gpu);
        return status;
    }
    gpu->base.driver = &gpu_driver;
    *device = &gpu->base;
    return KGEN_OK;
}
