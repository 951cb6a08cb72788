/* What is particular to the CUDA driver. kgen works in each device's primary context, which is the
 * one that the CUDA runtime, and so every framework, uses. */
#include "device/gpu.h"

#include "core/util.h"

#include <dlfcn.h>
#include <stdio.h>

#define TWIN(name, hip_name, cuda_name, ...) {#cuda_name, offsetof(kg_runtime, name)},
#define OWN(name, cuda_name, ...) {#cuda_name, offsetof(kg_runtime, cuda.name)},
#define ATTRIBUTE(name, hip_name, hip_value, cuda_name, value) [name] = (value),

static const kg_symbol symbols[] = {KG_RUNTIME_CALLS(TWIN) KG_CUDA_CALLS(OWN){NULL, 0}};

static int cuda_release_of(int version) {
    return version / 1000 * 100 + version % 1000 / 10;
}

static const char *cuda_explain(const kg_runtime *runtime, int error) {
    const char *text = NULL;
    runtime->cuda.error_text(error, &text);
    return text;
}

static kgen_status cuda_describe_arch(const kg_gpu *gpu, kg_target *target) {
    const kg_runtime *runtime = gpu->runtime;
    int major = 0, minor = 0;
    int error = runtime->device_attribute(&major, KG_CUDA_CAPABILITY_MAJOR, gpu->handle);
    if (!error)
        error = runtime->device_attribute(&minor, KG_CUDA_CAPABILITY_MINOR, gpu->handle);
    int capability = major * 10 + minor;
    /* wgmma exists only in the variant that is tied to Hopper. */
    snprintf(target->arch, sizeof target->arch, "sm_%d%s", capability, capability == 90 ? "a" : "");
    return kg_runtime_check(runtime, error, "describe the device");
}

static int cuda_attach(kg_gpu *gpu) {
    *(void **)&gpu->encode_map = dlsym(gpu->runtime->library, "cuTensorMapEncodeTiled");
    return gpu->runtime->cuda.context_retain(&gpu->context, gpu->handle);
}

static void cuda_detach(const kg_gpu *gpu) {
    gpu->runtime->cuda.context_release(gpu->handle);
}

static int cuda_enter(const kg_gpu *gpu, kg_current *before) {
    int error = gpu->runtime->cuda.get_context(&before->context);
    before->changed = !error && before->context != gpu->context;
    return before->changed ? gpu->runtime->cuda.set_context(gpu->context) : error;
}

static void cuda_restore(const kg_gpu *gpu, const kg_current *before) {
    gpu->runtime->cuda.set_context(before->context);
}

/* A function gets more than 48 KiB only by asking. The limit belongs to the function, which plans
 * of different needs may share, so each asks for all that there is. */
static int cuda_allow_shared(const kg_gpu *gpu, void *function, int bytes) {
    if (bytes == 0)
        return 0;
    int fixed = 0, error = gpu->runtime->cuda.function_get(&fixed, KG_CUDA_STATIC_SHARED, function);
    int most = (int)kg_max(bytes, gpu->base.target.shared_bytes - fixed);
    return error ? error
                 : gpu->runtime->cuda.function_set(function, KG_CUDA_MAX_DYNAMIC_SHARED, most);
}

int kg_cuda_encode_map(const kg_gpu *gpu, const kg_tensor_map *map, const kg_arguments *arguments,
                       kg_encoded_map *encoded) {
    if (!gpu->encode_map)
        return KG_CUDA_NOT_SUPPORTED;
    uint64_t shape[KG_MAX_MAP_RANK], strides[KG_MAX_MAP_RANK];
    unsigned box[KG_MAX_MAP_RANK], steps[KG_MAX_MAP_RANK];
    for (int axis = 0; axis < map->rank; axis++) {
        shape[axis] = (uint64_t)map->shape[axis];
        strides[axis] = (uint64_t)map->strides[axis];
        box[axis] = (unsigned)map->box[axis];
        steps[axis] = 1;
    }
    char *pointer =
        map->operand == KG_IN_WORKSPACE ? arguments->workspace : arguments->operands[map->operand];
    /* The driver numbers both unsigned types and swizzles by the logarithm of their size. */
    return gpu->encode_map(encoded, kg_log2(map->strides[0]), (unsigned)map->rank,
                           pointer + map->offset, shape, strides + 1, box, steps, 0,
                           kg_log2(map->swizzle_bytes / 16), KG_CUDA_PROMOTE_128_BYTES, 0);
}

const kg_vendor kg_cuda_vendor = {
    .title = "CUDA",
    .stem = "libcuda",
    .files = (const char *const[]){"libcuda.so.1", NULL},
    .symbols = symbols,
    .attributes = {KG_DEVICE_ATTRIBUTES(ATTRIBUTE)},
    .release_of = cuda_release_of,
    .explain = cuda_explain,
    .describe_arch = cuda_describe_arch,
    .attach = cuda_attach,
    .detach = cuda_detach,
    .enter = cuda_enter,
    .restore = cuda_restore,
    .allow_shared = cuda_allow_shared,
};
