/* One wgmma, on the image of shared memory that the buffer a holds. */
extern "C" __global__ void probe(buffers given) {
    extern __shared__ __align__(1024) uint4 shared[];
    unsigned t = threadIdx.x, d[8];
    for (int i = t; i < 2 * B_START / 16; i += 128)
        shared[i] = ((uint4 *)given.a)[i];
    asm volatile("fence.proxy.async;");
    __syncthreads();
    for (int i = 0; i < 8; i++)
        d[i] = ((unsigned *)given.c)[8 * t + i];
    unsigned long long a = LEADING / 16 << 16 | STRIDE / 16ULL << 32 | (0ULL + MODE) << 62;
    asm volatile("{.reg .pred p; setp.ne.b32 p, 1, 0; wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned." SHAPE
                 " {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, p" TAIL ";"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;}"
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]),
                   "+r"(d[6]), "+r"(d[7])
                 : "l"(a), "l"(a + B_START / 16));
    for (int i = 0; i < 8; i++)
        given.out[8 * t + i] = d[i];
}
