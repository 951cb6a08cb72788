#include "kernels/direct/gpu_design.h"

#include "core/util.h"
#include "kernels/gpu/arch.h"

#include <math.h>

enum { VECTOR_BYTES = 16, LINE = 128, MOST_FINISH_TEAM = 64, BLOCK_CYCLES = 30 };

static int size_of(const kg_window *w, kg_operand view) {
    return kg_dtype_size(w->axes.views[view].dtype);
}

static int64_t step_of(const kg_window *w, kg_operand view, kg_index index) {
    return kg_window_step(w, &w->axes.views[view].offset, index);
}

/* The greatest divisor of `of` that divides an affine's steps along every index but one. */
static int64_t common_step(const kg_window *w, const kg_affine *affine, kg_index but, int64_t of) {
    for (int axis = 0; axis < w->axes.axis_count; axis++)
        if (w->axes.axes[axis].index != but)
            of = kg_gcd(of, affine->steps[axis]);
    return of;
}

/* The most elements in one access of a view, as far as its pointer allows. */
static int64_t pointer_width(const kg_task *task, const kg_window *w, kg_operand view) {
    bool is_copy = view == KG_B && kg_window_packed_elements(w) > 0;
    int64_t bytes = is_copy ? VECTOR_BYTES : kg_min(task->problem.align, VECTOR_BYTES);
    return kg_max(bytes / size_of(w, view), 1);
}

static kg_lane_access access_of(const kg_task *task, const kg_direct_design *d, kg_operand view) {
    const kg_window *w = &d->window;
    const kg_affine *offset = &w->axes.views[view].offset;
    if (d->width == 1 || step_of(w, view, KG_N) == 0)
        return KG_BROADCAST;
    int64_t needed = kg_min(d->width, VECTOR_BYTES / size_of(w, view));
    int64_t tap = view == KG_A ? w->a_place : view == KG_B ? w->b_tap : 0;
    int64_t found = kg_gcd(kg_gcd(pointer_width(task, w, view), tap), offset->base);
    found = common_step(w, offset, KG_N, found);
    return step_of(w, view, KG_N) == 1 && found >= needed ? KG_WIDE : KG_STEPPED;
}

/* Rows that follow one another in memory are read and written several at a time. */
static void choose_chunks(const kg_task *task, kg_direct_design *d) {
    const kg_window *w = &d->window;
    const kg_view *a = &w->axes.views[KG_A], *out = &w->axes.views[KG_OUT];
    int axes[KG_MAX_AXES];
    if (d->width > 1 || w->k == 0 || w->a_place != 1 || w->m % w->rows != 0 ||
        kg_contraction_axes(&w->axes, KG_M, axes) != 1)
        return;
    int64_t chunk = kg_gcd(kg_gcd(pointer_width(task, w, KG_A), w->rows * w->stride), a->span);
    chunk = common_step(w, &a->offset, KG_M, chunk);
    for (int i = 0; i < a->bound_count; i++) {
        const kg_bound *bound = &a->bounds[i];
        if (w->bound_place[i] == 0)
            continue;
        chunk = kg_gcd(kg_gcd(chunk, bound->limit), bound->position.base - a->offset.base);
        chunk = w->bound_place[i] == 1 ? common_step(w, &bound->position, KG_M, chunk) : 1;
    }
    d->chunk = chunk;
    d->phase = a->offset.base & (chunk - 1);
    if (chunk > 1 && step_of(w, KG_OUT, KG_M) == 1 && kg_window_bounds(w, KG_OUT, KG_M) == 0) {
        int64_t width = kg_gcd(kg_gcd(pointer_width(task, w, KG_OUT), w->rows), out->offset.base);
        d->store_width = common_step(w, &out->offset, KG_M, width);
    }
}

/* How far apart along an index neighbouring tiles are; 0 where it has only one. */
static int64_t thread_step(const kg_direct_design *d, kg_index index) {
    const kg_window *w = &d->window;
    int64_t each = index == KG_N ? d->width : index == KG_M ? w->rows : 1;
    if (index == KG_N && w->lanes_sum)
        return 0;
    return kg_contraction_extent(&w->axes, index) > each ? each : 0;
}

/* The index along which neighbouring threads lie. */
static kg_index thread_index(const kg_direct_design *d, const int32_t values[]) {
    if (values[KG_DIRECT_TEAM] > 1 && d->team_neighbours)
        return KG_K;
    if (thread_step(d, KG_N) && !d->rows_first)
        return KG_N;
    return thread_step(d, KG_M) ? KG_M : KG_BATCH;
}

void kg_direct_design_of(const kg_task *task, int contraction, const int32_t values[],
                         kg_direct_design *d) {
    const kg_window *w = &d->window;
    int64_t width = values[KG_DIRECT_WIDTH], threads = values[KG_DIRECT_THREADS];
    kg_window_request request = {.lane_axis = width ? 0 : KG_NO_LANE_AXIS,
                                 .lanes = (int)kg_max(width, 1),
                                 .lanes_may_sum = width > 1,
                                 .rows = values[KG_DIRECT_ROWS],
                                 .slide = values[KG_DIRECT_SLIDE],
                                 .pack = values[KG_DIRECT_PACK]};
    *d = (kg_direct_design){.width = 1, .chunk = 1, .store_width = 1, .splits = 1};
    kg_window_of(&task->contractions[contraction], &request, &d->window);
    if (w->lanes_sum && (w->n % request.lanes != 0 || kg_window_bounds(w, KG_A, KG_N))) {
        request.lanes_may_sum = false;
        kg_window_of(&task->contractions[contraction], &request, &d->window);
    }
    if (width && !kg_window_bounds(w, KG_A, KG_N) && !kg_window_bounds(w, KG_OUT, KG_N))
        d->width = kg_gcd(width, w->n);
    d->columns = w->lanes_sum ? 1 : d->width;
    for (kg_operand view = KG_OUT; view <= KG_B; view++)
        d->access[view] = access_of(task, d, view);
    if (d->access[KG_OUT] == KG_WIDE)
        d->store_width = d->width;
    choose_chunks(task, d);

    d->rows_first = thread_step(d, KG_M) && step_of(w, KG_OUT, KG_M) < step_of(w, KG_OUT, KG_N);
    d->team_neighbours = step_of(w, KG_A, KG_K) == 1 || step_of(w, KG_B, KG_K) == 1;
    d->team_neighbours &= w->n == 1 || step_of(w, KG_A, KG_N) != 1;
    d->team_neighbours |= w->lanes_sum;
    d->tiles = w->batch * kg_ceil_div(w->m, w->rows) * (w->lanes_sum ? 1 : w->n / d->width);
    if (values[KG_DIRECT_SPLIT_K])
        d->splits = kg_max(kg_ceil_div(w->k, values[KG_DIRECT_SPLIT_K]), 1);
    /* Huge counts are refused for their workspace; here they only must not overflow. */
    int64_t jobs = (int64_t)fmin((double)d->tiles * (double)d->splits, 0x1p60);
    d->blocks = kg_ceil_div(jobs, kg_max(threads / values[KG_DIRECT_TEAM], 1));
    d->finish_team =
        task->generic ? MOST_FINISH_TEAM / 4 : kg_min(1 << kg_log2(d->splits), MOST_FINISH_TEAM);
    d->finish_blocks = kg_ceil_div(d->tiles, threads / d->finish_team);
}

int64_t kg_direct_shared_bytes(const kg_direct_design *d, const int32_t values[], int64_t team) {
    return team > 1 ? 4 * d->window.rows * d->columns * values[KG_DIRECT_THREADS] : 0;
}

static int64_t load_count(const kg_direct_design *d, kg_operand view) {
    const kg_window *w = &d->window;
    int64_t each = d->access[view] == KG_STEPPED ? d->width : 1;
    if (d->access[view] == KG_WIDE)
        each = kg_ceil_div(d->width * size_of(w, view), VECTOR_BYTES);
    if (view == KG_B)
        return w->taps * each;
    return d->chunk > 1 ? kg_ceil_div(d->phase + w->places, d->chunk) : kg_window_reads(w) * each;
}

int64_t kg_direct_registers(const kg_direct_design *d) {
    const kg_window *w = &d->window;
    int64_t a_words = d->access[KG_A] == KG_STEPPED ? d->width : 1;
    if (d->access[KG_A] == KG_WIDE)
        a_words = kg_ceil_div(d->width * size_of(w, KG_A), 4);
    return 24 + w->rows * d->columns + (w->taps + 1) * d->width + w->places * (a_words + 1);
}

/* The cache lines that 32 neighbouring threads touch in one access of a view. */
static double lines_touched(const kg_direct_design *d, const int32_t values[], kg_operand view) {
    const kg_window *w = &d->window;
    kg_index index = thread_index(d, values);
    int64_t each = kg_max(thread_step(d, index), 1);
    double apart = fabs((double)(step_of(w, view, index) * each * size_of(w, view)));
    int64_t team = values[KG_DIRECT_TEAM];
    double together = (double)kg_min(index == KG_K ? team : values[KG_DIRECT_THREADS] / team, 32);
    return fmin(32, 32 / together + 32 * apart / LINE);
}

static double finish_microseconds(const kg_task *task, const kg_direct_design *d,
                                  const int32_t values[]) {
    int64_t steps = kg_ceil_div(d->splits, d->finish_team) + 1;
    kg_gpu_work work = {
        .blocks = (double)d->finish_blocks,
        .threads = values[KG_DIRECT_THREADS],
        .registers = kg_direct_registers(d),
        .shared_bytes = kg_direct_shared_bytes(d, values, d->finish_team),
        .memory_bytes = 8.0 * (double)d->tiles * (double)(d->splits * d->window.rows * d->columns),
        .latency_cycles = (double)steps * KG_GPU_MEMORY_LATENCY,
    };
    return kg_gpu_microseconds(&task->target, &work);
}

double kg_direct_microseconds(const kg_task *task, const kg_direct_design *d,
                              const int32_t values[]) {
    const kg_window *w = &d->window;
    int64_t team = values[KG_DIRECT_TEAM], threads = values[KG_DIRECT_THREADS];
    double sums = (double)(w->rows * d->columns), stores = sums / (double)d->store_width;
    double steps = (double)kg_ceil_div(kg_ceil_div(w->k, d->splits), team);
    double a_loads = (double)load_count(d, KG_A), b_loads = (double)load_count(d, KG_B);
    double converts = size_of(w, KG_A) < 4 ? (double)((w->places + w->taps) * d->width) : 0;
    double step = 12 + (double)(w->rows * w->taps * d->width) + converts + 3 * b_loads +
                  a_loads * (3 + w->axes.views[KG_A].bound_count);
    double instructions = 40 + steps * step + sums * (2 + 3 * kg_log2(team)) + 3 * stores;
    double a_lines = lines_touched(d, values, KG_A), b_lines = lines_touched(d, values, KG_B);
    double lines = steps * (a_loads * a_lines + b_loads * b_lines) +
                   2 * stores * lines_touched(d, values, KG_OUT) / (double)team;
    kg_gpu_work work = {
        .blocks = (double)d->blocks,
        .threads = threads,
        .registers = kg_direct_registers(d),
        .shared_bytes = kg_direct_shared_bytes(d, values, team),
        .memory_bytes = kg_problem_bytes(&task->problem) / task->contraction_count,
        .busy_cycles =
            BLOCK_CYCLES +
            (double)threads *
                fmax(instructions / kg_gpu_arch_of(&task->target)->vector_rate, lines / 32),
        .latency_cycles = (steps + 1) * KG_GPU_MEMORY_LATENCY / 2 + 2 * instructions,
    };
    double microseconds = kg_gpu_microseconds(&task->target, &work);
    if (values[KG_DIRECT_SPLIT_K])
        microseconds += finish_microseconds(task, d, values);
    if (kg_window_packed_elements(w) > 0)
        microseconds += kg_gpu_microseconds(
            &task->target, &(kg_gpu_work){.blocks = 1,
                                          .threads = threads,
                                          .registers = 16,
                                          .latency_cycles = KG_GPU_MEMORY_LATENCY});
    return microseconds;
}
