/* Transposes on a GPU, in tiles through shared memory. */
#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/prelude.h"
#include "kernels/solver.h"
#include "kernels/transpose/permutation.h"

extern const char kg_template_transpose_tile[];

enum { TILE_M, TILE_N, THREADS, ORDER_M, PARAMETERS };

static const kg_parameter parameters[PARAMETERS] = {
    [TILE_M] = {"tile_m", 1, 8192, 64},
    [TILE_N] = {"tile_n", 1, 8192, 64},
    [THREADS] = {"threads", 64, 1024, 256},
    [ORDER_M] = {"order_m", 0, 1, 0},
};

enum { VECTOR_BYTES = 16, LINE = 128, BANK_VECTORS = 8, SECTOR = 32 };
enum { LONGEST_RUN_BYTES = 64, SHORT_ROW_BYTES = 64, MOST_STEPS = 9, MOST_SHARED = 48 << 10 };

/* The names are those of templates/tile.hip. */
typedef struct {
    kg_permutation permutation;
    int64_t vector; /* elements */
    bool flat_in, flat_out, shifted_in, shifted_out;
    int64_t halo, pitch, loads, store_vectors, stores;
    int64_t m_tiles, n_tiles, blocks, shared_bytes;
} design;

static kg_permutation permutation_of(const kg_task *task) {
    kg_permutation permutation;
    kg_permutation_of(&task->problem, (int)kg_min(task->problem.align, 4), LINE, &permutation);
    return permutation;
}

static bool is_short(const kg_permutation *p, int64_t extent) {
    return extent * p->run * p->element < SHORT_ROW_BYTES;
}

/* Whether some row of a view, being its indices in `row`, starts or ends inside a vector. */
static bool is_shifted(const kg_task *task, const kg_permutation *p, kg_operand view,
                       unsigned row) {
    int64_t length = 1;
    for (int axis = 0; axis < p->axes.axis_count; axis++)
        if (row >> p->axes.axes[axis].index & 1)
            length *= p->axes.axes[axis].extent;
    return length * p->element % VECTOR_BYTES != 0 ||
           kg_permutation_alignment(p, view, row, task->problem.align) < VECTOR_BYTES;
}

static design design_of(const kg_task *task, const int32_t values[]) {
    design d = {.permutation = permutation_of(task)};
    const kg_permutation *p = &d.permutation;
    const unsigned along_m = 1 << KG_K | 1 << KG_M, along_n = 1 << KG_K | 1 << KG_N;
    int64_t tile_m = values[TILE_M], tile_n = values[TILE_N], tile = tile_m * tile_n * p->run;
    d.vector = VECTOR_BYTES / p->element;
    d.flat_in = p->flat_in && is_short(p, p->n) && tile_n == p->n;
    d.flat_out = p->flat_out && is_short(p, p->m) && tile_m == p->m && !d.flat_in;
    d.shifted_out = p->dense_out && is_shifted(task, p, KG_OUT, along_m | along_n * d.flat_out);
    d.halo = d.shifted_out && !d.flat_out ? kg_ceil_div(d.vector - 1, p->run) : 0;
    d.shifted_in = p->dense_in && (is_shifted(task, p, KG_A, along_n | along_m * d.flat_in) ||
                                   (d.flat_in && d.halo > 0));

    int64_t row = (d.flat_in ? tile_m + d.halo : 1) * tile_n * p->run;
    d.pitch = kg_ceil_div(row + (d.shifted_in ? d.vector - 1 : 0), d.vector);
    d.loads = d.pitch * (d.flat_in ? 1 : tile_m + d.halo);
    d.store_vectors = d.flat_out ? tile / d.vector + d.shifted_out : tile_m * p->run / d.vector;
    d.stores = d.store_vectors * (d.flat_out ? 1 : tile_n);
    d.m_tiles = kg_ceil_div(p->m + d.halo, tile_m);
    d.n_tiles = kg_ceil_div(p->n, tile_n);
    d.blocks = p->batch * d.m_tiles * d.n_tiles;
    d.shared_bytes = kg_round_up(d.loads, BANK_VECTORS) * VECTOR_BYTES;
    return d;
}

static bool applies(const kg_task *task) {
    if (task->problem.op != KG_TRANSPOSE || task->target.backend == KG_CPU)
        return false;
    kg_permutation p = permutation_of(task);
    return p.m > 1 && p.n > 1 && p.run * p.element <= LONGEST_RUN_BYTES;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    design d = design_of(task, values);
    int64_t run = d.permutation.run;
    return (d.flat_out || (values[TILE_M] * run % d.vector == 0 && values[TILE_M] >= d.halo)) &&
           (d.flat_in || values[TILE_N] * run % d.vector == 0) &&
           values[THREADS] % task->target.wave_size == 0 &&
           kg_max(d.loads, d.stores) <= MOST_STEPS * (int64_t)values[THREADS] &&
           d.shared_bytes <= kg_min(task->target.shared_bytes, MOST_SHARED) &&
           kg_gpu_fold(&task->target, d.blocks, values[THREADS], &(kg_launch){0});
}

/* Powers of two whose rows take about `low` to `high` bytes, and no more than the extent needs. */
static kg_choices tile_choices(const kg_permutation *p, int64_t extent, int64_t bytes_each, int low,
                               int high) {
    kg_choices choices = {0};
    int64_t vector = VECTOR_BYTES / p->element;
    for (int64_t length = vector / kg_gcd(vector, p->run); length * bytes_each <= high;
         length *= 2) {
        if (2 * length * bytes_each > low || length >= extent || 2 * length * bytes_each > high)
            kg_choices_add(&choices, length);
        if (length >= extent)
            break;
    }
    if (choices.count == 0)
        kg_choices_add(&choices, vector);
    return choices;
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    kg_permutation p = permutation_of(task);
    int64_t run = p.run * p.element;
    /* A generic kernel's tile does not shrink to the problem, so that more problems share it. */
    int64_t m = task->generic ? INT32_MAX : p.m, n = task->generic ? INT32_MAX : p.n;
    int high = task->generic ? LINE : 4 * LINE, flat_high = task->generic ? 8 << 10 : 32 << 10;
    kg_choices choices[PARAMETERS] = {
        [TILE_M] = tile_choices(&p, m, run, LINE, high),
        [TILE_N] = tile_choices(&p, n, run, LINE, high),
        [THREADS] = task->generic ? KG_CHOICES(256) : KG_CHOICES(64, 128, 256, 512),
        [ORDER_M] = task->generic ? KG_CHOICES(0) : KG_CHOICES(0, 1),
    };
    if (p.flat_in && is_short(&p, p.n) && p.m >= p.n) {
        choices[TILE_M] =
            tile_choices(&p, m, run * p.n, flat_high / (task->generic ? 1 : 8), flat_high);
        choices[TILE_N] = KG_CHOICES((int32_t)p.n);
        choices[ORDER_M] = KG_CHOICES(0);
    } else if (p.flat_out && is_short(&p, p.m)) {
        choices[TILE_M] = KG_CHOICES((int32_t)p.m);
        choices[TILE_N] =
            tile_choices(&p, n, run * p.m, flat_high / (task->generic ? 1 : 8), flat_high);
        choices[ORDER_M] = KG_CHOICES(0);
    }
    kg_propose_product(proposals, choices);
}

/* The bytes that memory moves for each useful one, in pieces of this length. */
static double piece_overhead(int64_t bytes, bool shifted) {
    return (double)(kg_round_up(bytes, SECTOR) + (shifted ? SECTOR : SECTOR / 4)) / (double)bytes;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    design d = design_of(task, values);
    const kg_permutation *p = &d.permutation;
    int64_t run = p->run * p->element, threads = values[THREADS];
    int64_t rows = kg_min(values[TILE_M], p->m), columns = kg_min(values[TILE_N], p->n);
    double overhead = piece_overhead(columns * run * (d.flat_in ? rows : 1), d.shifted_in) +
                      piece_overhead(rows * run * (d.flat_out ? columns : 1), d.shifted_out);
    int64_t load_steps = kg_ceil_div(d.loads, threads),
            store_steps = kg_ceil_div(d.stores, threads);
    int64_t per_element = d.shifted_in || d.flat_in || d.flat_out ? 8 : 3;
    double instructions =
        (double)(40 + 20 * load_steps + store_steps * (15 + per_element * d.vector));
    kg_gpu_work work = {
        .blocks = (double)d.blocks,
        .threads = threads,
        .registers = 24 + 4 * load_steps,
        .shared_bytes = d.shared_bytes,
        .memory_bytes =
            kg_problem_bytes(&task->problem) * overhead / 2 * (1 + 0.001 * values[ORDER_M]),
        .busy_cycles = instructions * (double)threads / kg_gpu_arch_of(&task->target)->vector_rate,
        .latency_cycles = KG_GPU_MEMORY_LATENCY + 4 * instructions,
    };
    /* A block loads nothing while it stores, so memory stays busy only if a unit holds several. */
    int resident = kg_gpu_occupancy(&task->target, threads, work.registers, d.shared_bytes).blocks;
    work.memory_bytes *= 1 + 0.3 / (double)kg_max(resident, 1);
    return kg_gpu_microseconds(&task->target, &work);
}

/* Eight lanes share a row of the result and need only whole vectors moved apart. With a flat
 * input a whole wave shares one, and the words of a vector must move as well. */
static void define_swizzle(kg_source *source, const design *d, const int32_t values[]) {
    int64_t distance = d->flat_in ? values[TILE_N] : d->pitch * d->vector;
    int64_t shared = kg_gcd(distance, BANK_VECTORS);
    int64_t period = d->flat_out ? BANK_VECTORS : distance / shared * BANK_VECTORS;
    bool by_words = d->flat_in || d->flat_out;
    kg_source_define(source, period * VECTOR_BYTES, "SWIZZLE_PERIOD");
    kg_source_define(source, d->flat_out ? 4 : by_words ? 4 * shared : shared, "SWIZZLE_COUNT");
    kg_source_define(source, by_words ? 4 : VECTOR_BYTES, "SWIZZLE_BYTES");
    kg_source_define(source, by_words ? d->store_vectors : kg_min(d->store_vectors, BANK_VECTORS),
                     "STORE_LANES");
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    design d = design_of(task, values);
    const kg_permutation *p = &d.permutation;
    int64_t slack = kg_max(values[TILE_M], values[TILE_N]) + 2 * d.vector;
    kg_gpu_begin(source, &task->target,
                 kg_needs_wide_offsets(&p->axes, slack) || kg_gpu_grid_is_wide(d.blocks));
    kg_permutation_prelude(source, p);
    kg_source_size(source, p->axes.views[KG_A].span, "A_SPAN");
    kg_source_size(source, d.m_tiles, "M_TILES");
    kg_source_size(source, d.n_tiles, "N_TILES");
    kg_source_define(source, p->run, "RUN");
    kg_source_define(source, values[TILE_M], "TILE_M");
    kg_source_define(source, values[TILE_N], "TILE_N");
    kg_source_define(source, values[THREADS], "THREADS");
    kg_source_define(source, values[ORDER_M], "ORDER_M");
    kg_source_define(source, p->dense_in, "DENSE_IN");
    kg_source_define(source, p->dense_out, "DENSE_OUT");
    kg_source_define(source, d.flat_in, "FLAT_IN");
    kg_source_define(source, d.flat_out, "FLAT_OUT");
    kg_source_define(source, d.shifted_in, "SHIFTED_IN");
    kg_source_define(source, d.shifted_out, "SHIFTED_OUT");
    kg_source_define(source, d.halo, "HALO");
    kg_source_define(source, d.pitch, "PITCH");
    kg_source_define(source, d.store_vectors, "STORE_VECTORS");
    define_swizzle(source, &d, values);
    kg_source_append(source, kg_template_transpose_tile);

    kg_launch *launch = kg_source_launch(source, "kgen_transpose");
    kg_gpu_fold(&task->target, d.blocks, values[THREADS], launch);
    launch->shared_bytes = d.shared_bytes;
}

const kg_solver kg_gpu_transpose = {"gpu_transpose", parameters, PARAMETERS, applies,
                                    propose,         fits,       estimate,   generate};
