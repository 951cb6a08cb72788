/* The tiled kernel's cost model. Each resource of a unit gets a count of cycles per box; the
 * busiest sets the pace, and what a lone block cannot hide is its latency. The constants come from
 * the vendors' manuals and the compilers' output. They rank tilings; only the tuner times them. */
#include "core/util.h"
#include "kernels/gpu/helpers.h"
#include "kernels/gpu/shape.h"

#include <math.h>
#include <stdlib.h>

enum { BARRIER_CYCLES = 50, SHARED_LATENCY = 120, L1_RATE = 64, SECTOR_BYTES = 64 };
enum { CHANNEL_CYCLE_BYTES = 4096 };

static int fragment_words(const kg_task *task, const kg_tiled_shape *shape, int side) {
    const kg_intrinsic *intrinsic = shape->intrinsic;
    const kg_tiled_operand *operand = &shape->operands[side];
    if (intrinsic->form == KG_FORM_FMA)
        return operand->repeats;
    int lanes = intrinsic->form == KG_FORM_RDNA3 ? 16 : (int)task->target.wave_size;
    int elements = (side ? intrinsic->n : intrinsic->m) * intrinsic->k / lanes;
    return elements * shape->depth * operand->repeats * operand->size / 4;
}

static int chunks_of(const kg_tiled_operand *operand) {
    return operand->shifted ? 2 : operand->stride;
}

static int operand_registers(const kg_task *task, const int32_t values[],
                             const kg_tiled_shape *shape, int side) {
    const kg_tiled_operand *operand = &shape->operands[side];
    int bounds = shape->contraction.views[KG_A + side].bound_count;
    int words = (int)kg_ceil_div(operand->vector * operand->size, 4);
    int staged = operand->copied ? 0 : operand->loads * chunks_of(operand) * words;
    /* Loads that differ only in k share what they know of their row. */
    int rows = operand->along_k ? operand->loads : (int)kg_min(operand->loads, 2);
    int axes[KG_MAX_AXES];
    bool is_lone = kg_contraction_axes(&shape->contraction, KG_M + side, axes) == 1;
    bool is_ragged = task->generic || shape->inner[side] % operand->rows != 0;
    int addresses = operand->buffered ? rows : 2 * (int)kg_max(rows, operand->loads / 2);
    if (is_lone && !task->generic && (operand->buffered || task->target.backend == KG_CUDA))
        addresses = operand->buffered ? (is_ragged ? rows : 1) : 4 + (is_ragged ? rows : 0);
    int checks = rows * bounds + (bounds && !operand->buffered ? 8 : 0) +
                 (operand->exact ? 2 * operand->loads + 24 : 0);
    int temporaries = operand->along_k != operand->shared_along_k ? 6 : 0;
    int fragment = fragment_words(task, shape, side);
    if (side == 0 && shape->intrinsic->form == KG_FORM_RDNA3 && values[KG_SCHEDULE] &&
        !values[KG_PREFETCH])
        fragment = (int)kg_min(fragment, 16);
    /* From Hopper on, mma.sync widens fp8 to f16 in registers. */
    if (shape->intrinsic->families == KG_MMA_FP8)
        temporaries += fragment + 8;
    /* Left to itself, the compiler reads somewhat ahead. */
    int ahead = values[KG_PREFETCH] ? fragment : values[KG_SCHEDULE] ? 0 : fragment / 4;
    return staged + addresses + checks + temporaries + fragment + ahead;
}

int kg_tiled_registers(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape) {
    int sums = values[KG_TILE_M] * values[KG_TILE_N] / shape->threads;
    int loop = 16 + (task->generic ? 12 : 0);
    if (shape->boxes > 0)
        loop += operand_registers(task, values, shape, 0) +
                operand_registers(task, values, shape, 1) +
                (values[KG_STAGES] > 1 ? 2 : 1) * (int)kg_min(shape->steps, 4);
    /* With no accumulator to spare, a branch in the loop makes the compiler copy them. */
    if (sums == 256 && (shape->operands[0].exact || shape->operands[1].exact))
        loop += 64;
    /* CDNA has 256 registers for everything but the sums, however few those are. */
    if (loop > 256)
        return 2 * loop;
    return sums + (int)kg_max(loop, kg_min(sums, 40) + 24);
}

int kg_tiled_reduce_ways(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape) {
    int64_t splits = task->generic ? values[KG_SPLIT_K] : shape->splits;
    int64_t room =
        task->generic ? 16 : task->target.units * 1024 * shape->out_vector / shape->results;
    return 1 << kg_log2(kg_max(1, kg_min(kg_min(splits / 4, 16), room)));
}

bool kg_tiled_crowds_channels(const kg_task *task, const kg_contraction *contraction) {
    /* NVIDIA hashes addresses over its channels; AMD interleaves them. */
    bool crowds = false;
    for (int side = 0; side < 2 && task->target.backend == KG_HIP; side++) {
        const kg_view *view = &contraction->views[KG_A + side];
        int64_t bytes = kg_contraction_inner_step(contraction, &view->offset, KG_M + side) *
                        kg_dtype_size(view->dtype);
        crowds |= bytes > 0 && bytes % CHANNEL_CYCLE_BYTES == 0;
    }
    return crowds;
}

/* Cycles for one box of one team. */
typedef struct {
    double matrix, shared, cache, issue;
} box_cycles;

/* Cycles for a SIMD to issue one instruction of a wave. */
static double issue_cycles(const kg_gpu_arch *arch) {
    return arch->wave_size == 64 ? 4 : arch->backend == KG_CUDA ? 1.5 : 1;
}

static double multiply_rate(const kg_gpu_arch *arch, const kg_tiled_shape *shape) {
    const kg_intrinsic *intrinsic = shape->intrinsic;
    if (intrinsic->form == KG_FORM_FMA)
        return arch->vector_rate;
    /* The larger instruction draws more power, which costs clock speed from gfx942 on. */
    double sustained = intrinsic->m == 32 && arch->dies > 1 ? 0.93 : 1;
    return sustained * (intrinsic->quarters ? arch->matrix_rate * intrinsic->quarters / 4.0 : 128);
}

/* How many bytes the caches move for each one that is wanted. */
static double line_waste(const kg_tiled_shape *shape, int side) {
    const kg_tiled_operand *operand = &shape->operands[side];
    const kg_contraction *contraction = &shape->contraction;
    int axis =
        operand->along_k ? shape->box_axis[0] : kg_contraction_inner_axis(contraction, KG_M + side);
    int64_t step = kg_max(1, llabs(contraction->views[KG_A + side].offset.steps[axis]));
    int64_t run = kg_min(operand->along_k ? 1 << shape->box_bits[0] : operand->rows,
                         contraction->axes[axis].extent);
    double gaps = (double)kg_min(step, SECTOR_BYTES / operand->size);
    double bytes = (double)run * operand->size * gaps;
    return gaps * (bytes < 2 * SECTOR_BYTES ? sqrt(2 * SECTOR_BYTES / bytes) : 1);
}

static void add_operand(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape,
                        int side, box_cycles *cycles) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    const kg_tiled_operand *operand = &shape->operands[side];
    double wave = (double)task->target.wave_size, waves = shape->threads / wave;
    double bytes = (double)operand->rows * values[KG_TILE_K] * operand->size;
    double extent = (double)kg_contraction_extent(&shape->contraction, KG_M + side);
    double filled = extent / (double)(shape->tiles[side] * operand->rows);
    double loads = operand->loads * chunks_of(operand), waste = line_waste(shape, side);
    /* The L1 takes a lane's address for a word, or for anything up to 16 bytes. */
    double load_bytes = (operand->vector * operand->size > 4 ? 16 : 6) * wave;
    double l1 =
        loads * waves * load_bytes / L1_RATE * sqrt(waste) * (operand->hangs_over ? 1.2 : 1);
    cycles->cache += filled * fmax(l1, bytes * waste / arch->l2_rate);

    bool transposes = operand->along_k != operand->shared_along_k;
    int write_vector =
        transposes ? (int)kg_min(operand->loads, 16 / operand->size) : operand->vector;
    double writes = operand->copied ? 0 : (double)operand->loads * operand->vector / write_vector;
    double read_words = fragment_words(task, shape, side) * shape->steps;
    double reads =
        read_words /
        (operand->shared_along_k || operand->matrix_reads ? 4 : fmin(4, operand->low_repeats));
    if (shape->intrinsic->form == KG_FORM_MMA && !operand->matrix_reads)
        reads = read_words;
    double rate = arch->wide_read_banks * 4.0 * (arch->unit_shared_kib == 128 ? 2 : 1);
    bool broadcasts = shape->intrinsic->form == KG_FORM_FMA && arch->backend == KG_CUDA;
    cycles->shared += waves * wave * read_words * (broadcasts ? 2 : 4) / rate +
                      (bytes + writes * waves * wave * 8) / rate;

    int bounds = shape->contraction.views[KG_A + side].bound_count;
    double words = bytes / shape->threads / 4;
    double other = reads + writes + loads * (operand->buffered ? 4 : operand->copied ? 5 : 7);
    other += (operand->along_k ? operand->loads : 1) * 3 * bounds + 4 * shape->box_axes;
    other += transposes || operand->stride > 1 ? words * (operand->size == 1 ? 2 : 1) : 0;
    other += (operand->exact ? 6 * loads + 2 * words : 0) + (operand->shifted ? 4 * words : 0);
    if (shape->intrinsic->form == KG_FORM_FMA && operand->size < 4)
        other += read_words * (operand->size == 1 ? 4 : 1);
    cycles->issue += other * issue_cycles(arch) * waves / KG_GPU_SIMDS;
}

static double blend(double first, double second) {
    return fmax(first, second) + 0.15 * fmin(first, second);
}

static double epilogue_cycles(const kg_task *task, const int32_t values[],
                              const kg_tiled_shape *shape) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    double sums = (double)values[KG_TILE_M] * values[KG_TILE_N];
    double filled = (double)shape->results * (double)shape->splits / (double)shape->items;
    int size = shape->splits > 1 ? 4 : kg_dtype_size(task->problem.tensors[KG_OUT].dtype);
    bool is_mma = shape->intrinsic->form == KG_FORM_MMA;
    double run = values[KG_STAGED_OUT] ? values[KG_TILE_N]
                                       : (is_mma ? 4 : shape->intrinsic->n) * shape->out_vector;
    int held = shape->operands[1].low_repeats * (is_mma ? 2 : 1);
    double waste = fmax(1, SECTOR_BYTES / (run * size)) *
                   (values[KG_STAGED_OUT] ? 1 : sqrt((double)held / shape->out_vector));
    double each = 2 + 8.0 / shape->out_vector + (task->problem.activation > KG_RELU ? 16 : 0) +
                  (values[KG_STAGED_OUT] ? 1.5 : 0);
    double issue = sums * each * issue_cycles(arch) / (double)task->target.wave_size / KG_GPU_SIMDS;
    double staging = values[KG_STAGED_OUT] ? sums / 12 + shape->passes * 2 * BARRIER_CYCLES : 0;
    return blend(filled * size * waste / arch->l2_rate, issue) + staging;
}

/* Until the first box is in shared memory. This code runs once, from a cold instruction cache. */
static double prologue_cycles(const int32_t values[], const kg_tiled_shape *shape) {
    double cycles = 1.5 * KG_GPU_MEMORY_LATENCY + 10 * shape->steps;
    for (const kg_tiled_operand *operand = shape->operands; operand < shape->operands + 2;
         operand++)
        cycles += operand->loads * chunks_of(operand) *
                  ((operand->hangs_over ? 80 : 20) + 8 * values[KG_STAGES]);
    return cycles;
}

/* Bytes from device memory. Tiles that run together on a die share operands through its L2. */
static double memory_bytes(const kg_task *task, const int32_t values[],
                           const kg_tiled_shape *shape) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    double rows = (double)shape->tiles[0], columns = (double)shape->tiles[1];
    double together = (double)task->target.units / arch->dies;
    double height = fmin(rows, fmax(values[KG_GROUP_M], together / columns));
    double width = fmax(1, fmin(columns, together / height));
    double scattered = values[KG_BY_DIE] || arch->dies == 1 ? 1 : 2;
    double passes[] = {fmin(columns, columns / width * scattered),
                       fmin(rows, rows / height * scattered)};
    return kg_gpu_memory_bytes(task, &shape->contraction, passes) +
           (double)shape->workspace_bytes / 2;
}

static double box_latency(const kg_task *task, const int32_t values[], const kg_tiled_shape *shape,
                          const box_cycles *cycles, double busy) {
    double simd_waves =
        (double)shape->threads * values[KG_TEAMS] / (double)task->target.wave_size / KG_GPU_SIMDS;
    bool copied = shape->operands[0].copied && shape->operands[1].copied;
    bool pinned = values[KG_SCHEDULE] || task->target.backend == KG_CUDA;
    double alone =
        fmax(busy, blend(cycles->matrix, cycles->issue) * values[KG_TEAMS] / fmin(1, simd_waves));
    double stalls =
        values[KG_PREFETCH] ? 0 : SHARED_LATENCY * (1 + 0.3 * shape->steps) + cycles->shared / 4;
    stalls += values[KG_STAGES] == 1 ? BARRIER_CYCLES + cycles->shared / 8 : 0;
    stalls += pinned ? 0 : cycles->issue / 2;
    double ahead = copied ? values[KG_STAGES] - 1.3 : values[KG_STAGES] == 1 ? 0.6 : 0.75;
    return blend(alone + BARRIER_CYCLES + stalls / fmax(1, simd_waves),
                 KG_GPU_MEMORY_LATENCY / ahead);
}

double kg_tiled_microseconds(const kg_task *task, const int32_t values[],
                             const kg_tiled_shape *shape) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    int teams = values[KG_TEAMS];
    box_cycles cycles = {.matrix = (double)values[KG_TILE_M] * values[KG_TILE_N] *
                                   values[KG_TILE_K] / multiply_rate(arch, shape)};
    for (int side = 0; side < 2 && shape->boxes > 0; side++)
        add_operand(task, values, shape, side, &cycles);
    if (!shape->stagger && kg_tiled_crowds_channels(task, &shape->contraction))
        cycles.cache *= 1.1;
    /* With every accumulator register taken, newer compilers shuffle them in the loop. */
    if (values[KG_TILE_M] * values[KG_TILE_N] == 256 * shape->threads)
        cycles.issue += cycles.matrix / 3;
    /* Only MFMA and mma.sync run beside the vector unit. */
    bool overlaps = shape->intrinsic->form == KG_FORM_MFMA || shape->intrinsic->form == KG_FORM_MMA;
    double arithmetic =
        overlaps ? blend(cycles.matrix, cycles.issue) : cycles.matrix + 0.7 * cycles.issue;
    double busy = teams * blend(arithmetic, blend(cycles.shared, cycles.cache));
    double boxes = (double)shape->split_boxes + (double)values[KG_PREFETCH] / shape->steps;
    double ends = teams * epilogue_cycles(task, values, shape) + 100;

    kg_gpu_work work = {
        .blocks = (double)kg_ceil_div(shape->items, teams),
        .threads = teams * shape->threads,
        .registers = kg_tiled_registers(task, values, shape),
        .shared_bytes = teams * shape->team_bytes,
        .memory_bytes = memory_bytes(task, values, shape),
        .busy_cycles = boxes * busy + ends,
        .latency_cycles = boxes * box_latency(task, values, shape, &cycles, busy) + ends +
                          prologue_cycles(values, shape),
    };
    double total = kg_gpu_microseconds(&task->target, &work);
    for (const kg_tiled_operand *operand = shape->operands; operand < shape->operands + 2;
         operand++) {
        /* Narrow loads also fill the queues sooner, with fewer bytes in flight. */
        total *= operand->vector * operand->size < 16 ? 1.03 : 1;
        if (operand->repack_axis >= 0)
            total += kg_gpu_streaming_microseconds(task, 2.5 * (double)operand->repack_bytes, 2);
    }
    if (shape->splits > 1)
        total += kg_gpu_streaming_microseconds(
            task, (double)(shape->splits * shape->results) * 4,
            1 + (double)shape->splits / kg_tiled_reduce_ways(task, values, shape) / 8);
    return total;
}
