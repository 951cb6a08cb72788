#include "tuner/likeness.h"

#include "core/util.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The axis with the least stride among those that move; the last where none does. */
static int inner_axis(const kg_tensor *tensor) {
    int inner = -1;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] > 1 && tensor->strides[axis] > 0 &&
            (inner < 0 || tensor->strides[axis] < tensor->strides[inner]))
            inner = axis;
    return inner < 0 ? tensor->rank - 1 : inner;
}

/* How far from the last axis the one with a stride of 1 is, or 9 where there is none. */
static int unit_axis(const kg_tensor *tensor) {
    int inner = inner_axis(tensor);
    return inner < 0 || tensor->strides[inner] != 1 ? 9 : tensor->rank - 1 - inner;
}

void kg_family_name(const kg_problem *problem, char name[KG_FAMILY_SIZE]) {
    const kg_tensor *tensors = problem->tensors;
    unsigned present = 0;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        present |= (unsigned)tensors[operand].present << operand;
    snprintf(name, KG_FAMILY_SIZE, "%s%d.%d %s*%s=%s %s %x%s /%d %d%d%d", kg_op_names[problem->op],
             problem->op == KG_GEMM ? 0 : tensors[KG_A].rank, (int)problem->conv.direction,
             kg_dtype_names[tensors[KG_A].dtype], kg_dtype_names[tensors[KG_B].dtype],
             kg_dtype_names[tensors[KG_OUT].dtype], kg_activation_names[problem->activation],
             present, problem->alpha == 1 ? "" : "a", problem->align, unit_axis(&tensors[KG_A]),
             unit_axis(&tensors[KG_B]), unit_axis(&tensors[KG_OUT]));
}

static int64_t inner_extent(const kg_tensor *tensor) {
    return tensor->rank > 0 ? tensor->shape[inner_axis(tensor)] : 1;
}

kg_outline kg_outline_of(const kg_task *task) {
    const kg_tensor *tensors = task->problem.tensors;
    if (task->contraction_count == 0)
        return (kg_outline){{kg_tensor_elements(&tensors[KG_OUT]), inner_extent(&tensors[KG_A]),
                             inner_extent(&tensors[KG_OUT]), 1}};
    kg_outline outline;
    for (int index = 0; index < KG_INDICES; index++)
        outline.sizes[index] =
            kg_contraction_extent(&task->contractions[task->contraction_count - 1], index);
    return outline;
}

double kg_outline_distance(const kg_outline *a, const kg_outline *b) {
    double ratio = 1;
    for (int i = 0; i < KG_OUTLINE_SIZES; i++)
        ratio *= (double)kg_max(kg_max(a->sizes[i], b->sizes[i]), 1) /
                 (double)kg_max(kg_min(a->sizes[i], b->sizes[i]), 1);
    return log2(ratio);
}

double kg_task_distance(const kg_task *a, const kg_task *b) {
    const kg_problem *p = &a->problem, *q = &b->problem;
    if (p->op != q->op || p->conv.direction != q->conv.direction)
        return INFINITY;
    kg_outline outlines[] = {kg_outline_of(a), kg_outline_of(b)};
    double distance = kg_outline_distance(&outlines[0], &outlines[1]);
    for (int operand = KG_OUT; operand <= KG_B; operand++) {
        const kg_tensor *s = &p->tensors[operand], *t = &q->tensors[operand];
        distance += 2 * (unit_axis(s) != unit_axis(t)) + 0.2 * (s->dtype != t->dtype) +
                    (kg_dtype_size(s->dtype) != kg_dtype_size(t->dtype));
    }
    return distance + 0.2 * (p->activation != q->activation);
}
