#include "tuner/resize.h"

#include "core/util.h"

#include <stdlib.h>
#include <string.h>

enum { IMAGES, GROUPS, CHANNELS, FILTERS, PLACES };

/* Strides with gaps keep their remainder by this, and so their alignment. */
enum { STRIDE_PERIOD = 128 };

kg_sizes kg_sizes_of(const kg_problem *problem) {
    const kg_tensor *tensors = problem->tensors;
    if (problem->op == KG_CONV) {
        kg_conv_operands roles = kg_conv_operands_of(problem->conv.direction);
        const int64_t *filter = tensors[roles.filter].shape, *output = tensors[roles.output].shape;
        int64_t groups = problem->conv.groups;
        return (kg_sizes){
            PLACES + problem->conv.spatial,
            {output[0], groups, filter[1], filter[0] / groups, output[2], output[3], output[4]}};
    }
    const kg_tensor *shaped = &tensors[problem->op == KG_GEMM ? KG_OUT : KG_A];
    kg_sizes sizes = {.count = shaped->rank};
    memcpy(sizes.values, shaped->shape, sizeof shaped->shape);
    if (problem->op == KG_GEMM)
        sizes.values[sizes.count++] = tensors[KG_A].shape[shaped->rank - 1];
    return sizes;
}

static void reshape_gemm(kg_problem *problem, const int64_t sizes[]) {
    int rank = problem->tensors[KG_OUT].rank;
    static const kg_operand matrices[] = {KG_OUT, KG_A, KG_B, KG_C};
    for (int i = 0; i < KG_COUNT(matrices); i++)
        memcpy(problem->tensors[matrices[i]].shape, sizes, rank * sizeof *sizes);
    problem->tensors[KG_A].shape[rank - 1] = problem->tensors[KG_B].shape[rank - 2] = sizes[rank];
}

static void reshape_conv(kg_problem *problem, const int64_t sizes[]) {
    kg_conv_operands roles = kg_conv_operands_of(problem->conv.direction);
    int64_t *input = problem->tensors[roles.input].shape;
    int64_t *filter = problem->tensors[roles.filter].shape;
    int64_t *output = problem->tensors[roles.output].shape;
    problem->conv.groups = sizes[GROUPS];
    input[0] = output[0] = sizes[IMAGES];
    input[1] = sizes[GROUPS] * sizes[CHANNELS];
    filter[0] = output[1] = sizes[GROUPS] * sizes[FILTERS];
    filter[1] = sizes[CHANNELS];
    for (int axis = 0; axis < problem->conv.spatial; axis++) {
        input[2 + axis] += (sizes[PLACES + axis] - output[2 + axis]) * problem->conv.stride[axis];
        output[2 + axis] = sizes[PLACES + axis];
    }
}

static void reshape_transpose(kg_problem *problem, const int64_t sizes[]) {
    for (int axis = 0; axis < problem->tensors[KG_A].rank; axis++) {
        problem->tensors[KG_A].shape[axis] = sizes[axis];
        problem->tensors[KG_OUT].shape[axis] = sizes[problem->perm[axis]];
    }
}

/* Of two axes with one stride, that of extent 1 is the inner. */
static int inner_first(const void *left, const void *right, void *context) {
    const kg_tensor *tensor = context;
    int a = *(const int *)left, b = *(const int *)right;
    if (tensor->strides[a] != tensor->strides[b])
        return tensor->strides[a] < tensor->strides[b] ? -1 : 1;
    int order = (tensor->shape[a] > 1) - (tensor->shape[b] > 1);
    return order ? order : b - a;
}

static void restride(const kg_tensor *old, kg_tensor *tensor, bool stretch) {
    int axes[KG_MAX_RANK], outermost = -1;
    for (int axis = 0; axis < old->rank; axis++)
        axes[axis] = axis;
    qsort_r(axes, old->rank, sizeof *axes, inner_first, (void *)old);
    int64_t old_reach = 1, reach = 1; /* the stride at which the next axis would be adjacent */
    for (int i = 0; i < old->rank; i++) {
        int axis = axes[i];
        int64_t stride = old->strides[axis];
        if (stride == 0 || (old->shape[axis] == 1 && tensor->shape[axis] == 1))
            continue;
        if (stride == old_reach || old->shape[axis] == 1)
            tensor->strides[axis] = reach;
        else if (stride > old_reach)
            tensor->strides[axis] =
                reach + 1 + ((stride - reach - 1) % STRIDE_PERIOD + STRIDE_PERIOD) % STRIDE_PERIOD;
        if (old->shape[axis] > 1)
            old_reach = kg_max(old_reach, stride * old->shape[axis]);
        reach = kg_max(reach, tensor->strides[axis] * tensor->shape[axis]);
        outermost = tensor->shape[axis] > 1 ? axis : outermost;
    }
    if (stretch && outermost >= 0)
        tensor->strides[outermost] +=
            kg_round_up(kg_ceil_div(INT64_C(1) << 32, tensor->shape[outermost] - 1), STRIDE_PERIOD);
}

kgen_status kg_resize(const kg_problem *problem, const kg_sizes *sizes, kg_operand stretched,
                      kg_problem *resized) {
    static void (*const reshape[])(kg_problem *, const int64_t[]) = {
        [KG_GEMM] = reshape_gemm, [KG_CONV] = reshape_conv, [KG_TRANSPOSE] = reshape_transpose};
    kg_problem draft = *problem;
    reshape[problem->op](&draft, sizes->values);
    for (kg_operand operand = KG_OUT; operand <= KG_C; operand++) {
        kg_tensor *tensor = &draft.tensors[operand];
        if (!tensor->present || operand == KG_BIAS)
            continue;
        for (int axis = 0; axis < tensor->rank; axis++)
            if (tensor->shape[axis] < 0)
                return kg_fail(KGEN_INVALID, "the output is too small for this padding");
        KG_TRY(kg_tensor_check_shape(tensor, kg_operand_names[operand]));
        restride(&problem->tensors[operand], tensor, operand == stretched);
    }
    cJSON *json = kg_problem_to_json(&draft);
    kgen_status status = json ? kg_problem_from_json(json, resized) : kg_fail_memory();
    cJSON_Delete(json);
    return status;
}
