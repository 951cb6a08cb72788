#include "tuner/verify/reference.h"

#include "core/util.h"
#include "tuner/verify/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct {
    double sum, squares;
} products;

static int64_t offset_of(const kg_tensor *tensor, const int64_t coordinates[], int axes) {
    int64_t offset = 0;
    for (int axis = 0; axis < axes; axis++)
        offset += coordinates[axis] * tensor->strides[axis];
    return offset;
}

/* Adds `count` products, moving along one axis of each of a and b. */
static void add_products(const kg_inputs *inputs, int64_t a_offset, int a_axis, int64_t b_offset,
                         int b_axis, int64_t count, products *total) {
    const kg_pattern *a = &inputs->patterns[KG_A], *b = &inputs->patterns[KG_B];
    int64_t a_step = inputs->problem.tensors[KG_A].strides[a_axis] % a->period;
    int64_t b_step = inputs->problem.tensors[KG_B].strides[b_axis] % b->period;
    int64_t i = a_offset % a->period, j = b_offset % b->period;
    products sums = *total;
    for (int64_t done = 0; done < count; done++) {
        double product = (double)a->values[i] * b->values[j];
        sums.sum += product;
        sums.squares += product * product;
        i = i + a_step < a->period ? i + a_step : i + a_step - a->period;
        j = j + b_step < b->period ? j + b_step : j + b_step - b->period;
    }
    *total = sums;
}

static products gemm_products(const kg_inputs *inputs, const int64_t at[]) {
    const kg_tensor *a = &inputs->problem.tensors[KG_A], *b = &inputs->problem.tensors[KG_B];
    int row = a->rank - 2, column = a->rank - 1;
    products total = {0};
    add_products(inputs, offset_of(a, at, column), column,
                 offset_of(b, at, row) + at[column] * b->strides[column], row, a->shape[column],
                 &total);
    return total;
}

/* One element of each of a convolution's tensors, tied by pixel = place*stride + tap*dilation - pad
 * on every spatial axis. */
typedef struct {
    int64_t input[KG_MAX_RANK], filter[KG_MAX_RANK], output[KG_MAX_RANK];
} conv_term;

/* Given the result's coordinate and a free one (the tap; for backward weights, the place in the
 * output), works out the third. Returns false where that is in the padding or between strides. */
static bool tie_axis(const kg_problem *problem, int axis, int64_t own, int64_t free,
                     conv_term *term) {
    const kg_conv *conv = &problem->conv;
    int64_t stride = conv->stride[axis - 2];
    int64_t tap = conv->direction == KG_BACKWARD_WEIGHTS ? own : free;
    int64_t shift = tap * conv->dilation[axis - 2] - conv->pad_before[axis - 2];
    int64_t place = conv->direction == KG_FORWARD ? own : free;
    if (conv->direction == KG_BACKWARD_DATA) {
        if ((own - shift) % stride != 0)
            return false;
        place = (own - shift) / stride;
    }
    term->filter[axis] = tap;
    term->output[axis] = place;
    term->input[axis] = place * stride + shift;
    /* a is the output for backward data, and otherwise the input. */
    int64_t read = conv->direction == KG_BACKWARD_DATA ? place : term->input[axis];
    return read >= 0 && read < problem->tensors[KG_A].shape[axis];
}

/* With the spatial coordinates tied, what is left is a sum over channels or over images. */
static void add_conv_term(const kg_inputs *inputs, const int64_t at[], conv_term *term,
                          products *total) {
    const kg_problem *problem = &inputs->problem;
    const kg_tensor *a = &problem->tensors[KG_A], *b = &problem->tensors[KG_B];
    const kg_tensor *filter =
        &problem->tensors[kg_conv_operands_of(problem->conv.direction).filter];
    int64_t filters = filter->shape[0] / problem->conv.groups, channels = filter->shape[1];
    int rank = a->rank;
    if (problem->conv.direction == KG_FORWARD) {
        term->input[0] = at[0];
        term->input[1] = at[1] / filters * channels;
        term->filter[0] = at[1];
        add_products(inputs, offset_of(a, term->input, rank), 1, offset_of(b, term->filter, rank),
                     1, channels, total);
    } else if (problem->conv.direction == KG_BACKWARD_DATA) {
        term->output[0] = at[0];
        term->output[1] = term->filter[0] = at[1] / channels * filters;
        term->filter[1] = at[1] % channels;
        add_products(inputs, offset_of(a, term->output, rank), 1, offset_of(b, term->filter, rank),
                     0, filters, total);
    } else {
        term->input[1] = at[0] / filters * channels + at[1];
        term->output[1] = at[0];
        add_products(inputs, offset_of(a, term->input, rank), 0, offset_of(b, term->output, rank),
                     0, a->shape[0], total);
    }
}

/* In every direction, the free coordinates are those of b. */
static void add_conv_terms(const kg_inputs *inputs, const int64_t at[], int axis, conv_term *term,
                           products *total) {
    const kg_tensor *b = &inputs->problem.tensors[KG_B];
    if (axis >= kg_min(b->rank, 2 + KG_MAX_SPATIAL)) {
        add_conv_term(inputs, at, term, total);
        return;
    }
    for (int64_t free = 0; free < b->shape[axis]; free++)
        if (tie_axis(&inputs->problem, axis, at[axis], free, term))
            add_conv_terms(inputs, at, axis + 1, term, total);
}

int64_t kg_reference_depth(const kg_problem *problem) {
    const kg_tensor *b = &problem->tensors[KG_B];
    if (problem->op == KG_GEMM)
        return b->shape[b->rank - 2];
    int64_t depth = problem->conv.direction == KG_FORWARD ? b->shape[1] : b->shape[0];
    if (problem->conv.direction == KG_BACKWARD_DATA)
        depth /= problem->conv.groups;
    for (int axis = 2; axis < b->rank; axis++)
        depth *= b->shape[axis];
    return depth;
}

int kg_reference_bias_axis(const kg_problem *problem) {
    return problem->op == KG_GEMM ? problem->tensors[KG_OUT].rank - 1 : 1;
}

static double activate(kg_activation activation, double x) {
    switch (activation) {
    case KG_RELU:
        return fmax(x, 0);
    case KG_GELU:
        return 0.5 * x * erfc(-x * M_SQRT1_2);
    case KG_GELU_TANH:
        return 0.5 * x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    case KG_SILU:
        return x / (1 + exp(-x));
    default:
        return x;
    }
}

/* How far a sum kept in f32 may be off, in any order. Rounding to nearest makes a random walk.
 * The matrix units that take narrower types may truncate instead, which adds up. */
static double sum_tolerance(const kg_problem *problem, products total) {
    kg_dtype dtype = problem->tensors[KG_A].dtype;
    if (kg_dtype_is_integer(dtype))
        return 0;
    double depth = (double)kg_reference_depth(problem);
    double roundings = 8 * (sqrt(depth) + 4) + (dtype == KG_F32 ? 0 : depth / 4);
    /* Hopper's matrix units keep 14 bits of an fp8 sum, until the kernel moves it to an f32. */
    double cut = dtype == KG_F8E4M3 || dtype == KG_F8E5M2 ? 0x1p-9 : 0;
    return (roundings * 0x1p-24 + cut) * (sqrt(total.squares) + fabs(total.sum));
}

/* A scalar, or the element of a vector; `absent` where the problem has no such operand. */
static double factor(const kg_inputs *inputs, kg_operand operand, int64_t place, double absent) {
    const kg_tensor *tensor = &inputs->problem.tensors[operand];
    return tensor->present ? kg_pattern_value(&inputs->patterns[operand], tensor->rank ? place : 0)
                           : absent;
}

kg_expected kg_reference_element(const kg_inputs *inputs, const int64_t coordinates[]) {
    const kg_problem *problem = &inputs->problem;
    const kg_tensor *out = &problem->tensors[KG_OUT];
    products total = {0};
    if (problem->op == KG_GEMM)
        total = gemm_products(inputs, coordinates);
    else
        add_conv_terms(inputs, coordinates, 2, &(conv_term){0}, &total);

    double scale = problem->alpha * factor(inputs, KG_SCALE_A, coordinates[out->rank - 2], 1) *
                   factor(inputs, KG_SCALE_B, coordinates[out->rank - 1], 1);
    int64_t c_offset = offset_of(&problem->tensors[KG_C], coordinates, out->rank);
    double c = problem->beta * factor(inputs, KG_C, c_offset, 0);
    double bias = factor(inputs, KG_BIAS, coordinates[kg_reference_bias_axis(problem)], 0);
    double linear = scale * total.sum + c + bias;
    kg_expected expected = {offset_of(out, coordinates, out->rank), total.sum,
                            activate(problem->activation, linear), 0};
    if (out->dtype == KG_I32)
        return expected;

    double error = fabs(scale) * sum_tolerance(problem, total) +
                   0x1p-21 * (fabs(scale * total.sum) + fabs(c) + fabs(bias));
    if (problem->activation > KG_RELU) /* none is steeper than 1.13 */
        error = 1.13 * error + 1e-5 * (1 + fabs(linear));
    expected.tolerance = error + kg_number_epsilon(out->dtype) * (fabs(expected.value) + error) +
                         kg_number_least(out->dtype);
    return expected;
}

kgen_status kg_reference_compare(const kg_tensor *out, const kg_expected *expected,
                                 const void *element) {
    double found = kg_number_load(out->dtype, element), largest = kg_number_largest(out->dtype);
    if (fabs(found - expected->value) <= expected->tolerance)
        return KGEN_OK;
    /* An overflow may give infinity or the largest value. */
    if (fabs(found) >= largest && found * expected->value > 0 &&
        fabs(expected->value) + expected->tolerance >= largest)
        return KGEN_OK;
    return kg_reference_reject(out, expected->offset, found, expected->value);
}

/* Axes may interleave, so the largest stride's quotient is only the first guess. */
static bool locate(const kg_tensor *tensor, unsigned axes, int64_t offset, int64_t coordinates[]) {
    int outer = -1;
    int64_t reach = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (axes >> axis & 1 && tensor->shape[axis] > 1) {
            reach += (tensor->shape[axis] - 1) * tensor->strides[axis];
            if (outer < 0 || tensor->strides[axis] > tensor->strides[outer])
                outer = axis;
        }
    if (outer < 0)
        return offset == 0;
    int64_t stride = tensor->strides[outer];
    reach -= (tensor->shape[outer] - 1) * stride;
    for (int64_t i = kg_min(offset / stride, tensor->shape[outer] - 1);
         i >= 0 && offset - i * stride <= reach; i--) {
        coordinates[outer] = i;
        if (locate(tensor, axes & ~(1U << outer), offset - i * stride, coordinates))
            return true;
    }
    return false;
}

void kg_reference_locate(const kg_tensor *tensor, int64_t offset, int64_t coordinates[]) {
    for (int axis = 0; axis < tensor->rank; axis++)
        coordinates[axis] = 0;
    locate(tensor, ~0U, offset, coordinates);
}

kgen_status kg_reference_reject(const kg_tensor *out, int64_t offset, double found, double wanted) {
    int64_t coordinates[KG_MAX_RANK];
    kg_reference_locate(out, offset, coordinates);
    char text[KG_MAX_RANK * 24] = "";
    for (int axis = 0, used = 0; axis < out->rank; axis++)
        used += snprintf(text + used, sizeof text - used, "%s%" PRId64, axis ? ", " : "",
                         coordinates[axis]);
    return kg_fail(KGEN_WRONG_RESULT, "out[%s] is %.9g, not %.9g", text, found, wanted);
}
