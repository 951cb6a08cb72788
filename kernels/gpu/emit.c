/* Writes the tiled kernel's source: constants and layouts in front of the templates. */
#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/helpers.h"
#include "kernels/gpu/tile_layouts.h"
#include "kernels/prelude.h"

extern const char kg_template_gpu_transfer[], kg_template_gpu_cursor[], kg_template_gpu_operand[],
    kg_template_gpu_matrix[], kg_template_gpu_pipeline[], kg_template_gpu_tiled[],
    kg_template_gpu_place[];

typedef struct {
    const kg_task *task;
    const int32_t *values;
    kg_source *source;
    kg_tiled_shape shape;
    int64_t repack_offsets[2];
} emitter;

static const char *const operand_names[] = {"A", "B"};

/* Prints {step, ..} over the box's axes. */
static void write_box_steps(const emitter *state, const kg_affine *affine) {
    for (int at = 0; at < state->shape.box_axes; at++) {
        int64_t step = affine->steps[state->shape.box_axis[at]];
        kg_source_append(state->source, at ? ", " : "{");
        if (step == 0 || step == 1)
            kg_source_print(state->source, "%d", (int)step);
        else
            kg_source_size_term(state->source, step);
    }
    kg_source_append(state->source, "}");
}

static void write_box(const emitter *state) {
    const kg_tiled_shape *shape = &state->shape;
    kg_source *source = state->source;
    unsigned ragged = 0;
    kg_source_macro(source, "K_EXTENTS");
    for (int at = 0; at < shape->box_axes; at++) {
        int64_t extent = shape->contraction.axes[shape->box_axis[at]].extent;
        kg_source_append(source, at ? ", " : "{");
        kg_source_size_term(source, extent);
        if (state->task->generic ? shape->box_bits[at] > 0 : extent % (1 << shape->box_bits[at]))
            ragged |= 1U << at;
    }
    kg_source_append(source, "}\n");
    kg_source_macro(source, "K_BOX_BITS");
    for (int at = 0; at < shape->box_axes; at++)
        kg_source_print(source, "%s%d", at ? ", " : "{", shape->box_bits[at]);
    kg_source_append(source, "}\n");
    kg_source_define(source, shape->box_axes, "K_BOX_AXES");
    kg_source_define(source, ragged, "K_RAGGED");
    kg_source_size(source, shape->boxes, "K_BOXES");
    kg_source_size(source, shape->split_boxes, "SPLIT_BOXES");
    kg_source_append(source, kg_template_gpu_cursor);
}

/* A size that a generic kernel takes as an argument only where the code needs it. */
static void write_size_if(kg_source *source, bool needed, int64_t value, const char *prefix,
                          const char *name) {
    if (needed)
        kg_source_size(source, value, "%s_%s", prefix, name);
    else
        kg_source_define(source, value, "%s_%s", prefix, name);
}

static void write_addressing(const emitter *state, int side) {
    const kg_tiled_shape *shape = &state->shape;
    const kg_contraction *contraction = &shape->contraction;
    const kg_tiled_operand *operand = &shape->operands[side];
    const kg_view *view = &contraction->views[KG_A + side];
    const char *name = operand_names[side];
    kg_source *source = state->source;
    kg_source_macro(source, "%s_POINTER", name);
    if (operand->repack_axis < 0) {
        kg_source_print(source, "args->operands[%s_OPERAND]\n", name);
    } else {
        kg_source_append(source, "((char *)args->workspace + ");
        kg_source_size_term(source, state->repack_offsets[side]);
        kg_source_append(source, ")\n");
    }
    kg_source_macro(source, "%s_K_STEPS", name);
    write_box_steps(state, &view->offset);
    kg_source_append(source, "\n");
    kg_source_macro(source, "%s_BOUND_K_STEPS", name);
    for (int bound = 0; bound < kg_max(1, view->bound_count); bound++) {
        kg_source_append(source, bound ? ", " : "{");
        write_box_steps(state, &view->bounds[bound].position);
    }
    kg_source_append(source, "}\n");

    int64_t margin = 0, rows = kg_contraction_extent(contraction, KG_M + side);
    bool forward = true;
    for (int at = 0; at < shape->box_axes; at++) {
        int64_t step = view->offset.steps[shape->box_axis[at]];
        margin -= kg_min(0, step) * ((1 << shape->box_bits[at]) - 1);
        forward &= step >= 0;
    }
    kg_source_define(source, forward, "%s_FORWARD", name);
    int axes[KG_MAX_AXES];
    int count = kg_contraction_axes(contraction, KG_M + side, axes);
    bool padded = count > 0 && contraction->axes[axes[count - 1]].extent != shape->inner[side];
    write_size_if(source, margin > 0, margin, name, "MARGIN");
    write_size_if(source, count > 1, count ? rows / contraction->axes[axes[0]].extent : 1, name,
                  "ROW_BLOCK");
    write_size_if(source, operand->hangs_over, operand->hangs_over ? view->span : 0, name, "SPAN");
    kg_source_define(source, state->task->generic || padded || rows % operand->rows != 0,
                     "%s_RAGGED_ROWS", name);
}

/* Defines NAME_THREAD(thread) and NAME(instruction) as offsets in bytes. */
static void write_access(kg_source *source, kg_layout shared, int size, kg_spread starts,
                         const char *prefix, const char *name) {
    kg_layout bytes = kg_layout_compose(kg_layout_run(kg_log2(size), shared.bits), shared);
    kg_layout_define(source, kg_layout_compose(bytes, starts.threads), "%s%s_THREAD", prefix, name);
    kg_layout_define(source, kg_layout_compose(bytes, starts.registers), "%s%s", prefix, name);
}

static void write_operand(const emitter *state, int side) {
    const kg_tiled_operand *operand = &state->shape.operands[side];
    kg_operand_layouts layouts =
        kg_tiled_operand_layouts(&state->task->target, state->values, &state->shape, side);
    const char *name = operand_names[side], *prefix = side ? "B_" : "A_", *rows = side ? "N" : "M";
    const struct {
        const char *name;
        int64_t value;
    } constants[] = {
        {"ROWS", operand->rows},
        {"REPEATS", operand->repeats},
        {"VECTOR", operand->vector},
        {"STRIDE", operand->stride},
        {"SHIFTED", operand->shifted},
        {"CUT_BY_K", operand->cut_by_k},
        {"CUT_BY_BOUNDS", operand->cut_by_bounds},
        {"HANGS_OVER", operand->hangs_over},
        {"EXACT", operand->exact},
        {"NEAR", operand->near},
        {"BUFFERED", operand->buffered},
        {"COPIED", operand->copied},
        {"MATRIX_READS", operand->matrix_reads},
        {"TRANSPOSED_READS", operand->transposed_reads},
        {"WRITE_VECTOR", 1 << layouts.write.vector_bits},
        {"READ_VECTOR", 1 << layouts.read.vector_bits},
        {"READS", 1 << layouts.read_bits},
        {"STAGE_BYTES", operand->rows * state->values[KG_TILE_K] * operand->size},
    };
    kg_source *source = state->source;
    for (int at = 0; at < KG_COUNT(constants); at++)
        kg_source_define(source, constants[at].value, "%s_%s", name, constants[at].name);
    write_addressing(state, side);
    kg_layout loads =
        kg_layout_slice(layouts.fetch.registers, kg_log2(operand->vector), KG_LAYOUT_BITS);
    kg_layout_define(source, layouts.fetch.threads, "%s_FETCH_THREAD", name);
    kg_layout_define(source, loads, "%s_FETCH", name);
    kg_layout_define(source, layouts.write.order, "%s_WRITE_ORDER", name);
    kg_layout_define(source, kg_layout_invert(layouts.read.order), "%s_READ_PLACE", name);
    write_access(source, layouts.shared, operand->size, layouts.write.starts, prefix, "WRITE");
    write_access(source, layouts.shared, operand->size, layouts.read.starts, prefix, "READ");
    kg_source_print(source,
                    "#define OP(name) %s_##name\n#define ROWS(name) %s_##name\n"
                    "#define OP_ROW(bound, i) %s_##bound##%s(i)\n%s"
                    "#undef OP\n#undef ROWS\n#undef OP_ROW\n",
                    name, rows, name, rows, kg_template_gpu_operand);
}

/* The template counts an access by its first element rather than by its instruction. */
static kg_spread by_element(const kg_access *access) {
    kg_layout vector = {.bits = access->vector_bits};
    return (kg_spread){kg_layout_join(vector, access->starts.registers), access->starts.threads};
}

static void write_stores(const emitter *state) {
    const kg_tiled_shape *shape = &state->shape;
    kg_source *source = state->source;
    kg_result_layouts layouts = kg_tiled_result_layouts(&state->task->target, state->values, shape);
    kg_layout runs =
        kg_layout_slice(layouts.store.registers, kg_log2(shape->out_vector), KG_LAYOUT_BITS);
    int column_bits = __builtin_popcount(kg_layout_mask(runs) & (state->values[KG_TILE_N] - 1));
    kg_layout_define(source, layouts.order, "SUM_ORDER");
    kg_layout_define(source, layouts.store.threads, "STORE_THREAD");
    kg_layout_define(source, runs, "STORE");
    kg_source_define(source, 1 << column_bits, "STORE_COLUMNS");
    kg_source_define(source, shape->passes, "PASSES");
    if (!state->values[KG_STAGED_OUT])
        return;
    kg_source_define(source, 1 << layouts.write.vector_bits, "STAGE_VECTOR");
    write_access(source, layouts.shared, 4, by_element(&layouts.write), "", "STAGE");
    write_access(source, layouts.shared, 4, by_element(&layouts.read), "", "UNSTAGE");
}

static void write_constants(const emitter *state) {
    const kg_tiled_shape *shape = &state->shape;
    const int32_t *values = state->values;
    const struct {
        const char *name;
        int64_t value;
    } constants[] = {
        {"TILE_M", values[KG_TILE_M]},
        {"TILE_N", values[KG_TILE_N]},
        {"TILE_K", values[KG_TILE_K]},
        {"STAGES", values[KG_STAGES]},
        {"PREFETCH", values[KG_PREFETCH]},
        {"SCHEDULE", values[KG_SCHEDULE]},
        {"STAGED_OUT", values[KG_STAGED_OUT]},
        {"TEAMS", values[KG_TEAMS]},
        {"GROUP_M", values[KG_GROUP_M]},
        {"DIES", values[KG_BY_DIE] ? kg_gpu_arch_of(&state->task->target)->dies : 1},
        {"TEAM_THREADS", shape->threads},
        {"TEAM_BYTES", shape->team_bytes},
        {"STAGE_BYTES", shape->stage_bytes},
        {"STAGGER", shape->stagger},
        {"STEPS", shape->steps},
        {"DEPTH", shape->depth},
        {"HAS_K", shape->boxes > 0},
        {"SPLIT", shape->splits > 1},
        {"INPUT_DTYPE", state->task->problem.tensors[KG_A].dtype},
    };
    for (int at = 0; at < KG_COUNT(constants); at++)
        kg_source_define(state->source, constants[at].value, "%s", constants[at].name);
    kg_source_size(state->source, shape->items, "ITEMS");
    if (shape->splits > 1)
        kg_source_size(state->source, shape->splits, "SPLITS");
    else
        kg_source_define(state->source, 1, "SPLITS");
}

/* The views' own macros leave k to the box. */
static void write_views(const emitter *state) {
    kg_contraction views = state->shape.contraction;
    int kept = 0;
    for (int axis = 0; axis < views.axis_count; axis++) {
        if (views.axes[axis].index == KG_K)
            continue;
        views.axes[kept] = views.axes[axis];
        for (kg_view *view = views.views; view < views.views + KG_OPERANDS; view++) {
            view->offset.steps[kept] = view->offset.steps[axis];
            for (int bound = 0; bound < view->bound_count; bound++)
                view->bounds[bound].position.steps[kept] = view->bounds[bound].position.steps[axis];
        }
        kept++;
    }
    views.axis_count = kept;
    kg_gpu_epilogue(state->source, state->task, &views, state->shape.inner,
                    state->shape.out_vector);
}

static void write_contraction(emitter *state, int which) {
    const kg_tiled_shape *shape = &state->shape;
    const kg_view *views = shape->contraction.views;
    kg_source *source = state->source;
    for (int side = 0; side < 2; side++)
        if (shape->operands[side].repack_axis >= 0)
            state->repack_offsets[side] =
                kg_gpu_repack(source, state->task, which, side, shape->operands[side].repack_axis,
                              shape->operands[side].repack_bytes);

    int scope = kg_source_begin_scope(source);
    kg_source_append(source, "namespace SCOPED(contraction) {\n");
    write_constants(state);
    write_views(state);
    kg_intrinsic_define(source, shape->intrinsic, views[KG_A].dtype, views[KG_B].dtype);
    kg_source_append(source, kg_template_gpu_matrix);
    if (shape->boxes > 0) {
        write_box(state);
        write_operand(state, 0);
        write_operand(state, 1);
        kg_source_append(source, kg_template_gpu_pipeline);
    }
    write_stores(state);
    if (shape->splits > 1)
        kg_source_size(source, kg_source_workspace(source, shape->splits * shape->results * 4),
                       "PARTIALS_OFFSET");
    kg_source_append(source, kg_template_gpu_place);
    kg_source_append(source, kg_template_gpu_tiled);
    int teams = state->values[KG_TEAMS];
    kg_gpu_add_launch(source, &state->task->target, "tiled", scope,
                      kg_ceil_div(shape->items, teams), teams * shape->threads,
                      teams * shape->team_bytes);
    if (shape->splits > 1)
        kg_gpu_reduce(source, &state->task->target, scope, shape->results / shape->out_vector,
                      shape->out_vector, kg_tiled_reduce_ways(state->task, state->values, shape));
    kg_source_append(source, "}\n");
    kg_source_end_scope(source);
}

static bool needs_wide_offsets(const kg_tiled_shape *shape, int64_t workspace) {
    /* A thread's terms and the cursor's are summed before any is checked, margins and all. */
    kg_contraction reach = shape->contraction;
    for (int at = 0; at < shape->box_axes; at++)
        reach.axes[shape->box_axis[at]].extent += 3 << shape->box_bits[at];
    return kg_needs_wide_offsets(&reach,
                                 kg_max(shape->operands[0].rows, shape->operands[1].rows)) ||
           kg_gpu_grid_is_wide(shape->items * 16) || workspace > INT32_MAX / 2;
}

void kg_tiled_generate(const kg_task *task, const int32_t values[], kg_source *source) {
    emitter state = {.task = task, .values = values, .source = source};
    bool wide = false;
    int64_t workspace = 0;
    for (int which = 0; which < task->contraction_count; which++) {
        kg_tiled_derive(task, which, values, &state.shape);
        workspace += state.shape.workspace_bytes;
        wide |= needs_wide_offsets(&state.shape, workspace) ||
                kg_needs_wide_offsets(&task->contractions[which], 16);
    }
    kg_gpu_begin(source, &task->target, wide);
    kg_source_append(source, kg_template_gpu_transfer);
    for (int which = 0; which < task->contraction_count; which++) {
        kg_tiled_derive(task, which, values, &state.shape);
        write_contraction(&state, which);
    }
}
