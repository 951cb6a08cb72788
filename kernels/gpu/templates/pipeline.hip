/* The main loop. An iteration multiplies one box in STEPS steps, while later boxes are on their
 * way. It is laid out as a line of slots, each with a few multiplications and its share of the
 * reads, writes and loads, so that memory instructions issue in the multiplications' shadow.
 *
 * With PREFETCH a step reads the fragments that the next one multiplies, across the barrier too.
 * With one stage a second barrier divides the last read from the first write. */
constexpr int STEP_PRODUCTS = DEPTH * A_REPEATS * B_REPEATS;
constexpr int STEP_SLOTS = MATRIX_CORES ? KG_MIN(STEP_PRODUCTS, 16) : 1, SLOTS = STEPS * STEP_SLOTS;
constexpr int READ_SLOTS = PREFETCH ? KG_MAX(1, STEP_SLOTS / 2) : 1;
constexpr int LAST_READ_SLOTS = STAGES == 1 ? KG_MAX(1, READ_SLOTS / 2) : READ_SLOTS;
/* Without PREFETCH, fragments as large as RDNA 3's are read from a one row at a time. */
constexpr bool A_BY_ROWS = !PREFETCH && KG_AMD && KG_GENERATION == 11 && MATRIX_CORES;
constexpr int READS_DONE = A_BY_ROWS ? (A_REPEATS - 1) * STEP_SLOTS / A_REPEATS : LAST_READ_SLOTS;
constexpr int TURN_SLOT = SLOTS - STEP_SLOTS + KG_MIN(READS_DONE + !A_BY_ROWS, STEP_SLOTS - 1);
constexpr int COPIES = A_COPIED * A_tile::LOADS + B_COPIED * B_tile::LOADS;

/* The pieces that fall to SLOT when COUNT of them are spread over slots FIRST to END - 1. */
template <int SLOT, int FIRST, int END, int COUNT> struct share {
    static constexpr int LENGTH = KG_MAX(END - FIRST, 1);
    static constexpr int BEFORE = KG_MIN(KG_MAX(SLOT - FIRST, 0), LENGTH);
    static constexpr int THROUGH = KG_MIN(KG_MAX(SLOT + 1 - FIRST, 0), LENGTH);
    static constexpr int FROM = (BEFORE * COUNT + LENGTH - 1) / LENGTH;
    static constexpr int TO = (THROUGH * COUNT + LENGTH - 1) / LENGTH;
};

struct pipeline {
    A_tile a;
    B_tile b;
    /* The box for the next stage, and the one after it, which registers have room for. */
    k_cursor cursor, ahead;
    alignas(16) unsigned a_fragments[2][A_tile::FRAGMENT_WORDS];
    alignas(16) unsigned b_fragments[2][B_tile::FRAGMENT_WORDS];

    template <int FROM, int TO> KG_INLINE void multiply(int set, matrix_sums *sums) {
        KG_UNROLL
        for (int product = FROM; product < TO; product++) {
            int depth = product / (A_REPEATS * B_REPEATS), i = product / B_REPEATS % A_REPEATS;
            /* Back and forth along the rows, so that one operand is always the last one's. */
            int j = product % B_REPEATS ^ (i % 2 ? B_REPEATS - 1 : 0);
            multiply_add(A_tile::operand_of(a_fragments[set], i * DEPTH + depth),
                         B_tile::operand_of(b_fragments[set], j * DEPTH + depth),
                         sums[i * B_REPEATS + j]);
        }
    }

    template <int SLOT, int FIRST, int END, bool EXACT, class Tile>
    KG_INLINE void fetch(const struct arguments *args, Tile &tile, char *stage) {
        /* Exact loads end in a branch, so they go together. */
        typedef share<SLOT, FIRST, EXACT ? FIRST : END, Tile::LOADS> loads;
        if constexpr (loads::FROM < loads::TO)
            tile.template fetch<EXACT, loads::FROM, loads::TO>(
                args, STAGES > 1 && Tile::WRITES > 0 ? ahead : cursor, stage);
    }

    template <int SLOT, int FIRST, int END, bool EXACT, class Tile>
    static KG_INLINE void commit(Tile &tile, char *stage) {
        typedef share<SLOT, FIRST, END, Tile::WRITES> writes;
        if constexpr (writes::FROM < writes::TO)
            tile.template commit<EXACT, writes::FROM, writes::TO>(stage);
    }

    /* Each operand has half of the iteration: to write one box, and then to fetch the next. */
    template <int SLOT, int HALF, bool EXACT, class Tile>
    KG_INLINE void refill(const struct arguments *args, Tile &tile, char *stage) {
        constexpr int FIRST = HALF * SLOTS / 2, MIDDLE = (2 * HALF + 1) * SLOTS / 4;
        if constexpr (STAGES == 1) {
            fetch<SLOT, HALF * TURN_SLOT / 4, (HALF + 1) * TURN_SLOT / 4, EXACT>(args, tile, stage);
        } else if constexpr (Tile::WRITES == 0) {
            /* NVIDIA pads each copy that follows a read, so there they go together. */
            fetch<SLOT, FIRST / 2, KG_AMD ? (HALF + 1) * SLOTS / 4 : 0, EXACT>(args, tile, stage);
        } else {
            commit<SLOT, FIRST, MIDDLE, EXACT>(tile, stage);
            fetch<SLOT, MIDDLE, (HALF + 1) * SLOTS / 2, EXACT>(args, tile, stage);
        }
    }

    template <int SLOT>
    KG_INLINE void run_slots(const struct arguments *args, const char *current, char *next,
                             matrix_sums *sums) {
        constexpr int STEP = SLOT / STEP_SLOTS, WITHIN = SLOT % STEP_SLOTS;
        constexpr int READ_END = STEP == STEPS - 1 ? LAST_READ_SLOTS : READ_SLOTS;
        typedef share<WITHIN, 0, A_BY_ROWS ? STEP_SLOTS : READ_END,
                      A_BY_ROWS ? A_REPEATS : A_tile::READS>
            a_reads;
        constexpr int A_EACH = A_BY_ROWS ? A_tile::READS / A_REPEATS : 1;
        typedef share<WITHIN, 0, READ_END, B_tile::READS> b_reads;
        typedef share<WITHIN, 0, STEP_SLOTS, STEP_PRODUCTS> products;
        b.read<b_reads::FROM, b_reads::TO>(current + A_STAGE_BYTES, STEP, b_fragments[STEP % 2]);
        a.read<a_reads::FROM * A_EACH, a_reads::TO * A_EACH>(current, STEP, a_fragments[STEP % 2]);
        refill<SLOT, 0, A_EXACT>(args, a, next);
        refill<SLOT, 1, B_EXACT>(args, b, next + A_STAGE_BYTES);
        multiply<products::FROM, products::TO>((STEP + PREFETCH) % 2, sums);
        if (SCHEDULE)
            kg_pin_schedule();
        if constexpr (STAGES == 1) {
            constexpr int MIDDLE = TURN_SLOT + (SLOTS - 1 - TURN_SLOT) * TILE_M / (TILE_M + TILE_N);
            if (SLOT == TURN_SLOT)
                kg_barrier();
            commit<SLOT, TURN_SLOT, MIDDLE, A_EXACT>(a, next);
            commit<SLOT, MIDDLE, SLOTS - 1, B_EXACT>(b, next + A_STAGE_BYTES);
        }
        if constexpr (SLOT + 1 < SLOTS)
            run_slots<SLOT + 1>(args, current, next, sums);
    }

    /* Unless it knows that the stages differ, AMD's compiler waits for each copy before any read.
     */
    KG_INLINE void run_apart(const struct arguments *args, const char *__restrict__ current,
                             char *__restrict__ next, matrix_sums *sums) {
        run_slots<0>(args, current, next, sums);
    }

    /* Fills one stage before the loop. What goes through registers is fetched a box ahead. */
    template <bool FIRST, bool EXACT, class Tile>
    KG_INLINE void fill(const struct arguments *args, Tile &tile, char *stage) {
        if constexpr (FIRST || Tile::WRITES == 0)
            tile.template fetch<FIRST || EXACT, 0, Tile::LOADS>(args, cursor, stage);
    }

    template <bool FIRST, bool EXACT, class Tile>
    KG_INLINE void finish_fill(const struct arguments *args, Tile &tile, char *stage) {
        if constexpr (Tile::WRITES > 0) {
            tile.template commit<FIRST || EXACT, 0, Tile::WRITES>(stage);
            if constexpr (STAGES > 1)
                tile.template fetch<EXACT, 0, Tile::LOADS>(args, cursor, stage);
        }
    }

    template <int STAGE> KG_INLINE void fill_stages(const struct arguments *args, char *shared) {
        char *stage = shared + STAGE * STAGE_BYTES;
        fill<STAGE == 0, A_EXACT>(args, a, stage);
        fill<STAGE == 0, B_EXACT>(args, b, stage + A_STAGE_BYTES);
        if constexpr (COPIES > 0)
            kg_end_copies();
        cursor.advance(args);
        finish_fill<STAGE == 0, A_EXACT>(args, a, stage);
        finish_fill<STAGE == 0, B_EXACT>(args, b, stage + A_STAGE_BYTES);
        if constexpr (STAGE + 2 < STAGES)
            fill_stages<STAGE + 1>(args, shared);
    }

    KG_INLINE void run(const struct arguments *args, char *shared, matrix_sums *sums) {
        fill_stages<0>(args, shared);
        int current = 0, next = (STAGES - 1) * STAGE_BYTES;
        KG_NO_UNROLL
        do {
            ahead = cursor;
            ahead.advance(args);
            if constexpr (COPIES > 0)
                kg_await_copies<STAGES - 2, COPIES>();
            kg_barrier();
            if (SCHEDULE)
                kg_pin_schedule();
            if constexpr (STAGES == 1)
                run_slots<0>(args, shared, shared, sums);
            else
                run_apart(args, shared + current, shared + next, sums);
            if constexpr (COPIES > 0)
                kg_end_copies();
            cursor = ahead;
            next = current;
            current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
        } while (cursor.left > 1 - KG_MAX(STAGES, 2));
        if constexpr (PREFETCH)
            multiply<0, STEP_PRODUCTS>(1, sums);
        if constexpr (COPIES > 0)
            kg_await_copies<0, 0>();
    }
};
