#include "kernels/transpose/permutation.h"

#include "core/util.h"
#include "kernels/prelude.h"

#include <stdlib.h>

enum { IN, OUT, SIDES };

typedef struct {
    int64_t extent;
    int64_t strides[SIDES];
    kg_index index;
    int depth; /* 0 for the innermost axis of m or n */
} axis;

typedef struct {
    int count;
    axis axes[KG_MAX_RANK];
} axis_list;

/* Outermost first, within each index. */
static int compare_axes(const void *left, const void *right) {
    const axis *a = left, *b = right;
    if (a->depth != b->depth)
        return b->depth - a->depth;
    return (a->strides[OUT] < b->strides[OUT]) - (a->strides[OUT] > b->strides[OUT]);
}

/* In the result's memory order, which may bring together axes that the problem lists apart. */
static axis_list merged_axes(const kg_problem *problem) {
    const kg_tensor *in = &problem->tensors[KG_A], *out = &problem->tensors[KG_OUT];
    axis_list all = {0}, merged = {0};
    for (int i = 0; i < out->rank; i++)
        if (out->shape[i] > 1)
            all.axes[all.count++] = (axis){
                out->shape[i], {in->strides[problem->perm[i]], out->strides[i]}, KG_BATCH, 0};
    qsort(all.axes, all.count, sizeof(axis), compare_axes);
    for (int i = 0; i < all.count; i++) {
        axis inner = all.axes[i];
        const axis *outer = &merged.axes[kg_max(merged.count - 1, 0)];
        if (merged.count > 0 && outer->strides[IN] == inner.extent * inner.strides[IN] &&
            outer->strides[OUT] == inner.extent * inner.strides[OUT]) {
            inner.extent *= outer->extent;
            merged.count--;
        }
        merged.axes[merged.count++] = inner;
    }
    return merged;
}

/* The unassigned axis with the least stride on one side, broadcasts aside; or NULL. */
static axis *innermost(axis_list *list, int side) {
    axis *found = NULL;
    for (axis *at = list->axes; at < list->axes + list->count; at++)
        if (at->index == KG_BATCH && at->strides[side] > 0 &&
            (!found || at->strides[side] < found->strides[side]))
            found = at;
    return found;
}

/* Takes out the shared innermost axis, as k or as part of the element. */
static void take_run(axis_list *list, int widest, int *element) {
    axis *run = innermost(list, OUT), *read = innermost(list, IN);
    if (!run || (read && read != run))
        return;
    int64_t extent = run->extent;
    bool folds = kg_is_power_of_two(extent) && extent * *element <= widest &&
                 run->strides[IN] == 1 && run->strides[OUT] == 1;
    for (const axis *at = list->axes; at < run; at++)
        folds = folds && at->strides[IN] % extent == 0 && at->strides[OUT] % extent == 0;
    if (!folds) {
        run->index = KG_K;
        return;
    }
    *element *= (int)extent;
    list->count--;
    for (axis *at = list->axes; at < run; at++) {
        at->strides[IN] /= extent;
        at->strides[OUT] /= extent;
    }
}

/* Gives m and n one axis each, then the shorter of them more, while it stays free of gaps. */
static void take_matrix(axis_list *list, int64_t reach) {
    static const kg_index index_of[SIDES] = {[IN] = KG_N, [OUT] = KG_M};
    axis *last[SIDES];
    int64_t extents[SIDES];
    for (int side = OUT; side >= IN; side--) {
        last[side] = innermost(list, side);
        extents[side] = last[side] ? last[side]->extent : reach;
        if (last[side])
            last[side]->index = index_of[side];
    }
    while (kg_min(extents[IN], extents[OUT]) < reach) {
        int side = extents[IN] < extents[OUT] ? IN : OUT;
        axis *next = innermost(list, side);
        if (!next || next->strides[side] != last[side]->strides[side] * last[side]->extent) {
            extents[side] = reach;
            continue;
        }
        next->index = index_of[side];
        next->depth = last[side]->depth + 1;
        extents[side] *= next->extent;
        last[side] = next;
    }
}

static void fill_views(const kg_problem *problem, const axis_list *list, kg_contraction *axes) {
    static const kg_operand operand_of[SIDES] = {[IN] = KG_A, [OUT] = KG_OUT};
    axes->axis_count = list->count;
    for (int side = 0; side < SIDES; side++) {
        kg_operand operand = operand_of[side];
        kg_view *view = &axes->views[operand];
        *view = (kg_view){.present = true,
                          .operand = operand,
                          .dtype = problem->tensors[operand].dtype,
                          .span = 1};
        for (int i = 0; i < list->count; i++) {
            const axis *at = &list->axes[i];
            axes->axes[i] = (kg_axis){at->index, at->extent};
            view->offset.steps[i] = at->strides[side];
            view->span += (at->extent - 1) * at->strides[side];
        }
    }
}

int64_t kg_permutation_alignment(const kg_permutation *permutation, kg_operand view, unsigned row,
                                 int64_t align) {
    const kg_contraction *axes = &permutation->axes;
    align = kg_max(align, permutation->element);
    for (int i = 0; i < axes->axis_count; i++)
        if (!(row >> axes->axes[i].index & 1))
            align = kg_gcd(align, axes->views[view].offset.steps[i] * permutation->element);
    return align;
}

/* Whether a view moves by `step` from each value of an index to the next. */
static bool is_even(const kg_contraction *axes, kg_operand view, kg_index index, int64_t step) {
    int listed[KG_MAX_AXES];
    for (int i = kg_contraction_axes(axes, index, listed) - 1; i >= 0; i--) {
        if (axes->views[view].offset.steps[listed[i]] != step)
            return false;
        step *= axes->axes[listed[i]].extent;
    }
    return true;
}

void kg_permutation_of(const kg_problem *problem, int widest, int reach,
                       kg_permutation *permutation) {
    kg_permutation found = {.element = kg_dtype_size(problem->tensors[KG_A].dtype)};
    axis_list list = merged_axes(problem);
    take_run(&list, widest, &found.element);
    take_matrix(&list, reach / found.element);
    qsort(list.axes, list.count, sizeof(axis), compare_axes);

    kg_contraction *axes = &found.axes;
    fill_views(problem, &list, axes);
    found.batch = kg_contraction_extent(axes, KG_BATCH);
    found.m = kg_contraction_extent(axes, KG_M);
    found.n = kg_contraction_extent(axes, KG_N);
    found.run = kg_contraction_extent(axes, KG_K);
    found.dense_runs =
        found.run > 1 && is_even(axes, KG_A, KG_K, 1) && is_even(axes, KG_OUT, KG_K, 1);
    found.dense_in = is_even(axes, KG_A, KG_K, 1) && is_even(axes, KG_A, KG_N, found.run);
    found.dense_out = is_even(axes, KG_OUT, KG_K, 1) && is_even(axes, KG_OUT, KG_M, found.run);
    found.flat_in = found.dense_in && is_even(axes, KG_A, KG_M, found.run * found.n);
    found.flat_out = found.dense_out && is_even(axes, KG_OUT, KG_N, found.run * found.m);
    *permutation = found;
}

void kg_permutation_prelude(kg_source *source, const kg_permutation *permutation) {
    kg_source_define(source, permutation->element, "ELEMENT_BYTES");
    kg_prelude_indices(source, &permutation->axes);
    kg_prelude_views(source, &permutation->axes);
}
