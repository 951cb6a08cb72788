/* One operand's way into a stage, and out of it to wgmma; this text appears once for a and once for
 * b. Along k, a stage has one swizzled line for each row. Along the rows it has panels side by
 * side, each with one line for each k. */
struct OP(operand) {
    static constexpr int PANEL_ROWS = OP(ALONG_K) ? TILE_ROWS : OP(SWIZZLE) / SIZE;
    static constexpr int PANELS = TILE_ROWS / PANEL_ROWS, PANEL_BYTES = PANEL_ROWS * BOX_BYTES;

    /* `start` is that of the first row, and a step is one wgmma along k. */
    static KG_INLINE unsigned long long describe(unsigned start, int step) {
        return kg_describe<OP(SWIZZLE)>(start, OP(ALONG_K) ? 16 : PANEL_BYTES) +
               step * (OP(ALONG_K) ? 2 : OP(SWIZZLE));
    }

#if OP(MAPPED)
    kg_int batch;
    int row;

    KG_INLINE void locate(kg_int tile_batch, kg_int first_row) {
        batch = tile_batch, row = first_row;
    }

    KG_INLINE void fetch(const struct arguments *args, const kg_tensor_maps &maps, kg_int k,
                         char *to, unsigned full) const {
        if (GATHERS && kg_thread() != 0)
            return;
        KG_UNROLL
        for (int panel = 0; panel < PANELS; panel++)
            kg_tma_load(kg_local(to) + panel * PANEL_BYTES, &maps.at[OP(MAP)], full,
                        OP(ALONG_K) ? k : row + panel * PANEL_ROWS,
                        OP(ALONG_K) ? row : k OP(OUTER)(batch));
    }
#else
    /* Eight threads take a line, so the group takes sixteen lines at a time. */
    static constexpr int VECTOR = 16 / SIZE, PASS_BYTES = 16 * BOX_BYTES;
    static constexpr int OWN_ROWS = OP(ALONG_K) ? TILE_ROWS / 16 : PANELS;
    static constexpr int OWN_KS = OP(ALONG_K) ? 1 : TILE_K / 16;

    kg_int offsets[OWN_ROWS], bounds[OWN_ROWS][3];
    unsigned present; /* one bit for each row */

    KG_INLINE void locate(kg_int batch, kg_int first_row) {
        int line = kg_thread() / 8, along = kg_thread() % 8 * VECTOR;
        present = 0;
        KG_UNROLL
        for (int at = 0; at < OWN_ROWS; at++) {
            kg_int row = first_row + (OP(ALONG_K) ? line + 16 * at : along + PANEL_ROWS * at);
            present |= (ROWS(LEFT)(row) > 0) << at;
            offsets[at] = OP(BASE) + OP(BATCH)(batch) + OP_ROW(, row);
            bounds[at][0] = OP(BOUND0_BASE) + OP(BOUND0_BATCH)(batch) + OP_ROW(BOUND0_, row);
            bounds[at][1] = OP(BOUND1_BASE) + OP(BOUND1_BATCH)(batch) + OP_ROW(BOUND1_, row);
            bounds[at][2] = OP(BOUND2_BASE) + OP(BOUND2_BATCH)(batch) + OP_ROW(BOUND2_, row);
        }
    }

    KG_INLINE void fetch(const struct arguments *args, const kg_tensor_maps &, kg_int first_k,
                         char *to, unsigned) const {
        const kg_int limits[] = {OP(BOUND0_LIMIT), OP(BOUND1_LIMIT), OP(BOUND2_LIMIT)};
        int line = kg_thread() / 8, chunk = kg_thread() % 8;
        to += line * BOX_BYTES + (chunk ^ line % 8) * 16;
        KG_UNROLL
        for (int pass = 0; pass < OWN_KS; pass++) {
            kg_int k = first_k + (OP(ALONG_K) ? chunk * VECTOR : line + 16 * pass);
            const kg_int moved[] = {OP(BOUND0_K)(k), OP(BOUND1_K)(k), OP(BOUND2_K)(k)};
            auto from = (const kg_chunk<SIZE> *)OP(POINTER) + OP(K)(k);
            KG_UNROLL
            for (int at = 0; at < OWN_ROWS; at++) {
                bool valid = k < K_SIZE && present >> at & 1;
                KG_UNROLL
                for (int bound = 0; bound < OP(BOUNDS); bound++)
                    valid &= kg_within(bounds[at][bound] + moved[bound], limits[bound]);
                kg_copy<16>(valid, from + offsets[at], to + (at * OWN_KS + pass) * PASS_BYTES);
            }
        }
    }
#endif
};
