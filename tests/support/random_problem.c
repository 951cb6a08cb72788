/* Seeded problems that lean towards what breaks kernels. */
#include "tests/support/support.h"

#include <string.h>

static bool one_in(uint64_t *seed, int chances) {
    return kg_random_between(seed, 1, chances) == 1;
}

/* Round sizes take the fast paths, and the others the edges. */
static int64_t random_size(uint64_t *seed, int64_t most) {
    switch (kg_random_between(seed, 0, 5)) {
    case 0:
        return kg_random_between(seed, 1, kg_min(most, 4));
    case 1:
    case 2:
        return most < 8 ? most : 8 * kg_random_between(seed, 1, most / 8);
    default:
        return kg_random_between(seed, 1, most);
    }
}

static void shuffle_axes(uint64_t *seed, int order[], int rank) {
    for (int i = 0; i < rank; i++) {
        int other = (int)kg_random_between(seed, 0, i);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* Half the time, strides that are permuted, sliced, stepped or, for an input, broadcast. */
static void maybe_add_strides(uint64_t *seed, cJSON *json, const char *key, const int64_t shape[],
                              int rank, bool is_input) {
    if (one_in(seed, 2))
        return;
    int order[KG_MAX_RANK];
    int64_t strides[KG_MAX_RANK], stride = one_in(seed, 6) ? 2 : 1;
    shuffle_axes(seed, order, rank);
    for (int i = 0; i < rank; i++) {
        strides[order[i]] = is_input && one_in(seed, 10) ? 0 : stride;
        stride *= kg_max(shape[order[i]], 1);
        if (one_in(seed, 3))
            stride += one_in(seed, 2) ? 8 : kg_random_between(seed, 1, 5);
    }
    kg_json_add_integers(json, key, strides, rank);
}

/* Returns whether the result is i32. */
static bool add_epilogue(uint64_t *seed, cJSON *json, kg_dtype dtype, bool may_have_bias) {
    bool retyped = one_in(seed, 4), is_integer = dtype == KG_I8 && !retyped;
    if (retyped)
        kg_json_add_string(json, "out_dtype", kg_dtype_names[kg_random_between(seed, 0, KG_BF16)]);
    if (may_have_bias && one_in(seed, 3))
        cJSON_AddTrueToObject(json, "bias");
    if (one_in(seed, 3))
        kg_json_add_string(
            json, "activation",
            kg_activation_names[kg_random_between(seed, KG_RELU, is_integer ? KG_RELU : KG_SILU)]);
    return is_integer;
}

static void add_scales(uint64_t *seed, cJSON *json) {
    static const char *const kinds[] = {"none", "tensor", "vector"};
    kg_json_add_string(json, "scale_a", kinds[kg_random_between(seed, 0, 2)]);
    kg_json_add_string(json, "scale_b", kinds[kg_random_between(seed, 0, 2)]);
}

static void add_gemm(uint64_t *seed, cJSON *json, kg_dtype dtype) {
    int batch_rank = one_in(seed, 2) ? 0 : (int)kg_random_between(seed, 1, 2);
    int64_t most = batch_rank ? 72 : 160, shape[KG_MAX_RANK];
    int64_t m = random_size(seed, most), n = random_size(seed, most);
    int64_t k = one_in(seed, 40) ? 0 : random_size(seed, 2 * most);
    for (int i = 0; i < batch_rank; i++)
        shape[i] = kg_random_between(seed, 1, 3);
    kg_json_add_integers(json, "batch", shape, batch_rank);
    kg_json_add_integer(json, "m", m);
    kg_json_add_integer(json, "n", n);
    kg_json_add_integer(json, "k", k);

    static const char *const keys[] = {"out_strides", "c_strides", "a_strides", "b_strides"};
    const int64_t sides[][2] = {{m, n}, {m, n}, {m, k}, {k, n}};
    for (int i = 0; i < KG_COUNT(keys); i++) {
        memcpy(shape + batch_rank, sides[i], sizeof sides[i]);
        maybe_add_strides(seed, json, keys[i], shape, batch_rank + 2, i > 0);
    }
    bool is_integer = add_epilogue(seed, json, dtype, true);
    if (!is_integer && one_in(seed, 4))
        cJSON_AddNumberToObject(json, "alpha", -0.75);
    if (one_in(seed, 4))
        cJSON_AddNumberToObject(json, "beta", is_integer ? 1 : 0.5);
    if (!is_integer && kg_dtype_size(dtype) == 1)
        add_scales(seed, json);
    if (kg_dtype_is_fp8(dtype) && one_in(seed, 3)) /* the other kind of the same family */
        kg_json_add_string(json, "b_dtype", kg_dtype_names[KG_F8E4M3 + ((dtype - KG_F8E4M3) ^ 1)]);
}

static void add_conv(uint64_t *seed, cJSON *json, kg_dtype dtype) {
    int spatial = one_in(seed, 2) ? 2 : (int)kg_random_between(seed, 1, 3), rank = 2 + spatial;
    kg_direction direction = (kg_direction)kg_random_between(seed, 0, 2);
    bool depthwise = one_in(seed, 5);
    int64_t groups = depthwise ? random_size(seed, 40) : 1 + 2 * one_in(seed, 4);
    int64_t channels = depthwise ? 1 : random_size(seed, 24);
    int64_t filters = depthwise ? 1 + one_in(seed, 4) : random_size(seed, 32);
    int64_t input[KG_MAX_RANK] = {kg_random_between(seed, 1, 3), groups * channels};
    int64_t filter[KG_MAX_RANK] = {groups * filters, channels};
    int64_t output[KG_MAX_RANK] = {input[0], filter[0]};
    int64_t stride[KG_MAX_SPATIAL], dilation[KG_MAX_SPATIAL];
    cJSON *padding = cJSON_AddArrayToObject(json, "padding");
    for (int axis = 0; axis < spatial; axis++) {
        int64_t pads[] = {kg_random_between(seed, 0, 2), kg_random_between(seed, 0, 2)};
        filter[2 + axis] = kg_random_between(seed, 1, 6 - spatial);
        stride[axis] = one_in(seed, 2) ? 1 : kg_random_between(seed, 2, 4);
        dilation[axis] = one_in(seed, 4) ? kg_random_between(seed, 2, 3) : 1;
        int64_t least = (filter[2 + axis] - 1) * dilation[axis] + 1 - pads[0] - pads[1];
        input[2 + axis] = kg_max(random_size(seed, spatial == 1 ? 64 : 44 - 12 * spatial), least);
        output[2 + axis] = (input[2 + axis] - least) / stride[axis] + 1;
        kg_json_add_integers(padding, NULL, pads, 2);
    }
    kg_json_add_string(json, "direction", kg_direction_names[direction]);
    kg_json_add_integers(json, "input", input, rank);
    kg_json_add_integers(json, "filter", filter, rank);
    kg_json_add_integers(json, "stride", stride, spatial);
    kg_json_add_integers(json, "dilation", dilation, spatial);
    kg_json_add_integer(json, "groups", groups);
    kg_json_add_string(json, "layout", one_in(seed, 2) ? "nchw" : "nhwc");
    if (one_in(seed, 3)) {
        maybe_add_strides(seed, json, "input_strides", input, rank, direction != KG_BACKWARD_DATA);
        maybe_add_strides(seed, json, "filter_strides", filter, rank,
                          direction != KG_BACKWARD_WEIGHTS);
        maybe_add_strides(seed, json, "output_strides", output, rank, direction != KG_FORWARD);
    }
    add_epilogue(seed, json, dtype, direction != KG_BACKWARD_WEIGHTS);
}

static void add_transpose(uint64_t *seed, cJSON *json) {
    static const int64_t longest[] = {0, 3000, 200, 48, 16, 9, 6, 4, 4};
    int rank =
        (int)(one_in(seed, 3) ? kg_random_between(seed, 1, 8) : kg_random_between(seed, 2, 4));
    int perm[KG_MAX_RANK];
    int64_t shape[KG_MAX_RANK], permuted[KG_MAX_RANK];
    shuffle_axes(seed, perm, rank);
    for (int i = 0; i < rank; i++)
        shape[perm[i]] = permuted[i] = random_size(seed, longest[rank]);
    kg_json_add_integers(json, "shape", shape, rank);
    kg_json_add(json, "perm", cJSON_CreateIntArray(perm, rank));
    maybe_add_strides(seed, json, "a_strides", shape, rank, true);
    maybe_add_strides(seed, json, "out_strides", permuted, rank, false);
}

cJSON *random_problem_json(uint64_t *seed, kg_op op, unsigned dtypes) {
    kg_dtype dtype;
    do
        dtype = (kg_dtype)kg_random_between(seed, 0, KG_I32 - 1);
    while (!(dtypes >> dtype & 1));

    cJSON *json = cJSON_CreateObject();
    kg_json_add_string(json, "op", kg_op_names[op]);
    kg_json_add_string(json, "dtype", kg_dtype_names[dtype]);
    if (one_in(seed, 5))
        kg_json_add_integer(json, "align", kg_dtype_size(dtype) << kg_random_between(seed, 0, 4));
    if (op == KG_GEMM)
        add_gemm(seed, json, dtype);
    else if (op == KG_CONV)
        add_conv(seed, json, dtype);
    else
        add_transpose(seed, json);
    return json;
}

kg_problem random_problem(uint64_t *seed, kg_op op, unsigned dtypes) {
    kg_problem problem;
    cJSON *json = random_problem_json(seed, op, dtypes);
    assert_ok(kg_problem_from_json(json, &problem));
    cJSON_Delete(json);
    return problem;
}
