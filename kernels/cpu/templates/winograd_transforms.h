/* Takes 4x4 patches of the input and 3x3 filters to 16 points each, at which a convolution is a
 * product, and takes the sums at those points back to 2x2 outputs. Lanes lie along the channels.
 * The only factor is a half, so small integers stay exact. */
#define POINTS 16
#define COLUMNS (VECTORS * LANES)

/* Neighbouring patches of one row of one image. */
struct stretch {
    kg_int image, row, column;
    int count;
};

INLINE struct stretch stretch_at(ARGS, kg_int patch, kg_int end, int most_patches) {
    kg_int row = KG_DIV(patch, PATCH_COLUMNS), column = KG_MOD(patch, PATCH_COLUMNS);
    return (struct stretch){KG_DIV(row, PATCH_ROWS), KG_MOD(row, PATCH_ROWS), column,
                            least(least(end - patch, PATCH_COLUMNS - column), most_patches)};
}

INLINE void input_points(vf32 a, vf32 b, vf32 c, vf32 d, float *to, kg_int stride) {
    *(vf32 *)to = a - c;
    *(vf32 *)(to + stride) = b + c;
    *(vf32 *)(to + 2 * stride) = c - b;
    *(vf32 *)(to + 3 * stride) = b - d;
}

/* Neighbours share two columns, which are taken down the rows once. */
INLINE void transform_patches(ARGS, const float *staged, int count, float *to) {
    const int row = STAGED_PIXELS * STAGED_CHANNELS;
    vf32 down[4][4];
#define TAKE_COLUMN(x)                                                                 \
    input_points(*(const vf32 *)staged, *(const vf32 *)(staged + row),                 \
                 *(const vf32 *)(staged + 2 * row), *(const vf32 *)(staged + 3 * row), \
                 (float *)down[x], LANES);                                             \
    staged += STAGED_CHANNELS
    TAKE_COLUMN(2);
    TAKE_COLUMN(3);
    ROLLED for (; count > 0; count--, to += INPUT_PITCH) {
        UNROLLED for (int y = 0; y < 4; y++) {
            down[0][y] = down[2][y];
            down[1][y] = down[3][y];
        }
        TAKE_COLUMN(2);
        TAKE_COLUMN(3);
        UNROLLED for (int y = 0; y < 4; y++) {
            input_points(down[0][y], down[1][y], down[2][y], down[3][y], to + 4 * y * INPUT_POINT,
                         INPUT_POINT);
        }
    }
#undef TAKE_COLUMN
}

/* Fills [point][patch][channel] for the patches from `first` to `end`. */
NOINLINE void transform_input(ARGS, kg_int group, kg_int first, kg_int end, float *points) {
    ALIGNED float staged[4][STAGED_PIXELS][STAGED_CHANNELS];
    const kg_int width = 2 * PATCH_COLUMNS + 2, height = 2 * PATCH_ROWS + 2;
    ROLLED for (kg_int k = 0; k < K_SIZE; k += STAGED_CHANNELS) {
        kg_int depth = least(STAGED_CHANNELS, K_SIZE - k);
        ROLLED for (kg_int patch = first; patch < end;) {
            struct stretch s = stretch_at(args, patch, end, STAGED_PIXELS / 2 - 1);
            kg_int pixel = (s.image * height + 2 * s.row) * width + 2 * s.column;
            ROLLED for (int y = 0; y < 4; y++) {
                LEFT(pack)(args, group, pixel + y * width, 2 * s.count + 2, k, depth, staged[y][0]);
            }
            ROLLED for (int c = 0; c < depth; c += LANES) {
                transform_patches(args, staged[0][0] + c, s.count,
                                  points + (patch - first) * INPUT_PITCH + k + c);
            }
            patch += s.count;
        }
    }
}

INLINE void filter_points(vf32 a, vf32 b, vf32 c, float *to, kg_int stride) {
    vf32 ends = 0.5f * a + 0.5f * c;
    *(vf32 *)to = a;
    *(vf32 *)(to + stride) = ends + 0.5f * b;
    *(vf32 *)(to + 2 * stride) = ends - 0.5f * b;
    *(vf32 *)(to + 3 * stride) = c;
}

/* Fills [point][channel][COLUMNS] for the filters from `n` and the channels from `k`. */
NOINLINE void transform_filter(ARGS, kg_int group, kg_int n, kg_int k, float *points) {
    ALIGNED vf32 staged[9 * LANES];
    kg_int depth = least(BLOCK_K, K_SIZE - k);
    ROLLED for (int v = 0; v < VECTORS && n + v * LANES < N_SIZE; v++) {
        ROLLED for (kg_int c = 0; c < depth; c += LANES) {
            int count = least(LANES, depth - c);
            ROLLED for (int tap = 0; tap < (TAPS_OUTERMOST ? 9 : 1); tap++) {
                RIGHT(pack)
                (args, group, n + v * LANES, LANES,
                 TAPS_OUTERMOST ? tap * K_SIZE + k + c : 9 * (k + c),
                 TAPS_OUTERMOST ? count : 9 * count, (float *)(staged + tap * LANES));
            }
#define TAP(t) \
    staged[(TURNED ? 8 - (t) : (t)) * (TAPS_OUTERMOST ? LANES : 1) + i * (TAPS_OUTERMOST ? 1 : 9)]
            ROLLED for (int i = 0; i < count; i++) {
                vf32 down[3][4];
                float *to = points + (c + i) * COLUMNS + v * LANES;
                UNROLLED for (int x = 0; x < 3; x++) {
                    filter_points(TAP(x), TAP(3 + x), TAP(6 + x), (float *)down[x], LANES);
                }
                UNROLLED for (int y = 0; y < 4; y++) {
                    filter_points(down[0][y], down[1][y], down[2][y], to + 4 * y * FILTER_POINT,
                                  FILTER_POINT);
                }
            }
#undef TAP
        }
    }
}

INLINE void outputs_of(const float *from, kg_int stride, vf32 *first, vf32 *second) {
    vf32 b = *(const vf32 *)(from + stride), c = *(const vf32 *)(from + 2 * stride);
    *first = *(const vf32 *)from + (b + c);
    *second = (b - c) - *(const vf32 *)(from + 3 * stride);
}

/* Stores `count` pixels of one row, for a vector of filters from `n`. */
INLINE void store_pixels(ARGS, kg_int group, const vf32 *pixels, int count, kg_int pixel,
                         kg_int n) {
#if PIXELS_IN_LINE
    ALIGNED vf32 rows[LANES + 1];
    ROLLED for (int done = 0; done < count; done += LANES) {
        store_transposed((float *)rows, LANES, pixels + done);
        RESULT(finish)
        (args, (float *)rows, LANES, group, n, LANES, pixel + done, least(LANES, count - done));
    }
#else
    RESULT(finish)(args, (const float *)pixels, LANES, group, pixel, count, n, LANES);
#endif
}

/* From [point][patch][COLUMNS]. The last vector of filters was moved back to end with them. */
NOINLINE void transform_output(ARGS, kg_int group, kg_int first, kg_int end, kg_int n,
                               const float *points) {
    ALIGNED vf32 pixels[2][STAGED_PIXELS];
    ROLLED for (int v = 0; v < VECTORS && n + v * LANES < N_SIZE; v++) {
        ROLLED for (kg_int patch = first; patch < end;) {
            struct stretch s = stretch_at(args, patch, end, STAGED_PIXELS / 2);
            const float *from = points + (patch - first) * COLUMNS + v * LANES;
            ROLLED for (int i = 0; i < s.count; i++, from += COLUMNS) {
                vf32 across[2][4];
                UNROLLED for (int x = 0; x < 4; x++) {
                    outputs_of(from + x * SUMS_POINT, 4 * SUMS_POINT, &across[0][x], &across[1][x]);
                }
                UNROLLED for (int y = 0; y < 2; y++) {
                    outputs_of((float *)across[y], LANES, &pixels[y][2 * i], &pixels[y][2 * i + 1]);
                }
            }
            ROLLED for (int y = 0; y < least(2, HEIGHT - 2 * s.row); y++) {
                store_pixels(args, group, pixels[y], least(2 * s.count, WIDTH - 2 * s.column),
                             (s.image * HEIGHT + 2 * s.row + y) * WIDTH + 2 * s.column,
                             least(n + v * LANES, N_SIZE - LANES));
            }
            patch += s.count;
        }
    }
}
