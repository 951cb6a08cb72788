/* What both vendors' compilers declare without being asked. */
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __SIM_FUNCTION static __device__ __forceinline__

typedef __SIZE_TYPE__ size_t;

#define __SIM_VECTORS(name, type)                                           \
    struct __align__(2 * sizeof(type)) name##2 {                            \
        type x, y;                                                          \
    };                                                                      \
    struct __align__(4 * sizeof(type)) name##4 {                            \
        type x, y, z, w;                                                    \
    };                                                                      \
    __SIM_FUNCTION name##2 make_##name##2(type x, type y) {                 \
        return {x, y};                                                      \
    }                                                                       \
    __SIM_FUNCTION name##4 make_##name##4(type x, type y, type z, type w) { \
        return {x, y, z, w};                                                \
    }
__SIM_VECTORS(ushort, unsigned short)
__SIM_VECTORS(int, int)
__SIM_VECTORS(uint, unsigned)
__SIM_VECTORS(float, float)

struct uint3 {
    unsigned x, y, z;
};

extern "C" {
__device__ float expf(float), exp2f(float), logf(float), log2f(float), tanhf(float), erff(float),
    erfcf(float), sqrtf(float), fabsf(float), fmaxf(float, float), fminf(float, float),
    copysignf(float, float), fmaf(float, float, float);
}

__SIM_FUNCTION void *memcpy(void *to, const void *from, size_t bytes) {
    return __builtin_memcpy(to, from, bytes);
}

template <typename T> __SIM_FUNCTION T min(T a, T b) {
    return b < a ? b : a;
}

template <typename T> __SIM_FUNCTION T max(T a, T b) {
    return a < b ? b : a;
}

#define __float_as_uint(x) __builtin_bit_cast(unsigned, (float)(x))
#define __float_as_int(x) __builtin_bit_cast(int, (float)(x))
#define __uint_as_float(x) __builtin_bit_cast(float, (unsigned)(x))
#define __int_as_float(x) __builtin_bit_cast(float, (int)(x))
#define __fmaf_rn __builtin_fmaf
#define __expf __builtin_expf
#define __fdividef(a, b) ((float)(a) / (float)(b))
#define __popc __builtin_popcount
#define __umulhi(a, b) ((unsigned)((unsigned long long)(unsigned)(a) * (unsigned)(b) >> 32))
#define __umul64hi(a, b)                                                                          \
    ((unsigned long long)((unsigned __int128)(unsigned long long)(a) * (unsigned long long)(b) >> \
                          64))
#define atomicAdd(place, value) __atomic_fetch_add(place, value, __ATOMIC_RELAXED)
#define atomicExch(place, value) __atomic_exchange_n(place, value, __ATOMIC_RELAXED)
#define __threadfence() ((void)0)
