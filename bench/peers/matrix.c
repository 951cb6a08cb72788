#include "bench/peers/matrix.h"

#include "core/util.h"

kg_blas_matrix kg_blas_matrix_of(const kg_tensor *tensor) {
    int last = tensor->rank - 1;
    kg_blas_matrix matrix = {.rows = tensor->shape[last - 1],
                             .columns = tensor->shape[last],
                             .row_stride = tensor->strides[last - 1],
                             .column_stride = tensor->strides[last]};
    matrix.transposed = matrix.column_stride != 1 && matrix.columns > 1;
    int64_t inner = matrix.transposed ? matrix.rows : matrix.columns;
    int64_t outer = matrix.transposed ? matrix.columns : matrix.rows;
    matrix.leading = outer == 1          ? inner
                     : matrix.transposed ? matrix.column_stride
                                         : matrix.row_stride;
    matrix.fits_blas = (!matrix.transposed || matrix.row_stride == 1 || matrix.rows == 1) &&
                       matrix.leading >= inner && kg_max(matrix.leading, outer) <= INT32_MAX;
    return matrix;
}

int64_t kg_matrix_count(const kg_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank - 2; axis++)
        count *= tensor->shape[axis];
    return count;
}

void *kg_matrix_at(const kg_tensor *tensor, void *base, int64_t position) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 3; axis > 0; axis--) {
        offset += position % tensor->shape[axis] * tensor->strides[axis];
        position /= tensor->shape[axis];
    }
    offset += position * tensor->strides[0];
    return base ? (char *)base + offset * kg_dtype_size(tensor->dtype) : NULL;
}

bool kg_is_matrix_transpose(const kg_problem *problem) {
    int rank = problem->tensors[KG_A].rank;
    if (problem->op != KG_TRANSPOSE || rank < 2 || problem->perm[rank - 1] != rank - 2)
        return false;
    for (int axis = 0; axis < rank - 2; axis++)
        if (problem->perm[axis] != axis)
            return false;
    kg_blas_matrix a = kg_blas_matrix_of(&problem->tensors[KG_A]);
    kg_blas_matrix out = kg_blas_matrix_of(&problem->tensors[KG_OUT]);
    return a.fits_blas && !a.transposed && out.fits_blas && !out.transposed;
}

bool kg_is_sgemm(const kg_problem *problem) {
    const kg_tensor *tensors = problem->tensors;
    return problem->op == KG_GEMM && tensors[KG_A].dtype == KG_F32 &&
           tensors[KG_OUT].dtype == KG_F32 && !tensors[KG_SCALE_A].present &&
           !tensors[KG_SCALE_B].present;
}
