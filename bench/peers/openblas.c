/* OpenBLAS: sgemm or sgemv, with packing and an epilogue pass where needed, and somatcopy. */
#include "bench/peers/passes.h"
#include "bench/peers/peer.h"

#include <cblas.h>
#include <omp.h>
#include <stdlib.h>

/* SERIAL_PASSES is for where the passes' OpenMP threads would spin against OpenBLAS's own. */
enum { THREADED_CALLS, THREADED_BATCH, AS_GEMV, SERIAL_PASSES, VARIANTS };

typedef struct {
    kg_blas_matrix matrices[KG_OPERANDS];
    float *packed[KG_OPERANDS]; /* a matrix for each thread, where BLAS cannot take the strides */
    int64_t count;
    int inner_threads, pass_threads;
} call;

static kgen_status open_blas(kg_attempt *attempt) {
    const kg_problem *problem = attempt->problem;
    call *state = attempt->state;
    bool transposes = kg_is_matrix_transpose(problem) && problem->tensors[KG_A].dtype == KG_F32;
    if (!transposes && !kg_is_sgemm(problem))
        return kg_decline();
    for (int i = 0; i < KG_OPERANDS; i++)
        if (problem->tensors[i].present && problem->tensors[i].rank >= 2)
            state->matrices[i] = kg_blas_matrix_of(&problem->tensors[i]);
    const kg_blas_matrix *out = &state->matrices[KG_OUT];
    state->count = kg_matrix_count(&problem->tensors[KG_OUT]);
    state->inner_threads = attempt->variant == THREADED_BATCH ? 1 : attempt->threads;
    state->pass_threads = attempt->variant == SERIAL_PASSES ? 1 : state->inner_threads;
    if (!out->fits_blas || out->transposed ||
        (attempt->variant == SERIAL_PASSES && attempt->threads == 1) ||
        (attempt->variant == THREADED_BATCH && (attempt->threads == 1 || state->count == 1)) ||
        (attempt->variant == AS_GEMV && (transposes || (out->rows > 1 && out->columns > 1))))
        return kg_decline();
    for (int i = KG_A; !transposes && i <= KG_B; i++) {
        const kg_blas_matrix *matrix = &state->matrices[i];
        if (!matrix->fits_blas) {
            state->packed[i] =
                calloc(matrix->rows * matrix->columns * attempt->threads, sizeof(float));
            if (!state->packed[i])
                return kg_fail_memory();
        }
    }
    return KGEN_OK;
}

static kgen_status bind_blas(kg_attempt *attempt) {
    omp_set_num_threads(attempt->threads);
    openblas_set_num_threads(((call *)attempt->state)->inner_threads);
    return KGEN_OK;
}

static float *operand(const kg_attempt *attempt, kg_operand which, int64_t position) {
    return kg_matrix_at(&attempt->problem->tensors[which], attempt->operands[which], position);
}

/* Changes `matrix` to describe what it returns. */
static const float *readable(const kg_attempt *attempt, kg_operand which, int64_t position,
                             kg_blas_matrix *matrix) {
    const call *state = attempt->state;
    *matrix = state->matrices[which];
    if (matrix->fits_blas)
        return operand(attempt, which, position);
    float *packed = state->packed[which] + omp_get_thread_num() * matrix->rows * matrix->columns;
    kg_pack_matrix(matrix, operand(attempt, which, position), packed, matrix->columns,
                   state->pass_threads);
    matrix->transposed = false;
    matrix->leading = matrix->columns;
    return packed;
}

static void multiply(const kg_attempt *attempt, int64_t position) {
    const kg_problem *problem = attempt->problem;
    const call *state = attempt->state;
    kg_blas_matrix a, b;
    const float *left = readable(attempt, KG_A, position, &a);
    const float *right = readable(attempt, KG_B, position, &b);
    float *out = operand(attempt, KG_OUT, position);
    int64_t m = a.rows, n = b.columns, k = a.columns, leading = state->matrices[KG_OUT].leading;
    if (problem->beta != 0)
        kg_pack_matrix(&state->matrices[KG_C], operand(attempt, KG_C, position), out, leading,
                       state->pass_threads);
    if (attempt->variant != AS_GEMV)
        cblas_sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                    b.transposed ? CblasTrans : CblasNoTrans, m, n, k, problem->alpha, left,
                    a.leading, right, b.leading, problem->beta, out, leading);
    else if (m == 1)
        cblas_sgemv(b.transposed ? CblasColMajor : CblasRowMajor, CblasTrans, k, n, problem->alpha,
                    right, b.leading, left, a.transposed ? a.leading : 1, problem->beta, out, 1);
    else
        cblas_sgemv(a.transposed ? CblasColMajor : CblasRowMajor, CblasNoTrans, m, k,
                    problem->alpha, left, a.leading, right, b.leading, problem->beta, out, leading);
    kg_finish_rows(out, m, n, leading, attempt->operands[KG_BIAS], problem->activation,
                   state->pass_threads);
}

static void run_one(const kg_attempt *attempt, int64_t position) {
    const kg_blas_matrix *matrices = ((const call *)attempt->state)->matrices;
    if (attempt->problem->op == KG_GEMM)
        multiply(attempt, position);
    else
        cblas_somatcopy(CblasRowMajor, CblasTrans, matrices[KG_A].rows, matrices[KG_A].columns, 1,
                        operand(attempt, KG_A, position), matrices[KG_A].leading,
                        operand(attempt, KG_OUT, position), matrices[KG_OUT].leading);
}

static kgen_status run_blas(kg_attempt *attempt) {
    int64_t count = ((call *)attempt->state)->count;
    if (attempt->variant == THREADED_BATCH) {
#pragma omp parallel for
        for (int64_t position = 0; position < count; position++)
            run_one(attempt, position);
    } else {
        for (int64_t position = 0; position < count; position++)
            run_one(attempt, position);
    }
    return KGEN_OK;
}

static void close_blas(kg_attempt *attempt) {
    for (int i = 0; i < KG_OPERANDS; i++)
        free(((call *)attempt->state)->packed[i]);
}

const kg_peer kg_module_peer = {"openblas", false,     VARIANTS, sizeof(call),
                                open_blas,  bind_blas, run_blas, close_blas};
