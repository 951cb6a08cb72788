/* Walks the blocks of a CPU transpose. Each part takes a stretch of consecutive blocks. */
#if FORM == RUNS
INLINE void move_run(const struct block *block, kg_int m, kg_int n, struct range k) {
    const struct arguments *args = block->args;
    const element *from = source_row(block, m) + n * A_N_STEP0 + k.first * A_K_STEP0;
    element *to = result_row(block, n) + m * OUT_M_STEP0 + k.first * OUT_K_STEP0;
    kg_int count = k.end - k.first;
    if (DENSE_RUNS && STREAM) {
        stream_bytes((char *)to, (const char *)from, count * ELEMENT_BYTES);
    } else if (DENSE_RUNS) {
        copy_bytes((char *)to, (const char *)from, count * ELEMENT_BYTES);
    } else {
        _Pragma("GCC unroll 4") for (kg_int i = 0; i < count; i++) {
            __builtin_memcpy(to + i * OUT_K_STEP0, from + i * A_K_STEP0, ELEMENT_BYTES);
        }
    }
}
#define MOVE(m, n) move_run(block, m, n, k)
#else
/* A tile that would cross the block's end is moved back, over its neighbour. */
#define MOVE(at_m, at_n) \
    move_tile(block, least(at_m, block->m.end - TILE_M), least(at_n, block->n.end - TILE_N))
#endif

INLINE void prefetch_bytes(const void *from, kg_int bytes) {
    for (kg_int at = 0; at < bytes; at += LINE)
        __builtin_prefetch((const char *)from + at, 0, 2);
}

/* Asks for the next block's lines a few rows at a time, since a burst would stall on them. */
INLINE void prefetch_share(const struct block *next, kg_int step, kg_int steps) {
    const struct arguments *args = next->args;
    kg_int ms = next->m.end - next->m.first, ns = next->n.end - next->n.first;
    kg_int m_share = (ms + steps - 1) / steps, n_share = (ns + steps - 1) / steps;
    kg_int m = next->m.first + step * m_share, m_end = least(m + m_share, next->m.end);
    kg_int n = next->n.first + step * n_share, n_end = least(n + n_share, next->n.end);
    if (PREFETCH & 1 && FORM == SPLIT)
        prefetch_bytes(source_row(next, m), (m_end - m) * ROWS * ELEMENT_BYTES);
    for (; PREFETCH & 1 && FORM != SPLIT && m < m_end; m++)
        prefetch_bytes(next->in + A_M(m) + next->n.first * K_SIZE, ns * K_SIZE * ELEMENT_BYTES);
    if (PREFETCH & 2 && FORM == JOIN)
        prefetch_bytes(result_row(next, n), (n_end - n) * ROWS * ELEMENT_BYTES);
    for (; PREFETCH & 2 && FORM != JOIN && n < n_end; n++)
        prefetch_bytes(next->out + OUT_N(n) + next->m.first * K_SIZE, ms * K_SIZE * ELEMENT_BYTES);
}

INLINE void move_tiles(const struct block *block, const struct block *next, struct range k) {
    struct range outer = SWEEP_M ? block->n : block->m, inner = SWEEP_M ? block->m : block->n;
    const int outer_tile = SWEEP_M ? TILE_N : TILE_M, inner_tile = SWEEP_M ? TILE_M : TILE_N;
    kg_int steps = (outer.end - outer.first + outer_tile - 1) / outer_tile;
    ROLLED for (kg_int step = 0; step < steps; step++) {
        kg_int i = outer.first + step * outer_tile;
        if (PREFETCH)
            prefetch_share(next, step, steps);
        ROLLED for (kg_int j = inner.first; j < inner.end; j += inner_tile) {
            MOVE(SWEEP_M ? j : i, SWEEP_M ? i : j);
        }
    }
}

INLINE void stream_stage(const struct block *block) {
    kg_int rows = FORM == JOIN ? 1 : block->n.end - block->n.first;
    kg_int count =
        FORM == JOIN ? (block->n.end - block->n.first) * ROWS : block->m.end - block->m.first;
    ROLLED for (kg_int row = 0; row < rows; row++) {
        stream_bytes((char *)(result_row(block, block->n.first + row) + block->m.first),
                     (const char *)(block->stage + row * STAGE_PITCH), count * ELEMENT_BYTES);
    }
}

INLINE void move_block(struct block block, const struct block *next, struct range k) {
    const struct arguments *args = block.args;
    kg_int in_rows[M_AXES > 1 && FORM != SPLIT ? MOST_M : 1];
    kg_int out_rows[N_AXES > 1 && FORM != JOIN ? MOST_N : 1];
    element stage[STAGED ? STAGE_ROWS * STAGE_PITCH : 1] __attribute__((aligned(LINE)));
    for (kg_int m = block.m.first; M_AXES > 1 && FORM != SPLIT && m < block.m.end; m++)
        in_rows[m - block.m.first] = A_M(m);
    for (kg_int n = block.n.first; N_AXES > 1 && FORM != JOIN && n < block.n.end; n++)
        out_rows[n - block.n.first] = OUT_N(n);
    block.in_rows = in_rows;
    block.out_rows = out_rows;
    block.stage = stage;
    move_tiles(&block, next, k);
    if (STAGED)
        stream_stage(&block);
}

/* Block i of `blocks` along an index. Its ends are skewed onto the cache lines of the row that
 * starts at `row`, and it is at least one tile long. */
INLINE struct range cut(kg_int i, kg_int blocks, int length, int tile, kg_int size,
                        const element *row) {
    kg_int skew = (unsigned long long)row % LINE / ELEMENT_BYTES;
    if (FORM == RUNS || length % LINE_ELEMENTS)
        skew = 0;
    kg_int first = least(most(i * length - skew, 0), size - tile);
    return (struct range){first, i == blocks - 1 ? size : most((i + 1) * length - skew, tile)};
}

#define BLOCKS(size, length) (((size) + (length)-1) / (length))
#define M_BLOCKS (FORM == JOIN ? 1 : BLOCKS(M_SIZE, BLOCK_M))
#define N_BLOCKS (FORM == SPLIT ? 1 : BLOCKS(N_SIZE, BLOCK_N))
#define K_BLOCKS BLOCKS(K_SIZE, BLOCK_K)

INLINE struct block block_at(const struct arguments *args, kg_int place) {
    kg_int batch = KG_DIV(place, M_BLOCKS * N_BLOCKS), rest = place - batch * M_BLOCKS * N_BLOCKS;
    kg_int m = ORDER_M ? KG_MOD(rest, M_BLOCKS) : KG_DIV(rest, N_BLOCKS);
    kg_int n = ORDER_M ? KG_DIV(rest, M_BLOCKS) : KG_MOD(rest, N_BLOCKS);
    struct block block = {args, (const element *)args->operands[A_OPERAND] + A_BATCH(batch),
                          (element *)args->operands[OUT_OPERAND] + OUT_BATCH(batch)};
    struct range whole = {0, ROWS};
    block.m = FORM == JOIN ? whole : cut(m, M_BLOCKS, BLOCK_M, TILE_M, M_SIZE, block.out);
    block.n = FORM == SPLIT ? whole : cut(n, N_BLOCKS, BLOCK_N, TILE_N, N_SIZE, block.in);
    return block;
}

ENTRY void kgen_transpose(const struct arguments *given, int part, int parts) {
    HOLD_ARGS(given);
    kg_int places = BATCH_SIZE * M_BLOCKS * N_BLOCKS, blocks = places * K_BLOCKS;
    kg_int end = blocks * (part + 1) / parts;
    ROLLED for (kg_int i = blocks * part / parts; i < end; i++) {
        kg_int place = KG_DIV(i, K_BLOCKS), k = (i - place * K_BLOCKS) * BLOCK_K;
        struct block next = block_at(args, least(place + 1, places - 1));
        move_block(block_at(args, place), &next, (struct range){k, least(k + BLOCK_K, K_SIZE)});
    }
    finish_streaming();
}
