/* A kernel around BODY. */
typedef unsigned __attribute__((ext_vector_type(4))) quad;

#ifdef __AMDGCN__
#define LDS(pointer) ((__attribute__((address_space(3))) void *)(pointer))
__device__ quad buffer_load(quad, int, int, int) __asm("llvm.amdgcn.raw.buffer.load.v4i32");
__device__ void buffer_load_lds(quad, __attribute__((address_space(3))) void *, int, int, int, int,
                                int) __asm("llvm.amdgcn.raw.buffer.load.lds");

__device__ quad describe(const void *base, unsigned bytes) {
#ifdef __GFX9__
    unsigned flags = 0x00020000;
#else
    unsigned flags = 0x31004000;
#endif
    return quad{(unsigned)(size_t)base, (unsigned)((size_t)base >> 32), bytes, flags};
}
#else
#define LDS(pointer) ((unsigned)__cvta_generic_to_shared(pointer))
#endif

extern "C" __global__ void __launch_bounds__(256) probe(buffers given) {
    extern __shared__ __align__(16) unsigned shared[];
    unsigned *out = given.out, *a = given.a, t = threadIdx.x;
    BODY;
}
