/* A register tile: each step of k broadcasts a word of every row of a, and multiplies it by
 * VECTORS vectors of b.
 *
 * Vectors are always whole. Where the columns end inside one, it is moved back to end with them,
 * so there are no masks. Between blocks of k the sums wait in the workspace, tile after tile. */
struct SCOPED(tile) {
    const char *a; /* words, or with INDIRECT the table of where its rows begin */
    const char *b;
    const void *lines; /* where a tile that packs b as it goes reads it */
    vf32 *sums;
    kg_int batch, slice, m, n, steps;
    int rows, columns, line_count, is_first, is_last;
};

/* Where vector `v` begins, from the tile's first column. */
INLINE kg_int SCOPED(column)(ARGS, int v, int columns) {
    return N_SIZE < LANES ? 0 : least(v * LANES, columns - LANES);
}

/* One step of k. */
INLINE void SCOPED(step)(ARGS, vf32 sums[ROWS][VECTORS], const char *const a[ROWS], kg_int k,
                         const vf32 right[VECTORS], int height, int width) {
    UNROLLED for (int r = 0; r < height; r++) {
        const float *word = (const float *)(a[r] + k * A_STEP_BYTES);
#if PRODUCT == BYTE_QUADS && !PACK_A
        vf32 left = (vf32)((vi32)splat(*word) ^ BYTE_OFFSETS);
        UNROLLED for (int v = 0; v < width; v++) sums[r][v] =
            multiply_add(sums[r][v], left, right[v]);
#else
        multiply_row(sums[r], word, right, width);
#endif
    }
}

INLINE void SCOPED(load_b)(ARGS, const char *b, vf32 right[VECTORS], int width, int columns) {
    UNROLLED for (int v = 0; v < width; v++) {
        right[v] = PACK_B ? ((const vf32 *)b)[v]
                          : load(AT(b, SCOPED(column)(args, v, columns), B_TYPE), B_TYPE);
    }
#if PREFETCH
    const int bytes = width * LANES * (PACK_B ? 4 : SIZE_OF(B_TYPE));
    UNROLLED for (int line = 0; line < bytes; line += LINE_BYTES) {
        __builtin_prefetch(b + PREFETCH + line);
    }
#endif
}

/* Only whole tiles are worth the time that unrolling takes to compile. */
INLINE void SCOPED(multiply)(ARGS, vf32 sums[ROWS][VECTORS], const char *const a[ROWS],
                             const char *b, kg_int steps, int height, int width, int columns) {
    vf32 right[VECTORS];
    kg_int k = 0;
    if (steps < 1)
        __builtin_unreachable();
    if (UNROLL > 1 && height == ROWS && width == VECTORS) {
        ROLLED for (; k + UNROLL <= steps; k += UNROLL, b += UNROLL * B_STEP_BYTES) {
            UNROLLED for (int turn = 0; turn < UNROLL; turn++) {
                SCOPED(load_b)(args, b + turn * B_STEP_BYTES, right, width, columns);
                SCOPED(step)(args, sums, a, k + turn, right, height, width);
            }
        }
    }
    ROLLED for (; k < steps; k++, b += B_STEP_BYTES) {
        SCOPED(load_b)(args, b, right, width, columns);
        SCOPED(step)(args, sums, a, k, right, height, width);
    }
}

#if PACK_B_IN_TILE
/* Reads b from the tensor, line by line, and leaves it packed for the tiles below. */
INLINE void SCOPED(multiply_and_pack)(ARGS, vf32 sums[ROWS][VECTORS], const char *const a[ROWS],
                                      const struct SCOPED(tile) * tile) {
    const kg_int period = RIGHT(line_period)(args), bytes = RIGHT(line_bytes)(args);
    const struct RIGHT(line) *line = tile->lines, *end = line + tile->line_count;
    vf32 *panel = (vf32 *)tile->b, right[VECTORS];
    do {
        const char *from = line->from;
        kg_int k = line->first, left = line->count;
        do {
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                if (v * LANES * SIZE_OF(B_TYPE) % LINE_BYTES == 0)
                    __builtin_prefetch(AT(from, v * LANES, B_TYPE) + STEPS_AHEAD * bytes);
                panel[k * VECTORS + v] = right[v] = RIGHT(load_line)(line, from, v);
            }
            SCOPED(step)(args, sums, a, k, right, ROWS, VECTORS);
            k += period;
            from += bytes;
        } while (--left);
    } while (period > 1 && ++line < end);
}
#endif

/* The way out for a tile whose results cannot be stored straight from registers. */
NOINLINE void SCOPED(deliver_tile)(ARGS, const struct SCOPED(tile) * tile, const vf32 *sums) {
    ROLLED for (int v = 0; v * LANES < tile->columns; v++) {
        kg_int repeated = v * LANES - SCOPED(column)(args, v, tile->columns);
        RESULT(deliver)
        (args, (const float *)(sums + v) + repeated, VECTORS * LANES, tile->slice, tile->batch,
         tile->m, tile->rows, tile->n + v * LANES, least(LANES, tile->columns - v * LANES));
    }
}

/* `height` rows and `width` vectors of registers, of which `rows` and `columns` are wanted. */
INLINE void SCOPED(run_tile)(ARGS, const struct SCOPED(tile) * tile, int height, int width,
                             int rows, int columns, int packs) {
    const kg_int batch = tile->batch, m = tile->m, n = tile->n + SCOPED(column)(args, 0, columns);
    const int is_last = ONE_BLOCK_OF_K || tile->is_last;
    if (PREFETCH_OUT && is_last)
        ROLLED for (int r = 0; r < rows; r++) {
            const char *out = RESULT(out)(args, batch, m + r, n);
            UNROLLED for (int line = 0; line < width * LANES * OUT_BYTES; line += LINE_BYTES) {
                __builtin_prefetch(out + line, 1);
            }
        }

    ALIGNED vf32 sums[ROWS][VECTORS], spilled[ROWS * VECTORS + 1];
#define EACH_SUM UNROLLED for (int r = 0; r < height; r++) UNROLLED for (int v = 0; v < width; v++)
    EACH_SUM sums[r][v] = PRODUCT == BYTE_QUADS ? ((const vf32 *)tile->b)[v - VECTORS] : (vf32){0};

    const char *a[ROWS], *b = tile->b;
    const kg_int steps = STEPS ? STEPS : tile->steps;
#if INDIRECT
    const char *const *table = (const char *const *)tile->a;
    if (steps < 1)
        __builtin_unreachable();
    ROLLED for (kg_int k = 0; k < steps; k += SEGMENT / GROUP, table += ROWS) {
        if (SKIPS_PADDING && !table[0])
            continue;
        UNROLLED for (int r = 0; r < height; r++) a[r] = table[r];
        SCOPED(multiply)
        (args, sums, a, b + k * B_STEP_BYTES, SEGMENT / GROUP, height, width, columns);
    }
#else
    UNROLLED for (int r = 0; r < height; r++) a[r] = tile->a + least(r, rows - 1) * A_ROW_BYTES;
    if (!packs)
        SCOPED(multiply)(args, sums, a, b, steps, height, width, columns);
#endif
#if PACK_B_IN_TILE
    if (packs)
        SCOPED(multiply_and_pack)(args, sums, a, tile);
#endif

    if (!ONE_BLOCK_OF_K && !tile->is_first)
        EACH_SUM sums[r][v] = add_sums(sums[r][v], tile->sums[r * VECTORS + v]);
    /* Vectors past the last column fall on the last vector, which is stored after them. */
    if (PUTS && is_last && !(HAS_SUMMAND && columns < width * LANES) &&
        (ALWAYS_PUTS || RESULT(can_put)(args, tile->n, columns))) {
        HOLD_ARGS(args);
        UNROLLED for (int r = 0; r < height; r++) {
            if (r > 0 && r == rows)
                return;
            UNROLLED for (int v = width - 1; v >= 0; v--) {
                kg_int skip = SCOPED(column)(args, v, columns) - SCOPED(column)(args, 0, columns);
                RESULT(put)(args, sums[r][v], batch, m + r, n, skip);
            }
        }
        return;
    }
    vf32 *later = is_last ? spilled : tile->sums;
    EACH_SUM later[r * VECTORS + v] = sums[r][v];
#undef EACH_SUM
    if (!ALWAYS_PUTS && is_last)
        SCOPED(deliver_tile)(args, tile, spilled);
}

/* Edges have smaller tiles of their own. With EXACT_EDGES they do no work that is not wanted. */
#define TILE_OF(linkage, name, height, breadth)                                                \
    linkage void SCOPED(name)(ARGS, const struct SCOPED(tile) * tile) {                        \
        SCOPED(run_tile)                                                                       \
        (args, tile, height, (breadth + LANES - 1) / LANES, EXACT_EDGES ? height : tile->rows, \
         EXACT_EDGES ? breadth : tile->columns, 0);                                            \
    }
#if STEPS && STEPS <= 32
TILE_OF(INLINE, whole_tile, ROWS, VECTORS *LANES)
#else
TILE_OF(NOINLINE, whole_tile, ROWS, VECTORS *LANES)
#endif
TILE_OF(NOINLINE, bottom_tile, EDGE_ROWS, VECTORS *LANES)
TILE_OF(NOINLINE, right_tile, ROWS, EDGE_COLUMNS)
TILE_OF(NOINLINE, corner_tile, EDGE_ROWS, EDGE_COLUMNS)
#undef TILE_OF

#if PACK_B_IN_TILE
NOINLINE void SCOPED(packing_tile)(ARGS, const struct SCOPED(tile) * tile) {
    SCOPED(run_tile)(args, tile, ROWS, VECTORS, ROWS, VECTORS * LANES, 1);
}
#endif

INLINE void SCOPED(any_tile)(ARGS, const struct SCOPED(tile) * tile) {
    int is_bottom = tile->rows <= EDGE_ROWS || (EXACT_EDGES && M_SIZE < ROWS);
    int is_right = tile->columns <= EDGE_COLUMNS || (EXACT_EDGES && N_SIZE < VECTORS * LANES);
    /* The constants come first, so that tiles which are never run are not compiled. */
    if (EXACT_EDGES && EDGE_ROWS && EDGE_COLUMNS && is_bottom && is_right)
        SCOPED(corner_tile)(args, tile);
    else if (EDGE_ROWS && is_bottom)
        SCOPED(bottom_tile)(args, tile);
    else if (EDGE_COLUMNS && is_right)
        SCOPED(right_tile)(args, tile);
    else
        SCOPED(whole_tile)(args, tile);
}
