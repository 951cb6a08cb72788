#include "kernels/cpu/emit.h"

#include "core/util.h"
#include "kernels/prelude.h"

extern const char kg_template_cpu_common[], kg_template_cpu_products[], kg_template_cpu_place[],
    kg_template_cpu_gather[], kg_template_cpu_pack[], kg_template_cpu_result[],
    kg_template_cpu_jobs[], kg_template_cpu_lines[], kg_template_cpu_epilogue[];

void kg_emit_layers(kg_source *source, const kg_task *task, int lanes, kg_product product) {
    /* gcc's global CSE leaves copies of the sums in the inner loop. The rest only take time. */
    kg_source_option(source, "-fno-gcse -fno-tree-vectorize -fno-schedule-insns2 "
                             "-fno-asynchronous-unwind-tables");
    kg_cpu_vector_layer(source, task, lanes);
    kg_cpu_activation_layer(source, task);
    kg_source_define(source, product, "PRODUCT");
    kg_source_define(source, KG_MAX_ROWS, "MAX_ROWS");
    kg_source_define(source, KG_MAX_LINES, "MAX_LINES");
    kg_source_define(source, KG_MAX_SWEEPS, "MAX_SWEEPS");
    kg_source_define(source, KG_STAGED_VECTORS, "STAGED_VECTORS");
    kg_source_append(source, kg_template_cpu_common);
    kg_source_append(source, kg_template_cpu_products);
}

static int begin_scope(kg_source *source, const kg_contraction *contraction) {
    int scope = kg_source_begin_scope(source);
    kg_prelude_indices(source, contraction);
    kg_prelude_views(source, contraction);
    return scope;
}

/* One operand alone, as view A, with its own index renamed `x` and k renamed `k`. */
static void isolate(const kg_shape *shape, const kg_side *side, kg_index x, kg_index k,
                    kg_contraction *alone) {
    const kg_contraction *whole = shape->contraction;
    kg_index own = side->view == KG_A ? KG_M : KG_N;
    *alone = (kg_contraction){.axis_count = whole->axis_count};
    alone->views[KG_A] = whole->views[side->view];
    for (int axis = 0; axis < whole->axis_count; axis++) {
        kg_axis *renamed = &alone->axes[axis];
        *renamed = whole->axes[axis];
        if (renamed->index == own || renamed->index == KG_K)
            renamed->index = renamed->index == own ? x : k;
        else if (renamed->index != KG_BATCH)
            renamed->extent = 1;
    }
    kg_contraction_simplify(alone);
}

int kg_emit_in_place(kg_source *source, const kg_shape *shape, const kg_side *side, bool indirect) {
    kg_contraction alone;
    isolate(shape, side, KG_M, KG_K, &alone);
    int scope = begin_scope(source, &alone);
    kg_source_define(source, indirect, "INDIRECT");
    kg_emit_size_or_zero(source, indirect ? kg_edge_piece(side) : 0, "PIECE");
    kg_source_append(source, kg_template_cpu_place);
    return scope;
}

typedef struct {
    int axis, digit; /* the axis is -1 where K has none */
    int64_t period, extent;
} sweep;

/* Long sweeps are cheap to plan, and those that cross no bound need no new mask for each step. */
static sweep choose_sweep(const kg_contraction *alone, int64_t chunk) {
    const kg_view *view = &alone->views[KG_A];
    int axes[KG_MAX_AXES], count = kg_contraction_axes(alone, KG_K, axes);
    sweep best = {.axis = -1, .period = 1, .extent = 1};
    int64_t period = 1, best_score = -1;
    for (int digit = 0; digit < count; digit++) {
        int axis = axes[count - 1 - digit];
        int64_t extent = alone->axes[axis].extent, weight = 3;
        for (int i = 0; i < view->bound_count; i++)
            weight = view->bounds[i].position.steps[axis] ? 1 : weight;
        int64_t score = weight * kg_min(extent, chunk / period);
        if (score > best_score) {
            best_score = score;
            best = (sweep){axis, digit, period, extent};
        }
        period *= extent;
    }
    return best;
}

void kg_emit_size_or_zero(kg_source *source, int64_t value, const char *name) {
    if (value == 0)
        kg_source_define(source, 0, "%s", name);
    else
        kg_source_size(source, value, "%s", name);
}

/* How many vectors are gathered for each run before the next. */
static int64_t chunk_of(const kg_side *side, const kg_packing *packing) {
    enum { MATRIX_ROWS = 32, MOST = 1024 };
    if (packing->along_k == (packing->panel_columns > 0))
        return packing->along_k ? packing->lanes : packing->lanes * packing->group;
    /* Across a few rows of a plain matrix at a time, the hardware prefetches each. */
    if (!side->has_bounds && (packing->along_k ? side->x.axes : side->k.axes) <= 1)
        return MATRIX_ROWS;
    return packing->group > 1 ? KG_STAGED_VECTORS : MOST;
}

static void emit_sweep(kg_source *source, const kg_contraction *alone, int64_t chunk) {
    const kg_view *view = &alone->views[KG_A];
    sweep chosen = choose_sweep(alone, chunk);
    if (chunk > KG_MAX_SWEEPS) {
        int64_t turns = KG_MAX_SWEEPS / chosen.period - 1;
        chunk = kg_max(kg_min(chunk, turns * chosen.period * chosen.extent), KG_MAX_SWEEPS);
        kg_source_size(source, chunk, "CHUNK");
    } else {
        kg_source_define(source, chunk, "CHUNK");
    }
    if (chosen.digit == 0)
        kg_source_define(source, 1, "SWEEP_PERIOD");
    else
        kg_source_size(source, chosen.period, "SWEEP_PERIOD");
    kg_source_macro(source, "SWEEP_IS_OUTERMOST");
    kg_source_print(source, "(K_AXES <= %d)\n", chosen.digit + 1);
    kg_source_macro(source, "SWEEP_STEP");
    kg_source_print(source, "A_K_STEP%d\n", chosen.digit);
    kg_source_macro(source, "SWEEP_LEFT(i)");
    if (chosen.axis < 0)
        kg_source_append(source, "1\n");
    else
        kg_source_print(source, "(K_EXTENT%d - K_DIGIT%d(i))\n", chosen.digit, chosen.digit);
    const char *const names[] = {"SWEEP_BOUND0_STEP", "SWEEP_BOUND1_STEP", "SWEEP_BOUND2_STEP"};
    for (int i = 0; i < KG_MAX_BOUNDS; i++)
        kg_emit_size_or_zero(
            source, chosen.axis < 0 ? 0 : view->bounds[i].position.steps[chosen.axis], names[i]);
}

static bool needs_wide_positions(const kg_contraction *alone) {
    const kg_view *view = &alone->views[KG_A];
    for (int i = 0; i < view->bound_count; i++) {
        int64_t low, high;
        kg_affine_range(alone, &view->bounds[i].position, &low, &high);
        if (low < INT32_MIN || kg_max(high, view->bounds[i].limit) > INT32_MAX)
            return true;
    }
    return false;
}

int kg_emit_packer(kg_source *source, const kg_shape *shape, const kg_side *side,
                   const kg_packing *packing) {
    kg_contraction alone;
    isolate(shape, side, packing->along_k ? KG_K : KG_N, packing->along_k ? KG_N : KG_K, &alone);
    int scope = begin_scope(source, &alone);
    emit_sweep(source, &alone, chunk_of(side, packing));
    kg_source_macro(source, "POSITION");
    kg_source_append(source, needs_wide_positions(&alone) ? "unsigned long long\n" : "unsigned\n");
    kg_source_size(source, alone.views[KG_A].span, "SPAN");
    kg_source_define(source, packing->along_k, "ALONG_K");
    kg_source_define(source, packing->panel_columns, "PANEL_COLUMNS");
    kg_source_size(source, packing->pitch, "PITCH");
    kg_source_append(source, kg_template_cpu_gather);
    kg_source_append(source, kg_template_cpu_pack);
    if (packing->in_tile)
        kg_source_append(source, kg_template_cpu_lines);
    return scope;
}

void kg_emit_epilogue(kg_source *source) {
    kg_source_append(source, kg_template_cpu_epilogue);
}

int kg_emit_result(kg_source *source, const kg_shape *shape, const kg_split *split, int lanes) {
    kg_contraction result = *shape->contraction;
    if (shape->swap)
        kg_contraction_swap(&result);
    result.views[KG_A] = result.views[KG_B] = (kg_view){0};
    for (int axis = 0; axis < result.axis_count; axis++)
        if (result.axes[axis].index == KG_K)
            result.axes[axis].extent = 1;
    kg_contraction_simplify(&result);

    int scope = begin_scope(source, &result);
    bool sliced = split->pieces[KG_K] != 1;
    kg_source_define(source, sliced, "SLICED");
    if (sliced) {
        /* The last row is read as a whole vector. */
        int64_t bytes = (int64_t)kg_partial_bytes(shape, split);
        kg_source_size(source, split->pieces[KG_K], "SLICES");
        kg_source_size(source, kg_source_workspace(source, bytes ? bytes + 4 * lanes : 0),
                       "PARTIALS");
    }
    kg_emit_epilogue(source);
    kg_source_append(source, kg_template_cpu_result);
    return scope;
}

static void name_scope(kg_source *source, const char *name, int scope) {
    kg_source_macro(source, "%s(name)", name);
    kg_source_print(source, "name##_%d\n", scope);
}

int kg_emit_begin_jobs(kg_source *source, const kg_shape *shape, const kg_split *split,
                       kg_scopes scopes) {
    const int64_t sizes[KG_INDICES] = {shape->batch, shape->m, shape->n, shape->k};
    int scope = kg_source_begin_scope(source);
    name_scope(source, "LEFT", scopes.left);
    name_scope(source, "RIGHT", scopes.right);
    name_scope(source, "RESULT", scopes.result);
    kg_source_define(source, shape->a.dtype, "A_TYPE");
    kg_source_define(source, shape->b.dtype, "B_TYPE");
    kg_source_size(source, split->jobs, "JOBS");
    kg_source_size(source, split->parts, "PARTS");
    for (int index = KG_M; index < KG_INDICES; index++) {
        char letter = "MNK"[index - KG_M];
        kg_source_size(source, sizes[index], "%c_SIZE", letter);
        kg_source_size(source, split->share[index], "SHARE_%c", letter);
        kg_source_size(source, split->pieces[index], "SPLIT_%c", letter);
    }
    return scope;
}

void kg_emit_end_jobs(kg_source *source, const kg_split *split, kg_scopes scopes, int scope) {
    kg_source_append(source, kg_template_cpu_jobs);
    kg_source_launch(source, "kgen_multiply_%d", scope)->grid[0] = split->parts;
    if (split->pieces[KG_K] > 1)
        kg_source_launch(source, "kgen_sum_%d", scopes.result)->grid[0] = split->parts;
}

void kg_emit_fill(kg_source *source, const kg_task *task, const kg_contraction *contraction,
                  int lanes) {
    enum { ELEMENTS_PER_PART = 1 << 15 };
    kg_shape shape = kg_shape_of(contraction, false);
    if (shape.out.step != 1)
        shape = kg_shape_of(contraction, true);
    int scope = kg_emit_result(source, &shape, &(kg_split){0}, lanes);
    int64_t parts = kg_ceil_div(shape.batch * shape.m * shape.n, ELEMENTS_PER_PART);
    kg_source_launch(source, "kgen_sum_%d", scope)->grid[0] =
        kg_min(parts, kg_max(task->target.units, 1));
}
