#include "tuner/cli/describe.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Text from a database or a daemon must not get to drive the terminal. */
static void append_list(kg_phrase *phrase, const char *format, va_list arguments) {
    size_t length = strlen(phrase->text);
    vsnprintf(phrase->text + length, sizeof phrase->text - length, format, arguments);
    for (char *at = phrase->text + length; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
}

KG_PRINTF(2, 3) static void append(kg_phrase *phrase, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(phrase, format, arguments);
    va_end(arguments);
}

kg_phrase kg_phrase_of(const char *format, ...) {
    kg_phrase phrase = {""};
    va_list arguments;
    va_start(arguments, format);
    append_list(&phrase, format, arguments);
    va_end(arguments);
    return phrase;
}

static void append_sizes(kg_phrase *phrase, const char *label, const int64_t sizes[], int count) {
    for (int i = 0; i < count; i++)
        append(phrase, "%s%" PRId64, i ? "x" : label, sizes[i]);
}

static void append_unless_ones(kg_phrase *phrase, const char *label, const int64_t sizes[],
                               int count) {
    bool ones = true, equal = true;
    for (int i = 0; i < count; i++) {
        ones = ones && sizes[i] == 1;
        equal = equal && sizes[i] == sizes[0];
    }
    if (!ones)
        append_sizes(phrase, label, sizes, equal ? 1 : count);
}

/* n for packed, t for packed and transposed, s for any other strides. */
static char orientation(const kg_tensor *matrix) {
    kg_tensor turned = *matrix;
    int last = matrix->rank - 1;
    for (int i = 0; i < 2; i++) {
        turned.shape[last - i] = matrix->shape[last - 1 + i];
        turned.strides[last - i] = matrix->strides[last - 1 + i];
    }
    return kg_tensor_is_packed(matrix, false)    ? 'n'
           : kg_tensor_is_packed(&turned, false) ? 't'
                                                 : 's';
}

static void describe_gemm(kg_phrase *phrase, const kg_problem *problem) {
    const kg_tensor *a = &problem->tensors[KG_A], *out = &problem->tensors[KG_OUT];
    int batch_rank = out->rank - 2;
    append_sizes(phrase, " ", out->shape + batch_rank, 2);
    append(phrase, "x%" PRId64, a->shape[a->rank - 1]);
    append_sizes(phrase, " b", out->shape, batch_rank);
    append(phrase, " %c%c", orientation(a), orientation(&problem->tensors[KG_B]));
}

static void describe_conv(kg_phrase *phrase, const kg_problem *problem) {
    static const char *const directions[] = {"", " bwd-data", " bwd-weights"};
    const kg_conv *conv = &problem->conv;
    kg_conv_operands places = kg_conv_operands_of(conv->direction);
    append_sizes(phrase, " ", problem->tensors[places.input].shape, 2 + conv->spatial);
    append_sizes(phrase, " * ", problem->tensors[places.filter].shape, 2 + conv->spatial);
    append_unless_ones(phrase, " s", conv->stride, conv->spatial);
    append_unless_ones(phrase, " d", conv->dilation, conv->spatial);
    append_unless_ones(phrase, " g", &conv->groups, 1);
    bool first = true, last = true;
    for (int operand = KG_OUT; operand <= KG_B; operand++) {
        first = first && kg_tensor_is_packed(&problem->tensors[operand], false);
        last = last && kg_tensor_is_packed(&problem->tensors[operand], true);
    }
    append(phrase, "%s%s", first ? "" : last ? " nhwc" : " strided", directions[conv->direction]);
}

static void describe_transpose(kg_phrase *phrase, const kg_problem *problem) {
    const kg_tensor *a = &problem->tensors[KG_A];
    append_sizes(phrase, " ", a->shape, a->rank);
    for (int i = 0; i < a->rank; i++)
        append(phrase, "%s%d", i ? "," : " by ", problem->perm[i]);
}

kg_phrase kg_describe_problem(const kg_problem *problem) {
    static void (*const by_op[])(kg_phrase *, const kg_problem *) = {
        [KG_GEMM] = describe_gemm, [KG_CONV] = describe_conv, [KG_TRANSPOSE] = describe_transpose};
    kg_dtype dtype = problem->tensors[KG_A].dtype, out_dtype = problem->tensors[KG_OUT].dtype;
    kg_phrase phrase = kg_phrase_of("%s %s", kg_op_names[problem->op], kg_dtype_names[dtype]);
    if (out_dtype != dtype)
        append(&phrase, ":%s", kg_dtype_names[out_dtype]);
    by_op[problem->op](&phrase, problem);
    if (problem->tensors[KG_C].present)
        append(&phrase, " +c");
    if (problem->tensors[KG_BIAS].present)
        append(&phrase, " bias");
    if (problem->activation != KG_NO_ACTIVATION)
        append(&phrase, " %s", kg_activation_names[problem->activation]);
    return phrase;
}

kg_phrase kg_describe_named(const kg_problem *problem) {
    kg_phrase phrase = kg_describe_problem(problem);
    if (*problem->name)
        append(&phrase, " (%s)", problem->name);
    return phrase;
}

kg_phrase kg_describe_config(const char *config) {
    kg_phrase phrase = {""};
    cJSON *json = cJSON_Parse(config);
    const cJSON *item;
    cJSON_ArrayForEach(item, json) {
        const char *space = item == json->child ? "" : " ";
        if (cJSON_IsString(item))
            append(&phrase, "%s%s", space, item->valuestring);
        else if (item->string && item->valueint != 0)
            append(&phrase, "%s%s=%d", space, item->string, item->valueint);
    }
    cJSON_Delete(json);
    return phrase;
}

bool kg_model_is_simulated(const char *model) {
    return strcasestr(model, "simulated") != NULL;
}

kg_phrase kg_describe_time(double microseconds, bool simulated) {
    if (simulated || microseconds <= 0)
        return kg_phrase_of("%s", simulated ? "simulated" : "-");
    if (microseconds < 1e3)
        return kg_phrase_of("%.*f us",
                            microseconds < 1     ? 3
                            : microseconds < 100 ? 2
                                                 : 1,
                            microseconds);
    return microseconds < 1e6 ? kg_phrase_of("%.2f ms", microseconds / 1e3)
                              : kg_phrase_of("%.2f s", microseconds / 1e6);
}

kg_phrase kg_describe_rate(const kg_problem *problem, double microseconds, bool simulated) {
    if (simulated || microseconds <= 0)
        return kg_phrase_of("-");
    if (problem->op == KG_TRANSPOSE)
        return kg_phrase_of("%.1f GB/s", kg_problem_bytes(problem) / microseconds / 1e3);
    return kg_phrase_of("%.1f", kg_problem_flops(problem) / microseconds / 1e3);
}

kgen_status kg_print_json(cJSON *json) {
    char *text;
    KG_TRY(kg_json_finish(json, &text));
    bool written = puts(text) >= 0 && fflush(stdout) == 0;
    free(text);
    return written ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot write the output");
}
