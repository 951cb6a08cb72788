/* The part of NVRTC's built-in header that is simulated. */
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __grid_constant__ __attribute__((grid_constant))

#define __SIM_SPECIAL(name)                             \
    ({                                                  \
        unsigned __value;                               \
        asm("mov.u32 %0, %%" name ";" : "=r"(__value)); \
        __value;                                        \
    })
#define __SIM_AXES(name) \
    (uint3{__SIM_SPECIAL(name ".x"), __SIM_SPECIAL(name ".y"), __SIM_SPECIAL(name ".z")})
#define threadIdx __SIM_AXES("tid")
#define blockIdx __SIM_AXES("ctaid")
#define blockDim __SIM_AXES("ntid")
#define gridDim __SIM_AXES("nctaid")
#define __ldg(place) (*(place))
#define __trap __builtin_trap

__SIM_FUNCTION void __syncwarp(unsigned members = ~0U) {
    asm volatile("bar.warp.sync %0;" ::"r"(members) : "memory");
}

__SIM_FUNCTION size_t __cvta_generic_to_shared(const void *pointer) {
    return (unsigned)(size_t)pointer;
}

#define __SIM_TERNARY(name, instruction)                                \
    __SIM_FUNCTION unsigned name(unsigned a, unsigned b, unsigned c) {  \
        asm(instruction " %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c)); \
        return a;                                                       \
    }
__SIM_TERNARY(__sim_permute, "prmt.b32")
__SIM_TERNARY(__funnelshift_l, "shf.l.wrap.b32")
__SIM_TERNARY(__funnelshift_r, "shf.r.wrap.b32")
__SIM_TERNARY(__funnelshift_lc, "shf.l.clamp.b32")
__SIM_TERNARY(__funnelshift_rc, "shf.r.clamp.b32")
#define __byte_perm(a, b, selectors) __sim_permute(a, b, (selectors)&0x7777)

#define __SIM_SHUFFLE(name, mode, limit)                                         \
    template <typename T>                                                        \
    __SIM_FUNCTION T name(unsigned members, T value, int lane, int width = 32) { \
        int bits = __builtin_bit_cast(int, value);                               \
        asm volatile("shfl.sync." mode ".b32 %0, %0, %1, %2, %3;"                \
                     : "+r"(bits)                                                \
                     : "r"(lane), "r"((32 - width) << 8 | limit), "r"(members)); \
        return __builtin_bit_cast(T, bits);                                      \
    }
__SIM_SHUFFLE(__shfl_sync, "idx", 31)
__SIM_SHUFFLE(__shfl_up_sync, "up", 0)
__SIM_SHUFFLE(__shfl_down_sync, "down", 31)
__SIM_SHUFFLE(__shfl_xor_sync, "bfly", 31)
