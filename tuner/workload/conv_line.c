#include "tuner/workload/conv_line.h"

#include "core/util.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { GROUP_AXIS = 2 + KG_MAX_SPATIAL, AXES };

int64_t kg_conv_axis_reach(const kg_conv_axis *axis) {
    return kg_size_product(axis->filter - 1, axis->dilation) + 1;
}

kgen_status kg_conv_axis_fit(kg_conv_axis *axis, int64_t output) {
    int64_t after = kg_size_product(output - 1, axis->stride) + kg_conv_axis_reach(axis) -
                    axis->input - axis->before;
    if (after <= -axis->stride || axis->before < 0)
        return kg_fail(KGEN_UNSUPPORTED,
                       "an output of %" PRId64 " from an input of %" PRId64
                       " needs negative padding",
                       output, axis->input);
    axis->after = kg_max(after, 0);
    return KGEN_OK;
}

int64_t kg_conv_axis_spread(const kg_conv_axis *axis) {
    return kg_size_product(axis->input - 1, axis->stride) + kg_conv_axis_reach(axis) -
           2 * axis->before;
}

void kg_conv_line_exchange(kg_conv_line *conv) {
    const kg_conv_line given = *conv;
    conv->in_channels = given.out_channels;
    conv->out_channels = given.in_channels;
    conv->input_layout = given.output_layout;
    conv->output_layout = given.input_layout;
}

/* K is the filter's first axis and the output's second. Returns -1 for a letter of no axis. */
static int axis_of(char letter, int spatial, bool is_filter) {
    static const char *const from_last[] = {"WX", "HY", "DZ"};
    letter = (char)toupper((unsigned char)letter);
    if (letter == 'G')
        return GROUP_AXIS;
    if (strchr("NCK", letter))
        return letter == 'N' || (letter == 'K' && is_filter) ? 0 : 1;
    for (int i = 0; i < spatial && i < KG_COUNT(from_last); i++)
        if (strchr(from_last[i], letter) || letter == '0' + spatial - 1 - i)
            return 1 + spatial - i;
    return -1;
}

/* Our tensors have no group axis, so a layout's must sit just outside the axis that it splits. */
static kgen_status add_strides(cJSON *json, const char *key, const char *layout,
                               const kg_conv_line *conv, const int64_t shape[]) {
    if (!layout)
        return KGEN_OK;
    bool is_filter = strcmp(key, "filter_strides") == 0;
    int rank = 2 + conv->spatial, split = is_filter ? 0 : 1;
    int64_t sizes[AXES] = {0}, strides[AXES] = {0}, step = 1;
    memcpy(sizes, shape, (size_t)rank * sizeof *shape);
    sizes[GROUP_AXIS] = strpbrk(layout, "Gg") ? conv->groups : 1;
    sizes[split] /= sizes[GROUP_AXIS];

    unsigned seen = 0;
    bool valid = true;
    for (size_t i = strlen(layout); valid && i-- > 0;) {
        int axis = axis_of(layout[i], conv->spatial, is_filter);
        valid = axis >= 0 && !(seen & 1U << axis);
        if (valid) {
            seen |= 1U << axis;
            strides[axis] = step;
            step = kg_size_product(step, sizes[axis]);
        }
    }
    if (!valid || (seen & ~(1U << GROUP_AXIS)) != (1U << rank) - 1)
        return kg_fail(KGEN_UNSUPPORTED, "the layout %s is not an order of this tensor's %d axes",
                       layout, rank);
    if (sizes[GROUP_AXIS] > 1 && sizes[split] == 1)
        strides[split] = strides[GROUP_AXIS];
    else if (sizes[GROUP_AXIS] > 1 &&
             strides[GROUP_AXIS] != kg_size_product(strides[split], sizes[split]))
        return kg_fail(KGEN_UNSUPPORTED,
                       "the layout %s parts the groups from their channels, which is not supported",
                       layout);
    return kg_json_add_integers(json, key, strides, rank) ? KGEN_OK : kg_fail_memory();
}

static bool add_options(cJSON *json, const kg_conv_line *conv) {
    cJSON *stride = cJSON_AddArrayToObject(json, "stride");
    cJSON *dilation = cJSON_AddArrayToObject(json, "dilation");
    cJSON *padding = cJSON_AddArrayToObject(json, "padding");
    bool complete = stride && dilation && padding;
    for (int i = 0; complete && i < conv->spatial; i++) {
        const kg_conv_axis *axis = &conv->axes[i];
        complete = kg_json_add_integer(stride, NULL, axis->stride) &&
                   kg_json_add_integer(dilation, NULL, axis->dilation) &&
                   kg_json_add_integers(padding, NULL, (int64_t[]){axis->before, axis->after}, 2);
    }
    return complete && kg_json_add_string(json, "op", "conv") &&
           kg_json_add_string(json, "dtype", conv->dtype) &&
           kg_json_add_string(json, "direction", kg_direction_names[conv->direction]) &&
           kg_json_add_integer(json, "groups", conv->groups) &&
           (!conv->bias || cJSON_AddTrueToObject(json, "bias")) &&
           (!conv->out_dtype || kg_json_add_string(json, "out_dtype", conv->out_dtype)) &&
           (!conv->activation || kg_json_add_string(json, "activation", conv->activation)) &&
           (!conv->name || kg_json_add_string(json, "name", conv->name));
}

static kgen_status describe(cJSON *json, const kg_conv_line *conv) {
    if (conv->in_channels % conv->groups != 0 || conv->out_channels % conv->groups != 0)
        return kg_fail(KGEN_INVALID,
                       "%" PRId64 " groups do not divide %" PRId64 " input and %" PRId64
                       " output channels",
                       conv->groups, conv->in_channels, conv->out_channels);
    int64_t input[AXES] = {conv->batch, conv->in_channels};
    int64_t filter[AXES] = {conv->out_channels, conv->in_channels / conv->groups};
    int64_t output[AXES] = {conv->batch, conv->out_channels};
    for (int i = 0; i < conv->spatial; i++) {
        const kg_conv_axis *axis = &conv->axes[i];
        int64_t room = axis->input + axis->before + axis->after - kg_conv_axis_reach(axis);
        input[2 + i] = axis->input;
        filter[2 + i] = axis->filter;
        output[2 + i] = room < 0 ? 0 : room / axis->stride + 1;
    }
    if (!kg_json_add_integers(json, "input", input, 2 + conv->spatial) ||
        !kg_json_add_integers(json, "filter", filter, 2 + conv->spatial) ||
        !add_options(json, conv))
        return kg_fail_memory();
    KG_TRY(add_strides(json, "input_strides", conv->input_layout, conv, input));
    KG_TRY(add_strides(json, "filter_strides", conv->filter_layout, conv, filter));
    return add_strides(json, "output_strides", conv->output_layout, conv, output);
}

kgen_status kg_add_conv_line(kg_reader *reader, const kg_conv_line *conv, int64_t count) {
    cJSON *json = cJSON_CreateObject();
    kgen_status status = describe(json, conv);
    if (status == KGEN_OK)
        return kg_reader_add(reader, json, count);
    cJSON_Delete(json);
    return status;
}

kgen_status kg_conv_verb_dtype(const char *verb, const char **dtype) {
    static const kg_spelling verbs[] = {
        {"conv", "f32"},
        {"convfp16", "f16"},
        {"convbfp16", "bf16"},
        {"convint8", "i8"},
        {"convfp8 convfp8_fp8", "f8e4m3"},
        {"convbfp8 convbf8_bf8", "f8e5m2"},
        {0},
    };
    *dtype = kg_translate(verbs, verb);
    if (*dtype)
        return KGEN_OK;
    if (kg_among(verb, "convfp8_bf8 convbf8_fp8"))
        return kg_fail(KGEN_UNSUPPORTED, "%s: only a GEMM can mix fp8 kinds", verb);
    return kg_fail(KGEN_UNSUPPORTED, "the type of %s is not supported", verb);
}

void kg_conv_line_from_flags(kg_flags *flags, int spatial, kg_conv_line *conv) {
    static const struct {
        const char *input, *filter, *padding, *stride, *dilation;
    } names[KG_MAX_SPATIAL] = {
        {"-!", "-@", "-$", "-#", "-^"},
        {"-H", "-y", "-p", "-u", "-l"},
        {"-W", "-x", "-q", "-v", "-j"},
    };
    *conv = (kg_conv_line){.spatial = spatial};
    conv->batch = kg_flags_size(flags, "-n", 0);
    conv->in_channels = kg_flags_size(flags, "-c", 0);
    conv->out_channels = kg_flags_size(flags, "-k", 0);
    conv->groups = kg_flags_size(flags, "-g", 1);
    conv->input_layout = kg_flags_text(flags, "-I");
    conv->filter_layout = kg_flags_text(flags, "-f");
    conv->output_layout = kg_flags_text(flags, "-O");
    for (int row = KG_MAX_SPATIAL - spatial; row < KG_MAX_SPATIAL; row++) {
        kg_conv_axis *axis = &conv->axes[row - (KG_MAX_SPATIAL - spatial)];
        axis->input = kg_flags_size(flags, names[row].input, 1);
        axis->filter = kg_flags_size(flags, names[row].filter, 1);
        axis->before = axis->after = kg_flags_size(flags, names[row].padding, 0);
        axis->stride = kg_flags_size(flags, names[row].stride, 1);
        axis->dilation = kg_flags_size(flags, names[row].dilation, 1);
    }
}
