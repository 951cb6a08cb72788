#include "kernels/gpu/epilogue.h"

#include "core/util.h"
#include "kernels/prelude.h"

extern const char kg_template_gpu_epilogue[];

int64_t kg_view_alignment(const kg_contraction *contraction, const kg_view *view, int axis,
                          int pointer_align) {
    uint64_t bits = (uint64_t)(kg_max(1, pointer_align / kg_dtype_size(view->dtype)));
    bits |= (uint64_t)view->offset.base;
    for (int other = 0; other < contraction->axis_count; other++)
        if (other != axis)
            bits |= (uint64_t)view->offset.steps[other];
    return (int64_t)(bits & -bits);
}

int kg_gpu_trim_vector(const kg_contraction *contraction, kg_index index, int vector) {
    int axes[KG_MAX_AXES];
    int count = kg_contraction_axes(contraction, index, axes);
    if (count == 0)
        return 1;
    /* The end of a lone axis is in the last tile anyway. */
    int64_t extent = contraction->axes[axes[count - 1]].extent;
    while (count > 1 && kg_round_up(extent, vector) * 5 > extent * 6)
        vector /= 2;
    return vector;
}

/* The longest run along n that one instruction can reach in a view. */
static int widest_run(const kg_task *task, const kg_contraction *contraction, kg_operand operand) {
    const kg_view *view = &contraction->views[operand];
    int axis = kg_contraction_inner_axis(contraction, KG_N);
    if (!view->present || axis < 0 || view->offset.steps[axis] != 1)
        return 1;
    for (int bound = 0; bound < view->bound_count; bound++)
        if (view->bounds[bound].position.steps[axis] != 0)
            return 1;
    int64_t widest = 16 / kg_dtype_size(view->dtype);
    if (!kg_gpu_arch_of(&task->target)->unaligned_access)
        widest = kg_min(widest, kg_view_alignment(contraction, view, axis, task->problem.align));
    return (int)widest;
}

int kg_gpu_out_vector(const kg_task *task, const kg_contraction *contraction, int most) {
    return kg_gpu_trim_vector(contraction, KG_N,
                              (int)kg_min(most, widest_run(task, contraction, KG_OUT)));
}

int64_t kg_gpu_pad_index(kg_contraction *contraction, kg_index index, int vector) {
    int axis = kg_contraction_inner_axis(contraction, index);
    if (axis < 0)
        return 1;
    int64_t extent = contraction->axes[axis].extent;
    contraction->axes[axis].extent = kg_round_up(extent, vector);
    return extent;
}

static bool uses_n(const kg_contraction *contraction, kg_operand operand) {
    bool used = false;
    for (int axis = 0; axis < contraction->axis_count; axis++)
        used |= contraction->axes[axis].index == KG_N &&
                kg_view_uses(&contraction->views[operand], axis);
    return used;
}

void kg_gpu_epilogue(kg_source *source, const kg_task *task, const kg_contraction *contraction,
                     const int64_t inner[2], int vector) {
    kg_prelude_indices(source, contraction);
    kg_prelude_views(source, contraction);
    kg_prelude_epilogue(source, &task->problem);
    for (int side = 0; side < 2; side++) {
        const char *name = side ? "N" : "M";
        int axes[KG_MAX_AXES];
        int count = kg_contraction_axes(contraction, KG_M + side, axes);
        kg_source_macro(source, "%s_LEFT(i)", name);
        if (count == 1) {
            kg_source_append(source, "(");
            kg_source_size_term(source, inner[side]);
            kg_source_append(source, " - (i))\n");
        } else if (count > 1 && contraction->axes[axes[count - 1]].extent != inner[side]) {
            kg_source_print(source, "((i) < %s_SIZE ? ", name);
            kg_source_size_term(source, inner[side]);
            kg_source_print(source, " - %s_DIGIT0(i) : 0)\n", name);
        } else {
            kg_source_print(source, "(%s_SIZE - (i))\n", name);
        }
    }
    kg_source_define(source, vector, "OUT_VECTOR");
    kg_source_define(source, inner[1] % vector == 0, "OUT_WHOLE");
    kg_source_define(source, widest_run(task, contraction, KG_C) >= vector, "C_WIDE");
    kg_source_define(source, uses_n(contraction, KG_BIAS), "BIAS_ON_N");
    kg_source_define(source, uses_n(contraction, KG_SCALE_A), "SCALE_A_ON_N");
    kg_source_define(source, uses_n(contraction, KG_SCALE_B), "SCALE_B_ON_N");
    kg_source_append(source, kg_template_gpu_epilogue);
}
