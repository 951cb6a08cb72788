/* Consumers either split each tile by rows, or with ping-pong take whole tiles in turn, so that one
 * stores while the other multiplies. Blocks never wait for each other. */
constexpr int CONSUMER_ROWS = TILE_M / TEAM, REPEATS = CONSUMER_ROWS / 64;
constexpr int THREADS = 128 * (1 + CONSUMERS);
typedef sum_type tile_sums[REPEATS][SUMS];

KG_INLINE void pin_sums(tile_sums &sums) {
    KG_UNROLL
    for (int at = 0; at < REPEATS * SUMS; at++)
        kg_pin(sums[at / SUMS][at % SUMS]);
}

/* Starts the multiplication of one stage, once it is full. */
KG_INLINE void begin_box(const ring_place &place, int first_row, tile_sums &sums, bool adds) {
    unsigned stage = kg_local(kg_shared) + place.stage * STAGE_BYTES;
    kg_mbarrier_wait(place.full(), place.parity);
    kg_wgmma_begin();
    KG_UNROLL
    for (int step = 0; step < BOX_BYTES / 32; step++) {
        KG_UNROLL
        for (int repeat = 0; repeat < REPEATS; repeat++)
            WGMMA(sums[repeat],
                  A_operand::describe(stage + (first_row + 64 * repeat) * BOX_BYTES, step),
                  B_operand::describe(stage + B_START, step), (int)(adds || step > 0));
    }
    kg_wgmma_commit();
}

KG_INLINE void pass_turn(int consumer) {
    if (PING_PONG)
        kg_warp_arrive(turn_of(1 - consumer));
}

#if PROMOTES
/* The tensor cores sum fp8 with fewer bits than an f32 has, so they get one box at a time. */
KG_INLINE void multiply(const struct arguments *args, ring_place &place, int consumer,
                        int first_row, tile_sums &sums) {
    tile_sums products = {};
    KG_NO_UNROLL
    for (int box = 0; box < SPLIT_BOXES; box++, place.advance()) {
        pin_sums(products);
        begin_box(place, first_row, products, false);
        kg_wgmma_wait<0>();
        pin_sums(products);
        kg_warp_arrive(place.empty());
        KG_UNROLL
        for (int at = 0; at < REPEATS * SUMS; at++)
            sums[at / SUMS][at % SUMS] += products[at / SUMS][at % SUMS];
    }
    pass_turn(consumer);
}
#else
/* One box is always queued behind the one that is running. */
KG_INLINE void multiply(const struct arguments *args, ring_place &place, int consumer,
                        int first_row, tile_sums &sums) {
    unsigned held = 0;
    pin_sums(sums);
    KG_NO_UNROLL
    for (int box = 0; box < SPLIT_BOXES; box++, place.advance()) {
        begin_box(place, first_row, sums, true);
        kg_wgmma_wait<1>();
        if (box > 0)
            kg_warp_arrive(held);
        held = place.empty();
    }
    pass_turn(consumer);
    kg_wgmma_wait<0>();
    pin_sums(sums);
    kg_warp_arrive(held);
}
#endif

KG_INLINE void consume(const struct arguments *args, int consumer) {
    int first_row = PING_PONG ? 0 : consumer * CONSUMER_ROWS;
    kg_int item = kg_block();
    unsigned turn = consumer ^ 1;
    ring_place place;
    if (PING_PONG && consumer == 1) {
        item += BLOCKS;
        place.advance(SPLIT_BOXES);
    }
    for (; item < ITEMS; item += (1 + PING_PONG) * BLOCKS, turn ^= 1) {
        tile_sums sums = {};
        /* Also keeps a consumer from running a whole lap ahead, where parity would mislead it. */
        if (PING_PONG)
            kg_mbarrier_wait(turn_of(consumer), turn);
        multiply(args, place, consumer, first_row, sums);
        if (PING_PONG)
            place.advance(SPLIT_BOXES);
        tile_place tile(args, item);
        KG_UNROLL
        for (int repeat = 0; repeat < REPEATS; repeat++)
            store_sums(args, tile, tile.m + first_row + 64 * repeat, sums[repeat]);
        if (!PERSISTENT)
            return;
    }
}

/* ptxas follows setmaxnreg only where it knows that a block has the unit to itself. */
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    SCOPED(kgen_hopper)(const struct arguments arguments,
                        const __grid_constant__ kg_tensor_maps maps) {
    const struct arguments *args = &arguments;
    if (kg_block() >= BLOCKS)
        return;
    open_ring();
    /* The shuffle lets the compiler keep descriptors in uniform registers. */
    int group = __shfl_sync(~0U, kg_thread() / 128, 0);
    if (group == 0) {
        if constexpr (REBALANCE)
            asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(PRODUCER_REGISTERS));
        if (GATHERS || kg_thread() == 0)
            produce(args, maps);
    } else {
        if constexpr (REBALANCE)
            asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(CONSUMER_REGISTERS));
        consume(args, group - 1);
    }
}
