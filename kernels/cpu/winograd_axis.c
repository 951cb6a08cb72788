#include "kernels/cpu/winograd_axis.h"

#include "core/util.h"

enum { LONGEST_PIECE = 3, MOST = 2 * KG_MAX_WINDOW };

/* A point of a piece: its weights on the piece's pixels and taps, and in the two outputs. */
typedef struct {
    float pixels[LONGEST_PIECE + 1], taps[LONGEST_PIECE], outputs[2];
} point;

/* By the piece's taps, less one. */
static const point pieces[LONGEST_PIECE][LONGEST_PIECE + 1] = {
    {{{1, 0}, {1}, {1, 0}}, {{0, -1}, {1}, {0, -1}}},
    {{{1, -1, 0}, {1, 0}, {1, 0}}, {{0, 1, 0}, {1, 1}, {1, 1}}, {{0, 1, -1}, {0, 1}, {0, -1}}},
    {{{1, 0, -1, 0}, {1, 0, 0}, {1, 0}},
     {{0, 1, 1, 0}, {0.5F, 0.5F, 0.5F}, {1, 1}},
     {{0, -1, 1, 0}, {0.5F, -0.5F, 0.5F}, {1, -1}},
     {{0, 1, 0, -1}, {0, 0, 1}, {0, -1}}},
};

typedef struct {
    int rows, columns;
    float weights[MOST][KG_MAX_WINDOW];
} matrix;

/* The taps of the piece that begins at `first`; 0 where none does. */
static int piece_at(const kg_winograd_axis *axis, int first) {
    if (first / axis->stride % LONGEST_PIECE != 0)
        return 0;
    return (int)kg_min(kg_ceil_div(axis->taps - first, axis->stride), LONGEST_PIECE);
}

kg_winograd_axis kg_winograd_axis_of(int taps, int stride) {
    kg_winograd_axis axis = {.taps = taps, .stride = stride, .window = taps + stride};
    axis.sums = piece_at(&axis, 0) + 1;
    for (int first = 0; first < taps; first++)
        axis.points += piece_at(&axis, first) ? piece_at(&axis, first) + 1 : 0;
    return axis;
}

static void emit_product(kg_source *source, const matrix *m, bool transposed, const char *what,
                         const char *name) {
    kg_source_macro(source, "%s_%s", what, name);
    for (int to = 0; to < (transposed ? m->columns : m->rows); to++) {
        kg_source_print(source, "TO(%d) =", to);
        for (int from = 0; from < (transposed ? m->rows : m->columns); from++) {
            float weight = transposed ? m->weights[from][to] : m->weights[to][from];
            if (weight != 0)
                kg_source_print(source, " %c %sFROM(%d)", weight > 0 ? '+' : '-',
                                weight * weight < 1 ? "0.5f * " : "", from);
        }
        kg_source_append(source, "; ");
    }
    kg_source_append(source, "\n");
}

void kg_emit_winograd_axis(kg_source *source, const kg_winograd_axis *axis, bool turned,
                           const char *name) {
    kg_source_define(source, axis->taps, "TAPS_%s", name);
    kg_source_define(source, 2L * axis->stride, "STEP_%s", name);
    kg_source_define(source, axis->window, "WINDOW_%s", name);
    kg_source_define(source, axis->points, "POINTS_%s", name);
    kg_source_define(source, axis->sums, "SUMS_%s", name);

    matrix input = {axis->points, axis->window, {{0}}}, filter = {axis->points, axis->taps, {{0}}};
    matrix output = {axis->sums, 2, {{0}}};
    kg_source_macro(source, "SUM_OF_%s", name);
    for (int first = 0, row = 0; first < axis->taps; first++) {
        int taps = piece_at(axis, first);
        for (int i = 0; taps > 0 && i <= taps; i++, row++) {
            const point *p = &pieces[taps - 1][i];
            /* Every piece's last point goes into the second output alone. */
            int sum = i == taps ? axis->sums - 1 : i;
            kg_source_print(source, "%d, ", sum);
            for (int j = 0, at = first; j <= taps; j++, at += axis->stride) {
                input.weights[row][at] = p->pixels[j];
                if (j < taps)
                    filter.weights[row][turned ? axis->taps - 1 - at : at] = p->taps[j];
            }
            output.weights[sum][0] = p->outputs[0];
            output.weights[sum][1] = p->outputs[1];
        }
    }
    kg_source_append(source, "\n");
    emit_product(source, &input, false, "INPUT", name);
    emit_product(source, &filter, false, "FILTER", name);
    emit_product(source, &output, true, "OUTPUT", name);
    emit_product(source, &output, false, "GRADIENT", name);
    emit_product(source, &filter, true, "WEIGHTS", name);
}
