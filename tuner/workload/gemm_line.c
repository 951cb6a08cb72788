#include "tuner/workload/gemm_line.h"

#include <inttypes.h>
#include <string.h>

kg_gemm_line kg_gemm_line_plain(void) {
    kg_matrix packed = {.batch_stride = -1};
    return (kg_gemm_line){
        .batch = 1, .a = packed, .b = packed, .c = packed, .out = packed, .alpha = 1};
}

/* Column-major C = A B is, in the same memory, row-major C' = B' A'. */
static kg_gemm_line row_major(kg_gemm_line gemm) {
    kg_gemm_line swapped = gemm;
    swapped.m = gemm.n;
    swapped.n = gemm.m;
    swapped.a = gemm.b;
    swapped.b = gemm.a;
    return gemm.column_major ? swapped : gemm;
}

static kgen_status add_strides(cJSON *json, const char *key, const kg_matrix *matrix, int64_t rows,
                               int64_t columns) {
    int64_t inner = matrix->transposed ? rows : columns;
    int64_t outer = matrix->transposed ? columns : rows;
    int64_t leading = matrix->leading ? matrix->leading : inner;
    if (leading < inner && outer > 1)
        return kg_fail(KGEN_INVALID,
                       "the leading dimension %" PRId64 " is less than the %" PRId64
                       " elements that it steps over",
                       leading, inner);
    int64_t strides[] = {
        matrix->batch_stride < 0 ? kg_size_product(leading, outer) : matrix->batch_stride,
        matrix->transposed ? 1 : leading,
        matrix->transposed ? leading : 1,
    };
    return kg_json_add_integers(json, key, strides, 3) ? KGEN_OK : kg_fail_memory();
}

static bool add_optional(cJSON *json, const char *key, const char *value) {
    return !value || kg_json_add_string(json, key, value);
}

static kgen_status describe(cJSON *json, const kg_gemm_line *gemm) {
    bool mixed = gemm->b.dtype && strcmp(gemm->a.dtype, gemm->b.dtype) != 0;
    if (!kg_json_add_string(json, "op", "gemm") ||
        !kg_json_add_string(json, "dtype", gemm->a.dtype) ||
        !add_optional(json, "b_dtype", mixed ? gemm->b.dtype : NULL) ||
        !add_optional(json, "out_dtype", gemm->out.dtype) ||
        !add_optional(json, "scale_a", gemm->a.scale) ||
        !add_optional(json, "scale_b", gemm->b.scale) ||
        !add_optional(json, "activation", gemm->activation) ||
        !kg_json_add_integers(json, "batch", &gemm->batch, 1) ||
        !kg_json_add_integer(json, "m", gemm->m) || !kg_json_add_integer(json, "n", gemm->n) ||
        !kg_json_add_integer(json, "k", gemm->k) ||
        !cJSON_AddNumberToObject(json, "alpha", gemm->alpha) ||
        !cJSON_AddNumberToObject(json, "beta", gemm->beta) ||
        !cJSON_AddBoolToObject(json, "bias", gemm->bias))
        return kg_fail_memory();
    KG_TRY(add_strides(json, "a_strides", &gemm->a, gemm->m, gemm->k));
    KG_TRY(add_strides(json, "b_strides", &gemm->b, gemm->k, gemm->n));
    if (gemm->beta != 0)
        KG_TRY(add_strides(json, "c_strides", &gemm->c, gemm->m, gemm->n));
    return add_strides(json, "out_strides", &gemm->out, gemm->m, gemm->n);
}

kgen_status kg_add_gemm_line(kg_reader *reader, kg_gemm_line gemm) {
    gemm = row_major(gemm);
    cJSON *json = cJSON_CreateObject();
    kgen_status status = describe(json, &gemm);
    if (status == KGEN_OK)
        return kg_reader_add(reader, json, 1);
    cJSON_Delete(json);
    return status;
}
