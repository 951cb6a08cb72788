/* Shared memory holds a ring of stages, each with one box of a and of b; then a strip for each
 * consumer warp to stage results in; then the mbarriers. */
typedef kg_sum<INPUT_DTYPE> sum_type;
constexpr int SIZE = KG_SIZE_OF(INPUT_DTYPE), BOX_BYTES = 128, TILE_K = BOX_BYTES / SIZE;
constexpr int STAGE_BYTES = (TILE_M + TILE_N) * BOX_BYTES, B_START = TILE_M * BOX_BYTES;
constexpr int STAGED_SIZE = KG_SIZE_OF(STAGED_DTYPE), STRIP_BYTES = 16 * STRIP * STAGED_SIZE;
constexpr int STRIPS_START = STAGES * STAGE_BYTES;
constexpr int MBARRIERS_START = STRIPS_START + 4 * CONSUMERS * STRIP_BYTES;

constexpr int TEAM = PING_PONG ? 1 : CONSUMERS; /* the consumers that share a tile */
constexpr int MAPPED_BYTES = (A_MAPPED * TILE_M + B_MAPPED * TILE_N) * BOX_BYTES;
constexpr bool GATHERS = MAPPED_BYTES < STAGE_BYTES;

KG_INLINE unsigned mbarrier_at(int place) {
    return kg_local(kg_shared) + MBARRIERS_START + 8 * place;
}

/* With ping-pong, a consumer waits here for the tensor cores. */
KG_INLINE unsigned turn_of(int consumer) {
    return mbarrier_at(2 * STAGES + consumer);
}

struct ring_place {
    unsigned stage = 0, parity = 0;

    KG_INLINE unsigned full() const {
        return mbarrier_at(stage);
    }

    KG_INLINE unsigned empty() const {
        return mbarrier_at(STAGES + stage);
    }

    KG_INLINE void advance(unsigned boxes = 1) {
        stage += boxes % STAGES;
        bool wraps = stage >= STAGES;
        stage -= wraps ? STAGES : 0;
        parity ^= wraps ^ boxes / STAGES % 2;
    }
};

KG_INLINE void open_ring() {
    if (kg_thread() == 0) {
        KG_UNROLL
        for (ring_place place; place.parity == 0; place.advance()) {
            kg_mbarrier_init(place.full(), (MAPPED_BYTES > 0) + (GATHERS ? 4 : 0));
            kg_mbarrier_init(place.empty(), 4 * TEAM);
        }
        for (int consumer = 0; consumer < CONSUMERS; consumer++)
            kg_mbarrier_init(turn_of(consumer), 4);
        kg_fence_async();
    }
    kg_barrier();
}
