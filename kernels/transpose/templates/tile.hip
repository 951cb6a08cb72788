/* Transposes a tile through shared memory. Global memory is read and written in aligned vectors
 * of 16 bytes, wherever a row starts: a row keeps its misalignment, its shift, in shared memory,
 * and a tile owns the result's vectors that end in it, for which it loads HALO more rows.
 *
 * Where an axis is short and has no gap after it (FLAT_IN, FLAT_OUT), the tile's rows on that side
 * follow one another and are taken as one. */
#define VECTOR (16 / ELEMENT_BYTES)
#define ROW_ELEMENTS (TILE_N * RUN)
#define LOADS (FLAT_IN ? PITCH : (TILE_M + HALO) * PITCH)
#define LOAD_STEPS ((LOADS + THREADS - 1) / THREADS)
#define STORE_ROWS (FLAT_OUT ? 1 : TILE_N)
#define STORES ((STORE_VECTORS + STORE_LANES - 1) / STORE_LANES * STORE_LANES * STORE_ROWS)

#if DENSE_IN && DENSE_OUT
#define EACH_ELEMENT KG_NO_UNROLL
#else
#define EACH_ELEMENT KG_UNROLL
#endif

struct tile {
    const char *in; /* the whole tensors */
    char *out;
    kg_int in_batch, out_batch;
    kg_int m, n;
};

/* Some of a row's elements, counted from the tile's first. */
struct row {
    kg_int start; /* the offset of element 0 */
    int shift;    /* how far that is past a vector's start */
    int first, end;
};

KG_INLINE int shift_of(const char *tensor, kg_int offset) {
    return ((unsigned)((unsigned long long)tensor / ELEMENT_BYTES) + (unsigned)offset) % VECTOR;
}

/* Lanes that gather neighbouring vectors read a constant distance apart, so they come back to a
 * bank every SWIZZLE_PERIOD bytes. Each period XORs another value into the bits that they share.
 * An axis of 3 makes the period no power of two, which a linear layout cannot express. */
KG_INLINE unsigned swizzle_of(unsigned byte) {
    return byte / SWIZZLE_PERIOD % SWIZZLE_COUNT * SWIZZLE_BYTES;
}

KG_INLINE char *shared_element(unsigned place) {
    return kg_shared + (place * ELEMENT_BYTES ^ swizzle_of(place * ELEMENT_BYTES));
}

KG_INLINE void share_vector(unsigned vector, unsigned words[4]) {
    unsigned swizzle = swizzle_of(vector * 16);
    KG_UNROLL
    for (int apart = 1; apart < 4 && SWIZZLE_BYTES == 4; apart *= 2) {
        unsigned before[4] = {words[0], words[1], words[2], words[3]};
        KG_UNROLL
        for (int word = 0; word < 4; word++)
            words[word] = swizzle & 4 * apart ? before[word ^ apart] : before[word];
    }
    kg_store<16>(kg_shared + (vector * 16 ^ (swizzle & ~15U)), words);
}

/* Row `place` of shared memory. */
KG_INLINE row input_row(const arguments *args, const tile &t, int place) {
    kg_int m = t.m - HALO + place;
    row r = {t.in_batch, 0, 0, 0};
    if (FLAT_IN) {
        r.start += m * ROW_ELEMENTS;
        r.first = m < 0 ? HALO * ROW_ELEMENTS : 0;
        r.end = (int)KG_MIN(M_SIZE - m, TILE_M + HALO) * ROW_ELEMENTS;
    } else {
        r.start += A_M(KG_MAX(m, 0)) + (DENSE_IN ? t.n * RUN : 0);
        r.end = m >= 0 && m < M_SIZE ? (int)KG_MIN(N_SIZE - t.n, TILE_N) * RUN : 0;
    }
    r.shift = SHIFTED_IN ? shift_of(t.in, r.start) : 0;
    return r;
}

/* A vector is read whole, gaps and all, unless it would leave the tensor. */
KG_INLINE void load_tile(const arguments *args, const tile &t) {
    unsigned words[LOAD_STEPS][4];
    KG_UNROLL
    for (int sharing = 0; sharing < 2; sharing++) {
        KG_UNROLL
        for (int step = 0; step < LOAD_STEPS; step++) {
            unsigned vector = step * THREADS + kg_thread();
            row r = input_row(args, t, FLAT_IN ? 0 : vector / PITCH);
            int column = (int)(vector % PITCH) * VECTOR - r.shift;
            if ((LOADS % THREADS && vector >= LOADS) || column >= r.end || r.end == 0)
                continue;
            kg_int offset = r.start + column;
            bool inside = offset >= 0 && offset <= A_SPAN - VECTOR;
            if (DENSE_IN && (inside || !SHIFTED_IN)) {
                if (sharing)
                    share_vector(vector, words[step]);
                else
                    kg_load<16>(t.in + (long long)offset * ELEMENT_BYTES, words[step]);
                continue;
            }
            EACH_ELEMENT
            for (int i = 0; i < VECTOR * sharing; i++) {
                int at = column + i;
                if (at < r.first || at >= r.end)
                    continue;
                kg_int from = r.start + (DENSE_IN ? at : A_N(t.n + at / RUN) + A_K(at % RUN));
                unsigned bits;
                kg_load<ELEMENT_BYTES>(t.in + (long long)from * ELEMENT_BYTES, &bits);
                kg_store<ELEMENT_BYTES>(shared_element(vector * VECTOR + i), &bits);
            }
        }
    }
}

/* Element `at` of the result's row `n`, both counted within the tile. */
KG_INLINE unsigned gather(const arguments *args, const tile &t, unsigned n, int at) {
    unsigned along = at + HALO * RUN;
    if (FLAT_OUT) {
        n = along / (TILE_M * RUN);
        along %= TILE_M * RUN;
    }
    unsigned place = along / RUN, bits;
    unsigned column = input_row(args, t, FLAT_IN ? 0 : place).shift + n * RUN + along % RUN;
    kg_load<ELEMENT_BYTES>(
        shared_element(place * (FLAT_IN ? ROW_ELEMENTS : PITCH * VECTOR) + column), &bits);
    return bits;
}

KG_INLINE row output_row(const arguments *args, const tile &t, int n) {
    row r = {t.out_batch, 0, 0, 0};
    if (FLAT_OUT) {
        r.start += t.n * (TILE_M * RUN);
        r.end = (int)KG_MIN(N_SIZE - t.n, TILE_N) * (TILE_M * RUN);
    } else {
        r.start += OUT_N(t.n + n) + (DENSE_OUT ? t.m * RUN : 0);
        r.first = t.m > 0 ? -HALO * RUN : 0;
        r.end = (int)KG_MIN(M_SIZE - t.m, TILE_M) * RUN;
    }
    r.shift = SHIFTED_OUT ? shift_of(t.out, r.start) : 0;
    return r;
}

KG_INLINE void store_vector(const arguments *args, const tile &t, int n, int vector) {
    row r = output_row(args, t, n);
    int column = vector * VECTOR - r.shift;
    if (DENSE_OUT && column >= r.first && column + VECTOR <= r.end) {
        unsigned words[4] = {0, 0, 0, 0};
        KG_UNROLL
        for (int i = 0; i < VECTOR; i++)
            words[i * ELEMENT_BYTES / 4] |= gather(args, t, n, column + i)
                                            << i * ELEMENT_BYTES % 4 * 8;
        kg_store<16>(t.out + (long long)(r.start + column) * ELEMENT_BYTES, words);
    } else if (!DENSE_OUT || SHIFTED_OUT) {
        EACH_ELEMENT
        for (int i = 0; i < VECTOR; i++) {
            int at = column + i;
            if (at < r.first || at >= r.end)
                continue;
            kg_int to = r.start + (DENSE_OUT ? at : OUT_M(t.m + at / RUN) + OUT_K(at % RUN));
            unsigned bits = gather(args, t, n, at);
            kg_store<ELEMENT_BYTES>(t.out + (long long)to * ELEMENT_BYTES, &bits);
        }
    }
}

KG_KERNEL(THREADS) kgen_transpose(arguments given) {
    const arguments *args = &given;
    kg_int block = kg_block(), batch = KG_DIV(block, M_TILES * N_TILES);
    if (batch >= BATCH_SIZE)
        return;
    kg_int rest = block - batch * (M_TILES * N_TILES);
    tile t = {(const char *)args->operands[A_OPERAND],
              (char *)args->operands[OUT_OPERAND],
              A_BATCH(batch),
              OUT_BATCH(batch),
              (ORDER_M ? KG_MOD(rest, M_TILES) : KG_DIV(rest, N_TILES)) * TILE_M,
              (ORDER_M ? KG_DIV(rest, M_TILES) : KG_MOD(rest, N_TILES)) * TILE_N};
    load_tile(args, t);
    kg_barrier();
    KG_UNROLL
    for (int step = 0; step < (STORES + THREADS - 1) / THREADS; step++) {
        unsigned i = step * THREADS + kg_thread(), n = i / STORE_LANES % STORE_ROWS;
        unsigned vector = i / (STORE_LANES * STORE_ROWS) * STORE_LANES + i % STORE_LANES;
        if (vector < STORE_VECTORS && t.n + (int)n < N_SIZE)
            store_vector(args, t, n, vector);
    }
}
