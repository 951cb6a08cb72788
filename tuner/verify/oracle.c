#include "tuner/verify/oracle.h"

#include "core/util.h"
#include "tuner/verify/number.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLED_PRODUCTS = 1 << 20, FEWEST_SAMPLES = 48, MOST_SAMPLES = 4096 };

/* Sizes that leave sums near 1, where activations bend and no result type overflows. */
static void real_draws(const kg_problem *problem, kg_draw draws[KG_OPERANDS]) {
    const kg_tensor *tensors = problem->tensors;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        draws[operand] =
            (kg_draw){KG_DRAW_REALS, kg_dtype_is_integer(tensors[operand].dtype) ? 128 : 1, 1};
    double shrink = 4 / sqrt((double)kg_max(kg_reference_depth(problem), 1));
    if (tensors[KG_A].dtype == KG_I8 && kg_number_largest(tensors[KG_OUT].dtype) < INT32_MAX)
        draws[KG_A].size = draws[KG_B].size = 4;
    else if (kg_dtype_is_fp8(tensors[KG_A].dtype))
        draws[KG_A].size = fmax(shrink, 0.5);
    else if (tensors[KG_A].dtype != KG_I8)
        draws[KG_A].size = fmax(shrink, 0x1p-8);
}

kgen_status kg_oracle_init(kg_oracle *oracle, const kg_problem *problem, kg_pass pass, float alpha,
                           float beta) {
    *oracle = (kg_oracle){.inputs.problem = *problem};
    problem = &oracle->inputs.problem;
    oracle->inputs.problem.alpha = alpha;
    oracle->inputs.problem.beta = beta;
    kg_draw draws[KG_OPERANDS] = {[KG_A] = {KG_DRAW_BITS, 1, 1}};
    if (problem->op != KG_TRANSPOSE) {
        oracle->projects = pass == KG_EXACT_PASS && kg_projection_draws(problem, draws);
        if (!oracle->projects)
            real_draws(problem, draws);
    } else if (pass == KG_REAL_PASS) {
        draws[KG_A] = (kg_draw){KG_DRAW_REALS, 100, 1};
    }
    for (int operand = KG_A; operand < KG_OPERANDS; operand++)
        if (problem->tensors[operand].present)
            KG_TRY(kg_pattern_create(problem, operand, draws[operand],
                                     &oracle->inputs.patterns[operand]));
    oracle->ready = true;
    return KGEN_OK;
}

void kg_oracle_free(kg_oracle *oracle) {
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        kg_pattern_free(&oracle->inputs.patterns[operand]);
    kg_projection_free(oracle->projection);
    free(oracle->samples);
    *oracle = (kg_oracle){0};
}

/* The first samples lie on each face in turn, and the rest favour edges and corners. */
static void choose_sample(const kg_tensor *out, int64_t sample, uint64_t *state, int64_t at[]) {
    for (int axis = 0; axis < out->rank; axis++) {
        int64_t side = sample / 2 == axis ? sample % 2 : kg_random_between(state, 0, 5);
        int64_t last = out->shape[axis] - 1;
        at[axis] = side < 2 ? side * last : kg_random_between(state, 0, last);
    }
}

static kgen_status compute_samples(kg_oracle *oracle) {
    const kg_problem *problem = &oracle->inputs.problem;
    const kg_tensor *out = &problem->tensors[KG_OUT];
    int64_t elements = kg_tensor_elements(out);
    int64_t affordable = SAMPLED_PRODUCTS / kg_max(kg_reference_depth(problem), 1);
    int64_t count = kg_min(elements, kg_min(kg_max(affordable, FEWEST_SAMPLES), MOST_SAMPLES));
    oracle->samples = malloc(count * sizeof(kg_expected));
    if (!oracle->samples)
        return kg_fail_memory();
    oracle->sample_count = count;
    uint64_t state = 0;
    for (int64_t sample = 0; sample < count; sample++) {
        int64_t at[KG_MAX_RANK], rest = sample;
        if (count < elements)
            choose_sample(out, sample, &state, at);
        else
            for (int axis = out->rank - 1; axis >= 0; rest /= out->shape[axis--])
                at[axis] = rest % out->shape[axis];
        oracle->samples[sample] = kg_reference_element(&oracle->inputs, at);
    }
    return KGEN_OK;
}

static kgen_status check_samples(kg_oracle *oracle, const kg_buffer *out) {
    if (!oracle->samples)
        KG_TRY(compute_samples(oracle));
    for (int64_t i = 0; i < oracle->sample_count; i++) {
        const kg_expected *expected = &oracle->samples[i];
        KG_TRY(
            kg_reference_compare(&out->tensor, expected, kg_buffer_element(out, expected->offset)));
    }
    return KGEN_OK;
}

static kgen_status check_transpose(const kg_inputs *inputs, const kg_buffer *out) {
    const kg_pattern *pattern = &inputs->patterns[KG_A];
    kg_nest nest = kg_nest_of(&out->tensor);
    for (int axis = 0; axis < nest.count; axis++)
        nest.loops[axis].steps[KG_A] =
            inputs->problem.tensors[KG_A].strides[inputs->problem.perm[axis]];
    int64_t offset = kg_buffer_mismatch(out, nest, pattern, KG_A);
    if (offset < 0)
        return KGEN_OK;
    int64_t at[KG_MAX_RANK], source = 0;
    kg_reference_locate(&out->tensor, offset, at);
    for (int axis = 0; axis < nest.count; axis++)
        source += at[axis] * nest.loops[axis].steps[KG_A];
    const unsigned char *wanted = pattern->bytes + source % pattern->period * out->element_size;
    return kg_reference_reject(&out->tensor, offset,
                               kg_number_load(out->tensor.dtype, kg_buffer_element(out, offset)),
                               kg_number_load(out->tensor.dtype, wanted));
}

kgen_status kg_oracle_check(kg_oracle *oracle, const kg_buffer *out) {
    if (kg_tensor_elements(&out->tensor) == 0)
        return KGEN_OK;
    if (oracle->inputs.problem.op == KG_TRANSPOSE)
        return check_transpose(&oracle->inputs, out);
    if (!oracle->projects)
        return check_samples(oracle, out);
    if (!oracle->projection)
        KG_TRY(kg_projection_create(&oracle->inputs, &oracle->projection));
    return kg_projection_check(oracle->projection, out);
}
