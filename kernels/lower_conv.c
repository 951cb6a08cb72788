/* Convolution as implicit GEMM. Groups are the batch, and along each spatial axis
 *
 *     input pixel = output pixel * stride + tap * dilation - pad
 *
 *     direction          m                      n                  k
 *     forward            image, output pixel    filter             channel, tap
 *     backward weights   channel, tap           filter             image, output pixel
 *     backward data      image, step            channel, phase     filter, tap of the phase
 */
#include "kernels/views.h"

#include "core/util.h"

/* The index that each kind of axis belongs to. */
static const struct {
    kg_index image, channel, filter, pixel, tap;
} indices[] = {
    [KG_FORWARD] = {KG_M, KG_K, KG_N, KG_M, KG_K},
    [KG_BACKWARD_DATA] = {KG_M, KG_N, KG_K, KG_M, KG_K},
    [KG_BACKWARD_WEIGHTS] = {KG_K, KG_M, KG_N, KG_K, KG_M},
};

static kg_lowering begin_with_channels(const kg_problem *problem, kg_contraction *contraction) {
    const kg_conv *conv = &problem->conv;
    kg_conv_operands places = kg_conv_operands_of(conv->direction);
    int64_t channels = problem->tensors[places.filter].shape[1];
    int64_t filters = problem->tensors[places.filter].shape[0] / conv->groups;
    int64_t images = problem->tensors[places.input].shape[0];

    kg_lowering lowering = kg_lowering_begin(problem, contraction);
    kg_affine group = kg_new_axis(&lowering, KG_BATCH, conv->groups);
    kg_affine image = kg_new_axis(&lowering, indices[conv->direction].image, images);
    kg_affine channel = kg_new_axis(&lowering, indices[conv->direction].channel, channels);
    kg_affine filter = kg_new_axis(&lowering, indices[conv->direction].filter, filters);
    kg_affine input_channel = kg_combine(group, channels, channel, 1, 0);
    kg_affine output_channel = kg_combine(group, filters, filter, 1, 0);

    kg_map(&lowering, places.input, 0, image);
    kg_map(&lowering, places.input, 1, input_channel);
    kg_map(&lowering, places.filter, 0, output_channel);
    kg_map(&lowering, places.filter, 1, channel);
    kg_map(&lowering, places.output, 0, image);
    kg_map(&lowering, places.output, 1, output_channel);
    kg_map(&lowering, KG_BIAS, 0, conv->direction == KG_FORWARD ? output_channel : input_channel);
    return lowering;
}

/* Forward and backward weights, which both walk the output's pixels. */
static void lower_windows(const kg_problem *problem, kg_contraction *contraction) {
    const kg_conv *conv = &problem->conv;
    kg_conv_operands places = kg_conv_operands_of(conv->direction);
    kg_lowering lowering = begin_with_channels(problem, contraction);
    for (int axis = 0, dimension = 2; axis < conv->spatial; axis++, dimension++) {
        kg_affine pixel = kg_new_axis(&lowering, indices[conv->direction].pixel,
                                      problem->tensors[places.output].shape[dimension]);
        kg_affine tap = kg_new_axis(&lowering, indices[conv->direction].tap,
                                    problem->tensors[places.filter].shape[dimension]);
        kg_map(&lowering, places.output, dimension, pixel);
        kg_map(&lowering, places.filter, dimension, tap);
        kg_map_padded(&lowering, places.input, dimension,
                      kg_combine(pixel, conv->stride[axis], tap, conv->dilation[axis],
                                 -conv->pad_before[axis]));
    }
    kg_lowering_end(&lowering);
}

/* Backward data gathers, so that no two sums meet. With g = gcd(stride, dilation) there are
 * stride / g phases. Phase p owns the taps p + j * phases and the input pixels
 * p * dilation + step * stride - pad, and reads output pixel step - j * dilation / g.
 *
 * Phases with equally many taps read the same output pixels, so they form one class and share a
 * contraction as extra columns. An axis has two classes: the longer phases and the rest. */
typedef struct {
    int64_t first_phase, phases, taps;
    int64_t first_step, steps;
} phase_class;

static int64_t phase_count(const kg_conv *conv, int axis) {
    return conv->stride[axis] / kg_gcd(conv->stride[axis], conv->dilation[axis]);
}

static int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

/* Returns false where the class has no work. */
static bool find_class(const kg_problem *problem, int axis, bool longer, phase_class *found) {
    const kg_conv *conv = &problem->conv;
    int64_t taps = problem->tensors[KG_B].shape[2 + axis];
    int64_t pixels = problem->tensors[KG_OUT].shape[2 + axis];
    int64_t phases = phase_count(conv, axis);
    found->first_phase = longer ? 0 : taps % phases;
    found->phases = longer ? taps % phases : phases - taps % phases;
    found->taps = taps / phases + longer;
    if (found->phases == 0 || found->taps == 0)
        return false;

    int64_t least = found->first_phase * conv->dilation[axis] - conv->pad_before[axis];
    int64_t most = least + (found->phases - 1) * conv->dilation[axis];
    found->first_step = -floor_div(most, conv->stride[axis]);
    found->steps = floor_div(pixels - 1 - least, conv->stride[axis]) - found->first_step + 1;
    return found->steps > 0;
}

static void lower_classes(const kg_problem *problem, const phase_class classes[],
                          kg_contraction *contraction) {
    const kg_conv *conv = &problem->conv;
    kg_lowering lowering = begin_with_channels(problem, contraction);
    for (int axis = 0, dimension = 2; axis < conv->spatial; axis++, dimension++) {
        int64_t stride = conv->stride[axis], dilation = conv->dilation[axis];
        kg_affine step = kg_new_axis(&lowering, KG_M, classes[axis].steps);
        kg_affine phase = kg_new_axis(&lowering, KG_N, classes[axis].phases);
        kg_affine tap = kg_new_axis(&lowering, KG_K, classes[axis].taps);
        step.base = classes[axis].first_step;
        phase.base = classes[axis].first_phase;
        kg_map(&lowering, KG_B, dimension, kg_combine(phase, 1, tap, phase_count(conv, axis), 0));
        kg_map_padded(&lowering, KG_A, dimension,
                      kg_combine(step, 1, tap, -dilation / kg_gcd(stride, dilation), 0));
        kg_map_padded(&lowering, KG_OUT, dimension,
                      kg_combine(phase, dilation, step, stride, -conv->pad_before[axis]));
    }
    kg_lowering_end(&lowering);
}

static bool phases_own_every_pixel(const kg_problem *problem) {
    const kg_conv *conv = &problem->conv;
    for (int axis = 0; axis < conv->spatial; axis++)
        if (kg_min(phase_count(conv, axis), problem->tensors[KG_B].shape[2 + axis]) <
            conv->stride[axis])
            return false;
    return true;
}

static int lower_backward_data(const kg_problem *problem, kg_contraction contractions[]) {
    int count = 0, spatial = problem->conv.spatial;
    if (!phases_own_every_pixel(problem))
        kg_lower_fill(problem, &contractions[count++]);
    for (unsigned longer = 0; longer < 1U << spatial; longer++) {
        phase_class classes[KG_MAX_SPATIAL] = {0};
        bool has_work = true;
        for (int axis = 0; axis < spatial; axis++)
            has_work &= find_class(problem, axis, longer >> axis & 1, &classes[axis]);
        if (has_work)
            lower_classes(problem, classes, &contractions[count++]);
    }
    return count;
}

int kg_lower_conv(const kg_problem *problem, kg_contraction contractions[]) {
    if (problem->conv.direction == KG_BACKWARD_DATA)
        return lower_backward_data(problem, contractions);
    lower_windows(problem, contractions);
    return 1;
}
