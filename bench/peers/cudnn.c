/* cuDNN's convolutions. Each variant is one of its algorithms. */
#include "bench/peers/peer.h"

#include "core/util.h"

#include <cudnn.h>

#define TRY_CUDNN(call) KG_TRY(checked(call))

static const size_t most_workspace = (size_t)4 << 30;

/* Made at first use, and kept to the end of the process. */
static cudnnHandle_t handle;

typedef struct {
    cudnnTensorDescriptor_t input, output, bias;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    cudnnActivationDescriptor_t activation;
    void *workspace;
    size_t workspace_bytes;
} call;

static kgen_status checked(cudnnStatus_t status) {
    return status == CUDNN_STATUS_SUCCESS ? KGEN_OK
                                          : kg_fail(KGEN_DEVICE, "%s", cudnnGetErrorString(status));
}

static cudnnDataType_t type_of(const kg_tensor *tensor) {
    return tensor->dtype == KG_F32   ? CUDNN_DATA_FLOAT
           : tensor->dtype == KG_F16 ? CUDNN_DATA_HALF
                                     : CUDNN_DATA_BFLOAT16;
}

/* cuDNN wants two spatial axes at least, so one of length one may go on the end. */
static int sizes_of(const kg_tensor *tensor, int sizes[KG_MAX_RANK]) {
    for (int axis = 0; axis < KG_MAX_RANK; axis++)
        sizes[axis] = axis < tensor->rank ? (int)tensor->shape[axis] : 1;
    return (int)kg_max(tensor->rank, 4);
}

static kgen_status describe_tensor(const kg_tensor *tensor, cudnnTensorFormat_t format,
                                   cudnnTensorDescriptor_t *descriptor) {
    int sizes[KG_MAX_RANK], rank = sizes_of(tensor, sizes);
    TRY_CUDNN(cudnnCreateTensorDescriptor(descriptor));
    return checked(cudnnSetTensorNdDescriptorEx(*descriptor, format, type_of(tensor), rank, sizes));
}

static kgen_status describe_tensors(const kg_problem *problem, call *state) {
    kg_conv_operands places = kg_conv_operands_of(problem->conv.direction);
    bool first = true, last = true;
    for (int i = KG_OUT; i <= KG_B; i++) {
        const kg_tensor *tensor = &problem->tensors[i];
        if (tensor->dtype > KG_BF16 || tensor->dtype != problem->tensors[KG_A].dtype ||
            kg_tensor_elements(tensor) > INT32_MAX)
            return kg_decline();
        first = first && kg_tensor_is_packed(tensor, false);
        last = last && kg_tensor_is_packed(tensor, true);
    }
    if (!first && !last)
        return kg_decline();
    cudnnTensorFormat_t format = last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    KG_TRY(describe_tensor(&problem->tensors[places.input], format, &state->input));
    KG_TRY(describe_tensor(&problem->tensors[places.output], format, &state->output));
    if (problem->tensors[KG_BIAS].present) {
        kg_tensor bias = problem->tensors[KG_OUT];
        for (int axis = 0; axis < bias.rank; axis++)
            bias.shape[axis] = axis == 1 ? bias.shape[1] : 1;
        KG_TRY(describe_tensor(&bias, format, &state->bias));
    }
    const kg_tensor *filter = &problem->tensors[places.filter];
    int sizes[KG_MAX_RANK], rank = sizes_of(filter, sizes);
    TRY_CUDNN(cudnnCreateFilterDescriptor(&state->filter));
    return checked(cudnnSetFilterNdDescriptor(state->filter, type_of(filter), format, rank, sizes));
}

static kgen_status describe_convolution(const kg_problem *problem, call *state) {
    const kg_conv *conv = &problem->conv;
    int padding[KG_MAX_SPATIAL] = {0}, stride[] = {1, 1, 1}, dilation[] = {1, 1, 1};
    for (int axis = 0; axis < conv->spatial; axis++) {
        padding[axis] = (int)conv->pad_before[axis];
        stride[axis] = (int)conv->stride[axis];
        dilation[axis] = (int)conv->dilation[axis];
    }
    TRY_CUDNN(cudnnCreateConvolutionDescriptor(&state->convolution));
    TRY_CUDNN(cudnnSetConvolutionNdDescriptor(state->convolution, (int)kg_max(conv->spatial, 2),
                                              padding, stride, dilation, CUDNN_CROSS_CORRELATION,
                                              CUDNN_DATA_FLOAT));
    TRY_CUDNN(cudnnSetConvolutionGroupCount(state->convolution, (int)conv->groups));
    /* As in kgen, f32 must not drop to TF32. */
    bool f32 = problem->tensors[KG_A].dtype == KG_F32;
    TRY_CUDNN(cudnnSetConvolutionMathType(state->convolution,
                                          f32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH));
    if (problem->activation == KG_NO_ACTIVATION)
        return KGEN_OK;
    TRY_CUDNN(cudnnCreateActivationDescriptor(&state->activation));
    return checked(cudnnSetActivationDescriptor(state->activation, CUDNN_ACTIVATION_RELU,
                                                CUDNN_PROPAGATE_NAN, 0));
}

static cudnnStatus_t find_workspace(kg_direction direction, int algorithm, call *state) {
    size_t *bytes = &state->workspace_bytes;
    if (direction == KG_FORWARD)
        return cudnnGetConvolutionForwardWorkspaceSize(handle, state->input, state->filter,
                                                       state->convolution, state->output, algorithm,
                                                       bytes);
    if (direction == KG_BACKWARD_DATA)
        return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, state->filter, state->output,
                                                            state->convolution, state->input,
                                                            algorithm, bytes);
    return cudnnGetConvolutionBackwardFilterWorkspaceSize(
        handle, state->input, state->output, state->convolution, state->filter, algorithm, bytes);
}

static kgen_status open_cudnn(kg_attempt *attempt) {
    static const int algorithms[] = {CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                                     CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                     CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT};
    const kg_problem *problem = attempt->problem;
    call *state = attempt->state;
    if (problem->op != KG_CONV ||
        problem->activation >
            (problem->conv.direction == KG_BACKWARD_WEIGHTS ? KG_NO_ACTIVATION : KG_RELU) ||
        attempt->variant >= algorithms[problem->conv.direction])
        return kg_decline();
    if (!handle)
        TRY_CUDNN(cudnnCreate(&handle));
    KG_TRY(describe_tensors(problem, state));
    KG_TRY(describe_convolution(problem, state));
    /* This also turns down uneven padding, whose output is not the size that cuDNN works out. */
    if (find_workspace(problem->conv.direction, attempt->variant, state) != CUDNN_STATUS_SUCCESS ||
        state->workspace_bytes > most_workspace)
        return kg_decline();
    return kg_device_allocate(attempt->device, state->workspace_bytes, &state->workspace);
}

static kgen_status run_cudnn(kg_attempt *attempt) {
    const call *state = attempt->state;
    const float one = 1, zero = 0;
    void *out = attempt->operands[KG_OUT], *a = attempt->operands[KG_A],
         *b = attempt->operands[KG_B];
    kg_direction direction = attempt->problem->conv.direction;
    if (direction == KG_FORWARD && state->bias && state->activation)
        return checked(cudnnConvolutionBiasActivationForward(
            handle, &one, state->input, a, state->filter, b, state->convolution, attempt->variant,
            state->workspace, state->workspace_bytes, &zero, state->output, out, state->bias,
            attempt->operands[KG_BIAS], state->activation, state->output, out));
    if (direction == KG_FORWARD)
        TRY_CUDNN(cudnnConvolutionForward(handle, &one, state->input, a, state->filter, b,
                                          state->convolution, attempt->variant, state->workspace,
                                          state->workspace_bytes, &zero, state->output, out));
    else if (direction == KG_BACKWARD_DATA)
        TRY_CUDNN(cudnnConvolutionBackwardData(
            handle, &one, state->filter, b, state->output, a, state->convolution, attempt->variant,
            state->workspace, state->workspace_bytes, &zero, state->input, out));
    else
        TRY_CUDNN(cudnnConvolutionBackwardFilter(
            handle, &one, state->input, a, state->output, b, state->convolution, attempt->variant,
            state->workspace, state->workspace_bytes, &zero, state->filter, out));
    cudnnTensorDescriptor_t result = direction == KG_FORWARD ? state->output : state->input;
    if (state->bias)
        TRY_CUDNN(cudnnAddTensor(handle, &one, state->bias, attempt->operands[KG_BIAS], &one,
                                 result, out));
    if (state->activation)
        TRY_CUDNN(cudnnActivationForward(handle, state->activation, &one, result, out, &zero,
                                         result, out));
    return KGEN_OK;
}

static void close_cudnn(kg_attempt *attempt) {
    call *state = attempt->state;
    kg_device_free(attempt->device, state->workspace, state->workspace_bytes);
    if (state->activation)
        cudnnDestroyActivationDescriptor(state->activation);
    if (state->convolution)
        cudnnDestroyConvolutionDescriptor(state->convolution);
    if (state->filter)
        cudnnDestroyFilterDescriptor(state->filter);
    cudnnTensorDescriptor_t tensors[] = {state->input, state->output, state->bias};
    for (int i = 0; i < KG_COUNT(tensors); i++)
        if (tensors[i])
            cudnnDestroyTensorDescriptor(tensors[i]);
}

const kg_peer kg_module_peer = {"cudnn",      false,      CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                                sizeof(call), open_cudnn, NULL,
                                run_cudnn,    close_cudnn};
