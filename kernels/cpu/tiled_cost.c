/* The tiled solver's time in cycles, on a core that does two vector multiply-adds, two loads and
 * one store in each. */
#include "core/util.h"
#include "kernels/cpu/tiled.h"

#include <math.h>
#include <stdlib.h>

enum { LINE_BYTES = 64, PAGE_BYTES = 4096 };

static double shuffle_cycles(const kg_cpu_tiled *tiled, bool transposes) {
    return (transposes ? 1.0 + tiled->lanes / 8.0 : 0) + (tiled->group > 1 ? 1.0 : 0);
}

/* Cycles for each element of an operand that is packed with its lanes one way. */
static double pack_cycles(const kg_cpu_tiled *tiled, const kg_side *side, bool along_k) {
    const kg_walk *lanes = along_k ? &side->k : &side->x, *other = along_k ? &side->x : &side->k;
    bool transposes = along_k == (side == &tiled->shape.b);
    double load = lanes->step == 1 ? 1.2 : lanes->step == 2 ? 2.5 : 0.8 * tiled->lanes;
    load += kg_dtype_is_fp8(side->dtype) ? 4 : 0;
    load += side->has_bounds ? 0.6 : 0;
    double runs = lanes->axes > 1 ? 1 + (tiled->lanes - 1.0) / (double)lanes->straight
                                  : fmax(1, tiled->lanes / (double)lanes->straight);
    double sweep = fmin((double)other->longest, transposes ? tiled->lanes : 32);
    if (other->axes > 1 && transposes)
        sweep = fmin(sweep, (double)other->extent);
    double overhead = (lanes->axes > 1 || other->axes > 1 ? 14 : 4) / sweep;
    return (runs * (load + overhead) + shuffle_cycles(tiled, transposes)) / tiled->lanes;
}

/* Packed lanes that lie the other way need transposing, so that is the second choice. Only the
 * steps decide for a plain matrix, lest a generic kernel's source depend on its sizes. */
bool kg_packs_along_k(const kg_cpu_tiled *tiled, const kg_side *side) {
    if (side->x.axes == 1 && side->k.axes == 1 && (side->x.step == 1) != (side->k.step == 1))
        return side->k.step == 1;
    return pack_cycles(tiled, side, true) < pack_cycles(tiled, side, false);
}

static double operand_pack_cycles(const kg_cpu_tiled *tiled, const kg_side *side) {
    return pack_cycles(tiled, side, kg_packs_along_k(tiled, side));
}

/* One step of k on a tile. */
static double step_cycles(const kg_cpu_tiled *tiled, double rows, double vectors, int unroll) {
    bool two_instructions = tiled->product == KG_INTEGERS || tiled->product == KG_INT_PAIRS;
    double converts = tiled->pack_b || tiled->shape.b.dtype == KG_F32 ? 0
                      : kg_dtype_is_fp8(tiled->shape.b.dtype)         ? 4 * vectors
                                                                      : 0.5 * vectors;
    double products = rows * vectors / 2 + converts, loads = (rows + vectors) / 2;
    double latency = two_instructions ? 1 : tiled->product == KG_BF16_PAIRS ? 6 : 4;
    double issue = (rows * vectors * (1 + two_instructions) + rows + vectors + 3.0 / unroll) / 5.5;
    /* A limit that is nearly reached costs a little too. */
    double most = fmax(fmax(products, loads), fmax(latency, issue));
    return most + 0.04 * (loads + latency + issue);
}

double kg_cpu_tiled_step_cycles(const kg_cpu_tiled *tiled, int unroll) {
    int64_t m = kg_min(tiled->split.share[KG_M], tiled->shape.m);
    int64_t n = kg_min(tiled->split.share[KG_N], tiled->shape.n);
    int64_t last_rows = m % tiled->rows, last_columns = n % tiled->columns;
    const int64_t down[] = {m / tiled->rows, last_rows > 0};
    const int64_t across[] = {n / tiled->columns, last_columns > 0};
    const int64_t rows[] = {tiled->rows,
                            last_rows <= tiled->edge_rows ? tiled->edge_rows : tiled->rows};
    const int64_t vectors[] = {tiled->vectors, last_columns <= tiled->edge_columns
                                                   ? kg_ceil_div(tiled->edge_columns, tiled->lanes)
                                                   : tiled->vectors};
    double cycles = 0;
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            if (down[i] && across[j])
                cycles += (double)(down[i] * across[j]) *
                          step_cycles(tiled, (double)rows[i], (double)vectors[j], unroll);
    return cycles;
}

/* The cache that `count` rows of `bytes` take up when they lie `stride` bytes apart: strides with
 * a large power of two reach only some of its sets. */
static double cache_use(double count, double bytes, int64_t stride) {
    int64_t aligned = kg_min(llabs(stride) & -llabs(stride), PAGE_BYTES);
    return count * fmax(bytes, (double)aligned);
}

typedef struct {
    double m, n, k; /* one job's lengths */
    double tiles;   /* how many cover it */
    double a_size, b_size;
    double footprint; /* of all operands */
} job;

/* Cycles that the tiles spend fetching operands again from beyond the first cache. */
static double reuse_cycles(const kg_task *task, const kg_cpu_tiled *tiled, const job *work) {
    double depth = fmin((double)tiled->block_k, work->k), word = 4.0 / tiled->group;
    double a_row = depth * word, b_size = tiled->pack_b ? word : work->b_size;
    double columns = (double)tiled->columns, rows = (double)tiled->rows;
    double block_m = fmin((double)tiled->block_m, work->m);
    double block_n = fmin((double)tiled->block_n, work->n);
    int64_t a_stride = tiled->pack_a ? 0 : 4 * tiled->shape.a.k.step;
    int64_t b_stride = tiled->pack_b ? 0 : (int64_t)b_size * tiled->shape.b.k.step;

    double a_tile =
        a_stride > 4 ? cache_use(depth, fmax(rows * 4, LINE_BYTES), a_stride) : rows * a_row;
    double b_tile = cache_use(depth, columns * b_size, b_stride);
    double a_block = fmax(a_tile, block_m * a_row);
    double b_block = cache_use(depth, block_n * b_size, b_stride);
    double both = a_tile + b_tile;
    double a_reach = tiled->keep_a ? a_block + b_tile : a_tile + fmin(b_tile, 4 * a_tile) / 2;
    double b_reach = tiled->keep_a ? both : b_block + a_tile;

    double first = (double)kg_cpu_cache_bytes(&task->target, 1), cycles = 0;
    if (a_reach > first && work->n > columns)
        cycles += kg_cpu_memory_cycles(&task->target, rows * word, 1.5 * a_reach) *
                  (a_stride > 4 ? 4 : 1);
    if (b_reach > first && work->m > rows)
        cycles += kg_cpu_memory_cycles(&task->target, columns * b_size, 1.5 * b_reach) *
                  (llabs(b_stride) > 8 * LINE_BYTES ? 3 : 1);
    return cycles * work->tiles * work->k;
}

/* Cycles to bring the operands in, once for each block of the other one. */
static void fetch_cycles(const kg_task *task, const kg_cpu_tiled *tiled, const int32_t values[],
                         const job *work, double *exposed, double *overlapped) {
    const kg_shape *shape = &tiled->shape;
    double a_times = ceil(work->n / (double)tiled->block_n);
    double b_times = ceil(work->m / (double)tiled->block_m);
    double a_count = work->m * work->k * a_times, b_count = work->n * work->k * b_times;
    /* A convolution's window reads each element several times, from the cache after the first. */
    double a_fresh = fmin(1, (double)shape->contraction->views[shape->a.view].span /
                                 ((double)shape->m * (double)shape->k));
    double b_fresh = fmin(1, (double)shape->contraction->views[shape->b.view].span /
                                 ((double)shape->n * (double)shape->k));
    double a =
        kg_cpu_memory_cycles(&task->target, a_count * a_fresh * work->a_size, work->footprint);
    double b =
        kg_cpu_memory_cycles(&task->target, b_count * b_fresh * work->b_size, work->footprint);

    /* The hardware prefetches only a few streams, and only long ones. */
    double depth = fmin((double)tiled->block_k, work->k);
    if (shape->a.k.step == 1 && depth < work->k)
        a *= 1 + 256 / (depth * work->a_size);
    bool far_rows = shape->b.x.step == 1 && shape->b.k.step > 4 * tiled->columns;
    if (far_rows && depth > 32 && (tiled->keep_a || !tiled->pack_b))
        b *= values[TILED_PREFETCH] && !tiled->pack_b ? 1.6 : 2.5;
    else if (far_rows && !tiled->pack_b && !values[TILED_PREFETCH])
        b *= 1.1;

    *exposed = *overlapped = 0;
    if (tiled->pack_a)
        *exposed += fmax(a, a_count * operand_pack_cycles(tiled, &shape->a));
    else
        *overlapped += a;
    if (tiled->indirect)
        *exposed += a_count / (double)tiled->segment * 2 + work->m * a_times * 8;
    if (tiled->pack_b)
        *exposed += fmax(b, b_count * operand_pack_cycles(tiled, &shape->b));
    else if (work->m > 4 * (double)tiled->rows)
        *exposed += 0.7 * b;
    else
        *overlapped += b;
}

static double tile_overhead_cycles(const kg_task *task, const kg_cpu_tiled *tiled,
                                   const int32_t values[], const job *work) {
    double blocks = (double)tiled->k_blocks;
    double vectors = work->m * ceil(work->n / tiled->lanes), bytes = 4.0 * tiled->lanes * vectors;
    double waiting =
        4 * fmin((double)tiled->block_m, work->m) * fmin((double)tiled->block_n, work->n);
    double cycles = work->tiles * blocks * 14 + vectors * blocks;
    cycles += 0.5 * (blocks - 1) * kg_cpu_memory_cycles(&task->target, bytes, 2 * waiting);
    cycles += vectors * kg_finish_cycles(task, &tiled->shape, tiled->lanes);
    cycles += kg_cpu_memory_cycles(&task->target, bytes, work->footprint) *
              (values[TILED_PREFETCH_OUT] ? 0.2 : 0.4) * (tiled->keep_a ? 2 : 1);
    if (values[TILED_PREFETCH_OUT])
        cycles += vectors;
    if (tiled->indirect)
        cycles += work->tiles * work->k / (double)tiled->segment * (2 + (double)tiled->rows / 3);
    return cycles;
}

double kg_cpu_tiled_cycles(const kg_task *task, const kg_cpu_tiled *tiled, const int32_t values[]) {
    const kg_shape *shape = &tiled->shape;
    const kg_split *split = &tiled->split;
    job work = {.m = (double)kg_min(split->share[KG_M], shape->m),
                .n = (double)kg_min(split->share[KG_N], shape->n),
                .k = (double)kg_min(split->share[KG_K], shape->k),
                .a_size = kg_dtype_size(shape->a.dtype),
                .b_size = kg_dtype_size(shape->b.dtype),
                .footprint = kg_footprint(shape) / (double)split->parts};
    work.tiles = ceil(work.m / (double)tiled->rows) * ceil(work.n / (double)tiled->columns);
    if (work.footprint > (double)kg_cpu_cache_bytes(&task->target, 2))
        work.footprint = kg_footprint(shape);

    double steps = ceil(work.k / tiled->group), exposed, overlapped;
    double compute = steps * kg_cpu_tiled_step_cycles(tiled, values[TILED_UNROLL]);
    if (values[TILED_PREFETCH])
        compute += 0.03 * steps * work.tiles;
    compute += tile_overhead_cycles(task, tiled, values, &work);
    fetch_cycles(task, tiled, values, &work, &exposed, &overlapped);
    overlapped += reuse_cycles(task, tiled, &work);
    double cycles = fmax(compute, overlapped) + 0.15 * fmin(compute, overlapped) + exposed + 20;
    return cycles * (double)kg_ceil_div(split->jobs, split->parts) +
           kg_split_cycles(task, shape, split);
}
