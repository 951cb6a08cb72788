/* Direct convolution on a GPU, and GEMMs too thin or too small for a matrix tile. */
#include "core/util.h"
#include "kernels/direct/gpu_design.h"
#include "kernels/gpu/device.h"
#include "kernels/gpu/intrinsic.h"
#include "kernels/prelude.h"
#include "kernels/solver.h"

extern const char kg_template_direct_place[], kg_template_gpu_direct_lanes[],
    kg_template_gpu_direct_pack[], kg_template_gpu_direct_direct[];

static const kg_parameter parameters[KG_DIRECT_PARAMETERS] = {
    [KG_DIRECT_WIDTH] = {"width", 0, 8, 1},
    [KG_DIRECT_ROWS] = {"rows", 1, 32, 4},
    [KG_DIRECT_SLIDE] = {"slide", 0, 1, 1},
    [KG_DIRECT_PACK] = {"pack", 0, 1, 0},
    [KG_DIRECT_TEAM] = {"team", 1, 256, 1},
    [KG_DIRECT_SPLIT_K] = {"split_k", 0, 1 << 20, 0},
    [KG_DIRECT_THREADS] = {"threads", 64, 256, 256},
};

enum { PACK_THREADS = 256, MOST_UNROLLED_PRODUCTS = 400 };
enum { MOST_REGISTERS = 160, MOST_SHARED = 48 << 10, MOST_WORKSPACE = 64 << 20 };

static bool applies(const kg_task *task) {
    return task->target.backend != KG_CPU && kg_direct_suits(task);
}

static double partial_bytes(const kg_direct_design *d) {
    return 4.0 * (double)d->tiles * (double)d->splits * (double)(d->window.rows * d->columns);
}

static bool design_fits(const kg_task *task, const kg_direct_design *d, const int32_t values[]) {
    bool splits = values[KG_DIRECT_SPLIT_K] > 0;
    int64_t team = kg_max(values[KG_DIRECT_TEAM], splits ? d->finish_team : 1);
    return kg_direct_registers(d) <= MOST_REGISTERS &&
           kg_direct_shared_bytes(d, values, team) <=
               kg_min(task->target.shared_bytes, MOST_SHARED) &&
           4 * kg_window_packed_elements(&d->window) <= MOST_WORKSPACE &&
           (!splits || partial_bytes(d) <= MOST_WORKSPACE) &&
           kg_gpu_fold(&task->target, d->blocks, values[KG_DIRECT_THREADS], &(kg_launch){0});
}

static bool fits(const kg_task *task, const int32_t values[]) {
    if ((values[KG_DIRECT_WIDTH] && !kg_is_power_of_two(values[KG_DIRECT_WIDTH])) ||
        !kg_is_power_of_two(values[KG_DIRECT_TEAM]) ||
        !kg_is_power_of_two(values[KG_DIRECT_THREADS]) ||
        values[KG_DIRECT_TEAM] > values[KG_DIRECT_THREADS] ||
        (values[KG_DIRECT_SPLIT_K] && task->contraction_count > 1))
        return false;
    for (int i = 0; i < task->contraction_count; i++) {
        kg_direct_design d;
        kg_direct_design_of(task, i, values, &d);
        if (!design_fits(task, &d, values))
            return false;
    }
    return true;
}

static kg_choices row_choices(const kg_task *task, const kg_window *w) {
    kg_choices choices = {0};
    for (int64_t rows = task->generic ? 4 : 1; rows <= (task->generic ? 8 : 16); rows *= 2)
        kg_choices_add(&choices, kg_min(rows, w->m));
    if (w->m <= parameters[KG_DIRECT_ROWS].high && (!task->generic || w->taps == 1))
        kg_choices_add(&choices, w->m);
    if (!task->generic)
        kg_choices_add(&choices, kg_ceil_div(w->m, kg_ceil_div(w->m, 8)));
    return choices;
}

/* A long sum is shared by teams, and by more of them where the tiles are too few for the device. */
static void propose_teams(const kg_task *task, const kg_window *w, kg_choices choices[],
                          kg_proposals *proposals) {
    for (int team = 1; team <= 256 && (team == 1 || 4 * (int64_t)team <= w->k);
         team *= task->generic ? 32 : 4) {
        choices[KG_DIRECT_TEAM] = KG_CHOICES(team);
        choices[KG_DIRECT_SPLIT_K] = KG_CHOICES(0);
        for (int64_t steps = task->generic ? 32 : 8; steps <= (task->generic ? 32 : 128);
             steps *= 4)
            if (team > 1 && 2 * steps * team <= w->k)
                kg_choices_add(&choices[KG_DIRECT_SPLIT_K], steps * team);
        kg_propose_product(proposals, choices);
    }
}

static void propose_width(const kg_task *task, int width, int slide, kg_proposals *proposals) {
    const int32_t base[KG_DIRECT_PARAMETERS] = {[KG_DIRECT_WIDTH] = width,
                                                [KG_DIRECT_ROWS] = 1,
                                                [KG_DIRECT_SLIDE] = slide,
                                                [KG_DIRECT_TEAM] = 1,
                                                [KG_DIRECT_THREADS] = 256};
    kg_direct_design d;
    kg_direct_design_of(task, task->contraction_count - 1, base, &d);
    const kg_window *w = &d.window;
    if (d.width < width || (slide && w->taps == 1 && task->contraction_count == 1))
        return;
    const kg_view *b = &w->axes.views[KG_B];
    bool packs = w->k > 0 && kg_window_step(w, &b->offset, KG_N) > 1 &&
                 4 * b->span <= w->axes.views[KG_A].span;
    kg_choices choices[KG_DIRECT_PARAMETERS] = {
        [KG_DIRECT_WIDTH] = KG_CHOICES(width),
        [KG_DIRECT_ROWS] = row_choices(task, w),
        [KG_DIRECT_SLIDE] = KG_CHOICES(slide),
        [KG_DIRECT_PACK] = packs && !task->generic ? KG_CHOICES(0, 1) : KG_CHOICES(packs),
        [KG_DIRECT_THREADS] = task->generic ? KG_CHOICES(256) : KG_CHOICES(64, 256),
    };
    propose_teams(task, w, choices, proposals);
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    kg_choices widths = task->generic ? KG_CHOICES(0, 1, 4) : KG_CHOICES(0, 1, 2, 4, 8);
    for (int i = 0; i < widths.count; i++)
        for (int slide = 0; slide < 2; slide++)
            propose_width(task, widths.values[i], slide, proposals);
}

/* Neither cost model is fitted to timings. So where one matrix product has several rows and
 * columns, matrix instructions are the first choice unless they look far slower; the search times
 * both. */
static double handicap(const kg_task *task) {
    const kg_tensor *tensors = task->problem.tensors, *out = &tensors[KG_OUT];
    bool has_rival = task->problem.op == KG_GEMM && out->rank == 2 &&
                     kg_min(out->shape[0], out->shape[1]) > 1 &&
                     kg_intrinsic_find(&task->target, tensors[KG_A].dtype, tensors[KG_B].dtype, 16);
    return has_rival ? 1.5 : 1;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    double microseconds = 0;
    for (int i = 0; i < task->contraction_count; i++) {
        kg_direct_design d;
        kg_direct_design_of(task, i, values, &d);
        microseconds += kg_direct_microseconds(task, &d, values);
    }
    return microseconds * handicap(task);
}

static bool is_wide(const kg_task *task, const int32_t values[]) {
    for (int i = 0; i < task->contraction_count; i++) {
        kg_direct_design d;
        kg_direct_design_of(task, i, values, &d);
        int64_t slack = d.window.places + values[KG_DIRECT_TEAM] + values[KG_DIRECT_SPLIT_K];
        if (kg_needs_wide_offsets(&task->contractions[i], 0) ||
            kg_needs_wide_offsets(&d.window.axes, d.window.places) ||
            d.window.k + slack > INT32_MAX ||
            kg_gpu_grid_is_wide(d.blocks * values[KG_DIRECT_THREADS]))
            return true;
    }
    return false;
}

static void define_tiling(kg_source *source, const kg_task *task, const kg_direct_design *d,
                          const int32_t values[]) {
    const kg_window *w = &d->window;
    bool splits = values[KG_DIRECT_SPLIT_K] > 0, is_alone = values[KG_DIRECT_TEAM] == 1 && !splits;
    kg_source_define(source, d->width, "WIDTH");
    kg_source_define(source, d->chunk, "CHUNK");
    kg_source_define(source, d->phase, "PHASE");
    kg_source_define(source, d->store_width, "STORE_WIDTH");
    kg_source_define(source, d->access[KG_A], "A_ACCESS");
    kg_source_define(source, d->access[KG_B], "B_ACCESS");
    kg_source_define(source, d->rows_first, "ROWS_FIRST");
    kg_source_define(source, values[KG_DIRECT_THREADS], "THREADS");
    kg_source_define(source, values[KG_DIRECT_TEAM], "TEAM");
    kg_source_define(source, d->team_neighbours, "TEAM_NEIGHBOURS");
    kg_source_define(source,
                     !task->generic && is_alone && w->k <= 8 &&
                         w->k * w->taps * w->rows * d->width <= MOST_UNROLLED_PRODUCTS,
                     "UNROLL_K");
    kg_source_define(source, splits, "SPLIT");
    kg_source_define(source, values[KG_DIRECT_SPLIT_K], "K_PER_SPLIT");
    if (!splits) {
        kg_source_define(source, 1, "SPLITS");
        return;
    }
    kg_source_size(source, d->splits, "SPLITS");
    kg_source_define(source, d->finish_team, "FINISH_TEAM");
    kg_source_size(source, kg_source_workspace(source, (int64_t)partial_bytes(d)), "SUMS_AT");
}

static void generate_one(const kg_task *task, const kg_direct_design *d, const int32_t values[],
                         kg_source *source) {
    int64_t packed_at, threads = values[KG_DIRECT_THREADS];
    int scope =
        kg_window_write_packing(source, &d->window, kg_template_gpu_direct_pack, &packed_at);
    if (scope >= 0)
        kg_gpu_fold(&task->target, kg_ceil_div(kg_window_packed_elements(&d->window), PACK_THREADS),
                    PACK_THREADS, kg_source_launch(source, "kgen_pack_%d", scope));

    scope = kg_source_begin_scope(source);
    kg_window_prelude(source, &d->window, packed_at);
    define_tiling(source, task, d, values);
    kg_source_print(source, "namespace direct_%d {\n%s}\n", scope, kg_template_gpu_direct_direct);
    kg_source_end_scope(source);

    kg_launch *launch = kg_source_launch(source, "kgen_direct_%d", scope);
    kg_gpu_fold(&task->target, d->blocks, threads, launch);
    launch->shared_bytes = kg_direct_shared_bytes(d, values, values[KG_DIRECT_TEAM]);
    if (values[KG_DIRECT_SPLIT_K]) {
        launch = kg_source_launch(source, "kgen_finish_%d", scope);
        kg_gpu_fold(&task->target, d->finish_blocks, threads, launch);
        launch->shared_bytes = kg_direct_shared_bytes(d, values, d->finish_team);
    }
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    kg_gpu_begin(source, &task->target, is_wide(task, values));
    kg_prelude_epilogue(source, &task->problem);
    kg_source_define(source, PACK_THREADS, "PACK_THREADS");
    kg_source_append(source, kg_template_direct_place);
    kg_source_append(source, kg_template_gpu_direct_lanes);
    for (int i = 0; i < task->contraction_count; i++) {
        kg_direct_design d;
        kg_direct_design_of(task, i, values, &d);
        generate_one(task, &d, values, source);
    }
}

const kg_solver kg_gpu_direct = {
    "gpu_direct", parameters, KG_DIRECT_PARAMETERS, applies, propose, fits, estimate, generate};
