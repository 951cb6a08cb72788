/* The plots of `kgen-tune report`, as inline SVG. */
#ifndef KG_TUNER_CLI_REPORT_H
#define KG_TUNER_CLI_REPORT_H

#include "tuner/cli/describe.h"

#include <stdio.h>

/* A timed result. `row` is its number in the table, which the plot links to. */
typedef struct {
    size_t row;
    kg_op op;
    double flops, bytes, time_us;
    kg_phrase label;
} kg_roofline_point;

/* Writes text so that it stays text, in an element or an attribute. */
void kg_html_text(FILE *out, const char *text);

/* Writes nothing where no point does arithmetic. */
void kg_plot_roofline(FILE *out, const kg_roofline_point points[], size_t count);

/* Each trial's speed in the order tried, and the best so far. A time of 0 is a failure. */
void kg_plot_search(FILE *out, const double times_us[], size_t count);

#endif
