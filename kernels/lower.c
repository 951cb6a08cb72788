#include "kernels/views.h"

void kg_lower_fill(const kg_problem *problem, kg_contraction *contraction) {
    const kg_tensor *out = &problem->tensors[KG_OUT];
    bool is_gemm = problem->op == KG_GEMM;
    int channels = is_gemm ? out->rank - 1 : 1;
    kg_lowering lowering = kg_lowering_begin(problem, contraction);
    for (int dimension = 0; dimension < out->rank; dimension++) {
        kg_affine position =
            kg_new_axis(&lowering, dimension == channels ? KG_N : KG_M, out->shape[dimension]);
        kg_map(&lowering, KG_OUT, dimension, position);
        kg_map(&lowering, KG_C, dimension, position);
        if (dimension == channels) {
            kg_map(&lowering, KG_BIAS, 0, position);
            kg_map(&lowering, KG_SCALE_B, 0, position);
        } else if (is_gemm && dimension == channels - 1) {
            kg_map(&lowering, KG_SCALE_A, 0, position);
        }
    }
    kg_new_axis(&lowering, KG_K, 0);
    kg_lowering_end(&lowering);
}

int kg_lower(const kg_problem *problem, kg_contraction contractions[KG_MAX_CONTRACTIONS]) {
    if (kg_tensor_elements(&problem->tensors[KG_A]) == 0 ||
        kg_tensor_elements(&problem->tensors[KG_B]) == 0) {
        kg_lower_fill(problem, contractions);
        return 1;
    }
    return problem->op == KG_GEMM ? kg_lower_gemm(problem, contractions)
                                  : kg_lower_conv(problem, contractions);
}
