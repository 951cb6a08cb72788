/* What is particular to the HIP runtime, versions 5 to 7. */
#include "device/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define TWIN(name, hip_name, ...) {#hip_name, offsetof(kg_runtime, name)},
#define OWN(name, hip_name, ...) {#hip_name, offsetof(kg_runtime, hip.name)},
#define ATTRIBUTE(name, hip_name, value, ...) [name] = (value),

static const kg_symbol symbols[] = {KG_RUNTIME_CALLS(TWIN) KG_HIP_CALLS(OWN)
                                        OWN(error_text, hipGetErrorString, ){NULL, 0}};

static int hip_release_of(int version) {
    return version / 10000000 * 100 + version / 100000 % 100;
}

/* HIP keeps an error until it is asked for, and the application would take ours for its own. */
static const char *hip_explain(const kg_runtime *runtime, int error) {
    runtime->hip.take_error();
    return runtime->hip.error_text(error);
}

static kgen_status hip_describe_arch(const kg_gpu *gpu, kg_target *target) {
    bool old = gpu->runtime->release < 600;
    int (*get_properties)(void *properties, int ordinal) = (int (*)(void *, int))dlsym(
        gpu->runtime->library, old ? "hipGetDeviceProperties" : "hipGetDevicePropertiesR0600");
    if (!get_properties)
        return kg_fail(KGEN_NO_DEVICE, "%s", dlerror());
    _Alignas(16) char properties[KG_HIP_PROPERTIES_BYTES] = {0};
    KG_TRY(kg_runtime_check(gpu->runtime, get_properties(properties, gpu->ordinal),
                            "describe the device"));
    const char *name = properties + (old ? KG_HIP5_ARCH_OFFSET : KG_HIP6_ARCH_OFFSET);
    int length = (int)strcspn(name, ":");
    snprintf(target->arch, sizeof target->arch, "%.*s", length, name);
    snprintf(target->features, sizeof target->features, "%.39s", name + length);
    return KGEN_OK;
}

static int hip_enter(const kg_gpu *gpu, kg_current *before) {
    int error = gpu->runtime->hip.get_device(&before->ordinal);
    before->changed = !error && before->ordinal != gpu->ordinal;
    return before->changed ? gpu->runtime->hip.set_device(gpu->ordinal) : error;
}

static void hip_restore(const kg_gpu *gpu, const kg_current *before) {
    gpu->runtime->hip.set_device(before->ordinal);
}

const kg_vendor kg_hip_vendor = {
    .title = "HIP",
    .stem = "libamdhip64",
    .files = (const char *const[]){"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                   "libamdhip64.so", NULL},
    .symbols = symbols,
    .attributes = {KG_DEVICE_ATTRIBUTES(ATTRIBUTE)},
    .release_of = hip_release_of,
    .explain = hip_explain,
    .describe_arch = hip_describe_arch,
    .enter = hip_enter,
    .restore = hip_restore,
};
