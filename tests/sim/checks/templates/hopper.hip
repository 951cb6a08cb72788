/* A producer warp loads A and B by TMA, and a warpgroup multiplies them: 64 x 16, over K. FAULT
 * leaves a step out. */
struct __align__(64) tensor_map {
    char bytes[128];
};

enum { NONE, NO_MBARRIER_WAIT, TOO_MANY_BYTES, NO_WGMMA_WAIT, NO_PROXY_FENCE, NO_STORE_WAIT };
enum { TILE_BYTES = 8192, RESULT = 2 * TILE_BYTES, FULL = RESULT + 4096, EMPTY = FULL + 8 };

__device__ void wait(unsigned mbarrier) {
    asm volatile("{\n.reg .pred done;\nAGAIN:\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra AGAIN;\n}" ::"r"(mbarrier),
                 "n"(0));
}

/* A tile is `boxes` boxes side by side. */
__device__ void load(unsigned to, const tensor_map *map, int row, int boxes, int box_bytes) {
    for (int box = 0; box < boxes; box++)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                     "[%0], [%1, {%2, %3}], [%4];" ::"r"(to + box * box_bytes),
                     "l"(map), "r"(box * SPAN / 2), "r"(row), "n"(FULL));
}

__device__ unsigned long long describe(unsigned tile, int step) {
    unsigned long long mode = SPAN == 16 ? 0 : SPAN == 32 ? 3 : SPAN == 64 ? 2 : 1;
    unsigned long long per_box = 64 * SPAN, per_lines = 8 * SPAN;
    unsigned start = K_MAJOR ? step * 32 / SPAN * per_box + step * 32 % SPAN : step * 2 * per_lines;
    bool swapped = !K_MAJOR && SPAN == 16;
    return (tile + start) >> 4 | (swapped ? per_lines : per_box) >> 4 << 16 |
           (swapped ? per_box : per_lines) >> 4 << 32 | mode << 62;
}

__device__ void produce(const tensor_map *map) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"n"(FULL),
                 "r"(2 * TILE_BYTES + (FAULT == TOO_MANY_BYTES)));
    load(0, map, 0, 128 / SPAN, 64 * SPAN);
    load(TILE_BYTES, map, 64, 128 / SPAN, 64 * SPAN);
    wait(EMPTY);
    load(0, map, 0, 128 / SPAN, 64 * SPAN);
}

__device__ void multiply(float (&d)[8]) {
    asm volatile("wgmma.fence.sync.aligned;");
    for (int step = 0; step < 4; step++)
        asm volatile("{.reg .pred p; setp.ne.b32 p, %10, 0;"
                     "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 "
                     "{%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, p, 1, 1, %11, %11;}"
                     : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]),
                       "+f"(d[6]), "+f"(d[7])
                     : "l"(describe(0, step)), "l"(describe(TILE_BYTES, step)), "r"(1),
                       "n"(1 - K_MAJOR));
    asm volatile("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(int(FAULT == NO_WGMMA_WAIT)));
}

extern "C" __global__ void probe(buffers given, const __grid_constant__ tensor_map operands,
                                 const __grid_constant__ tensor_map result) {
    extern __shared__ __align__(1024) float shared[];
    unsigned t = threadIdx.x;
    if (t == 0)
        asm volatile(
            "mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%0+8], 1;" ::"r"(FULL));
    __syncthreads();
    if (t == 128)
        produce(&operands);
    if (t >= 128)
        return;

    float d[8];
    for (int i = 0; i < 8; i++)
        d[i] = ((float *)given.c)[8 * t + i];
    if (FAULT != NO_MBARRIER_WAIT)
        wait(FULL);
    multiply(d);
    if (t == 0)
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(EMPTY));
    for (int i = 0; i < 8; i++)
        shared[RESULT / 4 + 8 * t + i] = d[i];
    if (FAULT != NO_PROXY_FENCE)
        asm volatile("fence.proxy.async.shared::cta;");
    asm volatile("bar.sync 1, 128;");
    if (t == 0) {
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];"
                     "cp.async.bulk.commit_group;" ::"l"(&result),
                     "r"(RESULT));
        if (FAULT != NO_STORE_WAIT)
            asm volatile("cp.async.bulk.wait_group.read 0;");
    }
}
