/* benchdnn's matmul descriptors: 240x4x128:240x128x1, where a batch size of 1 broadcasts. */
#include "tuner/workload/benchdnn.h"

#include <ctype.h>
#include <inttypes.h>

enum { SOURCE, WEIGHTS, RESULT, TENSORS };

static kgen_status parse(const char *text, kg_tensor tensors[TENSORS]) {
    const char *at = text;
    for (int i = 0; i < TENSORS; i++) {
        kg_tensor *tensor = &tensors[i];
        bool readable;
        do
            readable =
                tensor->rank < KG_MAX_RANK && kg_take_size(&at, &tensor->shape[tensor->rank++]);
        while (readable && tolower((unsigned char)*at) == 'x' && at++);
        if (readable && *at == '\0' && i >= WEIGHTS)
            return KGEN_OK;
        if (!readable || *at++ != ':')
            break;
    }
    return kg_fail(KGEN_INVALID, "\"%s\" is not [BATCHx]MxK:[BATCHx]KxN", text);
}

/* Checks the shapes against each other, and fills in the result's. */
static kgen_status match(kg_tensor tensors[TENSORS]) {
    const kg_tensor *a = &tensors[SOURCE], *b = &tensors[WEIGHTS];
    int rank = a->rank;
    if (rank < 2 || b->rank != rank)
        return kg_fail(KGEN_INVALID, "the two shapes need the same rank, of at least 2");
    if (a->shape[rank - 1] != b->shape[rank - 2])
        return kg_fail(KGEN_INVALID, "K is %" PRId64 " in one shape and %" PRId64 " in the other",
                       a->shape[rank - 1], b->shape[rank - 2]);
    kg_tensor *result = &tensors[RESULT];
    bool given = result->rank != 0, agree = !given || result->rank == rank;
    for (int axis = 0; axis < rank; axis++) {
        int64_t left = a->shape[axis], right = b->shape[axis];
        int64_t size = axis == rank - 1 || (axis < rank - 2 && left == 1) ? right : left;
        if (axis < rank - 2 && size == 1 && given)
            size = result->shape[axis];
        agree = agree && (axis >= rank - 2 || right == 1 || right == size) &&
                (!given || result->shape[axis] == size);
        result->shape[axis] = size;
    }
    result->rank = rank;
    return agree ? KGEN_OK : kg_fail(KGEN_INVALID, "the batch sizes or the result's do not agree");
}

static kgen_status lay_out(kg_tensor *tensor, const char *tag) {
    int order[KG_MAX_RANK];
    KG_TRY(kg_benchdnn_order(tag, tensor->rank, order));
    int64_t step = 1;
    for (int i = tensor->rank; i-- > 0;) {
        int64_t size = tensor->shape[order[i]];
        tensor->strides[order[i]] = size == 1 ? 0 : step;
        step = kg_size_product(step, size);
    }
    return KGEN_OK;
}

kgen_status kg_add_benchdnn_matmul(kg_reader *reader, const kg_benchdnn_case *test) {
    kg_tensor tensors[TENSORS] = {{0}};
    KG_TRY(parse(test->descriptor, tensors));
    KG_TRY(match(tensors));
    for (int i = 0; i < TENSORS; i++)
        KG_TRY(lay_out(&tensors[i], test->tags[i]));

    const kg_tensor *result = &tensors[RESULT];
    int rank = result->rank;
    cJSON *json = cJSON_CreateObject();
    bool complete =
        kg_json_add_string(json, "op", "gemm") &&
        kg_json_add_string(json, "dtype", test->dtypes[SOURCE]) &&
        kg_json_add_string(json, "b_dtype", test->dtypes[WEIGHTS]) &&
        kg_json_add_string(json, "out_dtype", test->dtypes[RESULT]) &&
        kg_json_add_integers(json, "batch", result->shape, rank - 2) &&
        kg_json_add_integer(json, "m", result->shape[rank - 2]) &&
        kg_json_add_integer(json, "n", result->shape[rank - 1]) &&
        kg_json_add_integer(json, "k", tensors[SOURCE].shape[rank - 1]) &&
        kg_json_add_integers(json, "a_strides", tensors[SOURCE].strides, rank) &&
        kg_json_add_integers(json, "b_strides", tensors[WEIGHTS].strides, rank) &&
        kg_json_add_integers(json, "out_strides", result->strides, rank) &&
        cJSON_AddBoolToObject(json, "bias", test->bias) &&
        (test->beta == 0 || (cJSON_AddNumberToObject(json, "beta", test->beta) &&
                             kg_json_add_integers(json, "c_strides", result->strides, rank))) &&
        (!test->activation || kg_json_add_string(json, "activation", test->activation)) &&
        (!test->name || kg_json_add_string(json, "name", test->name));
    return kg_reader_add(reader, kg_json_keep_if(json, complete), test->count);
}
