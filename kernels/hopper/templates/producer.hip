/* The producer fills the ring for all of its block's tiles. With TMA alone, one thread does so. */

/* Gathered boxes that may be in flight. Consumers keep a stage until they have begun the next, so
 * this must stay below STAGES - 1. */
constexpr int LAG = KG_MAX(STAGES - 3, 1);

/* TMA signals its own arrival. A gather is signalled by each warp, once its copies have landed. */
KG_INLINE void publish(ring_place &place) {
    kg_fence_async();
    __syncwarp();
    kg_warp_arrive(place.full());
    place.advance();
}

KG_INLINE void produce(const struct arguments *args, const kg_tensor_maps &maps) {
    ring_place place, oldest;
    int in_flight = 0;
    for (kg_int item = kg_block(); item < ITEMS; item += BLOCKS) {
        tile_place tile(args, item);
        A_operand a;
        B_operand b;
        a.locate(tile.batch, tile.m);
        b.locate(tile.batch, tile.n);
        KG_NO_UNROLL
        for (int box = 0; box < SPLIT_BOXES; box++, place.advance()) {
            kg_int k = (tile.split * SPLIT_BOXES + box) * TILE_K;
            char *stage = kg_shared + place.stage * STAGE_BYTES;
            kg_mbarrier_wait(place.empty(), place.parity ^ 1);
            if (MAPPED_BYTES > 0 && kg_thread() == 0)
                kg_mbarrier_expect(place.full(), MAPPED_BYTES);
            a.fetch(args, maps, k, stage, place.full());
            b.fetch(args, maps, k, stage + B_START, place.full());
            if constexpr (GATHERS) {
                kg_end_copies();
                kg_await_copies<LAG, 1>();
                if (in_flight == LAG)
                    publish(oldest);
                else
                    in_flight++;
            }
        }
    }
    if constexpr (GATHERS) {
        kg_await_copies<0, 1>();
        for (; in_flight > 0; in_flight--)
            publish(oldest);
    }
}
