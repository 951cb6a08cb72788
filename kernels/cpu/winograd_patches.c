/* The views through which the Winograd solver reads and writes a convolution's tensors. */
#include "core/util.h"
#include "kernels/cpu/winograd.h"
#include "kernels/views.h"

enum { TAPS = 3 };

bool kg_has_patches(const kg_problem *problem) {
    const kg_conv *conv = &problem->conv;
    if (problem->op != KG_CONV || conv->spatial != 2 || conv->direction == KG_BACKWARD_WEIGHTS)
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (problem->tensors[KG_B].shape[2 + axis] != TAPS || conv->stride[axis] != 1 ||
            conv->dilation[axis] != 1)
            return false;
    return kg_tensor_elements(&problem->tensors[KG_A]) > 0;
}

/* The channels of one tensor, group by group. */
static kg_affine map_channels(kg_lowering *lowering, kg_operand operand, int dimension,
                              kg_index index, int64_t count) {
    kg_affine group = kg_new_axis(lowering, KG_BATCH, lowering->problem->conv.groups);
    kg_affine channel = kg_combine(group, count, kg_new_axis(lowering, index, count), 1, 0);
    kg_map(lowering, operand, dimension, channel);
    return channel;
}

static void lower_input(const kg_problem *problem, kg_patches *patches) {
    const int64_t extents[] = {2 * patches->patch_rows + 2, 2 * patches->patch_columns + 2};
    kg_lowering lowering = kg_lowering_begin(problem, &patches->input);
    map_channels(&lowering, KG_A, 1, KG_K, patches->channels);
    kg_map(&lowering, KG_A, 0, kg_new_axis(&lowering, KG_M, problem->tensors[KG_A].shape[0]));
    for (int axis = 0; axis < 2; axis++) {
        int64_t pad = problem->conv.pad_before[axis];
        kg_affine pixel = kg_new_axis(&lowering, KG_M, extents[axis]);
        pixel.base = problem->conv.direction == KG_FORWARD ? -pad : pad - (TAPS - 1);
        kg_map_padded(&lowering, KG_A, 2 + axis, pixel);
    }
    kg_contraction_simplify(&patches->input);
}

static void map_taps(kg_lowering *lowering) {
    for (int axis = 0; axis < 2; axis++)
        kg_map(lowering, KG_B, 2 + axis, kg_new_axis(lowering, KG_K, TAPS));
}

static void lower_filter(const kg_problem *problem, kg_patches *patches) {
    const kg_tensor *filter = &problem->tensors[KG_B];
    bool forward = problem->conv.direction == KG_FORWARD;
    patches->taps_outermost = filter->strides[1] < filter->strides[3];
    kg_lowering lowering = kg_lowering_begin(problem, &patches->filter);
    if (patches->taps_outermost)
        map_taps(&lowering);
    map_channels(&lowering, KG_B, 0, forward ? KG_N : KG_K,
                 filter->shape[0] / problem->conv.groups);
    kg_map(&lowering, KG_B, 1, kg_new_axis(&lowering, forward ? KG_K : KG_N, filter->shape[1]));
    if (!patches->taps_outermost)
        map_taps(&lowering);
    kg_contraction_simplify(&patches->filter);
}

static void lower_output(const kg_problem *problem, kg_patches *patches) {
    const kg_tensor *out = &problem->tensors[KG_OUT];
    kg_lowering lowering = kg_lowering_begin(problem, &patches->output);
    kg_map(&lowering, KG_BIAS, 0, map_channels(&lowering, KG_OUT, 1, KG_N, patches->filters));
    for (int dimension = 0; dimension < out->rank; dimension++)
        if (dimension != 1)
            kg_map(&lowering, KG_OUT, dimension,
                   kg_new_axis(&lowering, KG_M, out->shape[dimension]));
    kg_contraction_simplify(&patches->output);
}

void kg_patches_of(const kg_problem *problem, kg_patches *patches) {
    const kg_tensor *out = &problem->tensors[KG_OUT];
    patches->height = out->shape[2];
    patches->width = out->shape[3];
    patches->patch_rows = kg_ceil_div(patches->height, 2);
    patches->patch_columns = kg_ceil_div(patches->width, 2);
    patches->groups = problem->conv.groups;
    patches->patches = out->shape[0] * patches->patch_rows * patches->patch_columns;
    patches->channels = problem->tensors[KG_A].shape[1] / patches->groups;
    patches->filters = out->shape[1] / patches->groups;
    lower_input(problem, patches);
    lower_filter(problem, patches);
    lower_output(problem, patches);
}
