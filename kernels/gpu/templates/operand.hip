/* One operand's way from global memory, through a stage of shared memory, to fragments. This file
 * appears once for a and once for b: OP(X) is A_X or B_X, ROWS(X) is M_X or N_X, and OP_ROW gives
 * the m or n term of the offset or of a bound. A coordinate is row * TILE_K + k.
 *
 * A thread fetches LOADS vectors for each box. Vectors that may be partly padding, or hang over
 * the tensor's ends, take EXACT code: always for the first box, and later only if OP(EXACT). */
struct OP(tile) {
    static constexpr int SIZE = KG_SIZE_OF(OP(DTYPE)), VECTOR = OP(VECTOR), BYTES = VECTOR * SIZE;
    static constexpr int LOADS = OP(ROWS) * TILE_K / TEAM_THREADS / VECTOR;
    /* A vector is in several chunks where it is SHIFTED off its alignment, or has a STRIDE. */
    static constexpr int CHUNKS = OP(SHIFTED) ? 2 : OP(STRIDE), WORDS = KG_WORDS(BYTES);
    static constexpr int WRITES = OP(COPIED) ? 0 : LOADS * VECTOR / OP(WRITE_VECTOR);
    static constexpr int READ_BYTES = OP(READ_VECTOR) * SIZE, READS = OP(READS);
    static constexpr int FRAGMENT_WORDS = READS * KG_WORDS(READ_BYTES);
    typedef kg_either<OP(NEAR), int, kg_int> distance;

    kg_int origin; /* the offset that distances start from, when the cursor is at zero */
    distance distances[LOADS];
    kg_int bounds[LOADS][3];
    bool exists[LOADS];
    int thread;

    alignas(16) unsigned staged[LOADS * CHUNKS * WORDS];
    unsigned kept[LOADS];
    int shifts[LOADS];

    /* A load's coordinate is the sum of a part that depends on the thread and one that does not. */
    KG_INLINE int thread_part(int load) const {
        return OP(FETCH_THREAD)(thread) ^ (OP(FETCH)(load) & OP(FETCH_THREAD_MASK));
    }

    static KG_INLINE int fixed_part(int load) {
        return OP(FETCH)(load) & ~OP(FETCH_THREAD_MASK);
    }

    /* Along a lone axis, the rows between a thread's loads are one more constant distance. */
    static KG_INLINE int fixed_rows(int load) {
        return ROWS(AXES) == 1 ? fixed_part(load) / TILE_K : 0;
    }

    KG_INLINE void start(const struct arguments *args, int team_thread, kg_int batch,
                         kg_int first_row) {
        const kg_int steps[] = OP(K_STEPS), bound_steps[][K_BOX_AXES] = OP(BOUND_K_STEPS);
        thread = team_thread;

        /* Distances count from the tile's outermost digit, and MARGIN makes up for steps down. */
        kg_int anchor = kg_uniform(OP_ROW(, first_row - KG_MOD(first_row, OP(ROW_BLOCK))));
        origin = kg_uniform(OP(BASE) + OP(BATCH)(batch)) + anchor - 2 * OP(MARGIN);
        KG_UNROLL
        for (int load = 0; load < LOADS; load++) {
            kg_int own_row = first_row + (unsigned)thread_part(load) / TILE_K;
            kg_int row = own_row + fixed_part(load) / TILE_K;
            k_box place = k_box::inside(thread_part(load));
            exists[load] = !OP(RAGGED_ROWS) || ROWS(LEFT)(row) > 0;
            distances[load] =
                OP_ROW(, ROWS(AXES) == 1 ? own_row : row) - anchor + place.dot(steps) + OP(MARGIN);
            bounds[load][0] = OP(BOUND0_BASE) + OP(BOUND0_BATCH)(batch) + OP_ROW(BOUND0_, row);
            bounds[load][1] = OP(BOUND1_BASE) + OP(BOUND1_BATCH)(batch) + OP_ROW(BOUND1_, row);
            bounds[load][2] = OP(BOUND2_BASE) + OP(BOUND2_BATCH)(batch) + OP_ROW(BOUND2_, row);
            KG_UNROLL
            for (int bound = 0; bound < OP(BOUNDS); bound++)
                bounds[load][bound] += place.dot(bound_steps[bound]);
        }
    }

    /* Whether any of a vector is valid; `elements` gets one bit for each that is. */
    template <bool EXACT>
    KG_INLINE bool check(const struct arguments *args, const k_cursor &cursor, int load,
                         unsigned &elements) const {
        const kg_int extents[] = K_EXTENTS, bound_steps[][K_BOX_AXES] = OP(BOUND_K_STEPS);
        const kg_int limits[] = {OP(BOUND0_LIMIT), OP(BOUND1_LIMIT), OP(BOUND2_LIMIT)};
        k_box own = k_box::inside(thread_part(load)), fixed = k_box::inside(fixed_part(load));
        bool valid = exists[load];
        kg_int from = 0, to = VECTOR;
        KG_UNROLL
        for (int axis = 0; axis < K_BOX_AXES; axis++) {
            if (!(K_RAGGED >> axis & 1) || !(EXACT || K_BOX_AXES > 1))
                continue;
            kg_int left = extents[axis] - cursor.corner.at[axis] - fixed.at[axis];
            valid &= own.at[axis] < left;
            if (axis == 0 && OP(CUT_BY_K))
                to = KG_MIN(to, left - own.at[0]);
        }
        KG_UNROLL
        for (int bound = 0; bound < OP(BOUNDS); bound++) {
            kg_int position = bounds[load][bound] + (cursor.corner.dot(bound_steps[bound]) +
                                                     fixed.dot(bound_steps[bound]));
            if (OP(CUT_BY_BOUNDS) >> bound & 1) {
                from = KG_MAX(from, (OP(STRIDE) - 1 - position) / OP(STRIDE));
                to = KG_MIN(to, (limits[bound] + OP(STRIDE) - 1 - position) / OP(STRIDE));
            } else {
                valid &= kg_within(position, limits[bound]);
            }
        }
        elements = from < to ? (1U << to) - (1U << from) : 0;
        return valid && (from < to || !OP(CUT_BY_BOUNDS));
    }

    static KG_INLINE const void *address(const kg_chunk<SIZE> *base, distance lane, distance wave) {
        if constexpr (OP(NEAR) && !OP(SHIFTED))
            return (const char *)(base + wave) + (unsigned)(lane * SIZE);
        return base + wave + lane;
    }

    /* Reads the chunk at `base + lane + wave` into `words`, or copies it to `stage`. */
    template <bool EXACT>
    KG_INLINE void move(const kg_chunk<SIZE> *base, distance lane, distance wave, bool valid,
                        bool live, unsigned *words, char *stage, int load) const {
#if OP(BUFFERED) && OP(COPIED)
        int first = kg_uniform(thread & -KG_WAVE) + load * TEAM_THREADS;
        kg_buffer(base, live).copy<BYTES>(valid, lane * SIZE, wave * SIZE, stage + first * BYTES);
#elif OP(BUFFERED)
        kg_buffer(base, live).load<BYTES>(valid, lane * SIZE, wave * SIZE, words);
#elif OP(COPIED)
        kg_copy<BYTES>(valid && live, address(base, lane, wave),
                       KG_ADDRESS(stage, OP(WRITE), thread, load));
#else
        /* A row that does not exist is never stored, so only other padding has to be zero. */
        KG_UNROLL
        for (int word = 0; word < (EXACT || OP(BOUNDS) || K_BOX_AXES > 1 ? WORDS : 0); word++)
            words[word] = 0;
        const void *from = address(base, lane, wave);
        if (valid & live)
            kg_load<BYTES, KG_AMD ? SIZE : BYTES>(from, words);
#endif
    }

    /* Starts loads FROM to TO - 1 of the cursor's box. */
    template <bool EXACT, int FROM, int TO>
    KG_INLINE void fetch(const struct arguments *args, const k_cursor &cursor, char *stage) {
        constexpr bool MAY_HANG_OVER = EXACT && OP(HANGS_OVER);
        const kg_int steps[] = OP(K_STEPS);
        const kg_int progress = cursor.corner.dot(steps), corner = origin + progress;
        auto tensor = (const kg_chunk<SIZE> *)OP(POINTER);
        auto base = tensor + origin + (kg_either<OP(FORWARD), kg_natural, kg_int>)progress;
        kg_int offsets[LOADS * CHUNKS];
        bool hangs[LOADS * CHUNKS], any_hangs = false;
        KG_UNROLL
        for (int at = FROM * CHUNKS; at < TO * CHUNKS; at++) {
            int load = at / CHUNKS;
            bool valid = check<EXACT>(args, cursor, load, kept[load]);
            distance lane = distances[load];
            distance wave = k_box::inside(fixed_part(load)).dot(steps) +
                            OP_ROW(, fixed_rows(load)) + OP(MARGIN);
            if (OP(SHIFTED)) {
                shifts[load] = (corner + lane + wave) & (VECTOR - 1);
                lane -= shifts[load];
            }
            wave += at % CHUNKS * VECTOR;
            offsets[at] = corner + lane + wave;
            bool within =
                !MAY_HANG_OVER || kg_within(offsets[at], KG_MAX(OP(SPAN) - VECTOR + 1, 0));
            hangs[at] = valid && !within;
            any_hangs |= hangs[at];
            move<EXACT>(base, lane, wave, valid && within, cursor.left > 0, staged + at * WORDS,
                        stage, load);
        }
        if (__builtin_expect(any_hangs && cursor.left > 0, 0)) {
            KG_UNROLL
            for (int at = FROM * CHUNKS; at < TO * CHUNKS; at++)
                if (hangs[at])
                    kg_load_edge<SIZE, BYTES>(tensor, offsets[at], OP(SPAN), staged + at * WORDS);
        }
    }

    /* Leaves each vector in its first chunk, with zeros for padding. */
    template <bool EXACT> KG_INLINE void settle() {
        KG_UNROLL
        for (int load = 0; load < LOADS; load++) {
            unsigned *words = staged + load * CHUNKS * WORDS;
            if constexpr (OP(SHIFTED))
                kg_shift_down<WORDS>(words, shifts[load] * SIZE);
            KG_UNROLL
            for (int word = 0; word < (OP(STRIDE) > 1 ? WORDS : 0); word++) {
                int first = word * 4 / SIZE * OP(STRIDE);
                const int places[] = {first, first + OP(STRIDE), first + 2 * OP(STRIDE),
                                      first + 3 * OP(STRIDE)};
                words[word] = kg_gather_word<SIZE>(words, places);
            }
            if (EXACT && (OP(CUT_BY_K) || OP(CUT_BY_BOUNDS)))
                kg_keep_elements<SIZE, WORDS>(words, kept[load]);
        }
    }

    /* Where `staged` holds an element of a write. */
    static KG_INLINE int staged_place(int write, int at) {
        int element = OP(WRITE_ORDER)(write * OP(WRITE_VECTOR) + at % OP(WRITE_VECTOR));
        return element / VECTOR * CHUNKS * WORDS * 4 / SIZE + element % VECTOR;
    }

    /* Writes vectors FROM to TO - 1 of what was fetched to a stage, transposing as needed. */
    template <bool EXACT, int FROM, int TO> KG_INLINE void commit(char *stage) {
        constexpr int WRITE_BYTES = OP(WRITE_VECTOR) * SIZE;
        if (FROM == 0 && TO > 0)
            settle<EXACT>();
        KG_UNROLL
        for (int write = FROM; write < TO; write++) {
            unsigned words[KG_WORDS(WRITE_BYTES)];
            KG_UNROLL
            for (int word = 0; word < KG_WORDS(WRITE_BYTES); word++) {
                int first = word * 4 / SIZE;
                const int places[] = {staged_place(write, first), staged_place(write, first + 1),
                                      staged_place(write, first + 2),
                                      staged_place(write, first + 3)};
                words[word] = WRITE_BYTES == SIZE ? kg_element<SIZE>(staged, places[0])
                                                  : kg_gather_word<SIZE>(staged, places);
            }
            kg_store<WRITE_BYTES>(KG_ADDRESS(stage, OP(WRITE), thread, write), words);
        }
    }

    /* Makes reads FROM to TO - 1 of one step's fragment. */
    template <int FROM, int TO>
    KG_INLINE void read(const char *stage, int step, unsigned *fragment) const {
        KG_UNROLL
        for (int at = FROM; at < TO; at++) {
            const char *from = KG_ADDRESS(stage, OP(READ), thread, step * READS + at);
            unsigned *words = fragment + at * KG_WORDS(READ_BYTES);
            if constexpr (OP(MATRIX_READS))
                kg_read_matrix<READ_BYTES, OP(TRANSPOSED_READS)>(from, words);
            else
                kg_load<READ_BYTES>(from, words);
        }
    }

    /* Where a fragment holds an element of its `which`th operand, in elements. */
    static KG_INLINE int place_of(int which, int element) {
        int place = OP(READ_PLACE)(which * OP(MATRIX_ELEMENTS) + element);
        return place / OP(READ_VECTOR) * KG_WORDS(READ_BYTES) * 4 / SIZE + place % OP(READ_VECTOR);
    }

#if MATRIX_CORES
    static constexpr int OPERAND_WORDS = OP(MATRIX_ELEMENTS) * SIZE / 4;
    struct operand {
        unsigned words[OPERAND_WORDS];
    };

    static KG_INLINE operand operand_of(const unsigned *fragment, int which) {
        operand result;
        KG_UNROLL
        for (int word = 0; word < OPERAND_WORDS; word++)
            result.words[word] = fragment[place_of(which, word * 4 / SIZE) * SIZE / 4];
        return result;
    }
#else
    static KG_INLINE kg_sum<OP(DTYPE)> operand_of(const unsigned *fragment, int which) {
        return kg_unpack<OP(DTYPE)>(fragment, place_of(which, 0));
    }
#endif
};
