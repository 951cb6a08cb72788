#include "core/problem_op.h"

#include "core/util.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const keys[] = {
    KG_COMMON_KEYS, KG_EPILOGUE_KEYS, "m",           "n",       "k",       "batch",
    "alpha",        "beta",           "b_dtype",     "scale_a", "scale_b", "a_strides",
    "b_strides",    "c_strides",      "out_strides", NULL};

/* A scale's rank is its place here, less one. */
static const char *const scale_names[] = {"none", "tensor", "vector", NULL};

typedef enum { M, N, K } size_name;

static const struct {
    kg_operand operand;
    const char *strides_key, *shape_keys;
    size_name rows, columns;
} matrices[] = {
    {KG_A, "a_strides", "batch\", \"m\" and \"k", M, K},
    {KG_B, "b_strides", "batch\", \"k\" and \"n", K, N},
    {KG_C, "c_strides", "batch\", \"m\" and \"n", M, N},
    {KG_OUT, "out_strides", "batch\", \"m\" and \"n", M, N},
};

static kgen_status read_matrices(const cJSON *json, const int64_t sizes[3], kg_problem *problem) {
    int64_t batch[KG_MAX_RANK] = {0};
    int batch_rank = 0;
    KG_TRY(
        kg_json_integers(json, "batch", 0, KG_MAX_ELEMENTS, KG_MAX_RANK - 2, batch, &batch_rank));
    for (int i = 0; i < KG_COUNT(matrices); i++) {
        kg_tensor *tensor = &problem->tensors[matrices[i].operand];
        memcpy(tensor->shape, batch, sizeof batch);
        tensor->shape[batch_rank] = sizes[matrices[i].rows];
        tensor->shape[batch_rank + 1] = sizes[matrices[i].columns];
        tensor->rank = batch_rank + 2;
        KG_TRY(
            kg_read_strides(json, matrices[i].strides_key, matrices[i].shape_keys, false, tensor));
    }
    if (problem->beta == 0)
        memset(&problem->tensors[KG_C], 0, sizeof(kg_tensor));
    else
        problem->tensors[KG_C].dtype = problem->tensors[KG_OUT].dtype;
    return kg_tensor_check_distinct(&problem->tensors[KG_OUT], "out_strides");
}

static kgen_status read_factor(const cJSON *json, const char *key, float *factor) {
    double value = *factor;
    KG_TRY(kg_json_number(json, key, &value));
    if (fabs(value) > FLT_MAX)
        return kg_fail(KGEN_INVALID, "\"%s\" is too large for f32", key);
    *factor = (float)value + 0.0F; /* no negative zero */
    return KGEN_OK;
}

static kgen_status read_factors(const cJSON *json, kg_problem *problem) {
    KG_TRY(read_factor(json, "alpha", &problem->alpha));
    KG_TRY(read_factor(json, "beta", &problem->beta));
    if (problem->tensors[KG_OUT].dtype != KG_I32)
        return KGEN_OK;
    if (problem->alpha != 1)
        return kg_fail(KGEN_INVALID, "\"alpha\" must be 1 for an i32 result");
    if (problem->beta != 0 && problem->beta != 1)
        return kg_fail(KGEN_INVALID, "\"beta\" must be 0 or 1 for an i32 result");
    return KGEN_OK;
}

static kgen_status read_scale(const cJSON *json, kg_operand operand, int64_t length,
                              kg_problem *problem) {
    const char *key = kg_operand_names[operand];
    int kind = 0;
    KG_TRY(kg_json_choice(json, key, scale_names, &kind));
    if (kind == 0)
        return KGEN_OK;
    if (problem->tensors[KG_OUT].dtype == KG_I32)
        return kg_fail(KGEN_INVALID, "\"%s\" needs a floating-point \"out_dtype\"", key);
    problem->tensors[operand] = (kg_tensor){true, KG_F32, kind - 1, {length}, {1}};
    return KGEN_OK;
}

static kgen_status read_b_dtype(const cJSON *json, kg_problem *problem) {
    kg_dtype dtype = problem->tensors[KG_A].dtype;
    int b_dtype = (int)dtype;
    KG_TRY(kg_json_choice(json, "b_dtype", kg_input_dtype_names, &b_dtype));
    if (b_dtype != (int)dtype && !(kg_dtype_is_fp8(dtype) && kg_dtype_is_fp8(b_dtype)))
        return kg_fail(KGEN_INVALID,
                       "\"b_dtype\" may differ from \"dtype\" only between fp8 kinds");
    problem->tensors[KG_B].dtype = b_dtype;
    return KGEN_OK;
}

static void for_each_matrix(kg_problem *problem, void (*change)(kg_tensor *, int), int axis) {
    for (int i = 0; i < KG_COUNT(matrices); i++) {
        kg_tensor *tensor = &problem->tensors[matrices[i].operand];
        if (tensor->present) {
            change(tensor, axis);
            kg_tensor_normalise(tensor);
        }
    }
}

static bool batch_axes_nest(const kg_problem *problem, int outer) {
    for (int i = 0; i < KG_COUNT(matrices); i++) {
        const kg_tensor *tensor = &problem->tensors[matrices[i].operand];
        if (tensor->present && !kg_tensor_nests(tensor, outer, outer + 1))
            return false;
    }
    return true;
}

static void merge_batch_axes(kg_problem *problem) {
    const kg_tensor *out = &problem->tensors[KG_OUT];
    for (int axis = out->rank - 3; axis >= 0; axis--) {
        if (out->shape[axis] == 1)
            for_each_matrix(problem, kg_tensor_remove_axis, axis);
        else if (axis < out->rank - 3 && batch_axes_nest(problem, axis))
            for_each_matrix(problem, kg_tensor_merge_axes, axis);
    }
}

static kgen_status read_gemm(const cJSON *json, kg_problem *problem) {
    static const char *const size_keys[] = {"m", "n", "k", NULL};
    int64_t sizes[3] = {0};
    KG_TRY(kg_json_only(json, keys));
    KG_TRY(kg_json_require(json, size_keys));
    for (int i = 0; i < 3; i++)
        KG_TRY(kg_json_integer(json, size_keys[i], 0, KG_MAX_ELEMENTS, &sizes[i]));
    KG_TRY(read_b_dtype(json, problem));
    KG_TRY(kg_read_epilogue(json, sizes[N], problem));
    KG_TRY(read_factors(json, problem));
    KG_TRY(read_scale(json, KG_SCALE_A, sizes[M], problem));
    KG_TRY(read_scale(json, KG_SCALE_B, sizes[N], problem));
    KG_TRY(read_matrices(json, sizes, problem));
    merge_batch_axes(problem);
    return KGEN_OK;
}

/* Writes the shortest decimal that gives the same f32: 1.2, not 1.2000000476837158. */
static bool write_factor(cJSON *json, const char *key, float factor) {
    double shortest = factor;
    for (int digits = 1; digits < FLT_DECIMAL_DIG; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, factor);
        double value = strtod(text, NULL);
        if (fabs(value) <= FLT_MAX && (float)value == factor) {
            shortest = value;
            break;
        }
    }
    return cJSON_AddNumberToObject(json, key, shortest) != NULL;
}

static bool write_scale(const kg_problem *problem, kg_operand operand, cJSON *json) {
    const kg_tensor *scale = &problem->tensors[operand];
    return !scale->present ||
           kg_json_add_string(json, kg_operand_names[operand], scale_names[scale->rank + 1]);
}

static bool write_gemm(const kg_problem *problem, cJSON *json) {
    const kg_tensor *a = &problem->tensors[KG_A], *b = &problem->tensors[KG_B];
    int batch_rank = a->rank - 2;
    bool complete =
        (b->dtype == a->dtype || kg_json_add_string(json, "b_dtype", kg_dtype_names[b->dtype])) &&
        (batch_rank == 0 || kg_json_add_integers(json, "batch", a->shape, batch_rank)) &&
        kg_json_add_integer(json, "m", a->shape[batch_rank]) &&
        kg_json_add_integer(json, "n", b->shape[batch_rank + 1]) &&
        kg_json_add_integer(json, "k", b->shape[batch_rank]);
    for (int i = 0; complete && i < KG_COUNT(matrices); i++)
        complete =
            kg_write_strides(json, matrices[i].strides_key, &problem->tensors[matrices[i].operand]);
    return complete && (problem->alpha == 1 || write_factor(json, "alpha", problem->alpha)) &&
           (problem->beta == 0 || write_factor(json, "beta", problem->beta)) &&
           write_scale(problem, KG_SCALE_A, json) && write_scale(problem, KG_SCALE_B, json) &&
           kg_write_epilogue(problem, json);
}

static double gemm_flops(const kg_problem *problem) {
    const kg_tensor *a = &problem->tensors[KG_A];
    return 2.0 * (double)kg_tensor_elements(&problem->tensors[KG_OUT]) *
           (double)a->shape[a->rank - 1];
}

const kg_problem_op kg_gemm_op = {read_gemm, write_gemm, gemm_flops};
