/* Takes filters to their points, and the sums of a patch back to its outputs. */
TRANSFORM(filter_points, FILTER, TAPS_ACROSS, POINTS_DOWN, POINTS_ACROSS)
TRANSFORM(outputs_of, OUTPUT, SUMS_ACROSS, 2, 2)

/* Fills [point][channel][COLUMNS] for the filters from `n` and the channels from `k`. */
NOINLINE void transform_filter(ARGS, kg_int group, kg_int n, kg_int k, int pass, float *points) {
    ALIGNED vf32 staged[TAPS * LANES];
    const kg_int tap_step = TAPS_OUTERMOST ? LANES * LANES : LANES, point = FILTER_POINT;
    kg_int depth = least(BLOCK_K, K_SIZE - k);
    ROLLED for (int v = 0; v < VECTORS && n + v * LANES < N_SIZE; v++) {
        ROLLED for (kg_int c = 0; c < depth; c += LANES) {
            int count = least(LANES, depth - c);
            ROLLED for (int tap = 0; tap < (TAPS_OUTERMOST ? TAPS : 1); tap++) {
                RIGHT(pack)
                (args, group, n + v * LANES, LANES,
                 TAPS_OUTERMOST ? tap * K_SIZE + k + c : TAPS * (k + c),
                 TAPS_OUTERMOST ? count : TAPS * count, (float *)(staged + tap * LANES));
            }
            ROLLED for (int i = 0; i < count; i++) {
                const float *taps = (float *)&staged[TAPS_OUTERMOST ? i : i * TAPS];
                float *to = points + (c + i) * COLUMNS + v * LANES;
                if (LIKELY(pass == BY_POINTS))
                    filter_points(taps, TAPS_ACROSS * tap_step, tap_step, to, point);
                else
                    copy_taps(taps, TAPS_ACROSS * tap_step, tap_step, to, point, 1);
            }
        }
    }
}

/* Stores `count` pixels of one row, for a vector of filters from `n` less its first `skip`. */
INLINE void store_pixels(ARGS, kg_int group, const vf32 *pixels, int count, kg_int pixel, kg_int n,
                         int skip) {
#if PIXELS_IN_LINE
    ALIGNED vf32 rows[LANES + 1];
    ROLLED for (int done = 0; done < count; done += LANES) {
        store_transposed((float *)rows, LANES, pixels + done);
        RESULT(finish)
        (args, (float *)(rows + skip), LANES, group, n + skip, LANES - skip, pixel + done,
         least(LANES, count - done));
    }
#else
    RESULT(finish)
    (args, (const float *)pixels + skip, LANES, group, pixel, count, n + skip, LANES - skip);
#endif
}

/* From [sum][patch][COLUMNS]. The last vector of filters was moved back to end with them. Returns
 * whether the outputs were finite. Filters before `n` are left to their own panel, whose thread may
 * round them otherwise. */
NOINLINE int transform_output(ARGS, kg_int group, kg_int first, kg_int end, kg_int n, int is_plain,
                              const float *points) {
    ALIGNED vf32 pixels[2][STAGED_PIXELS + 1];
    vf32 total = {0};
    ROLLED for (int v = 0; v < VECTORS && n + v * LANES < N_SIZE; v++) {
        const kg_int start = least(n + v * LANES, N_SIZE - LANES);
        ROLLED for (kg_int patch = first; patch < end;) {
            struct stretch s = stretch_at(args, patch, end, STAGED_PIXELS / 2);
            const float *from = points + (patch - first) * COLUMNS + v * LANES;
            ROLLED for (int i = 0; i < s.count; i++, from += COLUMNS) {
                vf32 outputs[OUTPUTS];
                if (LIKELY(!is_plain))
                    outputs_of(from, SUMS_ACROSS * SUMS_POINT, SUMS_POINT, (float *)outputs, LANES);
                else
                    UNROLLED for (int j = 0; j < OUTPUTS; j++) outputs[j] =
                        *(const vf32 *)(from + j * SUMS_POINT);
                UNROLLED for (int j = 0; j < OUTPUTS; j++) pixels[j / 2][2 * i + j % 2] =
                    outputs[j];
                total += (outputs[0] + outputs[1]) + (outputs[2] + outputs[3]);
            }
            ROLLED for (int y = 0; y < least(2, HEIGHT - 2 * s.row); y++) {
                store_pixels(args, group, pixels[y], least(2 * s.count, WIDTH - 2 * s.column),
                             (s.image * HEIGHT + 2 * s.row + y) * WIDTH + 2 * s.column, start,
                             N_SIZE % LANES ? most(n - start, 0) : 0);
            }
            patch += s.count;
        }
    }
    return is_finite(total);
}
