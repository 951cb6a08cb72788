#include "kernels/views.h"

#include <string.h>

kg_lowering kg_lowering_begin(const kg_problem *problem, kg_contraction *contraction) {
    memset(contraction, 0, sizeof *contraction);
    for (int operand = 0; operand < KG_OPERANDS; operand++) {
        const kg_tensor *tensor = &problem->tensors[operand];
        kg_view *view = &contraction->views[operand];
        view->present = tensor->present;
        view->operand = operand;
        view->dtype = tensor->dtype;
        view->span = tensor->present ? kg_tensor_span(tensor) : 0;
    }
    return (kg_lowering){problem, contraction};
}

void kg_lowering_end(kg_lowering *lowering) {
    for (int index = 0; index < KG_INDICES; index++)
        kg_contraction_order(lowering->contraction, index, index == KG_K ? KG_A : KG_OUT);
    kg_contraction_simplify(lowering->contraction);
}

kg_affine kg_new_axis(kg_lowering *lowering, kg_index index, int64_t extent) {
    kg_affine coordinate = {0};
    int axis = lowering->contraction->axis_count++;
    lowering->contraction->axes[axis] = (kg_axis){index, extent};
    coordinate.steps[axis] = 1;
    return coordinate;
}

kg_affine kg_combine(kg_affine first, int64_t first_step, kg_affine second, int64_t second_step,
                     int64_t start) {
    kg_affine sum = {.base = first.base * first_step + second.base * second_step + start};
    for (int axis = 0; axis < KG_MAX_AXES; axis++)
        sum.steps[axis] = first.steps[axis] * first_step + second.steps[axis] * second_step;
    return sum;
}

void kg_map(kg_lowering *lowering, kg_operand operand, int dimension, kg_affine position) {
    const kg_tensor *tensor = &lowering->problem->tensors[operand];
    kg_affine *offset = &lowering->contraction->views[operand].offset;
    if (dimension < tensor->rank)
        *offset = kg_combine(*offset, 1, position, tensor->strides[dimension], 0);
}

void kg_map_padded(kg_lowering *lowering, kg_operand operand, int dimension, kg_affine position) {
    kg_view *view = &lowering->contraction->views[operand];
    kg_map(lowering, operand, dimension, position);
    view->bounds[view->bound_count++] =
        (kg_bound){position, lowering->problem->tensors[operand].shape[dimension]};
}
