/* Hopper's instructions. Shared memory goes by its 32-bit addresses. */
struct __align__(64) kg_tensor_map {
    char opaque[128];
};

struct kg_tensor_maps {
    kg_tensor_map at[KG_TENSOR_MAPS];
};

KG_INLINE void kg_mbarrier_init(unsigned mbarrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(mbarrier), "r"(arrivals)
                 : "memory");
}

/* Returns once the phase of this parity is over. On a new mbarrier, parity 1 counts as over. */
KG_INLINE void kg_mbarrier_wait(unsigned mbarrier, unsigned parity) {
    asm volatile("{\n.reg .pred done;\nAGAIN:\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra AGAIN;\n}" ::"r"(mbarrier),
                 "r"(parity)
                 : "memory");
}

/* One arrival for the whole warp. */
KG_INLINE void kg_warp_arrive(unsigned mbarrier) {
    if (kg_thread() % 32 == 0)
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(mbarrier) : "memory");
}

/* Arrives, and holds the phase open until TMA has delivered this many bytes. */
KG_INLINE void kg_mbarrier_expect(unsigned mbarrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(mbarrier),
                 "r"(bytes)
                 : "memory");
}

/* Shows this thread's stores to TMA and wgmma. */
KG_INLINE void kg_fence_async() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

template <class... Outer>
KG_INLINE void kg_tma_load(unsigned to, const kg_tensor_map *map, unsigned mbarrier, int x, int y,
                           Outer... outer) {
    const int at[5] = {x, y, outer...};
#define KG_TMA(rank, corner)                                                                   \
    if constexpr (2 + sizeof...(Outer) == rank)                                                \
    asm volatile(                                                                              \
        "cp.async.bulk.tensor." #rank "d.shared::cluster.global.mbarrier::complete_tx::bytes " \
        "[%0], [%1, {" corner "}], [%2];" ::"r"(to),                                           \
        "l"(map), "r"(mbarrier), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])    \
        : "memory")
    KG_TMA(2, "%3, %4");
    KG_TMA(3, "%3, %4, %5");
    KG_TMA(4, "%3, %4, %5, %6");
    KG_TMA(5, "%3, %4, %5, %6, %7");
#undef KG_TMA
}

/* Describes lines of SWIZZLE bytes, packed in eights. `leading` is the bytes from one such panel to
 * the next along m or n, for an operand that runs that way. */
template <int SWIZZLE> KG_INLINE unsigned long long kg_describe(unsigned start, unsigned leading) {
    constexpr unsigned HIGH = 8 * SWIZZLE / 16 | (SWIZZLE == 128 ? 1U : 2U) << 30;
    /* An address also holds the block's rank in its cluster, which must stay out of `leading`. */
    return (unsigned long long)HIGH << 32 | (start / 16 & 0x3fff) | leading / 16 << 16;
}

KG_INLINE void kg_wgmma_begin() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

KG_INLINE void kg_wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> KG_INLINE void kg_wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* The compiler takes a wgmma's result to be there at once. This keeps its uses of a sum on their
 * own side of a fence or a wait. */
KG_INLINE void kg_pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}

KG_INLINE void kg_pin(int &sum) {
    asm volatile("" : "+r"(sum)::"memory");
}
