/* Direct convolution on a CPU, and GEMMs too thin or too small for a packed tile. */
#include "core/util.h"
#include "kernels/cpu/emit.h"
#include "kernels/direct/window.h"
#include "kernels/solver.h"

#include <math.h>

extern const char kg_template_direct_place[], kg_template_direct_lanes[], kg_template_direct_pack[],
    kg_template_direct_direct[];

enum { LANES, LANE_AXIS, ROWS, SLIDE, PACK, SPLIT_K, UNROLL, THREADED, PREFETCH, PARAMETERS };

static const kg_parameter parameters[PARAMETERS] = {
    [LANES] = {"lanes", 4, 16, 4},      [LANE_AXIS] = {"lane_axis", 0, 2, 0},
    [ROWS] = {"rows", 1, 28, 4},        [SLIDE] = {"slide", 0, 1, 1},
    [PACK] = {"pack", 0, 1, 0},         [SPLIT_K] = {"split_k", 0, 1 << 20, 0},
    [UNROLL] = {"unroll", 0, 1, 0},     [THREADED] = {"threaded", 0, 1, 1},
    [PREFETCH] = {"prefetch", 0, 1, 0},
};

enum { PAGE = 4096, MOST_UNROLL = 7 };
enum { MOST_PLACES = 64, MOST_WORKSPACE = 64 << 20, MOST_POSITION = 1 << 25 };

typedef struct {
    kg_window window;
    int64_t tiles, splits, parts;
} design;

static bool has_integer_sums(const kg_task *task) {
    return task->problem.tensors[KG_A].dtype == KG_I8;
}

static void design_of(const kg_task *task, int contraction, const int32_t values[], design *d) {
    const kg_window *w = &d->window;
    kg_window_request request = {.lane_axis = values[LANE_AXIS],
                                 .lanes = values[LANES],
                                 .lanes_may_sum = true,
                                 .lanes_may_wrap = true,
                                 .any_size = task->generic,
                                 .rows = values[ROWS],
                                 .slide = values[SLIDE],
                                 .pack = values[PACK],
                                 .pack_as_sums = true};
    kg_window_of(&task->contractions[contraction], &request, &d->window);
    d->tiles = w->batch * kg_ceil_div(w->m, w->rows) *
               (w->lanes_sum ? 1 : kg_ceil_div(w->n, values[LANES]));
    d->splits = values[SPLIT_K] ? kg_max(kg_ceil_div(w->k, values[SPLIT_K]), 1) : 1;
    d->parts = values[THREADED] ? kg_min(task->target.units, d->tiles * d->splits) : 1;
}

static double partial_bytes(const design *d, const int32_t values[]) {
    return (double)d->tiles * (double)d->splits * (double)d->window.rows * 4 * values[LANES];
}

static bool applies(const kg_task *task) {
    return task->target.backend == KG_CPU && kg_direct_suits(task);
}

/* Lanes test their bounds in 32 bits. */
static bool positions_are_narrow(const kg_contraction *contraction) {
    const kg_view *a = &contraction->views[KG_A];
    for (int i = 0; i < a->bound_count; i++) {
        int64_t low, high;
        kg_affine_range(contraction, &a->bounds[i].position, &low, &high);
        if (kg_max(high - low, kg_max(-low, a->bounds[i].limit)) > MOST_POSITION)
            return false;
    }
    return true;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    if (!kg_is_power_of_two(values[LANES]) || values[LANES] > kg_cpu_isa_of(&task->target)->lanes ||
        (values[SPLIT_K] && task->contraction_count > 1))
        return false;
    for (int i = 0; i < task->contraction_count; i++) {
        design d;
        design_of(task, i, values, &d);
        if (d.window.places > MOST_PLACES || !positions_are_narrow(&task->contractions[i]) ||
            4 * kg_window_packed_elements(&d.window) > MOST_WORKSPACE ||
            (values[SPLIT_K] && partial_bytes(&d, values) > MOST_WORKSPACE))
            return false;
    }
    return true;
}

static int64_t lane_step(const kg_window *window, kg_operand view) {
    return kg_window_step(window, &window->axes.views[view].offset, KG_N);
}

/* Row counts that fit the registers, and those that divide m evenly. */
static kg_choices row_choices(const kg_task *task, const kg_window *w) {
    int64_t most = kg_cpu_isa_of(&task->target)->registers - 2 - w->taps;
    most = kg_max(kg_min(most - (kg_window_bounds(w, KG_A, KG_N) != 0), 28), 2);
    kg_choices choices = {0};
    bool rows_are_taps =
        task->problem.op == KG_CONV && task->problem.conv.direction == KG_BACKWARD_WEIGHTS;
    if (task->generic && !rows_are_taps)
        return most < 7                 ? KG_CHOICES(4)
               : most < 14 || w->m < 14 ? KG_CHOICES(7)
                                        : KG_CHOICES(7, 14);
    for (int64_t limit = most; limit >= kg_min(kg_max(most / 2 - 1, 1), 7); limit--)
        kg_choices_add(&choices, kg_ceil_div(w->m, kg_ceil_div(w->m, limit)));
    choices.count = (int)kg_min(choices.count, task->generic ? 1 : 8);
    return choices;
}

/* Where the sum steps down the rows of a large image, the hardware does not fetch the next. */
static bool can_prefetch(const kg_task *task, const kg_window *w) {
    const kg_view *a = &w->axes.views[KG_A];
    return w->k > 1 && w->k <= MOST_UNROLL &&
           kg_window_step(w, &a->offset, KG_K) * kg_dtype_size(a->dtype) >= PAGE / 4 &&
           kg_problem_bytes(&task->problem) > (double)kg_cpu_cache_bytes(&task->target, 3) / 8;
}

static void propose_lanes(const kg_task *task, const int32_t base[], kg_proposals *proposals) {
    design d;
    design_of(task, task->contraction_count - 1, base, &d);
    const kg_window *w = &d.window;
    if ((base[SLIDE] && w->taps == 1 && task->contraction_count == 1) ||
        (base[LANE_AXIS] > 0 && 2 * w->n <= base[LANES]))
        return;
    const kg_view *b = &w->axes.views[KG_B];
    /* A copy of b must be used many times over to repay its making. */
    bool packs = w->k > 0 && (lane_step(w, KG_B) > 1 || kg_dtype_size(b->dtype) < 4) &&
                 (4 * b->span <= w->axes.views[KG_A].span ||
                  kg_problem_flops(&task->problem) >= 32 * (double)b->span);
    kg_choices choices[PARAMETERS] = {
        [LANES] = KG_CHOICES(base[LANES]),
        [LANE_AXIS] = KG_CHOICES(base[LANE_AXIS]),
        [ROWS] = row_choices(task, w),
        [SLIDE] = KG_CHOICES(base[SLIDE]),
        [PACK] = packs ? KG_CHOICES(0, 1) : KG_CHOICES(0),
        [SPLIT_K] = KG_CHOICES(0),
        [THREADED] = task->target.units > 1 ? KG_CHOICES(0, 1) : KG_CHOICES(1),
        [PREFETCH] = can_prefetch(task, w) ? KG_CHOICES(0, 1) : KG_CHOICES(0),
    };
    if (!task->generic && w->k <= MOST_UNROLL)
        choices[UNROLL] = KG_CHOICES(0, 1);
    if (packs && task->generic)
        choices[PACK] = KG_CHOICES(lane_step(w, KG_B) > 1);
    for (int64_t length = 256; 2 * length <= w->k && length <= 1 << 16; length *= 4)
        if (!task->generic || length == 1024)
            kg_choices_add(&choices[SPLIT_K], length);
    kg_propose_product(proposals, choices);
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    int widest = kg_cpu_isa_of(&task->target)->lanes;
    int narrowest = task->generic ? widest : (int)kg_max(widest / 2, 4);
    for (int lanes = widest; lanes >= narrowest; lanes /= 2)
        for (int axis = 0; axis < (task->generic ? 1 : 2); axis++)
            for (int slide = 0; slide < 2; slide++)
                propose_lanes(task,
                              (int32_t[PARAMETERS]){
                                  [LANES] = lanes, [LANE_AXIS] = axis, [ROWS] = 1, [SLIDE] = slide},
                              proposals);
}

/* In instructions, of which about four run in a cycle. */
static double access_cost(const kg_window *w, kg_operand view, int lanes) {
    int64_t step = lane_step(w, view);
    int size = kg_dtype_size(w->axes.views[view].dtype);
    double convert = size == 4 ? 0 : kg_dtype_is_fp8(w->axes.views[view].dtype) ? 12 : 2;
    if (view == KG_OUT)
        return convert + (w->lanes_sum ? 16 : step == 1 ? (w->n < lanes ? 12 : 4) : 5 * lanes);
    return convert + (step <= 1 ? 2 : step == 2 ? 8 : 4 * lanes);
}

static double tile_cycles(const kg_task *task, const design *d, int lanes) {
    const kg_window *w = &d->window;
    double products = (double)(w->rows * w->taps), reads = (double)kg_window_reads(w);
    double loads =
        reads * access_cost(w, KG_A, lanes) + (double)w->taps * access_cost(w, KG_B, lanes);
    double checks = w->axes.views[KG_A].bound_count > 0 ? 6 + reads : 0;
    double spills =
        4 * fmax(0, (double)(w->rows + w->taps + 2 - kg_cpu_isa_of(&task->target)->registers));
    double multiply = products * (has_integer_sums(task) ? 1 : 0.5);
    double step =
        fmax(multiply + 0.1 * (loads + checks), (products + loads + checks + spills + 6) / 4);
    /* A long sum cannot overlap the next tile's, so each row waits for its own last product. */
    step = fmax(step, (double)w->taps * (w->k > 8 ? 4 : 2));
    double activation = task->problem.activation > KG_RELU ? 30 : 0;
    return 10 + (double)w->k / (double)d->splits * step +
           (double)w->rows * (access_cost(w, KG_OUT, lanes) + activation) / 4;
}

/* A tile whose sum strides through more than L2 holds fetches every line anew, and uses a part. */
static double memory_factor(const kg_task *task, const design *d, int lanes) {
    const kg_window *w = &d->window;
    double factor = 1, steps = (double)w->k / (double)d->splits;
    for (kg_operand view = KG_A; view <= KG_B && w->k > 0; view++) {
        int size = kg_dtype_size(w->axes.views[view].dtype);
        int64_t step = kg_window_step(w, &w->axes.views[view].offset, KG_K) * size;
        if (step > kg_max(4 * lanes, 64) &&
            steps * (double)kg_min(step, PAGE) > (double)kg_cpu_cache_bytes(&task->target, 2) / 2)
            factor += 0.5 * fmax(64.0 / (lanes * size), 1);
        /* Prefetchers stop at a page's end, so each of these steps waits for its line. */
        if (step >= PAGE / 2 && steps > 16)
            factor += 4;
    }
    return factor;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    double bytes = kg_problem_bytes(&task->problem), cycles = 0;
    for (int i = 0; i < task->contraction_count; i++) {
        design d;
        design_of(task, i, values, &d);
        double work =
            (double)kg_ceil_div(d.tiles * d.splits, d.parts) * tile_cycles(task, &d, values[LANES]);
        double traffic =
            kg_cpu_memory_cycles(&task->target, bytes / (double)d.parts / task->contraction_count,
                                 bytes) *
            memory_factor(task, &d, values[LANES]);
        if (values[PREFETCH])
            traffic *= bytes > (double)kg_cpu_cache_bytes(&task->target, 3) / 2 ? 0.8 : 1.2;
        cycles += fmax(work, traffic) + 0.2 * fmin(work, traffic) + kg_cpu_launch_cycles(d.parts);
        if (values[PACK])
            cycles += kg_cpu_launch_cycles(1) + (double)kg_window_packed_elements(&d.window);
        if (values[SPLIT_K])
            cycles += kg_cpu_launch_cycles(1) + partial_bytes(&d, values) / 8;
    }
    return kg_cpu_cycles_to_us(&task->target, cycles);
}

static void define_tiling(kg_source *source, const kg_task *task, const design *d,
                          const int32_t values[]) {
    const kg_window *w = &d->window;
    int inner = kg_contraction_inner_axis(&w->axes, KG_K);
    bool shifts = !w->lanes_sum && !w->axes.views[KG_C].present && w->n >= values[LANES];
    kg_source_define(source, !task->generic && (shifts || w->n % values[LANES] == 0),
                     "WHOLE_LANES");
    kg_source_define(source, lane_step(w, KG_OUT) == 1 && task->problem.activation <= KG_RELU,
                     "SHORT_STORES");
    kg_source_size(source, w->axes.views[KG_A].span, "A_SPAN");
    kg_source_size(source, w->axes.views[KG_B].span, "B_SPAN");
    kg_source_size(source, inner < 0 ? 1 : w->axes.axes[inner].extent, "K_INNER");
    kg_source_define(source, values[UNROLL] ? MOST_UNROLL : 1, "UNROLL");
    kg_source_define(source, values[PREFETCH], "PREFETCH");
    kg_source_define(source, values[SPLIT_K] > 0, "SPLIT");
    kg_source_define(source, values[SPLIT_K], "K_PER_SPLIT");
    if (values[SPLIT_K]) {
        kg_source_size(source, d->splits, "SPLITS");
        kg_source_size(source, kg_source_workspace(source, (int64_t)partial_bytes(d, values)),
                       "SUMS_AT");
    } else {
        kg_source_define(source, 1, "SPLITS");
    }
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    kg_emit_layers(source, task, values[LANES], has_integer_sums(task) ? KG_INTEGERS : KG_FLOATS);
    kg_source_append(source, kg_template_direct_place);
    kg_source_append(source, kg_template_direct_lanes);
    for (int i = 0; i < task->contraction_count; i++) {
        design d;
        design_of(task, i, values, &d);
        int64_t packed_at;
        int scope = kg_window_write_packing(source, &d.window, kg_template_direct_pack, &packed_at);
        if (scope >= 0)
            kg_source_launch(source, "kgen_pack_%d", scope);

        scope = kg_source_begin_scope(source);
        kg_window_prelude(source, &d.window, packed_at);
        define_tiling(source, task, &d, values);
        kg_emit_epilogue(source);
        kg_source_append(source, kg_template_direct_direct);
        kg_source_end_scope(source);
        kg_source_launch(source, "kgen_direct_%d", scope)->grid[0] = d.parts;
        if (values[SPLIT_K])
            kg_source_launch(source, "kgen_finish_%d", scope);
    }
}

const kg_solver kg_cpu_direct = {"cpu_direct", parameters, PARAMETERS, applies,
                                 propose,      fits,       estimate,   generate};
