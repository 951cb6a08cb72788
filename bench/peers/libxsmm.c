/* libxsmm: its generated f32 kernels, over the whole matrix or over blocks, and its transpose. It
 * is column-major, so our b is its first operand. */
#include "bench/peers/passes.h"
#include "bench/peers/peer.h"

#include "core/util.h"

#include <libxsmm.h>
#include <omp.h>

enum { M, N, K, SIZES };

static const int64_t blockings[][SIZES] = {
    {512, 512, 512}, {48, 64, 256}, {192, 32, 128}, {16, 256, 32}, {64, 64, 1024}};

typedef struct {
    kg_blas_matrix a, b, out;
    int64_t sizes[SIZES], block[SIZES], blocks[SIZES];
    /* By whether the block is the last along m, n and k, and whether it adds to the result. */
    libxsmm_smmfunction kernels[2][2][2][2];
    int64_t count;
} call;

static int64_t block_size(const call *state, int axis, bool last) {
    return last ? state->sizes[axis] - (state->blocks[axis] - 1) * state->block[axis]
                : state->block[axis];
}

static kgen_status dispatch(call *state) {
    libxsmm_blasint lda = state->a.leading, ldb = state->b.leading, ldc = state->out.leading;
    int flags = state->a.transposed ? LIBXSMM_GEMM_FLAG_TRANS_B : LIBXSMM_GEMM_FLAG_NONE;
    int prefetch = LIBXSMM_PREFETCH_NONE;
    for (int i = 0; i < 16; i++) {
        bool last_m = i & 8, last_n = i & 4, last_k = i & 2, adds = i & 1;
        float alpha = 1, beta = adds;
        libxsmm_smmfunction kernel = libxsmm_smmdispatch(
            block_size(state, N, last_n), block_size(state, M, last_m),
            block_size(state, K, last_k), &ldb, &lda, &ldc, &alpha, &beta, &flags, &prefetch);
        if (!kernel)
            return kg_decline();
        state->kernels[last_m][last_n][last_k][adds] = kernel;
    }
    return KGEN_OK;
}

static kgen_status open_xsmm(kg_attempt *attempt) {
    const kg_problem *problem = attempt->problem;
    call *state = attempt->state;
    bool transposes = kg_is_matrix_transpose(problem) && attempt->variant <= (attempt->threads > 1);
    if (!transposes && !(kg_is_sgemm(problem) && problem->alpha == 1 && problem->beta == 0))
        return kg_decline();
    libxsmm_init();
    state->a = kg_blas_matrix_of(&problem->tensors[KG_A]);
    state->out = kg_blas_matrix_of(&problem->tensors[KG_OUT]);
    state->count = kg_matrix_count(&problem->tensors[KG_OUT]);
    if (transposes)
        return KGEN_OK;
    state->b = kg_blas_matrix_of(&problem->tensors[KG_B]);
    if (!state->a.fits_blas || !state->b.fits_blas || !state->out.fits_blas ||
        state->b.transposed || state->out.transposed)
        return kg_decline();
    const int64_t sizes[SIZES] = {state->a.rows, state->b.columns, state->a.columns};
    for (int axis = 0; axis < SIZES; axis++) {
        state->sizes[axis] = sizes[axis];
        state->block[axis] = kg_min(sizes[axis], blockings[attempt->variant][axis]);
        state->blocks[axis] = kg_ceil_div(sizes[axis], state->block[axis]);
    }
    bool whole = state->blocks[M] * state->blocks[N] * state->blocks[K] == 1;
    return whole == (attempt->variant == 0) ? dispatch(state) : kg_decline();
}

static kgen_status bind_xsmm(kg_attempt *attempt) {
    omp_set_num_threads(attempt->threads);
    return KGEN_OK;
}

static inline void multiply_block(const kg_attempt *attempt, int64_t position, int64_t i,
                                  int64_t j) {
    const kg_problem *problem = attempt->problem;
    const call *state = attempt->state;
    const float *a = attempt->operands[KG_A], *b = attempt->operands[KG_B];
    const float *bias = attempt->operands[KG_BIAS];
    float *out = attempt->operands[KG_OUT];
    if (position > 0) {
        a = kg_matrix_at(&problem->tensors[KG_A], attempt->operands[KG_A], position);
        b = kg_matrix_at(&problem->tensors[KG_B], attempt->operands[KG_B], position);
        out = kg_matrix_at(&problem->tensors[KG_OUT], out, position);
    }
    int64_t row = i * state->block[M], column = j * state->block[N];
    bool last_m = i + 1 == state->blocks[M], last_n = j + 1 == state->blocks[N];
    a += row * state->a.row_stride;
    out += row * state->out.leading + column;
    for (int64_t step = 0; step < state->blocks[K]; step++) {
        int64_t k = step * state->block[K];
        state->kernels[last_m][last_n][step + 1 == state->blocks[K]][step > 0](
            b + k * state->b.leading + column, a + k * state->a.column_stride, out);
    }
    if (bias || problem->activation != KG_NO_ACTIVATION)
        kg_finish_rows(out, block_size(state, M, last_m), block_size(state, N, last_n),
                       state->out.leading, bias ? bias + column : NULL, problem->activation, 1);
}

static void transpose_one(const kg_attempt *attempt, int64_t position, bool threaded) {
    const call *state = attempt->state;
    const kg_tensor *tensors = attempt->problem->tensors;
    (threaded ? libxsmm_otrans_omp
              : libxsmm_otrans)(kg_matrix_at(&tensors[KG_OUT], attempt->operands[KG_OUT], position),
                                kg_matrix_at(&tensors[KG_A], attempt->operands[KG_A], position),
                                kg_dtype_size(tensors[KG_A].dtype), state->a.columns, state->a.rows,
                                state->a.leading, state->out.leading);
}

/* Variant 0 uses one thread, and variant 1 all of them. */
static void transpose(const kg_attempt *attempt) {
    int64_t count = ((const call *)attempt->state)->count;
    if (attempt->variant == 1 && count >= attempt->threads) {
#pragma omp parallel for
        for (int64_t position = 0; position < count; position++)
            transpose_one(attempt, position, false);
    } else {
        for (int64_t position = 0; position < count; position++)
            transpose_one(attempt, position, attempt->variant == 1);
    }
}

static kgen_status run_xsmm(kg_attempt *attempt) {
    const call *state = attempt->state;
    int64_t rows = state->blocks[M], columns = state->blocks[N];
    if (attempt->problem->op == KG_TRANSPOSE) {
        transpose(attempt);
    } else if (attempt->threads > 1 && state->count * rows * columns > 1) {
#pragma omp parallel for collapse(3)
        for (int64_t position = 0; position < state->count; position++)
            for (int64_t j = 0; j < columns; j++)
                for (int64_t i = 0; i < rows; i++)
                    multiply_block(attempt, position, i, j);
    } else {
        for (int64_t position = 0; position < state->count; position++)
            for (int64_t j = 0; j < columns; j++)
                for (int64_t i = 0; i < rows; i++)
                    multiply_block(attempt, position, i, j);
    }
    return KGEN_OK;
}

const kg_peer kg_module_peer = {
    "libxsmm", false, KG_COUNT(blockings), sizeof(call), open_xsmm, bind_xsmm, run_xsmm, NULL};
