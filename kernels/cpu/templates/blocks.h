/* Cache blocks. For each block of k, one operand's block stays in the cache while the other goes
 * by in strips: with KEEP_A, a stays and b goes by one panel at a time. */
struct SCOPED(block) {
    kg_int m, m_end, n, n_end, k, depth;
    char *scratch; /* this part's share of the workspace, which begins with a segment of zeros */
};

/* Makes rows ready for the tiles; returns where the first begins. */
INLINE const char *SCOPED(ready_a)(ARGS, kg_int batch, const struct SCOPED(block) * block, kg_int m,
                                   kg_int rows) {
#if PACK_A
    LEFT(pack)(args, batch, m, rows, block->k, block->depth, (float *)(block->scratch + A_SCRATCH));
#elif INDIRECT
    LEFT(point)
    (args, batch, m, rows, block->k, block->depth, SEGMENT, KG_DIV(BLOCK_K, SEGMENT), ROWS,
     SKIPS_PADDING, block->scratch, block->scratch + A_EDGES,
     (const char **)(block->scratch + A_SCRATCH));
#else
    return LEFT(place)(args, batch, m, block->k);
#endif
    return block->scratch + A_SCRATCH;
}

INLINE const char *SCOPED(ready_b)(ARGS, kg_int batch, const struct SCOPED(block) * block, kg_int n,
                                   kg_int columns) {
#if PACK_B
    /* The step before each panel is spare. */
    char *panels = block->scratch + B_SCRATCH + VECTORS * sizeof(vf32);
    if (!PACK_B_IN_TILE)
        RIGHT(pack)(args, batch, n, columns, block->k, block->depth, (float *)panels);
#if PRODUCT == BYTE_QUADS
    /* It takes what cancels the offset of a's bytes. */
    for (kg_int panel = 0; panel * VECTORS * LANES < columns; panel++) {
        vf32 *words = (vf32 *)(panels + panel * B_TILE_BYTES), excess[VECTORS] = {{0}};
        for (kg_int i = 0; i < CEIL_DIV(block->depth, GROUP) * VECTORS; i += VECTORS)
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                excess[v] = multiply_add(excess[v], (vf32)splat_int(BYTE_OFFSETS), words[i + v]);
            }
        UNROLLED for (int v = 0; v < VECTORS; v++) words[v - VECTORS] = (vf32)(-(vu32)excess[v]);
    }
#endif
    return panels;
#else
    return RIGHT(place)(args, batch, n, block->k);
#endif
}

/* Plans to fetch rows [x, end) of a, or those columns of b, in the time of `tiles` tiles. */
INLINE struct fetch SCOPED(plan_fetch)(ARGS, struct job job, int is_a, kg_int x, kg_int end,
                                       kg_int k, kg_int tiles) {
    int way = is_a ? FETCH_A : FETCH_B;
    if (way == NO_FETCH || x >= end)
        return (struct fetch){0};
    kg_int depth = least(BLOCK_K, job.k_end - k), rows = way == FETCH_ALONG_K ? end - x : depth;
    return (struct fetch){
        is_a ? LEFT(place)(args, job.batch, x, k) : RIGHT(place)(args, job.batch, x, k), rows,
        CEIL_DIV(rows, tiles),
        (way == FETCH_ALONG_K ? depth : end - x) * (is_a ? FETCH_A_STEP : FETCH_B_STEP),
        is_a ? FETCH_A_STRIDE : FETCH_B_STRIDE};
}

/* The first `length` rows of a, or columns of b, in the block that follows this one. After a job's
 * last, it guesses that the next job is the same in the next batch. */
INLINE struct fetch SCOPED(plan_next_block)(ARGS, struct job job,
                                            const struct SCOPED(block) * block, int is_a,
                                            kg_int length, kg_int tiles) {
    const int ends_k = block->k + block->depth == job.k_end;
    const int ends_m = ends_k && block->m_end == job.m_end;
    const int ends_n = ends_m && block->n_end == job.n_end;
    kg_int m = ends_m ? job.m : ends_k ? block->m_end : block->m;
    kg_int n = ends_n ? job.n : ends_m ? block->n_end : block->n;
    kg_int x = is_a ? m : n, end = least(x + length, is_a ? job.m_end : job.n_end);
    job.batch += ends_n;
    return SCOPED(plan_fetch)(args, job, is_a, x, ends_n && JOBS == 1 ? x : end,
                              ends_k ? job.k : block->k + block->depth, tiles);
}

/* The strip that goes by after the one that ends at `x`. */
INLINE struct fetch SCOPED(plan_next_strip)(ARGS, struct job job,
                                            const struct SCOPED(block) * block, kg_int x,
                                            kg_int tiles) {
    const kg_int length = KEEP_A ? VECTORS * LANES : STRIP_ROWS;
    const kg_int end = KEEP_A ? block->n_end : block->m_end;
    if (x == end)
        return SCOPED(plan_next_block)(args, job, block, !KEEP_A, length, tiles);
    return SCOPED(plan_fetch)(args, job, !KEEP_A, x, least(x + length, end), block->k, tiles);
}

/* With PACK_B_IN_TILE the first tile to use a panel packs it, which hides the copying behind the
 * multiplying. Returns whether that has run the tile too. */
INLINE int SCOPED(pack_in_tile)(ARGS, const struct SCOPED(block) * block,
                                struct SCOPED(tile) * tile) {
#if PACK_B_IN_TILE
    if (tile->m > block->m)
        return 0;
    ALIGNED struct RIGHT(line) lines[MAX_LINES];
    int is_whole = tile->rows == ROWS && tile->columns == VECTORS * LANES;
    tile->lines = lines;
    tile->line_count =
        is_whole ? RIGHT(plan_lines)(args, tile->batch, tile->n, block->k, block->depth, lines) : 0;
    if (tile->line_count) {
        SCOPED(packing_tile)(args, tile);
        return 1;
    }
    RIGHT(pack)
    (args, tile->batch, tile->n, tile->columns, block->k, block->depth, (float *)tile->b);
#endif
    return 0;
}

/* The tiles of rows [m, m_end) and columns [n, n_end), row after row. */
INLINE void SCOPED(run_strip)(ARGS, const struct SCOPED(block) * block, struct SCOPED(tile) * tile,
                              const char *a, const char *b, kg_int m, kg_int m_end, kg_int n,
                              kg_int n_end, struct fetch next_strip, struct fetch *next_block) {
    vf32 *sums = tile->sums;
    for (kg_int i = m; i < m_end; i += ROWS, a += A_TILE_BYTES) {
        const char *panel = b;
        for (kg_int j = n; j < n_end; j += VECTORS * LANES, panel += B_TILE_BYTES) {
            tile->a = a;
            tile->b = panel;
            tile->m = i;
            tile->n = j;
            tile->rows = least(ROWS, m_end - i);
            tile->columns = least(VECTORS * LANES, n_end - j);
            if (KEEP_A ? FETCH_B : FETCH_A)
                fetch_some(&next_strip);
            if (KEEP_A ? FETCH_A : FETCH_B)
                fetch_some(next_block);
            if (!SCOPED(pack_in_tile)(args, block, tile))
                SCOPED(any_tile)(args, tile);
            if (!ONE_BLOCK_OF_K)
                tile->sums = sums += ROWS * VECTORS;
        }
    }
}

INLINE void SCOPED(run_block)(ARGS, struct job job, const struct SCOPED(block) * block) {
    struct SCOPED(tile) tile;
    tile.sums = (vf32 *)(block->scratch + SUMS);
    tile.batch = job.batch;
    tile.slice = job.slice;
    tile.steps = CEIL_DIV(block->depth, GROUP);
    tile.is_first = block->k == job.k;
    tile.is_last = block->k + block->depth == job.k_end;
    kg_int down = CEIL_DIV(block->m_end - block->m, ROWS);
    kg_int across = CEIL_DIV(block->n_end - block->n, VECTORS * LANES);
    struct fetch next_block = {0}, next = {0};
    if (KEEP_A ? FETCH_A : FETCH_B)
        next_block = SCOPED(plan_next_block)(args, job, block, KEEP_A, KEEP_A ? BLOCK_M : BLOCK_N,
                                             down * across);
    const kg_int n_end = TAIL && !TAIL_AT ? 0 : block->n_end;
#if TAIL
    const vf32 *tail = block->n_end == N_SIZE
                           ? SCOPED(fold_b)(args, job.batch, block->scratch, block->k, block->depth)
                           : 0;
#define RUN_TAIL(first, end)    \
    if (block->n_end == N_SIZE) \
        SCOPED(run_tail)        \
    (args, &tile, a, tail, first, end, (vf32 *)(block->scratch + TAIL_SUMS) + (first - block->m))
#else
#define RUN_TAIL(first, end)
#endif
#if KEEP_A
    const char *a = SCOPED(ready_a)(args, job.batch, block, block->m, block->m_end - block->m);
    for (kg_int n = block->n; n < n_end; n += VECTORS * LANES) {
        kg_int end = least(n + VECTORS * LANES, block->n_end);
        const char *b = SCOPED(ready_b)(args, job.batch, block, n, end - n);
        if (FETCH_B)
            next = SCOPED(plan_next_strip)(args, job, block, end, down);
        SCOPED(run_strip)
        (args, block, &tile, a, b, block->m, block->m_end, n, end, next, &next_block);
    }
    RUN_TAIL(block->m, block->m_end);
#else
    const char *b = SCOPED(ready_b)(args, job.batch, block, block->n, n_end - block->n);
    for (kg_int m = block->m; m < block->m_end; m += STRIP_ROWS) {
        kg_int end = least(m + STRIP_ROWS, block->m_end);
        const char *a = SCOPED(ready_a)(args, job.batch, block, m, end - m);
        if (FETCH_A)
            next = SCOPED(plan_next_strip)(args, job, block, end, CEIL_DIV(end - m, ROWS) * across);
        SCOPED(run_strip)
        (args, block, &tile, a, b, m, end, block->n, n_end, next, &next_block);
        RUN_TAIL(m, end);
    }
#endif
#undef RUN_TAIL
}

INLINE void SCOPED(run_job)(ARGS, struct job job, int part) {
    struct SCOPED(block) block;
    block.scratch = (char *)args->workspace + SCRATCH + part * SCRATCH_BYTES;
#if INDIRECT
    __builtin_memset(block.scratch, 0, 4 * SEGMENT);
#endif
    for (block.n = job.n; block.n < job.n_end; block.n += BLOCK_N) {
        block.n_end = least(block.n + BLOCK_N, job.n_end);
        for (block.m = job.m; block.m < job.m_end; block.m += BLOCK_M) {
            block.m_end = least(block.m + BLOCK_M, job.m_end);
            for (block.k = job.k; block.k < job.k_end; block.k += BLOCK_K) {
                block.depth = least(BLOCK_K, job.k_end - block.k);
                SCOPED(run_block)(args, job, &block);
            }
        }
    }
}
