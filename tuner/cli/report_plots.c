#include "tuner/cli/report.h"

#include <math.h>

enum { WIDTH = 860, HEIGHT = 380, LEFT = 64, RIGHT = 16, TOP = 16, BOTTOM = 48 };
enum { SEARCH_WIDTH = 170, SEARCH_HEIGHT = 40, SEARCH_MARGIN = 3 };

/* Powers of ten, mapped to pixels. */
typedef struct {
    double low, high, from, to;
} axis;

void kg_html_text(FILE *out, const char *text) {
    for (; *text; text++) {
        if (*text == '<' || *text == '>' || *text == '&' || *text == '"' || *text == '\'')
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

static double place(const axis *scale, double value) {
    double share = (log10(value) - scale->low) / (scale->high - scale->low);
    return scale->from + share * (scale->to - scale->from);
}

static void include(axis *scale, double value) {
    scale->low = fmin(scale->low, floor(log10(value) - 0.01));
    scale->high = fmax(scale->high, ceil(log10(value) + 0.01));
}

static void draw_grid(FILE *out, const axis *x, const axis *y) {
    for (int power = (int)x->low; power <= (int)x->high; power++) {
        double at = place(x, pow(10, power));
        fprintf(out, "<path class=grid d='M%.1f %dV%d'/><text x=%.1f y=%d class=middle>%g</text>\n",
                at, TOP, HEIGHT - BOTTOM, at, HEIGHT - BOTTOM + 18, pow(10, power));
    }
    for (int power = (int)y->low; power <= (int)y->high; power++) {
        double at = place(y, pow(10, power));
        fprintf(out, "<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f class=end>%.7g</text>\n",
                LEFT, at, WIDTH - RIGHT, LEFT - 6, at + 4, pow(10, power));
    }
    fprintf(out,
            "<text x=%d y=%d class=middle>FLOP per byte moved</text>"
            "<text transform='translate(12 %d) rotate(-90)' class=middle>GFLOP/s</text>\n",
            (LEFT + WIDTH) / 2, HEIGHT - 8, (HEIGHT - BOTTOM) / 2);
}

static void draw_points(FILE *out, const axis *x, const axis *y, const kg_roofline_point points[],
                        size_t count) {
    for (const kg_roofline_point *point = points; point < points + count; point++) {
        if (point->flops == 0)
            continue;
        double rate = point->flops / point->time_us / 1e3;
        fprintf(out, "<a href='#r%zu'><circle class=%s cx=%.1f cy=%.1f r=5><title>", point->row,
                kg_op_names[point->op], place(x, point->flops / point->bytes), place(y, rate));
        kg_html_text(out, point->label.text);
        fprintf(out, ": %.1f GFLOP/s</title></circle></a>\n", rate);
    }
}

/* A database knows a device only by name, so the roof is the best that its results have reached. */
void kg_plot_roofline(FILE *out, const kg_roofline_point points[], size_t count) {
    axis x = {INFINITY, -INFINITY, LEFT, WIDTH - RIGHT};
    axis y = {INFINITY, -INFINITY, HEIGHT - BOTTOM, TOP};
    double peak = 0, bandwidth = 0;
    for (const kg_roofline_point *point = points; point < points + count; point++) {
        double rate = point->flops / point->time_us / 1e3;
        peak = fmax(peak, rate);
        bandwidth = fmax(bandwidth, point->bytes / point->time_us / 1e3);
        if (rate > 0) {
            include(&x, point->flops / point->bytes);
            include(&y, rate);
        }
    }
    if (!isfinite(x.high - x.low) || !isfinite(y.high - y.low) || !isfinite(bandwidth))
        return;
    double ridge = peak / bandwidth;
    include(&x, ridge);
    double start = fmax(pow(10, x.low), pow(10, y.low) / bandwidth);

    fprintf(out, "<figure><svg viewBox='0 0 %d %d' role=img aria-label='Roofline plot'>\n", WIDTH,
            HEIGHT);
    draw_grid(out, &x, &y);
    fprintf(out, "<path class=roof d='M%.1f %.1fL%.1f %.1fH%d'/>\n", place(&x, start),
            place(&y, start * bandwidth), place(&x, ridge), place(&y, peak), WIDTH - RIGHT);
    draw_points(out, &x, &y, points, count);
    fprintf(out,
            "</svg><figcaption>Roofline: <b class=gemm>&#9679;</b> GEMM, <b class=conv>&#9679;</b> "
            "convolution. The roof is the best that these results reach, %.1f GB/s and %.1f "
            "GFLOP/s; the hardware's may be higher.</figcaption></figure>\n",
            bandwidth, peak);
}

void kg_plot_search(FILE *out, const double times_us[], size_t count) {
    double best = INFINITY;
    for (size_t i = 0; i < count; i++)
        best = times_us[i] > 0 ? fmin(best, times_us[i]) : best;
    if (count == 0)
        return;
    double step = (SEARCH_WIDTH - 2.0 * SEARCH_MARGIN) / (double)count;
    double floor_y = SEARCH_HEIGHT - SEARCH_MARGIN, rise = SEARCH_HEIGHT - 2.0 * SEARCH_MARGIN;
    fprintf(out,
            "<svg width=%d height=%d role=img aria-label='Search progress'><path class=trials d='",
            SEARCH_WIDTH, SEARCH_HEIGHT);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "M%.1f %.1fh0", SEARCH_MARGIN + step * (double)i,
                floor_y - (times_us[i] > 0 ? rise * best / times_us[i] : 0));
    fprintf(out, "'/><path class=best d='M%d %.1f", SEARCH_MARGIN, floor_y);
    double so_far = INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (times_us[i] > 0 && times_us[i] < so_far) {
            so_far = times_us[i];
            fprintf(out, "H%.1fV%.1f", SEARCH_MARGIN + step * (double)i,
                    floor_y - rise * best / so_far);
        }
    }
    fprintf(out, "H%d'/></svg>", SEARCH_WIDTH - SEARCH_MARGIN);
}
