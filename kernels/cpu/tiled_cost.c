/* The tiled solver's time in cycles, on a core that does two vector multiply-adds, two loads and
 * one store in each. */
#include "core/util.h"
#include "kernels/cpu/tiled.h"

#include <math.h>
#include <stdlib.h>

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
    if (tiled->pack_b_in_tile && side == &tiled->shape.b)
        return false;
    if (side->x.axes == 1 && side->k.axes == 1 && (side->x.step == 1) != (side->k.step == 1))
        return side->k.step == 1;
    return pack_cycles(tiled, side, true) < pack_cycles(tiled, side, false);
}

static double operand_pack_cycles(const kg_cpu_tiled *tiled, const kg_side *side) {
    return pack_cycles(tiled, side, kg_packs_along_k(tiled, side));
}

/* One step of k on a tile. */
static double step_cycles(const kg_cpu_tiled *tiled, double rows, double vectors) {
    bool two_instructions = tiled->product == KG_INTEGERS || tiled->product == KG_INT_PAIRS;
    double converts = tiled->pack_b || tiled->shape.b.dtype == KG_F32 ? 0
                      : kg_dtype_is_fp8(tiled->shape.b.dtype)         ? 4 * vectors
                                                                      : 0.5 * vectors;
    /* Bytes that are read in place take their offset in a register. */
    converts += tiled->product == KG_BYTE_QUADS && !tiled->pack_a ? rows / 16 : 0;
    double products = rows * vectors / 2 + converts, loads = (rows + vectors) / 2;
    double latency = two_instructions ? 1 : tiled->product == KG_BF16_PAIRS ? 6 : 4;
    double issue = (rows * vectors * (1 + two_instructions) + rows + vectors + 2) / 5.5;
    /* Each row that has a pointer of its own needs a general register. */
    if (tiled->indirect && rows > 10)
        loads += rows - 10;
    /* A limit that is nearly reached costs a little too. */
    double most = fmax(fmax(products, loads), fmax(latency, issue));
    return most + 0.06 * loads + 0.04 * (latency + issue) + 0.03 * vectors;
}

double kg_cpu_tiled_step_cycles(const kg_cpu_tiled *tiled) {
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
    double cycles = tiled->tail ? 0.6 * (double)m / (double)tiled->fold + 1 : 0;
    for (int i = 0; i < 2 && (!tiled->tail || tiled->tail_at); i++)
        for (int j = 0; j < 2; j++)
            if (down[i] && across[j])
                cycles += (double)(down[i] * across[j]) *
                          step_cycles(tiled, (double)rows[i], (double)vectors[j]);
    return cycles;
}

typedef struct {
    double m, n, k; /* one job's lengths */
    double tiles;   /* how many cover it */
    double a_size, b_size;
    double footprint; /* of all operands */
} job;

/* Cycles that the tiles spend fetching operands again from beyond the first cache. */
static double reuse_cycles(const kg_task *task, const kg_cpu_tiled *tiled, const job *work) {
    const kg_side *a = &tiled->shape.a;
    double depth = fmin((double)tiled->block_k, work->k), word = 4.0 / tiled->group;
    double b_size = tiled->pack_b ? word : work->b_size;
    double columns = (double)tiled->columns, rows = (double)tiled->rows;
    double block_m = fmin((double)tiled->block_m, work->m);
    double block_n = fmin((double)tiled->block_n, work->n);
    int64_t a_stride = tiled->pack_a ? 0 : kg_dtype_size(a->dtype) * a->x.step;
    int64_t b_stride = tiled->pack_b ? 0 : (int64_t)b_size * tiled->shape.b.k.step;

    double a_tile = rows * depth * word,
           a_block = kg_cpu_cache_use(block_m, depth * word, a_stride);
    double a_bytes = rows * word;
    if (!tiled->pack_a && llabs(a->k.step) > 1) {
        a_bytes = fmin(a_bytes * (double)llabs(a->k.step), a_bytes + 2 * KG_LINE_BYTES);
        a_tile = kg_cpu_cache_use(depth, a_bytes, 4 * a->k.step);
        a_block = fmax(a_tile, a_block);
    }
    double b_tile = kg_cpu_cache_use(depth, columns * b_size, b_stride);
    double b_block = kg_cpu_cache_use(depth, block_n * b_size, b_stride);
    double a_reach =
        tiled->keep_a ? a_block + depth * columns * b_size : a_tile + fmin(b_tile, 4 * a_tile) / 2;
    double b_reach =
        tiled->keep_a ? (depth > 32 ? 1.25 * (b_tile + a_tile) : b_tile) : b_block + a_tile;

    /* Short streams of a's rows, and b's rows far apart, are not prefetched as a panel is. */
    double first = (double)kg_cpu_cache_bytes(&task->target, 1), cycles = 0;
    if (a_reach > first && work->n > columns)
        cycles += kg_cpu_memory_cycles(&task->target, a_bytes, 1.5 * a_reach) *
                  (1.5 + 256 / fmax(depth, 128));
    if (b_reach > first && work->m > rows)
        cycles += kg_cpu_memory_cycles(&task->target, columns * b_size, 1.5 * b_reach) *
                  (llabs(b_stride) > 8 * KG_LINE_BYTES ? 2 : 0.5);
    /* More rows than a cache set has ways evict each other before a line is used up. */
    if (kg_cpu_cache_use(rows, KG_LINE_BYTES, a_stride) > first)
        cycles += 2 * rows;
    return cycles * work->tiles * work->k;
}

/* Cycles to read `count` elements of an operand for the first time, `length` by `depth` at once. */
static double read_cycles(const kg_task *task, const kg_cpu_tiled *tiled, const kg_side *side,
                          const job *work, double count, double length) {
    const kg_shape *shape = &tiled->shape;
    double size = kg_dtype_size(side->dtype), depth = fmin((double)tiled->block_k, work->k);
    /* A convolution's window reads each element several times, from the cache after the first. */
    double fresh =
        fmin(1, (double)shape->contraction->views[side->view].span /
                    ((double)(side == &shape->a ? shape->m : shape->n) * (double)shape->k));
    double cycles = kg_cpu_memory_cycles(&task->target, count * fresh * size, work->footprint);
    if (side->k.step == 1)
        return depth < work->k ? cycles * (1 + 256 / (depth * size)) : cycles;
    /* The hardware prefetches only a few streams, and only long ones. */
    if ((double)llabs(side->k.step) <= 4 * length)
        return cycles;
    /* Several lines of each row at once keep memory as busy as a stream does. */
    double scattered = length * size > 2 * KG_LINE_BYTES && tiled->lanes > 8 && !tiled->pack_b
                           ? 1
                           : 1.8 + 128 / (length * size);
    return cycles * fmin(1 + fmax(depth - 8, 0) / 40, scattered);
}

typedef struct {
    double exposed, overlapped; /* with the multiplying */
} waits;

/* An operand comes in once for each block of the other. */
static void add_operand(const kg_task *task, const kg_cpu_tiled *tiled, const int32_t values[],
                        bool is_a, const job *work, waits *cycles) {
    const kg_side *side = is_a ? &tiled->shape.a : &tiled->shape.b;
    double times = ceil(is_a ? work->n / (double)tiled->block_n : work->m / (double)tiled->block_m);
    double count = (is_a ? work->m : work->n) * work->k * times;
    bool packed = is_a ? tiled->pack_a : tiled->pack_b;
    int64_t length = !packed || is_a != tiled->keep_a ? (is_a ? tiled->rows : tiled->columns)
                                                      : (is_a ? tiled->block_m : tiled->block_n);
    double reading = read_cycles(task, tiled, side, work, count, (double)length);
    double packing = packed ? count * operand_pack_cycles(tiled, side) : 0;
    double other_tiles = is_a ? work->n / (double)tiled->columns : work->m / (double)tiled->rows;

    double hidden = packed ? 0 : other_tiles <= 4 ? 1 : 0.4;
    if (!is_a && tiled->pack_b_in_tile) {
        double crooked = side->x.axes > 1 ? (double)tiled->columns / (double)side->x.straight : 0;
        double straight = work->m < (double)tiled->rows ? 0 : fmax(0, 1 - crooked);
        packing *= 1 - (side->k.axes > 1 ? 0.6 : 0.8) * straight;
        hidden = 0.5 * straight;
    }
    if (packed && is_a == tiled->keep_a) {
        /* A block that is kept is written out to the second cache. */
        cycles->exposed += kg_cpu_memory_cycles(&task->target, 6 * count / tiled->group,
                                                (double)kg_cpu_cache_bytes(&task->target, 2));
    }
    if (values[is_a ? TILED_FETCH_A : TILED_FETCH_B] && kg_fetch_of(side) != KG_NO_FETCH) {
        hidden = fmax(hidden, other_tiles > 4 ? 0.8 : 0);
        cycles->exposed += count * kg_dtype_size(side->dtype) / KG_LINE_BYTES / 2;
    }
    if (!is_a && !packed && values[TILED_PREFETCH])
        reading *= work->m > 2 ? 0.95 : 1.05;
    cycles->exposed += fmax(packing, (1 - hidden) * reading);
    cycles->overlapped += hidden * reading;
    if (is_a && tiled->indirect)
        cycles->exposed += count / (double)tiled->segment * 2 + work->m * times * 5;
}

static double tile_overhead_cycles(const kg_task *task, const kg_cpu_tiled *tiled,
                                   const int32_t values[], const job *work) {
    double blocks = (double)tiled->k_blocks;
    double vectors = work->m * ceil(work->n / tiled->lanes), bytes = 4.0 * tiled->lanes * vectors;
    double waiting =
        4 * fmin((double)tiled->block_m, work->m) * fmin((double)tiled->block_n, work->n);
    double cycles = work->tiles * blocks * (tiled->block_k <= 32 ? 8 : 14) + vectors * blocks;
    cycles += 0.5 * (blocks - 1) * kg_cpu_memory_cycles(&task->target, bytes, 2 * waiting);
    cycles += vectors * kg_finish_cycles(task, &tiled->shape, tiled->lanes);
    cycles += kg_cpu_memory_cycles(&task->target, bytes, work->footprint) *
              (values[TILED_PREFETCH_OUT] ? 0.2 : 0.4) * (tiled->keep_a && work->m > 16 ? 3 : 1);
    if (values[TILED_PREFETCH_OUT])
        cycles += vectors;
    if (tiled->tail)
        cycles += work->m * (blocks + 0.5 * kg_log2(tiled->fold)) + 10;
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

    double steps = ceil(work.k / tiled->group);
    double compute = steps * kg_cpu_tiled_step_cycles(tiled);
    /* Unrolling seldom gains, and takes longer to compile. */
    compute *= 1 + 0.002 * values[TILED_UNROLL];
    if (values[TILED_PREFETCH])
        compute += 0.03 * steps * work.tiles;
    compute += tile_overhead_cycles(task, tiled, values, &work);
    waits wait = {20, reuse_cycles(task, tiled, &work)};
    add_operand(task, tiled, values, true, &work, &wait);
    add_operand(task, tiled, values, false, &work, &wait);
    double cycles =
        fmax(compute, wait.overlapped) + 0.15 * fmin(compute, wait.overlapped) + wait.exposed;
    return cycles * (double)kg_ceil_div(split->jobs, split->parts) +
           kg_split_cycles(task, shape, split);
}
