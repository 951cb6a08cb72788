#include "kernels/contraction.h"

#include "core/util.h"

#include <stdlib.h>

enum { MAX_AFFINES = KG_OPERANDS * (1 + KG_MAX_BOUNDS) };

/* Every offset and bound: a change of axes applies to them all. */
static int list_affines(kg_contraction *contraction, kg_affine *affines[MAX_AFFINES]) {
    int count = 0;
    for (kg_view *view = contraction->views; view < contraction->views + KG_OPERANDS; view++) {
        affines[count++] = &view->offset;
        for (int i = 0; i < view->bound_count; i++)
            affines[count++] = &view->bounds[i].position;
    }
    return count;
}

static void exchange_axes(kg_contraction *contraction, int first, int second) {
    kg_affine *affines[MAX_AFFINES];
    for (int i = list_affines(contraction, affines); i-- > 0;) {
        int64_t step = affines[i]->steps[first];
        affines[i]->steps[first] = affines[i]->steps[second];
        affines[i]->steps[second] = step;
    }
    kg_axis axis = contraction->axes[first];
    contraction->axes[first] = contraction->axes[second];
    contraction->axes[second] = axis;
}

static void remove_axis(kg_contraction *contraction, int axis) {
    int last = --contraction->axis_count;
    for (; axis < last; axis++)
        exchange_axes(contraction, axis, axis + 1);
    kg_affine *affines[MAX_AFFINES];
    for (int i = list_affines(contraction, affines); i-- > 0;)
        affines[i]->steps[last] = 0;
    contraction->axes[last] = (kg_axis){0};
}

int64_t kg_contraction_extent(const kg_contraction *contraction, kg_index index) {
    int64_t extent = 1;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        if (contraction->axes[axis].index == index)
            extent *= contraction->axes[axis].extent;
    return extent;
}

int kg_contraction_axes(const kg_contraction *contraction, kg_index index, int axes[KG_MAX_AXES]) {
    int count = 0;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        if (contraction->axes[axis].index == index)
            axes[count++] = axis;
    return count;
}

int kg_contraction_inner_axis(const kg_contraction *contraction, kg_index index) {
    int axis = contraction->axis_count - 1;
    while (axis >= 0 && contraction->axes[axis].index != index)
        axis--;
    return axis;
}

int64_t kg_contraction_inner_step(const kg_contraction *contraction, const kg_affine *affine,
                                  kg_index index) {
    int inner = kg_contraction_inner_axis(contraction, index);
    return inner < 0 ? 0 : affine->steps[inner];
}

void kg_contraction_swap(kg_contraction *contraction) {
    kg_view a = contraction->views[KG_A];
    contraction->views[KG_A] = contraction->views[KG_B];
    contraction->views[KG_B] = a;
    for (kg_axis *axis = contraction->axes; axis < contraction->axes + contraction->axis_count;
         axis++)
        if (axis->index == KG_M || axis->index == KG_N)
            axis->index = axis->index == KG_M ? KG_N : KG_M;
}

void kg_contraction_order(kg_contraction *contraction, kg_index index, kg_operand view) {
    const int64_t *steps = contraction->views[view].offset.steps;
    int axes[KG_MAX_AXES];
    int count = kg_contraction_axes(contraction, index, axes);
    for (int next = 1; next < count; next++)
        for (int i = next; i > 0 && llabs(steps[axes[i - 1]]) < llabs(steps[axes[i]]); i--)
            exchange_axes(contraction, axes[i - 1], axes[i]);
}

void kg_affine_range(const kg_contraction *contraction, const kg_affine *affine, int64_t *low,
                     int64_t *high) {
    *low = *high = affine->base;
    for (int axis = 0; axis < contraction->axis_count; axis++) {
        int64_t extent = contraction->axes[axis].extent;
        int64_t reach = extent > 0 ? affine->steps[axis] * (extent - 1) : 0;
        *(reach < 0 ? low : high) += reach;
    }
}

static void drop_idle_bounds(const kg_contraction *contraction, kg_view *view) {
    int kept = 0;
    for (int i = 0; i < view->bound_count; i++) {
        int64_t low, high;
        kg_bound bound = view->bounds[i];
        view->bounds[i] = (kg_bound){0};
        kg_affine_range(contraction, &bound.position, &low, &high);
        if (low < 0 || high >= bound.limit)
            view->bounds[kept++] = bound;
    }
    view->bound_count = kept;
}

static bool axes_nest(kg_contraction *contraction, int outer, int inner) {
    kg_affine *affines[MAX_AFFINES];
    for (int i = list_affines(contraction, affines); i-- > 0;)
        if (affines[i]->steps[outer] != affines[i]->steps[inner] * contraction->axes[inner].extent)
            return false;
    return true;
}

static void merge_axes(kg_contraction *contraction, kg_index index) {
    int axes[KG_MAX_AXES];
    int count = kg_contraction_axes(contraction, index, axes);
    for (int i = 0; i + 1 < count; i++) {
        if (axes_nest(contraction, axes[i], axes[i + 1])) {
            contraction->axes[axes[i + 1]].extent *= contraction->axes[axes[i]].extent;
            remove_axis(contraction, axes[i]);
            merge_axes(contraction, index);
            return;
        }
    }
}

void kg_contraction_simplify(kg_contraction *contraction) {
    for (int axis = contraction->axis_count; axis-- > 0;)
        if (contraction->axes[axis].extent == 1)
            remove_axis(contraction, axis);
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        drop_idle_bounds(contraction, &contraction->views[operand]);
    for (int index = 0; index < KG_INDICES; index++)
        merge_axes(contraction, index);
}

static void trim_axis(kg_contraction *contraction, int axis, kg_bound bound) {
    int64_t step = bound.position.steps[axis], low, high;
    bound.position.steps[axis] = 0;
    kg_affine_range(contraction, &bound.position, &low, &high);
    /* How far the axis must move the others' range, and may, for some of it to be inside. */
    int64_t least = step > 0 ? -high : low - (bound.limit - 1);
    int64_t most = step > 0 ? bound.limit - 1 - low : high;
    if (step == 0 || most < 0)
        return;
    int64_t first = kg_ceil_div(kg_max(least, 0), llabs(step));
    int64_t end = kg_min(most / llabs(step) + 1, contraction->axes[axis].extent);
    if (first >= end)
        return;
    kg_affine *affines[MAX_AFFINES];
    for (int i = list_affines(contraction, affines); i-- > 0;)
        affines[i]->base += first * affines[i]->steps[axis];
    contraction->axes[axis].extent = end - first;
}

void kg_contraction_trim(kg_contraction *contraction) {
    const kg_view *a = &contraction->views[KG_A];
    for (int axis = 0; axis < contraction->axis_count; axis++)
        for (int i = 0; i < a->bound_count && contraction->axes[axis].index == KG_K; i++)
            trim_axis(contraction, axis, a->bounds[i]);
    kg_contraction_simplify(contraction);
}

bool kg_view_uses(const kg_view *view, int axis) {
    bool used = view->offset.steps[axis] != 0;
    for (int i = 0; i < view->bound_count; i++)
        used |= view->bounds[i].position.steps[axis] != 0;
    return used;
}
