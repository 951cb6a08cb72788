/* Decides how an operand of the tiled kernel gets from global to shared memory. */
#include "core/util.h"
#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/helpers.h"
#include "kernels/gpu/shape.h"

#include <math.h>
#include <stdlib.h>

bool kg_tiled_can_repack(const kg_contraction *contraction, int side) {
    const kg_view *view = &contraction->views[KG_A + side];
    double elements = 1;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        if (view->offset.steps[axis] != 0)
            elements *= (double)contraction->axes[axis].extent;
    return view->bound_count == 0 && elements > 1 && elements <= (double)view->span;
}

/* Points the view at a packed copy. One that runs along its rows stays so, and the copy streams. */
static void repack(kg_tiled_shape *shape, int side) {
    kg_contraction *contraction = &shape->contraction;
    kg_tiled_operand *operand = &shape->operands[side];
    kg_view *view = &contraction->views[KG_A + side];
    int inner = kg_contraction_inner_axis(contraction, KG_M + side);
    if (inner < 0 || view->offset.steps[inner] != 1)
        inner = shape->box_axis[0];
    operand->repack_axis = inner;
    operand->repack_bytes = kg_gpu_repack_view(contraction, side, inner);
}

/* Returns the axis that lanes run along, or -1. */
static int choose_direction(const kg_tiled_shape *shape, int side, kg_tiled_operand *operand) {
    const int64_t *steps = shape->contraction.views[KG_A + side].offset.steps;
    int row_axis = kg_contraction_inner_axis(&shape->contraction, KG_M + side);
    int k_axis = shape->box_axis[0];
    int64_t row_step = row_axis < 0 ? 0 : llabs(steps[row_axis]), k_step = llabs(steps[k_axis]);
    operand->along_k = row_step == 0 || (k_step != 0 && k_step < row_step) ||
                       (k_step == row_step && shape->contraction.axes[k_axis].extent >
                                                  shape->contraction.axes[row_axis].extent);
    return operand->along_k ? k_axis : row_axis;
}

/* The longest vector that the view's steps and the tile allow, whatever its alignment. */
static int longest_vector(const kg_tiled_shape *shape, int side, int axis, int most) {
    const kg_tiled_operand *operand = &shape->operands[side];
    const kg_view *view = &shape->contraction.views[KG_A + side];
    int64_t stride = view->offset.steps[axis];
    if (stride != 1 && stride != 2)
        return 1;
    for (int bound = 0; bound < view->bound_count; bound++) {
        int64_t step = view->bounds[bound].position.steps[axis];
        if (step != 0 && step != stride)
            return 1;
    }
    if (operand->along_k)
        return (int)kg_min(most, 1 << shape->box_bits[0]);
    return kg_gpu_trim_vector(&shape->contraction, KG_M + side, (int)kg_min(most, operand->rows));
}

static void choose_vector(const kg_task *task, kg_tiled_shape *shape, int side, int axis,
                          int most) {
    kg_tiled_operand *operand = &shape->operands[side];
    const kg_view *view = &shape->contraction.views[KG_A + side];
    int pointer_align = operand->repack_axis >= 0 ? 16 : task->problem.align;
    int64_t alignment = kg_view_alignment(&shape->contraction, view, axis, pointer_align);
    int vector = longest_vector(shape, side, axis, most);
    int stride = vector > 1 ? (int)view->offset.steps[axis] : 1;
    if (alignment < vector && !kg_gpu_arch_of(&task->target)->unaligned_access) {
        /* Narrower loads do as well as shifting, down to a word. */
        int bytes = vector * operand->size;
        operand->shifted =
            alignment * operand->size < 4 && stride == 1 && bytes >= 8 && bytes <= pointer_align;
        vector = operand->shifted ? vector : (int)alignment;
    }
    if (stride > 1 && vector * operand->size < 4)
        vector = 1;
    operand->vector = vector;
    operand->stride = vector > 1 ? stride : 1;
}

/* Finds what can cut a vector short, and whether that can happen in the main loop. */
static void find_edges(kg_tiled_shape *shape, int side, int axis) {
    kg_tiled_operand *operand = &shape->operands[side];
    const kg_view *view = &shape->contraction.views[KG_A + side];
    for (int bound = 0; operand->vector > 1 && bound < view->bound_count; bound++)
        if (view->bounds[bound].position.steps[axis] != 0)
            operand->cut_by_bounds |= 1U << bound;
    bool ragged =
        shape->contraction.axes[axis].extent % operand->vector != 0 && operand->repack_axis != axis;
    operand->cut_by_k = ragged && operand->along_k;
    operand->hangs_over =
        ragged || operand->stride > 1 || operand->shifted || operand->cut_by_bounds;

    /* Before the last box some k axis can still advance, which leaves a step of room after it. */
    bool has_room = view->bound_count == 0;
    for (int at = 0; at < shape->box_axes; at++)
        has_room &= view->offset.steps[shape->box_axis[at]] >= operand->vector * operand->stride;
    if (operand->along_k)
        has_room = view->bound_count == 0 && shape->box_axes == 1;
    operand->exact = operand->hangs_over && (!has_room || operand->shifted);
}

/* Whether every distance within a tile, margins included, is positive and below 2 GiB. */
static bool is_near(const kg_tiled_shape *shape, int side) {
    const kg_contraction *contraction = &shape->contraction;
    const kg_tiled_operand *operand = &shape->operands[side];
    const int64_t *steps = contraction->views[KG_A + side].offset.steps;
    int axes[KG_MAX_AXES];
    double reach = 64, inner = 1;
    for (int at = kg_contraction_axes(contraction, KG_M + side, axes); at-- > 0;) {
        double extent = (double)contraction->axes[axes[at]].extent;
        if (steps[axes[at]] < 0)
            return false;
        reach += (double)steps[axes[at]] * (at > 0 ? extent + 16 : operand->rows / inner + 2);
        inner *= extent;
    }
    for (int at = 0; at < shape->box_axes; at++)
        reach += 3 * fabs((double)steps[shape->box_axis[at]]) * ((1 << shape->box_bits[at]) - 1);
    return reach * operand->size < INT32_MAX;
}

/* Matrix instructions read along k, unless reads can transpose or an element fills a register. */
static void choose_reads(const kg_gpu_arch *arch, const int32_t values[], kg_form form,
                         kg_tiled_operand *operand) {
    operand->transposed_reads = form != KG_FORM_FMA && values[KG_MATRIX_READS] &&
                                arch->transposed_reads && operand->size == 2 && !operand->along_k &&
                                operand->vector > 1;
    operand->matrix_reads =
        operand->transposed_reads || (form == KG_FORM_MMA && values[KG_MATRIX_READS]);
    operand->shared_along_k = form != KG_FORM_FMA && !operand->transposed_reads &&
                              (operand->along_k || operand->size < 4);
}

static void choose_copy(const kg_task *task, kg_tiled_shape *shape, int side, int axis) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    kg_tiled_operand *operand = &shape->operands[side];
    int bytes = operand->vector * operand->size;
    if (arch->copy_bytes == 0 || operand->hangs_over || bytes < 4 ||
        operand->shared_along_k != operand->along_k)
        return;
    if (arch->backend == KG_CUDA) {
        operand->copied = true;
        return;
    }
    int pointer_align = operand->repack_axis >= 0 ? 16 : task->problem.align;
    int64_t alignment = kg_view_alignment(
        &shape->contraction, &shape->contraction.views[KG_A + side], axis, pointer_align);
    operand->copied =
        operand->buffered && bytes >= arch->copy_bytes && alignment * operand->size >= 4;
    if (operand->copied)
        operand->vector = arch->copy_bytes / operand->size;
}

bool kg_tiled_plan_fetch(const kg_task *task, const int32_t values[], int side,
                         kg_tiled_shape *shape) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    kg_tiled_operand *operand = &shape->operands[side];
    int elements = operand->rows * values[KG_TILE_K] / shape->threads;
    if (elements == 0)
        return false;
    if (values[KG_REPACK] >> side & 1) {
        if (!kg_tiled_can_repack(&shape->contraction, side))
            return false;
        repack(shape, side);
    }
    int axis = choose_direction(shape, side, operand);
    int most = (int)kg_min(kg_min(values[KG_VECTOR_A + side], 16 / operand->size), elements);
    choose_vector(task, shape, side, axis, most);
    find_edges(shape, side, axis);
    operand->near = is_near(shape, side);
    operand->buffered = values[KG_BUFFER_LOADS] && arch->buffer_format && operand->near;
    choose_reads(arch, values, shape->intrinsic->form, operand);
    if (values[KG_ASYNC])
        choose_copy(task, shape, side, axis);
    operand->loads = elements / operand->vector;
    return true;
}
