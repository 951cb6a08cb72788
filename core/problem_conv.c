#include "core/problem_op.h"

#include "core/util.h"

#include <inttypes.h>

const char *const kg_direction_names[] = {"forward", "backward_data", "backward_weights", NULL};

static const char *const keys[] = {
    KG_COMMON_KEYS,  KG_EPILOGUE_KEYS, "input",          "filter", "direction",
    "stride",        "dilation",       "padding",        "groups", "layout",
    "input_strides", "filter_strides", "output_strides", NULL};
static const char *const layout_names[] = {"nchw", "nhwc", NULL};

/* The forward tensors: input, filter, output. */
enum { INPUT, FILTER, OUTPUT, TENSORS };
static const char *const strides_keys[] = {"input_strides", "filter_strides", "output_strides"};
static const char *const shape_keys[] = {"input", "filter", "input\", \"filter\" and \"padding"};
static const kg_operand operands[][TENSORS] = {
    [KG_FORWARD] = {KG_A, KG_B, KG_OUT},
    [KG_BACKWARD_DATA] = {KG_OUT, KG_B, KG_A},
    [KG_BACKWARD_WEIGHTS] = {KG_A, KG_OUT, KG_B},
};

kg_conv_operands kg_conv_operands_of(kg_direction direction) {
    const kg_operand *row = operands[direction];
    return (kg_conv_operands){row[INPUT], row[FILTER], row[OUTPUT]};
}

static kgen_status read_shapes(const cJSON *json, kg_conv *conv, kg_tensor *input,
                               kg_tensor *filter) {
    KG_TRY(kg_json_integers(json, "input", 0, KG_MAX_ELEMENTS, 2 + KG_MAX_SPATIAL, input->shape,
                            &input->rank));
    if (input->rank < 3)
        return kg_fail(KGEN_INVALID, "\"input\" must be [n, c] and then 1 to 3 spatial sizes");
    filter->rank = input->rank;
    KG_TRY(kg_json_fixed_integers(json, "filter", 0, KG_MAX_ELEMENTS, filter->rank, filter->shape));
    conv->spatial = input->rank - 2;
    conv->groups = 1;
    KG_TRY(kg_json_integer(json, "groups", 1, INT32_MAX, &conv->groups));

    int64_t channels = input->shape[1];
    if (channels % conv->groups != 0 || filter->shape[0] % conv->groups != 0)
        return kg_fail(KGEN_INVALID,
                       "\"groups\" must divide both the input's %" PRId64
                       " channels and the %" PRId64 " filters",
                       channels, filter->shape[0]);
    if (filter->shape[1] != channels / conv->groups)
        return kg_fail(KGEN_INVALID,
                       "\"filter\" has %" PRId64 " channels, but \"input\" and "
                       "\"groups\" give %" PRId64,
                       filter->shape[1], channels / conv->groups);
    return KGEN_OK;
}

static kgen_status read_padding(const cJSON *json, kg_conv *conv) {
    const cJSON *padding = cJSON_GetObjectItemCaseSensitive(json, "padding");
    if (!padding)
        return KGEN_OK;
    bool well_formed = cJSON_IsArray(padding) && cJSON_GetArraySize(padding) == conv->spatial;
    for (int axis = 0; well_formed && axis < conv->spatial; axis++) {
        const cJSON *pair = cJSON_GetArrayItem(padding, axis);
        int64_t sides[2] = {0};
        int count = 0;
        if (cJSON_IsArray(pair))
            KG_TRY(kg_json_array_integers(pair, "padding", 0, INT32_MAX, 2, sides, &count));
        well_formed = count == 2;
        conv->pad_before[axis] = sides[0];
        conv->pad_after[axis] = sides[1];
    }
    if (!well_formed)
        return kg_fail(KGEN_INVALID, "\"padding\" needs a [before, after] pair for each of %d axes",
                       conv->spatial);
    return KGEN_OK;
}

static kgen_status read_window(const cJSON *json, kg_conv *conv) {
    for (int axis = 0; axis < conv->spatial; axis++)
        conv->stride[axis] = conv->dilation[axis] = 1;
    KG_TRY(kg_json_fixed_integers(json, "stride", 1, INT32_MAX, conv->spatial, conv->stride));
    KG_TRY(kg_json_fixed_integers(json, "dilation", 1, INT32_MAX, conv->spatial, conv->dilation));
    return read_padding(json, conv);
}

/* Also makes the trailing padding canonical. */
static kgen_status derive_output(kg_conv *conv, const kg_tensor *input, const kg_tensor *filter,
                                 kg_tensor *output) {
    output->rank = input->rank;
    output->shape[0] = input->shape[0];
    output->shape[1] = filter->shape[0];
    for (int axis = 0; axis < conv->spatial; axis++) {
        int64_t taps = filter->shape[2 + axis];
        int64_t leading = conv->pad_before[axis] + input->shape[2 + axis];
        int64_t padded = leading + conv->pad_after[axis];
        if (taps == 0)
            return kg_fail(KGEN_INVALID, "\"filter\" needs a tap on every spatial axis");
        if (padded == 0 || taps - 1 > (padded - 1) / conv->dilation[axis])
            return kg_fail(KGEN_INVALID,
                           "\"filter\", once dilated, is larger than the padded "
                           "\"input\" on spatial axis %d",
                           axis);
        int64_t window = (taps - 1) * conv->dilation[axis] + 1;
        int64_t steps = (padded - window) / conv->stride[axis];
        output->shape[2 + axis] = steps + 1;
        conv->pad_after[axis] = kg_max(0, steps * conv->stride[axis] + window - leading);
    }
    return KGEN_OK;
}

/* Kernels form offsets in the padding too, and these must not overflow. */
static kgen_status check_reach(const kg_conv *conv, const kg_tensor *tensor, const char *key) {
    for (int axis = 0; axis < conv->spatial; axis++) {
        int64_t reach = conv->pad_before[axis] + conv->pad_after[axis] + conv->stride[axis] +
                        conv->dilation[axis];
        if ((double)reach * (double)tensor->strides[2 + axis] > 16.0 * (double)KG_MAX_ELEMENTS)
            return kg_fail(KGEN_LIMIT,
                           "\"padding\", \"stride\" and \"dilation\" reach too far "
                           "with these \"%s\"",
                           key);
    }
    return KGEN_OK;
}

static kgen_status read_conv(const cJSON *json, kg_problem *problem) {
    kg_conv *conv = &problem->conv;
    int direction = KG_FORWARD, channels_last = false;
    KG_TRY(kg_json_only(json, keys));
    KG_TRY(kg_json_require(json, (const char *[]){"input", "filter", NULL}));
    KG_TRY(kg_json_choice(json, "direction", kg_direction_names, &direction));
    KG_TRY(kg_json_choice(json, "layout", layout_names, &channels_last));
    conv->direction = direction;

    kg_tensor *tensors[TENSORS], *result = &problem->tensors[KG_OUT];
    for (int i = 0; i < TENSORS; i++)
        tensors[i] = &problem->tensors[operands[direction][i]];
    problem->tensors[KG_B].dtype = problem->tensors[KG_A].dtype;
    KG_TRY(read_shapes(json, conv, tensors[INPUT], tensors[FILTER]));
    KG_TRY(read_window(json, conv));
    KG_TRY(derive_output(conv, tensors[INPUT], tensors[FILTER], tensors[OUTPUT]));
    for (int i = 0; i < TENSORS; i++) {
        KG_TRY(kg_read_strides(json, strides_keys[i], shape_keys[i], channels_last, tensors[i]));
        KG_TRY(check_reach(conv, tensors[i], strides_keys[i]));
        if (tensors[i] == result)
            KG_TRY(kg_tensor_check_distinct(result, strides_keys[i]));
    }
    KG_TRY(kg_read_epilogue(json, result->shape[1], problem));
    if (direction == KG_BACKWARD_WEIGHTS && problem->tensors[KG_BIAS].present)
        return kg_fail(KGEN_INVALID, "\"bias\" does not apply to backward_weights");
    return KGEN_OK;
}

static bool write_unless_ones(cJSON *json, const char *key, const int64_t values[], int count) {
    for (int i = 0; i < count; i++)
        if (values[i] != 1)
            return kg_json_add_integers(json, key, values, count);
    return true;
}

static bool write_padding(const kg_conv *conv, cJSON *json) {
    bool padded = false;
    for (int axis = 0; axis < conv->spatial; axis++)
        padded |= conv->pad_before[axis] > 0 || conv->pad_after[axis] > 0;
    if (!padded)
        return true;
    cJSON *padding = cJSON_AddArrayToObject(json, "padding");
    bool complete = true;
    for (int axis = 0; complete && axis < conv->spatial; axis++)
        complete = kg_json_add_integers(
            padding, NULL, (int64_t[]){conv->pad_before[axis], conv->pad_after[axis]}, 2);
    return complete;
}

static bool is_all_packed(const kg_problem *problem, bool channels_last) {
    for (int operand = KG_OUT; operand <= KG_B; operand++)
        if (!kg_tensor_is_packed(&problem->tensors[operand], channels_last))
            return false;
    return true;
}

static bool write_layout(const kg_problem *problem, cJSON *json) {
    if (!is_all_packed(problem, false) && is_all_packed(problem, true))
        return kg_json_add_string(json, "layout", layout_names[1]);
    bool complete = true;
    for (int i = 0; complete && i < TENSORS; i++)
        complete = kg_write_strides(json, strides_keys[i],
                                    &problem->tensors[operands[problem->conv.direction][i]]);
    return complete;
}

static bool write_conv(const kg_problem *problem, cJSON *json) {
    const kg_conv *conv = &problem->conv;
    kg_conv_operands places = kg_conv_operands_of(conv->direction);
    int rank = 2 + conv->spatial;
    return (conv->direction == KG_FORWARD ||
            kg_json_add_string(json, "direction", kg_direction_names[conv->direction])) &&
           kg_json_add_integers(json, "input", problem->tensors[places.input].shape, rank) &&
           kg_json_add_integers(json, "filter", problem->tensors[places.filter].shape, rank) &&
           write_unless_ones(json, "stride", conv->stride, conv->spatial) &&
           write_unless_ones(json, "dilation", conv->dilation, conv->spatial) &&
           write_padding(conv, json) &&
           (conv->groups == 1 || kg_json_add_integer(json, "groups", conv->groups)) &&
           write_layout(problem, json) && kg_write_epilogue(problem, json);
}

static double conv_flops(const kg_problem *problem) {
    kg_conv_operands places = kg_conv_operands_of(problem->conv.direction);
    const kg_tensor *filter = &problem->tensors[places.filter];
    return 2.0 * (double)kg_tensor_elements(&problem->tensors[places.output]) *
           (double)kg_tensor_elements(filter) / (double)kg_max(filter->shape[0], 1);
}

const kg_problem_op kg_conv_op = {read_conv, write_conv, conv_flops};
