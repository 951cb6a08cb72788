/* A stand-in for cuBLASLt, built against its real header: column-major f32 GEMM on the host. */
#include <cublasLt.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t rows, columns, leading, stride;
    int32_t count;
} layout;

typedef struct {
    int32_t transposes[2];
    uint32_t epilogue;
    const float *bias;
} operation;

enum { ALGORITHMS = 3, ALGORITHM_MARK = 0x6b67 };

static cublasStatus_t unless(bool wrong) {
    return wrong ? CUBLAS_STATUS_INVALID_VALUE : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t store(void *field, size_t field_size, const void *value, size_t size) {
    if (size == field_size)
        memcpy(field, value, size);
    return unless(size != field_size);
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
    *lightHandle = NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
    layout *made = malloc(sizeof *made);
    if (made)
        *made = (layout){(int64_t)rows, (int64_t)cols, ld, 0, 1};
    *matLayout = (cublasLtMatrixLayout_t)made;
    return unless(!made || type != CUDA_R_32F || ld < (int64_t)rows);
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
    layout *self = (layout *)matLayout;
    if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
        return store(&self->count, sizeof self->count, buf, sizeInBytes);
    if (attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
        return store(&self->stride, sizeof self->stride, buf, sizeInBytes);
    return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
    free(matLayout);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
    *matmulDesc = (cublasLtMatmulDesc_t)calloc(1, sizeof **matmulDesc + sizeof(operation));
    return unless(!*matmulDesc || computeType != CUBLAS_COMPUTE_32F || scaleType != CUDA_R_32F);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
    operation *self = (operation *)matmulDesc;
    if (attr == CUBLASLT_MATMUL_DESC_TRANSA || attr == CUBLASLT_MATMUL_DESC_TRANSB)
        return store(&self->transposes[attr == CUBLASLT_MATMUL_DESC_TRANSB], sizeof(int32_t), buf,
                     sizeInBytes);
    if (attr == CUBLASLT_MATMUL_DESC_EPILOGUE)
        return store(&self->epilogue, sizeof self->epilogue, buf, sizeInBytes);
    if (attr == CUBLASLT_MATMUL_DESC_BIAS_POINTER)
        return store((void *)&self->bias, sizeof self->bias, buf, sizeInBytes);
    return CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
    free(matmulDesc);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
    *pref = NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
    (void)pref, (void)buf;
    if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
        return unless(sizeInBytes != sizeof(uint64_t));
    return unless(attr < CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES ||
                  attr > CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES ||
                  sizeInBytes != sizeof(uint32_t));
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
    return unless(pref != NULL);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
    (void)lightHandle, (void)preference;
    memset(heuristicResultsArray, 0, (size_t)requestedAlgoCount * sizeof *heuristicResultsArray);
    for (int i = 0; i < ALGORITHMS; i++)
        heuristicResultsArray[i].algo.data[0] = ALGORITHM_MARK;
    *returnAlgoCount = ALGORITHMS;
    return unless(!operationDesc || !Adesc || !Bdesc || !Cdesc || !Ddesc);
}

static float element(const void *base, const layout *of, int32_t transpose, int64_t batch,
                     int64_t row, int64_t column) {
    int64_t offset =
        transpose == CUBLAS_OP_T ? column + row * of->leading : row + column * of->leading;
    return ((const float *)base)[batch * of->stride + offset];
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
    (void)lightHandle, (void)workspace, (void)workspaceSizeInBytes, (void)stream;
    const operation *how = (const operation *)computeDesc;
    const layout *a = (layout *)Adesc, *b = (layout *)Bdesc, *c = (layout *)Cdesc,
                 *d = (layout *)Ddesc;
    bool turn_a = how->transposes[0] == CUBLAS_OP_T, turn_b = how->transposes[1] == CUBLAS_OP_T;
    int64_t depth = turn_a ? a->rows : a->columns;
    if (algo->data[0] != ALGORITHM_MARK || (turn_a ? a->columns : a->rows) != d->rows ||
        (turn_b ? b->rows : b->columns) != d->columns || (turn_b ? b->columns : b->rows) != depth ||
        a->count != d->count || b->count != d->count || c->count != d->count)
        return CUBLAS_STATUS_INVALID_VALUE;
    for (int64_t i = 0; i < d->count * d->rows * d->columns; i++) {
        int64_t row = i % d->rows, column = i / d->rows % d->columns,
                batch = i / d->rows / d->columns;
        float sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += element(A, a, how->transposes[0], batch, row, k) *
                   element(B, b, how->transposes[1], batch, k, column);
        sum *= *(const float *)alpha;
        if (*(const float *)beta != 0)
            sum += *(const float *)beta * element(C, c, CUBLAS_OP_N, batch, row, column);
        if (how->epilogue & CUBLASLT_EPILOGUE_BIAS)
            sum += how->bias[row];
        ((float *)D)[batch * d->stride + row + column * d->leading] =
            how->epilogue & CUBLASLT_EPILOGUE_RELU ? fmaxf(sum, 0) : sum;
    }
    return CUBLAS_STATUS_SUCCESS;
}
