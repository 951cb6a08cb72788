/* Transposes on a CPU: register tiles inside cache blocks. */
#include "core/util.h"
#include "kernels/cpu/isa.h"
#include "kernels/solver.h"
#include "kernels/transpose/permutation.h"

#include <math.h>

extern const char kg_template_transpose_block[], kg_template_transpose_shuffles[],
    kg_template_transpose_walk[];

enum { LANES, SHUFFLE, BLOCK_M, BLOCK_N, ORDER_M, SWEEP_M, STREAM, PREFETCH, THREADED, PARAMETERS };

static const kg_parameter parameters[PARAMETERS] = {
    [LANES] = {"lanes", 4, 16, 4},        [SHUFFLE] = {"shuffle", 0, 1, 0},
    [BLOCK_M] = {"block_m", 1, 4096, 64}, [BLOCK_N] = {"block_n", 1, 4096, 64},
    [ORDER_M] = {"order_m", 0, 1, 0},     [SWEEP_M] = {"sweep_m", 0, 1, 0},
    [STREAM] = {"stream", 0, 1, 0},       [PREFETCH] = {"prefetch", 0, 3, 0},
    [THREADED] = {"threaded", 0, 1, 1},
};

enum { PREFETCH_IN = 1, PREFETCH_OUT = 2 };
enum {
    LINE = 64,
    PIECE = 16,
    WIDEST_ELEMENT = 8,
    RUN_BYTES = 1 << 16,
    MOST_STAGE_BYTES = 64 << 10
};

enum { BLOCK_CYCLES = 30 };

/* As in templates/block.h. */
typedef enum { RUNS, SQUARE, SPLIT, JOIN } tile_form;

typedef struct {
    kg_permutation permutation;
    tile_form form; /* RUNS too where no shuffle serves */
    int64_t rows;   /* the tile's short side */
    int64_t tile_m, tile_n;
} design;

static design design_of(const kg_task *task, int lanes, bool shuffle) {
    design d = {.form = RUNS, .rows = 1, .tile_m = 1, .tile_n = 1};
    const kg_permutation *p = &d.permutation;
    kg_permutation_of(&task->problem, WIDEST_ELEMENT, 2 * LINE, &d.permutation);
    if (!shuffle || p->run > 1 || !p->dense_in || !p->dense_out)
        return d;
    int64_t piece = PIECE / p->element, vector = piece * lanes / 4;
    if (p->n < piece && p->flat_in && p->m >= vector) {
        d.form = SPLIT;
        d.rows = d.tile_n = p->n;
        d.tile_m = vector;
    } else if (p->m < kg_min(vector, PIECE) && p->flat_out && p->n >= vector) {
        d.form = JOIN;
        d.rows = d.tile_m = p->m;
        d.tile_n = vector;
    } else if (p->m >= vector && p->n >= piece) {
        d.form = SQUARE;
        d.rows = d.tile_n = piece;
        d.tile_m = vector;
    }
    return d;
}

static bool applies(const kg_task *task) {
    return task->problem.op == KG_TRANSPOSE && task->target.backend == KG_CPU;
}

static int64_t stage_bytes(const design *d, const int32_t values[]) {
    int element = d->permutation.element;
    return (d->form == JOIN ? d->rows : values[BLOCK_M] + LINE / element) *
           (d->form == SPLIT ? d->rows : values[BLOCK_N] + LINE / element) * element;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    if (!kg_is_power_of_two(values[LANES]) || values[LANES] > kg_cpu_isa_of(&task->target)->lanes)
        return false;
    design d = design_of(task, values[LANES], values[SHUFFLE]);
    const kg_permutation *p = &d.permutation;
    if ((values[PREFETCH] & PREFETCH_IN && !p->dense_in) ||
        (values[PREFETCH] & PREFETCH_OUT && (!p->dense_out || values[STREAM])))
        return false;
    if (d.form == RUNS)
        return !values[SHUFFLE] && (!values[STREAM] || p->dense_runs);
    return (d.form == JOIN || values[BLOCK_M] % d.tile_m == 0) &&
           (d.form == SPLIT || values[BLOCK_N] % d.tile_n == 0) &&
           (!values[STREAM] || stage_bytes(&d, values) <= MOST_STAGE_BYTES);
}

static int64_t block_count(const design *d, const int32_t values[]) {
    const kg_permutation *p = &d->permutation;
    return p->batch * (d->form == JOIN ? 1 : kg_ceil_div(p->m, values[BLOCK_M])) *
           (d->form == SPLIT ? 1 : kg_ceil_div(p->n, values[BLOCK_N])) *
           kg_ceil_div(p->run * p->element, RUN_BYTES);
}

static int64_t part_count(const kg_task *task, const design *d, const int32_t values[]) {
    return values[THREADED] ? kg_min(task->target.units, block_count(d, values)) : 1;
}

/* Lengths from `low` to `high` bytes, up to the first that covers the extent. */
static kg_choices block_choices(const kg_permutation *p, int64_t extent, int low, int high) {
    kg_choices choices = {0};
    for (int bytes = low; bytes <= high; bytes *= 2) {
        int64_t length = kg_max(bytes / (p->element * p->run), 1);
        kg_choices_add(&choices, length);
        if (length >= extent)
            break;
    }
    return choices;
}

static bool is_cached(const kg_task *task) {
    return kg_problem_bytes(&task->problem) <= 0.8 * (double)kg_cpu_cache_bytes(&task->target, 3);
}

static void choose_blocks(const kg_task *task, const design *d, kg_choices choices[]) {
    const kg_permutation *p = &d->permutation;
    if (d->form == SPLIT || d->form == JOIN) {
        choices[d->form == SPLIT ? BLOCK_M : BLOCK_N] =
            task->generic ? KG_CHOICES(512) : KG_CHOICES(256, 512, 1024, 2048);
        choices[SWEEP_M] = KG_CHOICES(d->form == JOIN);
    } else if (task->generic && d->form == RUNS) {
        choices[BLOCK_M] = choices[BLOCK_N] = KG_CHOICES(16);
        choices[SWEEP_M] = KG_CHOICES(1);
    } else if (task->generic) {
        choices[BLOCK_M] = KG_CHOICES(128, 256);
        kg_choices_add(&choices[BLOCK_M], 128 / p->element);
        choices[BLOCK_N] = KG_CHOICES(256 / p->element, 1024 / p->element);
        choices[ORDER_M] = choices[SWEEP_M] = KG_CHOICES(0, 1);
    } else {
        int step = d->form == RUNS ? 4 : 1;
        choices[BLOCK_M] = block_choices(p, p->m, LINE * step, 32 * LINE);
        choices[BLOCK_N] = block_choices(p, p->n, LINE * step, 32 * LINE);
        choices[ORDER_M] = choices[SWEEP_M] = p->n > 1 ? KG_CHOICES(0, 1) : KG_CHOICES(1);
    }
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    int widest = kg_cpu_isa_of(&task->target)->lanes, lanes = widest;
    while (lanes > 4 && design_of(task, lanes, true).form == RUNS)
        lanes /= 2;
    design d = design_of(task, lanes, true);
    const kg_permutation *p = &d.permutation;
    bool large = kg_problem_bytes(&task->problem) > (double)kg_cpu_cache_bytes(&task->target, 2);
    bool long_rows = d.form != RUNS || p->run * p->element >= 4 * LINE;
    kg_choices choices[PARAMETERS] = {
        [LANES] = KG_CHOICES(d.form == RUNS ? widest : lanes),
        [SHUFFLE] = KG_CHOICES(d.form != RUNS),
        [STREAM] = large && long_rows && widest > 4 ? KG_CHOICES(0, 1) : KG_CHOICES(0),
        [THREADED] = task->target.units > 1 ? KG_CHOICES(0, 1) : KG_CHOICES(1),
    };
    if (large && p->n > 1 && p->run * p->element < 16 * LINE)
        choices[PREFETCH] = task->generic ? KG_CHOICES(0, 1, 3) : KG_CHOICES(0, 1, 2, 3);
    if (lanes == 16 && d.form != RUNS && !task->generic)
        kg_choices_add(&choices[LANES], 8);
    choose_blocks(task, &d, choices);
    kg_propose_product(proposals, choices);
}

static double instruction_cycles(const design *d, const int32_t values[]) {
    const kg_permutation *p = &d->permutation;
    double runs = (double)(p->batch * p->m * p->n), vector = 4 * values[LANES];
    if (d->form != RUNS)
        return runs * p->element / vector * (1 + 0.4 * kg_log2(PIECE / p->element));
    return runs * (1 + (double)p->run * (p->dense_runs ? p->element / vector : 1));
}

static int64_t row_stride(const kg_permutation *p, kg_operand view, kg_index index) {
    return kg_contraction_inner_step(&p->axes, &p->axes.views[view].offset, index) * p->element;
}

/* A sweep along m takes a piece of a line from each row of the input, and comes back for the rest.
 * That costs where the rows crowd each other out of the first cache. */
static double crowding(const kg_task *task, const kg_permutation *p, double rows) {
    double use = kg_cpu_cache_use(rows, LINE, row_stride(p, KG_A, KG_M));
    return fmin(fmax(use / (double)kg_cpu_cache_bytes(&task->target, 1) - 0.75, 0), 2);
}

/* The time to move a block over that of a plain copy, as measured on Zen 3 and Zen 5. */
static double pattern_factor(const kg_task *task, const design *d, const int32_t values[]) {
    const kg_permutation *p = &d->permutation;
    double rows = (double)kg_min(values[BLOCK_M], p->m), run = (double)(p->run * p->element);
    double columns = (double)kg_min(values[BLOCK_N], p->n);
    if (d->form == SPLIT || d->form == JOIN)
        return 1 + 0.02 * fabs(log2((d->form == SPLIT ? rows : columns) / 512));
    double factor = 1 + 0.01 * (values[ORDER_M] == values[STREAM]);
    double lines = rows < (double)p->m ? LINE / (rows * run) : 0;
    /* Streamed lines leave a row at a time; otherwise each row of the input is a stream to follow.
     */
    factor += values[STREAM] ? lines : 0.15 * lines * lines + 0.0005 * rows;
    if (!values[STREAM] && d->form == SQUARE) {
        /* Rows of the result that start inside a line share one with the next block. */
        factor += row_stride(p, KG_OUT, KG_N) % LINE ? 0.5 * lines : 0;
        factor += 0.7 * crowding(task, p, fmax(rows, 2 * LINE / run));
    }
    factor += columns < (double)p->n ? LINE / 2.0 / (columns * run) : 0;
    factor += (values[STREAM] ? 0.1 : 0.03) * rows * columns * run /
              (double)kg_cpu_cache_bytes(&task->target, 1);
    /* Sweeping m finishes the lines of the result first, which a staged one does not need. */
    return factor * (values[SWEEP_M] == values[STREAM] && p->n > 1 ? 1.25 : 1);
}

static double memory_cycles(const kg_task *task, const int32_t values[]) {
    double bytes = kg_problem_bytes(&task->problem);
    int prefetches = __builtin_popcount(values[PREFETCH]);
    if (!is_cached(task))
        return bytes / 2.5 * (values[STREAM] ? 0.7 : 1) * pow(0.85, prefetches);
    double rate = bytes > (double)kg_cpu_cache_bytes(&task->target, 2) ? 16 : 32;
    return bytes / rate * (values[STREAM] ? 1.8 : 1) * pow(1.15, prefetches);
}

static double estimate(const kg_task *task, const int32_t values[]) {
    design d = design_of(task, values[LANES], values[SHUFFLE]);
    double work = instruction_cycles(&d, values);
    double traffic = memory_cycles(task, values) * pattern_factor(task, &d, values);
    double cycles = fmax(work, traffic) + 0.2 * fmin(work, traffic);
    cycles += BLOCK_CYCLES * (double)block_count(&d, values);
    int64_t parts = part_count(task, &d, values);
    return kg_cpu_cycles_to_us(&task->target, cycles / (double)parts + kg_cpu_launch_cycles(parts));
}

static void define_tile(kg_source *source, const design *d, int lanes) {
    kg_source_define(source, d->form, "FORM");
    kg_source_define(source, d->rows, "ROWS");
    kg_source_define(source, d->tile_m, "TILE_M");
    kg_source_define(source, d->tile_n, "TILE_N");
    kg_source_macro(source, "EACH_ELEMENT(f)");
    for (int i = 0; i < 4 * lanes / d->permutation.element; i++)
        kg_source_print(source, "%sf(%d)", i ? ", " : "", i);
    kg_source_append(source, "\n");
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    design d = design_of(task, values[LANES], values[SHUFFLE]);
    const kg_permutation *p = &d.permutation;
    kg_cpu_vector_layer(source, task, values[LANES]);
    kg_permutation_prelude(source, p);
    define_tile(source, &d, values[LANES]);
    kg_source_define(source, p->dense_runs, "DENSE_RUNS");
    kg_source_define(source, values[BLOCK_M], "BLOCK_M");
    kg_source_define(source, values[BLOCK_N], "BLOCK_N");
    kg_source_define(source, RUN_BYTES / p->element, "BLOCK_K");
    kg_source_define(source, values[ORDER_M], "ORDER_M");
    kg_source_define(source, values[SWEEP_M], "SWEEP_M");
    kg_source_define(source, values[STREAM], "STREAM");
    kg_source_define(source, values[PREFETCH], "PREFETCH");
    kg_source_append(source, kg_template_transpose_block);
    if (d.form != RUNS)
        kg_source_append(source, kg_template_transpose_shuffles);
    kg_source_append(source, kg_template_transpose_walk);
    kg_source_launch(source, "kgen_transpose")->grid[0] = part_count(task, &d, values);
}

const kg_solver kg_cpu_transpose = {"cpu_transpose", parameters, PARAMETERS, applies,
                                    propose,         fits,       estimate,   generate};
