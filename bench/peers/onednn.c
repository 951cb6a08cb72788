/* oneDNN: matmul and convolution with post-ops, and reorder. Whatever must be reordered to suit
 * the primitive is timed with it, except a convolution's weights, which a model reorders once. */
#include "bench/peers/passes.h"
#include "bench/peers/peer.h"

#include "core/util.h"

#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* A variant's bits. PLAIN keeps the caller's layouts, and PREFERRED lets oneDNN choose. WIDENED
 * works in f32, for processors on which oneDNN has nothing for a short type. */
enum { PLAIN = 0, PREFERRED = 1, WIDENED = 2, VARIANTS = 4 };
enum { MAX_DESCRIPTORS = 24 };

#define TRY_DNNL(call) KG_TRY(checked(call))

/* An operand as the caller has it and, where that differs, as the primitive does. */
typedef struct {
    dnnl_memory_t given, inner;
    dnnl_primitive_t reorder;
    bool constant;
    /* An f32 copy that stands for the caller's f16 or bf16. Where oneDNN has no primitive for these
     * it has no fast reorder either, so the conversion is ours. */
    float *wide;
} operand;

typedef struct {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_primitive_attr_t attributes;
    dnnl_post_ops_t post_ops;
    dnnl_primitive_desc_t hint, description;
    dnnl_primitive_t primitive;
    dnnl_memory_desc_t descriptors[MAX_DESCRIPTORS];
    int descriptor_count;
    dnnl_memory_desc_t given[KG_OPERANDS], wanted[KG_OPERANDS]; /* among `descriptors` */
    int roles[KG_OPERANDS];                                     /* DNNL_ARG_ values */
    operand operands[KG_OPERANDS];
    dnnl_exec_arg_t arguments[KG_OPERANDS];
    int argument_count;
} call;

static const dnnl_data_type_t types[KG_DTYPES] = {
    [KG_F32] = dnnl_f32, [KG_F16] = dnnl_f16,        [KG_BF16] = dnnl_bf16,     [KG_I8] = dnnl_s8,
    [KG_I32] = dnnl_s32, [KG_F8E4M3] = dnnl_f8_e4m3, [KG_F8E5M2] = dnnl_f8_e5m2};

static kgen_status checked(dnnl_status_t status) {
    if (status == dnnl_unimplemented)
        return kg_decline();
    return status == dnnl_success ? KGEN_OK : kg_fail(KGEN_DEVICE, "%s", dnnl_status2str(status));
}

/* The operand with the axes that oneDNN expects of it. */
static kg_tensor reshaped(const kg_problem *problem, kg_operand which) {
    kg_tensor tensor = problem->tensors[which];
    int rank = problem->tensors[KG_OUT].rank;
    if (problem->op == KG_TRANSPOSE && which == KG_A) {
        for (int axis = 0; axis < rank; axis++) {
            tensor.shape[axis] = problem->tensors[KG_A].shape[problem->perm[axis]];
            tensor.strides[axis] = problem->tensors[KG_A].strides[problem->perm[axis]];
        }
    } else if (problem->op == KG_GEMM && which == KG_BIAS) {
        tensor.rank = rank;
        for (int axis = 0; axis < rank; axis++)
            tensor.shape[axis] = axis == rank - 1 ? problem->tensors[KG_BIAS].shape[0] : 1;
        kg_tensor_pack(&tensor, false);
    } else if (problem->op == KG_GEMM) {
        for (int axis = 0; axis < rank - 2; axis++)
            tensor.shape[axis] = tensor.strides[axis] == 0 ? 1 : tensor.shape[axis];
        kg_tensor_normalise(&tensor);
    } else if (problem->op == KG_CONV && which != KG_BIAS) {
        /* oneDNN knows a layout by all its strides, those of axes of one included. */
        if (!kg_tensor_is_packed(&tensor, false) && kg_tensor_is_packed(&tensor, true))
            kg_tensor_pack(&tensor, true);
        int64_t groups = problem->conv.groups;
        if (groups > 1 && which == kg_conv_operands_of(problem->conv.direction).filter) {
            memmove(tensor.shape + 1, tensor.shape, (size_t)rank * sizeof(int64_t));
            memmove(tensor.strides + 1, tensor.strides, (size_t)rank * sizeof(int64_t));
            tensor.rank++;
            tensor.shape[0] = groups;
            tensor.shape[1] /= groups;
            tensor.strides[0] = tensor.strides[1] * tensor.shape[1];
        }
    }
    return tensor;
}

static bool is_filter(const kg_problem *problem, kg_operand which) {
    return problem->op == KG_CONV && which == kg_conv_operands_of(problem->conv.direction).filter;
}

static kgen_status describe(kg_attempt *attempt, kg_operand which) {
    call *state = attempt->state;
    kg_tensor tensor = reshaped(attempt->problem, which);
    if (types[tensor.dtype] == dnnl_data_type_undef || which >= KG_SCALE_A || tensor.rank == 0)
        return kg_decline();
    if (attempt->variant & WIDENED && (tensor.dtype == KG_F16 || tensor.dtype == KG_BF16)) {
        if (which == KG_OUT && kg_tensor_span(&tensor) != kg_tensor_elements(&tensor))
            return kg_decline();
        state->operands[which].wide =
            aligned_alloc(64, kg_round_up(4 * kg_tensor_span(&tensor), 64));
        if (!state->operands[which].wide)
            return kg_fail_memory();
        tensor.dtype = KG_F32;
    }
    dnnl_dims_t shape = {0}, strides = {0};
    memcpy(shape, tensor.shape, sizeof tensor.shape);
    memcpy(strides, tensor.strides, sizeof tensor.strides);
    dnnl_memory_desc_t *next = &state->descriptors[state->descriptor_count++];
    if (dnnl_memory_desc_create_with_strides(next, tensor.rank, shape, types[tensor.dtype],
                                             strides) != dnnl_success)
        return kg_decline();
    state->given[which] = state->wanted[which] = *next;
    if (which == KG_C || (!(attempt->variant & PREFERRED) && !is_filter(attempt->problem, which)))
        return KGEN_OK;
    next = &state->descriptors[state->descriptor_count++];
    TRY_DNNL(dnnl_memory_desc_create_with_tag(
        next, tensor.rank, shape, attempt->variant & WIDENED ? dnnl_f32 : types[tensor.dtype],
        dnnl_format_tag_any));
    state->wanted[which] = *next;
    return KGEN_OK;
}

/* alpha * sum + beta * c is (alpha / beta * sum + c) * beta. */
static kgen_status add_post_ops(const kg_problem *problem, call *state) {
    static const dnnl_alg_kind_t activations[] = {[KG_RELU] = dnnl_eltwise_relu,
                                                  [KG_GELU] = dnnl_eltwise_gelu_erf,
                                                  [KG_GELU_TANH] = dnnl_eltwise_gelu_tanh,
                                                  [KG_SILU] = dnnl_eltwise_swish};
    TRY_DNNL(dnnl_primitive_attr_create(&state->attributes));
    TRY_DNNL(dnnl_post_ops_create(&state->post_ops));
    dnnl_post_ops_t list = state->post_ops;
    float after = problem->beta != 0 ? problem->beta : 1, before = problem->alpha / after;
    if (before != 1)
        TRY_DNNL(dnnl_post_ops_append_eltwise(list, dnnl_eltwise_linear, before, 0));
    if (problem->beta != 0) {
        state->roles[KG_C] =
            DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(list)) | DNNL_ARG_SRC_1;
        TRY_DNNL(dnnl_post_ops_append_binary(list, dnnl_binary_add, state->given[KG_C]));
    }
    if (after != 1)
        TRY_DNNL(dnnl_post_ops_append_eltwise(list, dnnl_eltwise_linear, after, 0));
    state->roles[KG_BIAS] = DNNL_ARG_BIAS;
    if (state->given[KG_BIAS] && (before != 1 || after != 1)) {
        state->roles[KG_BIAS] =
            DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(list)) | DNNL_ARG_SRC_1;
        state->wanted[KG_BIAS] = NULL;
        TRY_DNNL(dnnl_post_ops_append_binary(list, dnnl_binary_add, state->given[KG_BIAS]));
    }
    if (problem->activation != KG_NO_ACTIVATION)
        TRY_DNNL(dnnl_post_ops_append_eltwise(list, activations[problem->activation],
                                              problem->activation == KG_SILU, 0));
    return checked(dnnl_primitive_attr_set_post_ops(state->attributes, list));
}

static kgen_status describe_conv(const kg_conv *conv, call *state) {
    kg_conv_operands places = kg_conv_operands_of(conv->direction);
    dnnl_memory_desc_t input = state->wanted[places.input], filter = state->wanted[places.filter];
    dnnl_memory_desc_t output = state->wanted[places.output];
    dnnl_dims_t stride = {0}, gaps = {0}, before = {0}, after = {0};
    for (int axis = 0; axis < conv->spatial; axis++) {
        stride[axis] = conv->stride[axis];
        gaps[axis] = conv->dilation[axis] - 1;
        before[axis] = conv->pad_before[axis];
        after[axis] = conv->pad_after[axis];
    }
    bool forward = conv->direction == KG_FORWARD, data = conv->direction == KG_BACKWARD_DATA;
    state->roles[places.input] = data ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC;
    state->roles[places.filter] = forward || data ? DNNL_ARG_WEIGHTS : DNNL_ARG_DIFF_WEIGHTS;
    state->roles[places.output] = forward ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST;
    if (!forward && state->given[KG_BIAS])
        return kg_decline();
    TRY_DNNL(dnnl_convolution_forward_primitive_desc_create(
        forward ? &state->description : &state->hint, state->engine,
        forward ? dnnl_forward_inference : dnnl_forward_training, dnnl_convolution_direct, input,
        filter, state->wanted[KG_BIAS], output, stride, gaps, before, after, state->attributes));
    if (data)
        TRY_DNNL(dnnl_convolution_backward_data_primitive_desc_create(
            &state->description, state->engine, dnnl_convolution_direct, input, filter, output,
            stride, gaps, before, after, state->hint, state->attributes));
    else if (!forward)
        TRY_DNNL(dnnl_convolution_backward_weights_primitive_desc_create(
            &state->description, state->engine, dnnl_convolution_direct, input, filter, NULL,
            output, stride, gaps, before, after, state->hint, state->attributes));
    return KGEN_OK;
}

static kgen_status describe_primitive(const kg_attempt *attempt) {
    const kg_problem *problem = attempt->problem;
    call *state = attempt->state;
    state->roles[KG_OUT] = DNNL_ARG_DST;
    state->roles[KG_A] = DNNL_ARG_SRC;
    state->roles[KG_B] = DNNL_ARG_WEIGHTS;
    if (problem->op == KG_TRANSPOSE)
        return checked(dnnl_reorder_primitive_desc_create(&state->description, state->given[KG_A],
                                                          state->engine, state->given[KG_OUT],
                                                          state->engine, NULL));
    KG_TRY(add_post_ops(problem, state));
    if (problem->op == KG_CONV)
        KG_TRY(describe_conv(&problem->conv, state));
    else
        TRY_DNNL(dnnl_matmul_primitive_desc_create(
            &state->description, state->engine, state->wanted[KG_A], state->wanted[KG_B],
            state->wanted[KG_BIAS], state->wanted[KG_OUT], state->attributes));
    /* A reference loop can take minutes, and another variant always beats it. */
    const char *name = "";
    TRY_DNNL(dnnl_primitive_desc_query(state->description, dnnl_query_impl_info_str, 0, &name));
    return strncmp(name, "ref", 3) == 0 ? kg_decline() : KGEN_OK;
}

static kgen_status connect_operand(kg_attempt *attempt, kg_operand which) {
    call *state = attempt->state;
    operand *self = &state->operands[which];
    const_dnnl_memory_desc_t given = state->given[which];
    const_dnnl_memory_desc_t inner = dnnl_primitive_desc_query_md(
        state->description, dnnl_query_exec_arg_md, state->roles[which]);
    TRY_DNNL(dnnl_memory_create(&self->given, given, state->engine, DNNL_MEMORY_NONE));
    if (!dnnl_memory_desc_equal(given, inner)) {
        TRY_DNNL(dnnl_memory_create(&self->inner, inner, state->engine, DNNL_MEMORY_ALLOCATE));
        dnnl_primitive_desc_t reorder;
        TRY_DNNL(dnnl_reorder_primitive_desc_create(&reorder, which == KG_OUT ? inner : given,
                                                    state->engine, which == KG_OUT ? given : inner,
                                                    state->engine, NULL));
        dnnl_status_t status = dnnl_primitive_create(&self->reorder, reorder);
        dnnl_primitive_desc_destroy(reorder);
        TRY_DNNL(status);
    }
    self->constant = which == KG_BIAS || (which != KG_OUT && is_filter(attempt->problem, which));
    state->arguments[state->argument_count++] =
        (dnnl_exec_arg_t){state->roles[which], self->inner ? self->inner : self->given};
    return KGEN_OK;
}

static kgen_status open_dnnl(kg_attempt *attempt) {
    const kg_problem *problem = attempt->problem;
    call *state = attempt->state;
    if ((problem->op == KG_TRANSPOSE && attempt->variant != PLAIN) ||
        (attempt->variant & WIDENED && problem->tensors[KG_A].dtype == KG_F32))
        return kg_decline();
    omp_set_num_threads(attempt->threads);
    TRY_DNNL(dnnl_engine_create(&state->engine, dnnl_cpu, 0));
    TRY_DNNL(dnnl_stream_create(&state->stream, state->engine, dnnl_stream_default_flags));
    for (int i = 0; i < KG_OPERANDS; i++)
        if (problem->tensors[i].present)
            KG_TRY(describe(attempt, i));
    KG_TRY(describe_primitive(attempt));
    TRY_DNNL(dnnl_primitive_create(&state->primitive, state->description));
    for (int i = 0; i < KG_OPERANDS; i++)
        if (problem->tensors[i].present)
            KG_TRY(connect_operand(attempt, i));
    return KGEN_OK;
}

/* Takes an input to the primitive's form, or the result back from it. */
static kgen_status convert(const kg_attempt *attempt, kg_operand which) {
    const call *state = attempt->state;
    const operand *self = &state->operands[which];
    const kg_tensor *tensor = &attempt->problem->tensors[which];
    if (self->wide && which != KG_OUT)
        kg_widen(tensor->dtype, attempt->operands[which], self->wide, kg_tensor_span(tensor),
                 attempt->threads);
    dnnl_exec_arg_t arguments[] = {{which == KG_OUT ? DNNL_ARG_TO : DNNL_ARG_FROM, self->given},
                                   {which == KG_OUT ? DNNL_ARG_FROM : DNNL_ARG_TO, self->inner}};
    if (self->reorder)
        TRY_DNNL(dnnl_primitive_execute(self->reorder, state->stream, 2, arguments));
    if (self->wide && which == KG_OUT)
        kg_narrow(tensor->dtype, self->wide, attempt->operands[which], kg_tensor_span(tensor),
                  attempt->threads);
    return KGEN_OK;
}

static kgen_status bind_dnnl(kg_attempt *attempt) {
    call *state = attempt->state;
    for (int i = 0; i < KG_OPERANDS; i++) {
        const operand *self = &state->operands[i];
        if (self->given)
            TRY_DNNL(dnnl_memory_set_data_handle(self->given,
                                                 self->wide ? self->wide : attempt->operands[i]));
        if (self->constant)
            KG_TRY(convert(attempt, i));
    }
    return KGEN_OK;
}

static kgen_status run_dnnl(kg_attempt *attempt) {
    const call *state = attempt->state;
    for (int i = KG_A; i <= KG_C; i++)
        if (state->operands[i].given && !state->operands[i].constant)
            KG_TRY(convert(attempt, i));
    TRY_DNNL(dnnl_primitive_execute(state->primitive, state->stream, state->argument_count,
                                    state->arguments));
    return convert(attempt, KG_OUT);
}

static void close_dnnl(kg_attempt *attempt) {
    call *state = attempt->state;
    for (int i = 0; i < KG_OPERANDS; i++) {
        free(state->operands[i].wide);
        dnnl_primitive_destroy(state->operands[i].reorder);
        dnnl_memory_destroy(state->operands[i].inner);
        dnnl_memory_destroy(state->operands[i].given);
    }
    dnnl_primitive_destroy(state->primitive);
    dnnl_primitive_desc_destroy(state->description);
    dnnl_primitive_desc_destroy(state->hint);
    for (int i = 0; i < state->descriptor_count; i++)
        dnnl_memory_desc_destroy(state->descriptors[i]);
    dnnl_post_ops_destroy(state->post_ops);
    dnnl_primitive_attr_destroy(state->attributes);
    dnnl_stream_destroy(state->stream);
    dnnl_engine_destroy(state->engine);
}

const kg_peer kg_module_peer = {"onednn",  false,     VARIANTS, sizeof(call),
                                open_dnnl, bind_dnnl, run_dnnl, close_dnnl};
