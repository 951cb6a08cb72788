#include "kernels/gpu/helpers.h"

#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/gpu/shape.h"
#include "kernels/prelude.h"

#include <math.h>

extern const char kg_template_gpu_reduce[], kg_template_gpu_repack[];

void kg_gpu_add_launch(kg_source *source, const kg_target *target, const char *name, int scope,
                       int64_t blocks, int threads, int64_t shared_bytes) {
    kg_launch *launch = kg_source_launch(source, "kgen_%s_%d", name, scope);
    launch->shared_bytes = shared_bytes;
    if (!kg_gpu_fold(target, blocks, threads, launch))
        kg_source_fail(source, kg_fail(KGEN_LIMIT, "the grid does not fit the device"));
}

int64_t kg_gpu_repack_view(kg_contraction *contraction, int side, int inner) {
    kg_view *view = &contraction->views[KG_A + side];
    int size = kg_dtype_size(view->dtype);
    view->span = kg_round_up(contraction->axes[inner].extent, 16 / size);
    for (int axis = contraction->axis_count; axis-- > 0;) {
        if (axis != inner && view->offset.steps[axis] != 0) {
            view->offset.steps[axis] = view->span;
            view->span *= contraction->axes[axis].extent;
        }
    }
    view->offset.steps[inner] = 1;
    view->offset.base = 0;
    return view->span * size;
}

/* The copy is a contraction of its own, with the packed axis as n and the others as m. */
int64_t kg_gpu_repack(kg_source *source, const kg_task *task, int contraction, int side, int inner,
                      int64_t bytes) {
    kg_contraction copy = task->contractions[contraction];
    kg_tiled_orient(&copy);
    kg_view view = copy.views[KG_A + side];
    for (int other = 0; other < KG_OPERANDS; other++)
        copy.views[other] = other == KG_A ? view : (kg_view){0};
    for (int axis = 0; axis < copy.axis_count; axis++) {
        copy.axes[axis].index = axis == inner ? KG_N : KG_M;
        if (axis != inner && view.offset.steps[axis] == 0)
            copy.axes[axis].extent = 1;
    }
    kg_contraction_simplify(&copy);

    int scope = kg_source_begin_scope(source);
    int64_t offset = kg_source_workspace(source, bytes);
    kg_prelude_indices(source, &copy);
    kg_prelude_views(source, &copy);
    kg_source_define(source, KG_HELPER_THREADS, "REPACK_THREADS");
    kg_source_size(source, offset, "REPACK_OFFSET");
    kg_source_append(source, kg_template_gpu_repack);
    kg_gpu_add_launch(source, &task->target, "repack", scope,
                      kg_ceil_div(bytes / 16, KG_HELPER_THREADS), KG_HELPER_THREADS, 0);
    return offset;
}

void kg_gpu_reduce(kg_source *source, const kg_target *target, int scope, int64_t runs, int vector,
                   int ways) {
    kg_source_define(source, KG_HELPER_THREADS, "REDUCE_THREADS");
    kg_source_define(source, ways, "REDUCE_WAYS");
    kg_source_append(source, kg_template_gpu_reduce);
    kg_gpu_add_launch(source, target, "reduce", scope, kg_ceil_div(runs, KG_HELPER_THREADS / ways),
                      KG_HELPER_THREADS, ways > 1 ? KG_HELPER_THREADS * vector * 4 : 0);
}

double kg_gpu_memory_bytes(const kg_task *task, const kg_contraction *contraction,
                           const double passes[2]) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    const kg_view *views = contraction->views;
    double bytes = 0;
    for (int operand = KG_OUT; operand <= KG_C; operand++) {
        double elements = views[operand].present;
        for (int axis = 0; axis < contraction->axis_count; axis++)
            if (views[operand].offset.steps[axis] != 0)
                elements *= (double)contraction->axes[axis].extent;
        double own =
            fmin(elements, (double)views[operand].span) * kg_dtype_size(views[operand].dtype);
        bool is_input = operand == KG_A || operand == KG_B;
        double repeat = own > arch->l2_kib * 512.0 ? 0.3 : 0.02;
        bytes += own * (is_input ? 1 + repeat * (passes[operand - KG_A] - 1) : 1);
    }
    return bytes / task->contraction_count;
}

double kg_gpu_streaming_microseconds(const kg_task *task, double bytes, double latencies) {
    kg_gpu_work work = {.blocks = 1,
                        .threads = KG_HELPER_THREADS,
                        .memory_bytes = bytes,
                        .latency_cycles = latencies * KG_GPU_MEMORY_LATENCY};
    return kg_gpu_microseconds(&task->target, &work);
}
