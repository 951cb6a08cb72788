/* cuBLASLt and hipBLASLt, whose calls match but for their prefix and constants. Each variant is one
 * of the algorithms that the library's heuristic offers. They are column-major, so our b is their
 * first operand. Needs CUDA 11 or ROCm 6, or later. */
#include "bench/peers/matrix.h"
#include "bench/peers/peer.h"

#include "core/util.h"
#include "device/library.h"

#include <stdio.h>

enum { ALGORITHMS = 16, WORKSPACE_BYTES = 128 << 20, LARGEST_RESULT = 96 };

/* The constants that the two share. */
enum { R_32F = 0, R_16F = 2, R_8I = 3, R_32I = 10, R_16BF = 14 };
enum { EPILOGUE_NONE = 1, EPILOGUE_RELU = 2, EPILOGUE_BIAS = 4, EPILOGUE_GELU = 32 };
enum { PREFERENCE_WORKSPACE = 1, PREFERENCE_ALIGNMENT_A = 5 };

typedef struct {
    int (*create)(void **handle);
    int (*create_layout)(void **layout, int type, uint64_t rows, uint64_t columns, int64_t leading);
    int (*set_layout)(void *layout, int attribute, const void *value, size_t size);
    int (*destroy_layout)(void *layout);
    int (*create_operation)(void **operation, int compute_type, int scale_type);
    int (*set_operation)(void *operation, int attribute, const void *value, size_t size);
    int (*destroy_operation)(void *operation);
    int (*create_preference)(void **preference);
    int (*set_preference)(void *preference, int attribute, const void *value, size_t size);
    int (*destroy_preference)(void *preference);
    int (*heuristic)(void *handle, void *operation, void *a, void *b, void *c, void *d,
                     void *preference, int wanted, void *results, int *found);
    int (*matmul)(void *handle, void *operation, const void *alpha, const void *a, void *a_layout,
                  const void *b, void *b_layout, const void *beta, const void *c, void *c_layout,
                  void *d, void *d_layout, const void *algorithm, void *workspace, size_t bytes,
                  void *stream);
} calls;

typedef struct {
    const char *prefix, *files[4];
    int compute_f32, compute_i32, plain, transposed;
    int transpose_a, transpose_b, epilogue, bias, batch_count, batch_stride;
    size_t result_size; /* of one heuristic result, which starts with its algorithm */
    /* Filled at first use, and kept to the end of the process. */
    calls api;
    void *handle, *workspace;
} library;

static library libraries[] = {
    [KG_HIP] = {"hipblasLt",
                {"libhipblaslt.so.1", "libhipblaslt.so.0"},
                .compute_f32 = 2,
                .compute_i32 = 9,
                .plain = 111,
                .transposed = 112,
                .transpose_a = 0,
                .transpose_b = 1,
                .epilogue = 2,
                .bias = 3,
                .batch_count = 0,
                .batch_stride = 1,
                .result_size = 56},
    [KG_CUDA] = {"cublasLt",
                 {"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11"},
                 .compute_f32 = 68,
                 .compute_i32 = 72,
                 .plain = 0,
                 .transposed = 1,
                 .transpose_a = 3,
                 .transpose_b = 4,
                 .epilogue = 7,
                 .bias = 8,
                 .batch_count = 5,
                 .batch_stride = 6,
                 .result_size = 96},
};

typedef struct {
    library *lt;
    kg_problem problem; /* what is really run */
    void *operation, *preference, *layouts[KG_OPERANDS];
    uint64_t results[ALGORITHMS * LARGEST_RESULT / sizeof(uint64_t)];
    union {
        float real;
        int32_t integer;
    } alpha, beta;
    int64_t count, per_call; /* matrices; one call covers the last batch axis */
} call;

#define TRY_LT(call) KG_TRY(checked(call))

static kgen_status checked(int status) {
    return status == 0 ? KGEN_OK : kg_fail(KGEN_DEVICE, "the library gave status %d", status);
}

static kgen_status bind_calls(library *lt, void *loaded) {
    static const char *const names[] = {"Create",
                                        "MatrixLayoutCreate",
                                        "MatrixLayoutSetAttribute",
                                        "MatrixLayoutDestroy",
                                        "MatmulDescCreate",
                                        "MatmulDescSetAttribute",
                                        "MatmulDescDestroy",
                                        "MatmulPreferenceCreate",
                                        "MatmulPreferenceSetAttribute",
                                        "MatmulPreferenceDestroy",
                                        "MatmulAlgoGetHeuristic",
                                        "Matmul"};
    _Static_assert(sizeof names == sizeof(calls), "one name for each call, in order");
    for (int i = 0; i < KG_COUNT(names); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", lt->prefix, names[i]);
        KG_TRY(kg_library_bind(loaded, (kg_symbol[]){{name, i * sizeof(void *)}, {0}}, &lt->api));
    }
    return KGEN_OK;
}

static kgen_status load(kg_device *device, library *lt) {
    if (lt->workspace)
        return KGEN_OK;
    kg_words folders = {0};
    kg_library_folders(kg_device_target(device)->backend, &folders);
    void *loaded = NULL;
    for (int i = 0; !loaded && i < folders.count; i++)
        for (int j = 0; !loaded && lt->files[j]; j++)
            loaded = kg_library_open(folders.words[i], lt->files[j]);
    if (!loaded)
        return kg_fail(KGEN_NOT_FOUND, "cannot load %s", lt->files[0]);
    KG_TRY(bind_calls(lt, loaded));
    TRY_LT(lt->api.create(&lt->handle));
    return kg_device_allocate(device, WORKSPACE_BYTES, &lt->workspace);
}

static kgen_status describe_matrix(call *state, kg_operand which) {
    static const int types[KG_DTYPES] = {
        [KG_F32] = R_32F, [KG_F16] = R_16F,       [KG_BF16] = R_16BF,
        [KG_I8] = R_8I,   [KG_I32] = R_32I,       [KG_F8E4M3] = 28,
        [KG_F8E5M2] = 29, [KG_F8E4M3FNUZ] = 1000, [KG_F8E5M2FNUZ] = 1001};
    const library *lt = state->lt;
    const kg_tensor *tensors = state->problem.tensors;
    const kg_tensor *tensor = &tensors[tensors[which].present ? which : KG_OUT];
    kg_blas_matrix matrix = kg_blas_matrix_of(tensor);
    if (!matrix.fits_blas || (matrix.transposed && which != KG_A && which != KG_B))
        return kg_decline();
    void **layout = &state->layouts[which];
    TRY_LT(lt->api.create_layout(layout, types[tensor->dtype],
                                 matrix.transposed ? matrix.rows : matrix.columns,
                                 matrix.transposed ? matrix.columns : matrix.rows, matrix.leading));
    if (state->per_call > 1) {
        int32_t count = (int32_t)state->per_call;
        TRY_LT(lt->api.set_layout(*layout, lt->batch_count, &count, sizeof count));
        TRY_LT(lt->api.set_layout(*layout, lt->batch_stride, &tensor->strides[tensor->rank - 3],
                                  sizeof(int64_t)));
    }
    int32_t operation = matrix.transposed ? lt->transposed : lt->plain;
    if (which == KG_A || which == KG_B)
        TRY_LT(lt->api.set_operation(state->operation,
                                     which == KG_B ? lt->transpose_a : lt->transpose_b, &operation,
                                     sizeof operation));
    return KGEN_OK;
}

static kgen_status describe_operation(call *state) {
    const library *lt = state->lt;
    const kg_problem *problem = &state->problem;
    bool integers = problem->tensors[KG_OUT].dtype == KG_I32;
    if (integers) {
        state->alpha.integer = (int32_t)problem->alpha;
        state->beta.integer = (int32_t)problem->beta;
    } else {
        state->alpha.real = problem->alpha;
        state->beta.real = problem->beta;
    }
    TRY_LT(lt->api.create_operation(&state->operation, integers ? lt->compute_i32 : lt->compute_f32,
                                    integers ? R_32I : R_32F));
    /* Their GELU is the tanh form, which serves for ours too where the result's type hides the gap.
     */
    uint32_t epilogue = (problem->tensors[KG_BIAS].present ? EPILOGUE_BIAS : 0) |
                        (problem->activation == KG_RELU            ? EPILOGUE_RELU
                         : problem->activation != KG_NO_ACTIVATION ? EPILOGUE_GELU
                                                                   : 0);
    epilogue = epilogue ? epilogue : EPILOGUE_NONE;
    TRY_LT(lt->api.set_operation(state->operation, lt->epilogue, &epilogue, sizeof epilogue));
    /* The heuristic looks only at the alignment of the bias, which is set again for each run. */
    if (problem->tensors[KG_BIAS].present)
        TRY_LT(lt->api.set_operation(state->operation, lt->bias, &lt->workspace, sizeof(void *)));
    static const kg_operand matrices[] = {KG_OUT, KG_A, KG_B, KG_C};
    for (int i = 0; i < KG_COUNT(matrices); i++)
        KG_TRY(describe_matrix(state, matrices[i]));
    return KGEN_OK;
}

static kgen_status open_problem(kg_attempt *attempt) {
    call *state = attempt->state;
    const kg_problem *problem = &state->problem;
    const kg_tensor *out = &problem->tensors[KG_OUT];
    if (problem->op != KG_GEMM || problem->activation == KG_SILU ||
        problem->tensors[KG_SCALE_A].present || problem->tensors[KG_SCALE_B].present)
        return kg_decline();
    kg_backend backend = kg_device_target(attempt->device)->backend;
    KG_TRY(load(attempt->device, &libraries[backend]));
    const library *lt = state->lt = &libraries[backend];
    state->count = kg_matrix_count(out);
    state->per_call = out->rank > 2 ? out->shape[out->rank - 3] : 1;
    KG_TRY(describe_operation(state));

    uint64_t bytes = WORKSPACE_BYTES;
    TRY_LT(lt->api.create_preference(&state->preference));
    TRY_LT(lt->api.set_preference(state->preference, PREFERENCE_WORKSPACE, &bytes, sizeof bytes));
    /* cuBLASLt assumes 256-byte pointers unless told, for each of A, B, C and D. */
    uint32_t alignment = (uint32_t)problem->align;
    for (int i = 0; backend == KG_CUDA && i < 4; i++)
        TRY_LT(lt->api.set_preference(state->preference, PREFERENCE_ALIGNMENT_A + i, &alignment,
                                      sizeof alignment));
    int found = 0;
    void **layouts = state->layouts;
    int status =
        lt->api.heuristic(lt->handle, state->operation, layouts[KG_B], layouts[KG_A], layouts[KG_C],
                          layouts[KG_OUT], state->preference, ALGORITHMS, state->results, &found);
    return status == 0 && attempt->variant < found ? KGEN_OK : kg_decline();
}

static kgen_status open_whole(kg_attempt *attempt) {
    ((call *)attempt->state)->problem = *attempt->problem;
    return open_problem(attempt);
}

/* Leaves out what the library would need another pass for: an activation that it lacks, and the
 * packing of an operand with no unit stride. */
static kgen_status open_bare(kg_attempt *attempt) {
    kg_problem *problem = &((call *)attempt->state)->problem;
    *problem = *attempt->problem;
    bool eased = problem->activation == KG_SILU || problem->activation == KG_GELU;
    if (eased)
        problem->activation = KG_NO_ACTIVATION;
    for (int i = KG_A; problem->op == KG_GEMM && i <= KG_B; i++) {
        kg_tensor *tensor = &problem->tensors[i];
        if (!kg_blas_matrix_of(tensor).fits_blas &&
            kg_tensor_span(tensor) >= kg_tensor_elements(tensor)) {
            kg_tensor_pack(tensor, false);
            eased = true;
        }
    }
    return eased ? open_problem(attempt) : kg_decline();
}

static kgen_status bind_lt(kg_attempt *attempt) {
    const call *state = attempt->state;
    if (!attempt->operands[KG_BIAS])
        return KGEN_OK;
    return checked(state->lt->api.set_operation(state->operation, state->lt->bias,
                                                &attempt->operands[KG_BIAS], sizeof(void *)));
}

static kgen_status run_lt(kg_attempt *attempt) {
    const call *state = attempt->state;
    const library *lt = state->lt;
    void *const *layouts = state->layouts;
    const char *algorithm = (const char *)state->results + attempt->variant * lt->result_size;
    for (int64_t position = 0; position < state->count; position += state->per_call) {
        void *at[KG_OPERANDS];
        for (int i = 0; i < KG_OPERANDS; i++)
            at[i] = kg_matrix_at(&state->problem.tensors[i], attempt->operands[i], position);
        TRY_LT(lt->api.matmul(lt->handle, state->operation, &state->alpha, at[KG_B], layouts[KG_B],
                              at[KG_A], layouts[KG_A], &state->beta,
                              at[KG_C] ? at[KG_C] : at[KG_OUT], layouts[KG_C], at[KG_OUT],
                              layouts[KG_OUT], algorithm, lt->workspace, WORKSPACE_BYTES, NULL));
    }
    return KGEN_OK;
}

static void close_lt(kg_attempt *attempt) {
    call *state = attempt->state;
    for (int i = 0; i < KG_OPERANDS; i++)
        if (state->layouts[i])
            state->lt->api.destroy_layout(state->layouts[i]);
    if (state->preference)
        state->lt->api.destroy_preference(state->preference);
    if (state->operation)
        state->lt->api.destroy_operation(state->operation);
}

#define LT_PEER(name, is_limit, open) \
    { name, is_limit, ALGORITHMS, sizeof(call), open, bind_lt, run_lt, close_lt }

const kg_peer kg_cublaslt_peer = LT_PEER("cublaslt", false, open_whole);
const kg_peer kg_cublaslt_bare_peer = LT_PEER("cublaslt-bare", true, open_bare);
const kg_peer kg_hipblaslt_peer = LT_PEER("hipblaslt", false, open_whole);
const kg_peer kg_hipblaslt_bare_peer = LT_PEER("hipblaslt-bare", true, open_bare);
