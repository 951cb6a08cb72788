/* What kgen uses of the vendors' interfaces, declared here so that building needs none of their
 * headers. tests/device/vendor_check.hpp holds every line to the real ones.
 *
 * Each call returns an int, 0 for success. Handles and device addresses are `void *`. */
#ifndef KG_DEVICE_VENDOR_API_H
#define KG_DEVICE_VENDOR_API_H

#include <stddef.h>
#include <stdint.h>

/* clang-format off */

/* X(our name, HIP's, CUDA's, parameters) */
#define KG_RUNTIME_CALLS(X) \
    X(init, hipInit, cuInit, (unsigned flags)) \
    X(version, hipRuntimeGetVersion, cuDriverGetVersion, (int *version)) \
    X(device_count, hipGetDeviceCount, cuDeviceGetCount, (int *count)) \
    X(device_get, hipDeviceGet, cuDeviceGet, (int *device, int ordinal)) \
    X(device_name, hipDeviceGetName, cuDeviceGetName, (char *name, int size, int device)) \
    X(device_uuid, hipDeviceGetUuid, cuDeviceGetUuid_v2, (void *sixteen_bytes, int device)) \
    X(device_bus, hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, (char *bus, int size, int device)) \
    X(device_memory, hipDeviceTotalMem, cuDeviceTotalMem_v2, (size_t *bytes, int device)) \
    X(device_attribute, hipDeviceGetAttribute, cuDeviceGetAttribute, \
      (int *value, int attribute, int device)) \
    X(synchronise, hipDeviceSynchronize, cuCtxSynchronize, (void)) \
    X(module_load, hipModuleLoadData, cuModuleLoadData, (void **module, const void *code)) \
    X(module_unload, hipModuleUnload, cuModuleUnload, (void *module)) \
    X(module_function, hipModuleGetFunction, cuModuleGetFunction, \
      (void **function, void *module, const char *name)) \
    X(launch, hipModuleLaunchKernel, cuLaunchKernel, \
      (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, \
       void **parameters, void **extra)) \
    X(allocate, hipMalloc, cuMemAlloc_v2, (void **memory, size_t bytes)) \
    X(free, hipFree, cuMemFree_v2, (void *memory)) \
    X(memory_info, hipMemGetInfo, cuMemGetInfo_v2, (size_t *available, size_t *total)) \
    X(upload, hipMemcpyHtoD, cuMemcpyHtoD_v2, (void *to, const void *from, size_t bytes)) \
    X(download, hipMemcpyDtoH, cuMemcpyDtoH_v2, (void *to, const void *from, size_t bytes)) \
    X(copy, hipMemcpyDtoD, cuMemcpyDtoD_v2, (void *to, const void *from, size_t bytes)) \
    X(fill, hipMemsetD8, cuMemsetD8_v2, (void *memory, unsigned char byte, size_t bytes)) \
    X(event_create, hipEventCreateWithFlags, cuEventCreate, (void **event, unsigned flags)) \
    X(event_destroy, hipEventDestroy, cuEventDestroy_v2, (void *event)) \
    X(event_record, hipEventRecord, cuEventRecord, (void *event, void *stream)) \
    X(event_wait, hipEventSynchronize, cuEventSynchronize, (void *event)) \
    X(event_elapsed, hipEventElapsedTime, cuEventElapsedTime, \
      (float *milliseconds, void *start, void *stop))

/* X(our name, the vendor's, parameters) */
#define KG_HIP_CALLS(X) \
    X(get_device, hipGetDevice, (int *ordinal)) \
    X(set_device, hipSetDevice, (int ordinal)) \
    X(take_error, hipGetLastError, (void))

#define KG_CUDA_CALLS(X) \
    X(context_retain, cuDevicePrimaryCtxRetain, (void **context, int device)) \
    X(context_release, cuDevicePrimaryCtxRelease_v2, (int device)) \
    X(get_context, cuCtxGetCurrent, (void **context)) \
    X(set_context, cuCtxSetCurrent, (void *context)) \
    X(function_get, cuFuncGetAttribute, (int *value, int attribute, void *function)) \
    X(function_set, cuFuncSetAttribute, (void *function, int attribute, int value)) \
    X(error_text, cuGetErrorString, (int error, const char **text))

/* Drivers before CUDA 12 lack these. */
#define KG_CUDA_12_CALLS(X) \
    X(encode_map, cuTensorMapEncodeTiled, \
      (void *map, int type, unsigned rank, void *address, const uint64_t *shape, \
       const uint64_t *outer_strides, const unsigned *box, const unsigned *steps, int interleave, \
       int swizzle, int l2_promotion, int fill))

/* X(our name, HIP's, its value, CUDA's, its value) */
#define KG_DEVICE_ATTRIBUTES(X) \
    X(KG_CLOCK_KHZ, hipDeviceAttributeClockRate, 5, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13) \
    X(KG_L2_BYTES, hipDeviceAttributeL2CacheSize, 19, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38) \
    X(KG_GRID_X, hipDeviceAttributeMaxGridDimX, 29, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5) \
    X(KG_GRID_Y, hipDeviceAttributeMaxGridDimY, 30, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6) \
    X(KG_GRID_Z, hipDeviceAttributeMaxGridDimZ, 31, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7) \
    X(KG_BLOCK_THREADS, hipDeviceAttributeMaxThreadsPerBlock, 56, \
      CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
    X(KG_SHARED_BYTES, hipDeviceAttributeMaxSharedMemoryPerBlock, 74, \
      CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
    X(KG_UNITS, hipDeviceAttributeMultiprocessorCount, 63, \
      CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(KG_WAVE_SIZE, hipDeviceAttributeWarpSize, 87, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)

/* X(our name, hipRTC's, NVRTC's, parameters) */
#define KG_RTC_CALLS(X) \
    X(create, hiprtcCreateProgram, nvrtcCreateProgram, \
      (void **program, const char *source, const char *name, int header_count, \
       const char *const *headers, const char *const *header_names)) \
    X(compile, hiprtcCompileProgram, nvrtcCompileProgram, \
      (void *program, int count, const char *const *options)) \
    X(log_size, hiprtcGetProgramLogSize, nvrtcGetProgramLogSize, (void *program, size_t *size)) \
    X(log, hiprtcGetProgramLog, nvrtcGetProgramLog, (void *program, char *log)) \
    X(code_size, hiprtcGetCodeSize, nvrtcGetCUBINSize, (void *program, size_t *size)) \
    X(code, hiprtcGetCode, nvrtcGetCUBIN, (void *program, char *code)) \
    X(destroy, hiprtcDestroyProgram, nvrtcDestroyProgram, (void **program))

#define KG_COMGR_CALLS(X) \
    X(isa_count, amd_comgr_get_isa_count, (size_t *count)) \
    X(isa_name, amd_comgr_get_isa_name, (size_t index, const char **name))

#define KG_NVRTC_CALLS(X) \
    X(version, nvrtcVersion, (int *major, int *minor)) \
    X(arch_count, nvrtcGetNumSupportedArchs, (int *count)) \
    X(archs, nvrtcGetSupportedArchs, (int *archs))

/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarators, not expressions. */
#define KG_TWIN_POINTER(name, hip, cuda, parameters) int(*name) parameters;
#define KG_CALL_POINTER(name, vendors, parameters) int(*name) parameters;
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    KG_VENDOR_OUT_OF_MEMORY = 2, /* hipErrorOutOfMemory and CUDA_ERROR_OUT_OF_MEMORY */

    /* hipDeviceProp_t, of which only gcnArchName has no attribute. HIP 6 changed its layout, and
     * left the old one under the old symbol. */
    KG_HIP_PROPERTIES_BYTES = 1472,
    KG_HIP5_ARCH_OFFSET = 396,
    KG_HIP6_ARCH_OFFSET = 1160,

    KG_CUDA_CAPABILITY_MAJOR = 75,
    KG_CUDA_CAPABILITY_MINOR = 76,
    KG_CUDA_STATIC_SHARED = 1, /* this and the next are a function's attributes */
    KG_CUDA_MAX_DYNAMIC_SHARED = 8,
    KG_CUDA_NOT_SUPPORTED = 801,
    KG_CUDA_MAP_BYTES = 128,
    KG_CUDA_PROMOTE_128_BYTES = 2
};

#endif
