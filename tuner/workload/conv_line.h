/* A convolution as a reader finds it, on its way to JSON. */
#ifndef KG_TUNER_WORKLOAD_CONV_LINE_H
#define KG_TUNER_WORKLOAD_CONV_LINE_H

#include "tuner/workload/flags.h"

typedef struct {
    int64_t input, filter, stride, dilation, before, after;
} kg_conv_axis;

typedef struct {
    int64_t batch, groups;
    int64_t in_channels, out_channels; /* over all groups */
    int spatial;
    kg_conv_axis axes[KG_MAX_SPATIAL];
    /* Axes from outermost to innermost: N, C, a group axis G if wanted, and D, H, W or digits.
     * NULL means channels first. */
    const char *input_layout, *filter_layout, *output_layout;
    const char *dtype, *out_dtype; /* the second may be NULL */
    kg_direction direction;
    bool bias;
    const char *activation, *name; /* may be NULL */
} kg_conv_line;

/* The input that one output reads, dilation included. */
int64_t kg_conv_axis_reach(const kg_conv_axis *axis);

/* Sets the trailing padding that gives this many outputs. */
kgen_status kg_conv_axis_fit(kg_conv_axis *axis, int64_t output);

/* The outputs of a transposed convolution along this axis, with `before` cut from both ends. */
int64_t kg_conv_axis_spread(const kg_conv_axis *axis);

/* Makes a transposed convolution's channels and layouts those of the ordinary one whose
 * backward-data pass it is. */
void kg_conv_line_exchange(kg_conv_line *conv);

kgen_status kg_add_conv_line(kg_reader *reader, const kg_conv_line *conv, int64_t count);

/* MIOpenDriver and rocMLIR share their verbs and their short flags. */
kgen_status kg_conv_verb_dtype(const char *verb, const char **dtype);
void kg_conv_line_from_flags(kg_flags *flags, int spatial, kg_conv_line *conv);

#endif
