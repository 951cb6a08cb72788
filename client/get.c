/* The public lookups: from JSON, and from each typed descriptor. */
#include "client/lookup.h"
#include "client/sized.h"
#include "client/spelling.h"

#include <stdlib.h>

_Static_assert(KGEN_F32 == KG_F32 + 1 && KGEN_I32 == KG_I32 + 1, "dtypes are kg_dtype plus one");
_Static_assert(+KGEN_SILU == KG_SILU && +KGEN_BACKWARD_WEIGHTS == KG_BACKWARD_WEIGHTS,
               "activations and directions are core's");

typedef enum { FROM_JSON, FROM_GEMM, FROM_CONV, FROM_TRANSPOSE } source_kind;

KG_INLINE void spell_factor(kg_spelling *out, const char *name, const float *value, float usual) {
    /* The key holds only whether it is the usual value, as the daemon's does. */
    float factor = value ? *value : usual;
    if (kg_spell_if(out, factor != usual) && out->as_json)
        out->failed |= !cJSON_AddNumberToObject(out->json, name, factor);
}

KG_INLINE void spell_gemm(kg_spelling *out, const kgen_gemm *gemm) {
    static const char *const scales[] = {"tensor", "vector", NULL};
    int rank = gemm->batch_rank + 2;
    kg_spell_choice(out, "dtype", gemm->dtype, kg_dtype_names);
    kg_spell_choice(out, "b_dtype", gemm->b_dtype, kg_dtype_names);
    kg_spell_choice(out, "out_dtype", gemm->out_dtype, kg_dtype_names);
    kg_spell_integer(out, "m", gemm->m);
    kg_spell_integer(out, "n", gemm->n);
    kg_spell_integer(out, "k", gemm->k);
    kg_spell_array(out, "batch", gemm->batch, gemm->batch_rank);
    kg_spell_array(out, "a_strides", gemm->a_strides, rank);
    kg_spell_array(out, "b_strides", gemm->b_strides, rank);
    kg_spell_array(out, "c_strides", gemm->c_strides, rank);
    kg_spell_array(out, "out_strides", gemm->out_strides, rank);
    spell_factor(out, "alpha", gemm->alpha, 1);
    spell_factor(out, "beta", gemm->beta, 0);
    kg_spell_flag(out, "bias", gemm->bias);
    kg_spell_choice(out, "activation", gemm->activation, kg_activation_names + 1);
    kg_spell_choice(out, "scale_a", gemm->scale_a, scales);
    kg_spell_choice(out, "scale_b", gemm->scale_b, scales);
    kg_spell_unless_zero(out, "align", gemm->align);
}

KG_INLINE void spell_padding(kg_spelling *out, const int64_t *padding, int axes) {
    if (!out->as_json || !padding) {
        kg_spell_array(out, "padding", padding, 2 * axes);
        return;
    }
    cJSON *pairs = cJSON_AddArrayToObject(out->json, "padding");
    for (int axis = 0; axis < axes; axis++)
        out->failed |= !kg_json_add_integers(pairs, NULL, padding + 2 * axis, 2);
}

KG_INLINE void spell_conv(kg_spelling *out, const kgen_conv *conv) {
    static const char *const layouts[] = {"nhwc", NULL};
    int axes = conv->spatial_rank, rank = axes + 2;
    kg_spell_choice(out, "dtype", conv->dtype, kg_dtype_names);
    kg_spell_choice(out, "out_dtype", conv->out_dtype, kg_dtype_names);
    kg_spell_choice(out, "direction", conv->direction, kg_direction_names + 1);
    kg_spell_array(out, "input", conv->input, rank);
    kg_spell_array(out, "filter", conv->filter, rank);
    kg_spell_array(out, "stride", conv->stride, axes);
    kg_spell_array(out, "dilation", conv->dilation, axes);
    spell_padding(out, conv->padding, axes);
    kg_spell_array(out, "input_strides", conv->input_strides, rank);
    kg_spell_array(out, "filter_strides", conv->filter_strides, rank);
    kg_spell_array(out, "output_strides", conv->output_strides, rank);
    kg_spell_unless_zero(out, "groups", conv->groups);
    kg_spell_choice(out, "layout", conv->layout, layouts);
    kg_spell_flag(out, "bias", conv->bias);
    kg_spell_choice(out, "activation", conv->activation, kg_activation_names + 1);
    kg_spell_unless_zero(out, "align", conv->align);
}

KG_INLINE void spell_transpose(kg_spelling *out, const kgen_transpose *transpose) {
    kg_spell_choice(out, "dtype", transpose->dtype, kg_dtype_names);
    kg_spell_array(out, "shape", transpose->shape, transpose->rank);
    kg_spell_array(out, "perm", transpose->perm, transpose->rank);
    kg_spell_array(out, "a_strides", transpose->a_strides, transpose->rank);
    kg_spell_array(out, "out_strides", transpose->out_strides, transpose->rank);
    kg_spell_unless_zero(out, "align", transpose->align);
}

KG_INLINE void spell(kg_spelling *out, source_kind kind, const void *source) {
    switch (kind) {
    case FROM_JSON:
        kg_spell_text(out, source);
        break;
    case FROM_GEMM:
        spell_gemm(out, source);
        break;
    case FROM_CONV:
        spell_conv(out, source);
        break;
    case FROM_TRANSPOSE:
        spell_transpose(out, source);
        break;
    }
}

/* A descriptor becomes a problem by way of JSON, so that both are checked by the same rules. */
static kgen_status read_problem(int kind, const void *source, kg_problem *problem) {
    if (kind == FROM_JSON)
        return kg_problem_parse(source, problem);
    static const kg_op ops[] = {
        [FROM_GEMM] = KG_GEMM, [FROM_CONV] = KG_CONV, [FROM_TRANSPOSE] = KG_TRANSPOSE};
    kg_spelling out = {.as_json = true, .json = cJSON_CreateObject()};
    out.failed = !kg_json_add_string(out.json, "op", kg_op_names[ops[kind]]);
    spell(&out, kind, source);
    char *text;
    KG_TRY(kg_json_finish(kg_json_keep_if(out.json, !out.failed), &text));
    kgen_status status = kg_problem_parse(text, problem);
    free(text);
    return status;
}

KG_INLINE kgen_status check_options(const kgen_get_options *options) {
    if (options->flags & ~(unsigned)(KGEN_WAIT_TUNED | KGEN_COLD_CACHE))
        return kg_fail(KGEN_INVALID, "unknown \"flags\" %#x", options->flags);
    if (!(options->timeout_seconds >= 0))
        return kg_fail(KGEN_INVALID, "\"timeout_seconds\" must not be negative");
    return KGEN_OK;
}

/* `rank` is what sets the lengths of the source's arrays. */
KG_INLINE kgen_status get(kgen_client *client, source_kind kind, const void *source, int rank,
                          const kgen_get_options *options, kgen_kernel **kernel) {
    static const kgen_get_options defaults = {.size = sizeof defaults};
    kgen_get_options spare;
    options = options ? kg_sized(options, &spare, sizeof spare, "kgen_get_options") : &defaults;
    if (!options)
        return KGEN_INVALID;
    KG_TRY(check_options(options));

    uint64_t words[KG_KEY_WORDS];
    kg_spelling out = {.words = words};
    if (kg_spell_if(&out, options->device != NULL))
        kg_spell_name(&out, options->device);
    kg_spell_if(&out, options->flags & KGEN_COLD_CACHE);
    spell(&out, kind, source);
    kg_spell_word(&out, (uint64_t)(unsigned)options->threads << 32 | (unsigned)kind << 30 |
                            (unsigned)rank << 24 | out.present);
    kg_lookup lookup = {{out.hash, out.count, words}, options, read_problem, kind, source};
    return kg_lookup_kernel(client, &lookup, kernel);
}

KG_INLINE kgen_status check_pointers(const kgen_client *client, const void *problem,
                                     kgen_kernel **kernel) {
    if (!kernel)
        return kg_fail(KGEN_INVALID, "\"kernel\" is NULL");
    *kernel = NULL;
    if (!client || !problem)
        return kg_fail(KGEN_INVALID, "the %s is NULL", client ? "problem" : "client");
    return KGEN_OK;
}

KG_INLINE kgen_status check_rank(const char *name, int rank, int least, int most) {
    if (rank < least || rank > most)
        return kg_fail(KGEN_INVALID, "\"%s\" is %d: use %d to %d", name, rank, least, most);
    return KGEN_OK;
}

kgen_status kgen_get_ex(kgen_client *client, const char *problem_json,
                        const kgen_get_options *options, kgen_kernel **kernel) {
    KG_TRY(check_pointers(client, problem_json, kernel));
    return get(client, FROM_JSON, problem_json, 0, options, kernel);
}

kgen_status kgen_get(kgen_client *client, const char *device, const char *problem_json,
                     unsigned flags, kgen_kernel **kernel) {
    kgen_get_options options = {.size = sizeof options, .device = device, .flags = flags};
    return kgen_get_ex(client, problem_json, &options, kernel);
}

/* The cached handle has the values of an earlier lookup, and these need one of their own. */
static kgen_status give_factors(const kgen_gemm *gemm, kgen_kernel **kernel) {
    kgen_kernel handle = *kg_handle_of(*kernel);
    float alpha = gemm->alpha ? *gemm->alpha : 1, beta = gemm->beta ? *gemm->beta : 0;
    if (alpha == handle.alpha && beta == handle.beta)
        return KGEN_OK;
    *kernel = NULL;
    if (!isfinite(alpha) || !isfinite(beta))
        return kg_fail(KGEN_INVALID, "\"%s\" must be a number", isfinite(alpha) ? "beta" : "alpha");
    if (handle.program->operands[0].tensor.dtype == KG_I32)
        return kg_fail(KGEN_INVALID, "\"beta\" must be 0 or 1 for an i32 result");
    return kg_handle_allocate((kgen_kernel){handle.program, alpha, beta, false}, kernel);
}

kgen_status kgen_get_gemm(kgen_client *client, const kgen_gemm *gemm,
                          const kgen_get_options *options, kgen_kernel **kernel) {
    KG_TRY(check_pointers(client, gemm, kernel));
    kgen_gemm spare;
    if (!(gemm = kg_sized(gemm, &spare, sizeof spare, "kgen_gemm")))
        return KGEN_INVALID;
    KG_TRY(check_rank("batch_rank", gemm->batch_rank, 0, KG_MAX_RANK - 2));
    if (gemm->batch_rank > 0 && !gemm->batch)
        return kg_fail(KGEN_INVALID, "\"batch\" is NULL, but \"batch_rank\" is not 0");
    kgen_status status = get(client, FROM_GEMM, gemm, gemm->batch_rank, options, kernel);
    return status == KGEN_OK && (gemm->alpha || gemm->beta) ? give_factors(gemm, kernel) : status;
}

kgen_status kgen_get_conv(kgen_client *client, const kgen_conv *conv,
                          const kgen_get_options *options, kgen_kernel **kernel) {
    KG_TRY(check_pointers(client, conv, kernel));
    kgen_conv spare;
    if (!(conv = kg_sized(conv, &spare, sizeof spare, "kgen_conv")))
        return KGEN_INVALID;
    KG_TRY(check_rank("spatial_rank", conv->spatial_rank, 1, KG_MAX_SPATIAL));
    return get(client, FROM_CONV, conv, conv->spatial_rank, options, kernel);
}

kgen_status kgen_get_transpose(kgen_client *client, const kgen_transpose *transpose,
                               const kgen_get_options *options, kgen_kernel **kernel) {
    KG_TRY(check_pointers(client, transpose, kernel));
    kgen_transpose spare;
    if (!(transpose = kg_sized(transpose, &spare, sizeof spare, "kgen_transpose")))
        return KGEN_INVALID;
    KG_TRY(check_rank("rank", transpose->rank, 0, KG_MAX_RANK));
    return get(client, FROM_TRANSPOSE, transpose, transpose->rank, options, kernel);
}
