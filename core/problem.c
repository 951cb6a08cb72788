#include "core/problem_op.h"

#include "core/util.h"

#include <string.h>

const char *const kg_op_names[] = {"gemm", "conv", "transpose", NULL};
const char *const kg_activation_names[] = {"none", "relu", "gelu", "gelu_tanh", "silu", NULL};
const char *const kg_operand_names[] = {"out", "a", "b", "bias", "c", "scale_a", "scale_b", NULL};

static const kg_problem_op *const ops[] = {&kg_gemm_op, &kg_conv_op, &kg_transpose_op};

enum { DEFAULT_ALIGN = 16, MAX_ALIGN = 1 << 30, USEFUL_ALIGN = 256 };

kgen_status kg_read_strides(const cJSON *json, const char *key, const char *shape_key,
                            bool channels_last, kg_tensor *tensor) {
    tensor->present = true;
    KG_TRY(kg_tensor_check_shape(tensor, shape_key));
    kg_tensor_pack(tensor, channels_last);
    KG_TRY(kg_json_fixed_integers(json, key, 0, KG_MAX_ELEMENTS, tensor->rank, tensor->strides));
    KG_TRY(kg_tensor_check_span(tensor, key));
    kg_tensor_normalise(tensor);
    return KGEN_OK;
}

bool kg_write_strides(cJSON *json, const char *key, const kg_tensor *tensor) {
    return !tensor->present || kg_tensor_is_packed(tensor, false) ||
           kg_json_add_integers(json, key, tensor->strides, tensor->rank);
}

static kg_dtype default_out_dtype(kg_dtype dtype) {
    if (dtype == KG_I8)
        return KG_I32;
    return kg_dtype_is_fp8(dtype) ? KG_F32 : dtype;
}

kgen_status kg_read_epilogue(const cJSON *json, int64_t channels, kg_problem *problem) {
    kg_dtype dtype = problem->tensors[KG_A].dtype;
    int out_dtype = (int)default_out_dtype(dtype), activation = KG_NO_ACTIVATION;
    bool bias = false;
    KG_TRY(kg_json_choice(json, "out_dtype", kg_dtype_names, &out_dtype));
    KG_TRY(kg_json_choice(json, "activation", kg_activation_names, &activation));
    KG_TRY(kg_json_bool(json, "bias", &bias));
    if (kg_dtype_size(out_dtype) == 1)
        return kg_fail(KGEN_UNSUPPORTED,
                       "\"out_dtype\" %s is not supported: use f32, f16, bf16 or, "
                       "for i8, i32",
                       kg_dtype_names[out_dtype]);
    if (out_dtype == KG_I32 && dtype != KG_I8)
        return kg_fail(KGEN_INVALID, "\"out_dtype\" can be i32 only where \"dtype\" is i8");
    if (out_dtype == KG_I32 && activation > KG_RELU)
        return kg_fail(KGEN_INVALID, "\"activation\" must be none or relu for an i32 result");

    problem->tensors[KG_OUT].dtype = out_dtype;
    problem->activation = activation;
    if (bias)
        problem->tensors[KG_BIAS] = (kg_tensor){true, out_dtype, 1, {channels}, {1}};
    return KGEN_OK;
}

bool kg_write_epilogue(const kg_problem *problem, cJSON *json) {
    kg_dtype out_dtype = problem->tensors[KG_OUT].dtype;
    return (out_dtype == default_out_dtype(problem->tensors[KG_A].dtype) ||
            kg_json_add_string(json, "out_dtype", kg_dtype_names[out_dtype])) &&
           (!problem->tensors[KG_BIAS].present || cJSON_AddTrueToObject(json, "bias")) &&
           (problem->activation == KG_NO_ACTIVATION ||
            kg_json_add_string(json, "activation", kg_activation_names[problem->activation]));
}

static kgen_status read_name(const cJSON *json, char name[KG_NAME_SIZE]) {
    const char *text = "";
    KG_TRY(kg_json_string(json, "name", &text));
    size_t length = strnlen(text, KG_NAME_SIZE - 1);
    while (length > 0 && (text[length] & 0xc0) == 0x80) /* never cut a UTF-8 character in two */
        length--;
    memcpy(name, text, length);
    return KGEN_OK;
}

static kgen_status read_align(const cJSON *json, kg_problem *problem) {
    int64_t align = DEFAULT_ALIGN;
    KG_TRY(kg_json_integer(json, "align", 1, MAX_ALIGN, &align));
    if (!kg_is_power_of_two(align))
        return kg_fail(KGEN_INVALID, "\"align\" must be a power of two");
    problem->align = (int)kg_min(align, USEFUL_ALIGN);
    return KGEN_OK;
}

kgen_status kg_problem_from_json(const cJSON *json, kg_problem *problem) {
    memset(problem, 0, sizeof *problem);
    int op = 0, dtype = 0;
    KG_TRY(kg_json_require(json, (const char *[]){"op", "dtype", NULL}));
    KG_TRY(kg_json_choice(json, "op", kg_op_names, &op));
    KG_TRY(kg_json_choice(json, "dtype", kg_input_dtype_names, &dtype));
    problem->op = op;
    problem->tensors[KG_A].dtype = dtype;
    problem->alpha = 1;
    KG_TRY(read_name(json, problem->name));
    KG_TRY(read_align(json, problem));
    return ops[op]->read(json, problem);
}

kgen_status kg_problem_parse(const char *text, kg_problem *problem) {
    cJSON *json;
    KG_TRY(kg_json_parse(text, strlen(text), &json));
    kgen_status status = kg_problem_from_json(json, problem);
    cJSON_Delete(json);
    return status;
}

cJSON *kg_problem_to_json(const kg_problem *problem) {
    cJSON *json = cJSON_CreateObject();
    bool complete =
        kg_json_add_string(json, "op", kg_op_names[problem->op]) &&
        kg_json_add_string(json, "dtype", kg_dtype_names[problem->tensors[KG_A].dtype]) &&
        ops[problem->op]->write(problem, json) &&
        (problem->align == DEFAULT_ALIGN || kg_json_add_integer(json, "align", problem->align));
    return kg_json_keep_if(json, complete);
}

kgen_status kg_problem_key(const kg_problem *problem, char **key) {
    kg_problem keyed = *problem;
    keyed.alpha = problem->alpha == 1 ? 1 : 2;
    keyed.beta = problem->beta == 0 ? 0 : 1;
    return kg_json_finish(kg_problem_to_json(&keyed), key);
}

double kg_problem_flops(const kg_problem *problem) {
    return ops[problem->op]->flops(problem);
}

double kg_problem_bytes(const kg_problem *problem) {
    double bytes = 0;
    for (int operand = 0; operand < KG_OPERANDS; operand++) {
        kg_tensor distinct = problem->tensors[operand];
        if (!distinct.present)
            continue;
        for (int axis = 0; axis < distinct.rank; axis++)
            if (distinct.strides[axis] == 0)
                distinct.shape[axis] = 1;
        bytes += (double)kg_min(kg_tensor_elements(&distinct), kg_tensor_span(&distinct)) *
                 kg_dtype_size(distinct.dtype);
    }
    return bytes;
}
