/* What the Winograd solvers share; see winograd_axis.h. A patch gives 2x2 outputs, and lanes lie
 * along the channels. */
#define TAPS (TAPS_DOWN * TAPS_ACROSS)
#define POINTS (POINTS_DOWN * POINTS_ACROSS)
#define SUMS (SUMS_DOWN * SUMS_ACROSS)
#define COLUMNS (VECTORS * LANES)

/* The transforms take differences, which turn an infinity into NaN, and sums that may overflow. So
 * a block whose results are not all finite is done again by plain sums: in a pass for each output
 * of a patch, with the taps for points. */
#define BY_POINTS (-1)
#define OUTPUTS 4

INLINE int is_finite(vf32 values) {
    vi32 strays = values - values != 0;
    ROLLED for (int lane = 0; lane < LANES; lane++) {
        if (strays[lane])
            return 0;
    }
    return 1;
}

/* A plain pass's transform, which leaves the vectors as they are, or else makes them 0. */
NOINLINE void copy_taps(const float *matrix, kg_int row_step, kg_int column_step, float *result,
                        kg_int step, int counts) {
    ROLLED for (int tap = 0; tap < TAPS; tap++) {
        const float *from = matrix + tap / TAPS_ACROSS * row_step + tap % TAPS_ACROSS * column_step;
        *(vi32 *)(result + tap * step) = *(const vi32 *)from & -counts;
    }
}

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

/* In the input, as whole patches cover it. */
#define COVERED_WIDTH (STEP_ACROSS * (PATCH_COLUMNS - 1) + WINDOW_ACROSS)
#define COVERED_HEIGHT (STEP_DOWN * (PATCH_ROWS - 1) + WINDOW_DOWN)

INLINE kg_int first_pixel(ARGS, struct stretch s) {
    return (s.image * COVERED_HEIGHT + STEP_DOWN * s.row) * COVERED_WIDTH + STEP_ACROSS * s.column;
}

/* Defines a transform of a matrix of vectors: down each column, and then across each row. Those of
 * the result lie `step` words apart, row after row. */
#define FROM(i) (*(const vf32 *)(from + (i)*from_step))
#define TO(i) (*(vf32 *)(to + (i)*to_step))
#define TRANSFORM(name, what, breadth, new_height, new_breadth)                               \
    INLINE void name(const float *matrix, kg_int row_step, kg_int column_step, float *result, \
                     kg_int step) {                                                           \
        vf32 halfway[new_height][breadth];                                                    \
        UNROLLED for (int x = 0; x < breadth; x++) {                                          \
            const float *from = matrix + x * column_step;                                     \
            float *to = (float *)&halfway[0][x];                                              \
            const kg_int from_step = row_step, to_step = breadth * LANES;                     \
            what##_DOWN                                                                       \
        }                                                                                     \
        UNROLLED for (int y = 0; y < new_height; y++) {                                       \
            const float *from = (const float *)halfway[y];                                    \
            float *to = result + y * new_breadth * step;                                      \
            const kg_int from_step = LANES, to_step = step;                                   \
            what##_ACROSS                                                                     \
        }                                                                                     \
    }

TRANSFORM(input_points, INPUT, WINDOW_ACROSS, POINTS_DOWN, POINTS_ACROSS)

/* Fills [point][patch][channel] for the patches from `first` to `end`, and `channels` from `from`.
 */
NOINLINE void transform_input(ARGS, kg_int group, kg_int first, kg_int end, kg_int from,
                              kg_int channels, int pass, float *points) {
    ALIGNED float staged[WINDOW_DOWN][STAGED_PIXELS][STAGED_CHANNELS];
    const int overlap = WINDOW_ACROSS - STEP_ACROSS;
    const kg_int pitch = INPUT_PITCH, point = INPUT_POINT;
    ROLLED for (kg_int k = 0; k < channels; k += STAGED_CHANNELS) {
        kg_int depth = least(STAGED_CHANNELS, channels - k);
        ROLLED for (kg_int patch = first; patch < end;) {
            struct stretch s =
                stretch_at(args, patch, end, (STAGED_PIXELS - overlap) / STEP_ACROSS);
            kg_int pixel = first_pixel(args, s);
            ROLLED for (int y = 0; y < WINDOW_DOWN; y++) {
                LEFT(pack)
                (args, group, pixel + y * COVERED_WIDTH, STEP_ACROSS * s.count + overlap, from + k,
                 depth, staged[y][0]);
            }
            ROLLED for (int i = 0; i < s.count; i++, patch++) {
                ROLLED for (int c = 0; c < depth; c += LANES) {
                    const int row_step = STAGED_PIXELS * STAGED_CHANNELS, y = pass / 2,
                              x = pass % 2;
                    float *to = points + (patch - first) * pitch + k + c;
                    if (LIKELY(pass == BY_POINTS))
                        input_points(staged[0][STEP_ACROSS * i] + c, row_step, STAGED_CHANNELS, to,
                                     point);
                    else
                        copy_taps(staged[STEP_DOWN / 2 * y][STEP_ACROSS / 2 * (2 * i + x)] + c,
                                  row_step, STAGED_CHANNELS, to, point,
                                  2 * s.row + y < HEIGHT && 2 * (s.column + i) + x < WIDTH);
                }
            }
        }
    }
}

/* The sum that a point goes into, and whether no earlier point does. */
INLINE int sum_of(int point) {
    static const char down[] = {SUM_OF_DOWN}, across[] = {SUM_OF_ACROSS};
    return POINTS == SUMS
               ? point
               : down[point / POINTS_ACROSS] * SUMS_ACROSS + across[point % POINTS_ACROSS];
}

INLINE int begins_sum(int point) {
    return POINTS == SUMS ||
           (point / POINTS_ACROSS < SUMS_DOWN && point % POINTS_ACROSS < SUMS_ACROSS);
}

/* One point of a block, for a panel of b. A word of a is `row_step` from the next row's, and
 * `a_step` from the next along k. Rows and columns past the end hold junk that nothing reads. */
INLINE void multiply_panel(const float *a, kg_int row_step, kg_int a_step, const float *b,
                           kg_int b_step, vf32 *to, kg_int rows, kg_int steps, int is_first,
                           struct fetch *next) {
#define EACH_SUM UNROLLED for (int r = 0; r < ROWS; r++) UNROLLED for (int v = 0; v < VECTORS; v++)
    ROLLED for (; rows > 0; rows -= ROWS, a += ROWS * row_step, to += ROWS * VECTORS) {
        vf32 sums[ROWS][VECTORS];
        fetch_some(next);
        EACH_SUM sums[r][v] = (vf32){0};
        kg_int k = 0;
        do {
            vf32 right[VECTORS];
            UNROLLED for (int v = 0; v < VECTORS; v++) right[v] =
                ((const vf32 *)(b + k * b_step))[v];
            UNROLLED for (int r = 0; r < ROWS; r++) {
                multiply_row(sums[r], a + r * row_step + k * a_step, right, VECTORS);
            }
        } while (++k < steps);
        if (!is_first)
            EACH_SUM sums[r][v] += to[r * VECTORS + v];
        EACH_SUM to[r * VECTORS + v] = sums[r][v];
    }
#undef EACH_SUM
}
