#include "device/device.h"

#include "device/cpu.h"
#include "device/gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A GPU that is there but cannot be used is an error: the CPU would be handed its pointers. */
static kgen_status open_default(int threads, kg_device **device) {
    for (kg_backend backend = KG_HIP; backend <= KG_CUDA; backend++) {
        kgen_status status = kg_gpu_open(backend, "0", device);
        if (status != KGEN_NO_DEVICE)
            return status;
    }
    return kg_cpu_open(threads, device);
}

kgen_status kg_device_open(const char *name, int threads, kg_device **device) {
    *device = NULL;
    if (!name)
        return open_default(threads, device);
    if (strcasecmp(name, "cpu") == 0)
        return kg_cpu_open(threads, device);
    for (kg_backend backend = KG_HIP; backend <= KG_CUDA; backend++) {
        size_t length = strlen(kg_backend_names[backend]);
        if (strncasecmp(name, kg_backend_names[backend], length) != 0)
            continue;
        if (name[length] == '\0')
            return kg_gpu_open(backend, "0", device);
        if (name[length] == ':' && name[length + 1] != '\0')
            return kg_gpu_open(backend, name + length + 1, device);
    }
    return kg_fail(KGEN_INVALID, "unknown device \"%.80s\": use cpu, hip:N or cuda:N", name);
}

void kg_device_close(kg_device *device) {
    if (device)
        device->driver->close(device);
}

const kg_target *kg_device_target(const kg_device *device) {
    return &device->target;
}

/* By ordinal, since some drivers give every partition of a GPU the same UUID. */
bool kg_device_is_same(const kg_device *a, const kg_device *b) {
    if (a->target.backend != b->target.backend)
        return false;
    if (a->target.backend == KG_CPU)
        return a->target.units == b->target.units;
    return ((const kg_gpu *)a)->ordinal == ((const kg_gpu *)b)->ordinal;
}

void kg_device_stable_name(const kg_target *target, char name[KG_DEVICE_NAME_SIZE]) {
    if (target->backend == KG_CPU)
        snprintf(name, KG_DEVICE_NAME_SIZE, "cpu");
    else
        snprintf(name, KG_DEVICE_NAME_SIZE, "%s:%s", kg_backend_names[target->backend],
                 target->uuid);
}

kgen_status kg_module_load(kg_device *device, const void *code, size_t size, kg_module **module) {
    *module = NULL;
    if (size == 0)
        return kg_fail(KGEN_INVALID, "the code object is empty");
    kg_module *loaded = malloc(sizeof *loaded);
    if (!loaded)
        return kg_fail_memory();
    loaded->device = device;
    kgen_status status = device->driver->load(device, code, size, &loaded->handle);
    if (status == KGEN_OK)
        *module = loaded;
    else
        free(loaded);
    return status;
}

void kg_module_unload(kg_module *module) {
    if (!module)
        return;
    module->device->driver->unload(module->device, module->handle);
    free(module);
}

static kgen_status prepare_step(kg_module *module, const kg_launch *launch, kg_step *step) {
    if (!module)
        return kg_fail(KGEN_INVALID, "the plan launches %s but has no code", launch->symbol);
    for (int axis = 0; axis < 3; axis++) {
        if (launch->grid[axis] < 0 || launch->grid[axis] > INT_MAX)
            return kg_fail(KGEN_LIMIT, "the grid of %s does not fit in 31 bits", launch->symbol);
        step->grid[axis] = (unsigned)launch->grid[axis];
        step->block[axis] = (unsigned)launch->block[axis];
    }
    step->shared_bytes = (unsigned)launch->shared_bytes;
    return module->device->driver->prepare(module->device, module->handle, launch, &step->entry);
}

kgen_status kg_executable_create(kg_device *device, kg_module *module, const kg_plan *plan,
                                 kg_executable **executable) {
    *executable = NULL;
    size_t steps_bytes = (size_t)plan->launch_count * sizeof(kg_step);
    size_t sizes_bytes = (size_t)plan->size_count * sizeof(int64_t);
    size_t maps_bytes = (size_t)plan->map_count * sizeof(kg_tensor_map);
    kg_executable *made = malloc(sizeof *made + steps_bytes + sizes_bytes + maps_bytes);
    if (!made)
        return kg_fail_memory();
    made->device = device;
    made->step_count = plan->launch_count;
    made->size_count = plan->size_count;
    made->sizes = (int64_t *)(made->steps + made->step_count);
    memcpy(made->sizes, plan->sizes, sizes_bytes);
    made->map_count = plan->map_count;
    made->maps = (kg_tensor_map *)(made->sizes + made->size_count);
    memcpy(made->maps, plan->maps, maps_bytes);

    kgen_status status = KGEN_OK;
    for (int i = 0; i < plan->launch_count && status == KGEN_OK; i++)
        status = prepare_step(module, &plan->launches[i], &made->steps[i]);
    if (status == KGEN_OK)
        *executable = made;
    else
        free(made);
    return status;
}

void kg_executable_free(kg_executable *executable) {
    free(executable);
}

kgen_status kg_executable_run(const kg_executable *executable, kg_arguments *arguments,
                              const kg_route *route) {
    if (executable->size_count > 0)
        memcpy(arguments->sizes, executable->sizes,
               (size_t)executable->size_count * sizeof(int64_t));
    return executable->device->driver->run(executable, arguments, route);
}

kgen_status kg_executable_launch(const kg_executable *executable, void *const operands[KG_OPERANDS],
                                 float alpha, float beta, void *workspace, void *stream) {
    kg_arguments arguments; /* an initialiser would clear two kilobytes of unused sizes */
    memcpy(arguments.operands, operands, sizeof arguments.operands);
    arguments.workspace = workspace;
    arguments.alpha = alpha;
    arguments.beta = beta;
    return kg_executable_run(executable, &arguments, &(kg_route){.stream = stream});
}
