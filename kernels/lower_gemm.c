#include "kernels/views.h"

/* A batch axis along which one operand is shared only adds rows or columns, and so fills tiles. */
static kg_index batch_index(const kg_problem *problem, int dimension) {
    if (problem->tensors[KG_B].strides[dimension] == 0)
        return KG_M;
    return problem->tensors[KG_A].strides[dimension] == 0 ? KG_N : KG_BATCH;
}

int kg_lower_gemm(const kg_problem *problem, kg_contraction contractions[]) {
    const kg_tensor *out = &problem->tensors[KG_OUT];
    int rows = out->rank - 2, columns = out->rank - 1;
    kg_lowering lowering = kg_lowering_begin(problem, contractions);
    for (int dimension = 0; dimension < rows; dimension++) {
        kg_affine batch =
            kg_new_axis(&lowering, batch_index(problem, dimension), out->shape[dimension]);
        kg_map(&lowering, KG_OUT, dimension, batch);
        kg_map(&lowering, KG_C, dimension, batch);
        kg_map(&lowering, KG_A, dimension, batch);
        kg_map(&lowering, KG_B, dimension, batch);
    }

    kg_affine m = kg_new_axis(&lowering, KG_M, out->shape[rows]);
    kg_map(&lowering, KG_OUT, rows, m);
    kg_map(&lowering, KG_C, rows, m);
    kg_map(&lowering, KG_A, rows, m);
    kg_map(&lowering, KG_SCALE_A, 0, m);

    kg_affine n = kg_new_axis(&lowering, KG_N, out->shape[columns]);
    kg_map(&lowering, KG_OUT, columns, n);
    kg_map(&lowering, KG_C, columns, n);
    kg_map(&lowering, KG_B, columns, n);
    kg_map(&lowering, KG_BIAS, 0, n);
    kg_map(&lowering, KG_SCALE_B, 0, n);

    kg_affine k = kg_new_axis(&lowering, KG_K, problem->tensors[KG_A].shape[columns]);
    kg_map(&lowering, KG_A, columns, k);
    kg_map(&lowering, KG_B, rows, k);
    kg_lowering_end(&lowering);
    return 1;
}
