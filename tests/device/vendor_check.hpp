// Holds device/vendor_api.h to a vendor's real headers. It passes by compiling, with CHECK_CUDA
// or without.
#include "device/vendor_api.h"

#include <type_traits>

// Whether two types travel alike in a call: equal sizes, and for pointers equal pointees unless
// ours is void.
template <class Ours, class Theirs> constexpr bool alike() {
    using pointee = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    if constexpr (!std::is_pointer_v<Ours> || std::is_void_v<pointee>)
        return sizeof(Ours) == sizeof(Theirs) &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    else
        return std::is_pointer_v<Theirs> && alike<pointee, std::remove_pointer_t<Theirs>>();
}

template <class Ours> struct call;
template <class... Ours> struct call<int(Ours...)> {
    template <class Result, class... Theirs> static constexpr bool fits(Result (*)(Theirs...)) {
        return sizeof(Result) == sizeof(int) && (alike<Ours, Theirs>() && ...);
    }
};

#define OWN(name, theirs, parameters) static_assert(call<int parameters>::fits(theirs), #theirs);

#ifdef CHECK_CUDA
#include <cuda.h>
#include <nvrtc.h>

#define TWIN(name, hip, cuda, parameters) OWN(name, cuda, parameters)
#define ATTRIBUTE(name, hip, hip_value, cuda, value) static_assert((cuda) == (value));

KG_CUDA_CALLS(OWN)
KG_CUDA_12_CALLS(OWN)
KG_NVRTC_CALLS(OWN)
static_assert(+CUDA_ERROR_NOT_SUPPORTED == KG_CUDA_NOT_SUPPORTED);
static_assert(sizeof(CUtensorMap) == KG_CUDA_MAP_BYTES &&
              alignof(CUtensorMap) <= KG_CUDA_MAP_BYTES);
static_assert(+CU_TENSOR_MAP_L2_PROMOTION_L2_128B == KG_CUDA_PROMOTE_128_BYTES);
static_assert(CU_TENSOR_MAP_DATA_TYPE_UINT8 == 0 && CU_TENSOR_MAP_DATA_TYPE_UINT16 == 1);
static_assert(CU_TENSOR_MAP_SWIZZLE_64B == 2 && CU_TENSOR_MAP_SWIZZLE_128B == 3);
static_assert(+CUDA_ERROR_OUT_OF_MEMORY == KG_VENDOR_OUT_OF_MEMORY);
static_assert(+CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR == KG_CUDA_CAPABILITY_MAJOR);
static_assert(+CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR == KG_CUDA_CAPABILITY_MINOR);
static_assert(+CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES == KG_CUDA_MAX_DYNAMIC_SHARED);
static_assert(+CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES == KG_CUDA_STATIC_SHARED);
static_assert(sizeof(CUuuid) == 16);
KG_RTC_CALLS(TWIN)
#else
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

#define TWIN(name, hip, cuda, parameters) OWN(name, hip, parameters)
#define ATTRIBUTE(name, hip, value, ...) static_assert((hip) == (value));

KG_HIP_CALLS(OWN)
static_assert(+hipErrorOutOfMemory == KG_VENDOR_OUT_OF_MEMORY);
static_assert(sizeof(hipUUID) == 16);
static_assert(sizeof(hipDeviceProp_t) <= KG_HIP_PROPERTIES_BYTES);
static_assert(offsetof(hipDeviceProp_t, gcnArchName) ==
              (HIP_VERSION_MAJOR < 6 ? KG_HIP5_ARCH_OFFSET : KG_HIP6_ARCH_OFFSET));
static_assert(HIP_VERSION / 10000000 == HIP_VERSION_MAJOR);
static_assert(HIP_VERSION / 100000 % 100 == HIP_VERSION_MINOR);

#if HIP_VERSION_MAJOR < 6 // the copies of later headers that PyPI has are without these two
#include <amd_comgr.h>
#include <hip/hiprtc.h>
KG_RTC_CALLS(TWIN)
KG_COMGR_CALLS(OWN)
#endif
#endif

KG_RUNTIME_CALLS(TWIN)
KG_DEVICE_ATTRIBUTES(ATTRIBUTE)
