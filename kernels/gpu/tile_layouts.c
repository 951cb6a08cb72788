#include "kernels/gpu/tile_layouts.h"

#include "core/util.h"

static kg_layout rest_of(kg_layout layout, int first) {
    return kg_layout_slice(layout, first, layout.bits);
}

/* Removes and returns the first inputs. */
static kg_layout take(kg_layout *layout, int bits) {
    kg_layout taken = kg_layout_slice(*layout, 0, bits);
    *layout = rest_of(*layout, taken.bits);
    return taken;
}

static void append(kg_layout *layout, kg_layout more) {
    *layout = kg_layout_join(*layout, more);
}

/* Where the bits of an instruction, a wave and a repeat go among the rows of one side. */
typedef struct {
    kg_layout instruction, waves, repeats;
} row_bits;

static row_bits divide_rows(const int32_t values[], const kg_tiled_shape *shape, int side,
                            int first_bit) {
    const kg_intrinsic *intrinsic = shape->intrinsic;
    const kg_tiled_operand *operand = &shape->operands[side];
    kg_layout free = kg_layout_run(first_bit, kg_log2(operand->rows));
    row_bits bits = {.instruction = take(&free, side == 1 && intrinsic->form == KG_FORM_MMA)};
    bits.repeats = take(&free, kg_log2(operand->low_repeats));
    append(&bits.instruction,
           take(&free, kg_log2(side ? intrinsic->n : intrinsic->m) - bits.instruction.bits));
    /* A wave's number is its place along m, and then along n. */
    bits.waves = (kg_layout){.bits = side ? kg_log2(values[KG_WAVES_M]) : 0};
    append(&bits.waves, take(&free, kg_log2(values[KG_WAVES_M + side])));
    bits.waves.bits = kg_log2(values[KG_WAVES_M] * values[KG_WAVES_N]);
    append(&bits.repeats, free);
    return bits;
}

/* Puts an instruction's matrix into a tile. */
static kg_spread place(kg_spread matrix, kg_layout rows, kg_layout columns) {
    columns.bits = KG_ROW_SHIFT;
    kg_layout map = kg_layout_join(columns, rows);
    return (kg_spread){kg_layout_compose(map, matrix.registers),
                       kg_layout_compose(map, matrix.threads)};
}

/* A step's registers, then the steps. A sum may take k in any order, so unless the reads fix it,
 * the k that a lane holds come first, and are one vector. */
static kg_spread fragment_of(const int32_t values[], const kg_tiled_shape *shape, int side) {
    kg_fragments fragments = kg_intrinsic_fragments(shape->intrinsic);
    kg_spread matrix = side ? fragments.b : fragments.a;
    int k_bits = kg_log2(values[KG_TILE_K]);
    uint32_t all = (uint32_t)shape->intrinsic->k - 1;
    uint32_t own =
        shape->intrinsic->form == KG_FORM_MMA ? all : kg_layout_mask(matrix.registers) & all;
    kg_layout free = kg_layout_run(0, k_bits);
    kg_layout targets = take(&free, __builtin_popcount(own));
    kg_layout depth = take(&free, kg_log2(shape->depth));
    append(&targets, take(&free, __builtin_popcount(all & ~own)));
    kg_layout sources = kg_layout_join(kg_layout_scatter(own), kg_layout_scatter(all & ~own));

    row_bits rows = divide_rows(values, shape, side, k_bits);
    kg_spread fragment =
        place(matrix, rows.instruction, kg_layout_compose(targets, kg_layout_invert(sources)));
    append(&fragment.threads, rows.waves);
    append(&fragment.registers, kg_layout_join(kg_layout_join(depth, rows.repeats), free));
    return fragment;
}

/* Plain vector accesses, of the first `bits` register bits taken in the order of `plain`. */
static kg_access vector_access(const kg_target *target, kg_spread spread, int bits, kg_layout plain,
                               int most_bits, int size, bool is_read) {
    kg_layout offsets =
        kg_layout_compose(kg_layout_invert(plain), kg_layout_slice(spread.registers, 0, bits));
    kg_access access = {.order = kg_layout_sorting(offsets)};
    access.vector_bits =
        (int)kg_min(most_bits, kg_layout_vector_bits(kg_layout_compose(offsets, access.order)));
    kg_layout ordered = kg_layout_compose(spread.registers, access.order);
    kg_layout vector = take(&ordered, access.vector_bits);
    access.starts =
        (kg_spread){kg_layout_join(ordered, rest_of(spread.registers, bits)), spread.threads};
    access.transaction = kg_gpu_transaction(target, vector, spread.threads, size, is_read);
    return access;
}

/* Reads in which a lane addresses one row of a small matrix, and receives other elements. */
static kg_access matrix_access(const kg_target *target, kg_spread fragment, int bits,
                               const kg_tiled_operand *operand) {
    kg_layout registers = fragment.registers, lanes = fragment.threads, vector, threads;
    kg_access access = {.order = kg_layout_run(0, bits)};
    if (target->backend == KG_HIP) {
        access.vector_bits = 2;
        vector = take(&lanes, 2);
        threads = take(&lanes, 2);
        append(&threads, take(&registers, 2));
    } else {
        int word_bits = kg_log2(4 / operand->size), matrix_bits = (int)kg_min(2, bits - word_bits);
        access.vector_bits = word_bits + matrix_bits;
        kg_layout along_k = take(&registers, word_bits);
        append(&along_k, take(&lanes, 2));
        kg_layout along_rows = take(&lanes, 3);
        vector = operand->transposed_reads ? along_rows : along_k;
        threads = operand->transposed_reads ? along_k : along_rows;
        append(&threads, take(&registers, matrix_bits));
        threads.bits = 5;
    }
    access.starts = (kg_spread){registers, kg_layout_join(threads, lanes)};
    access.transaction =
        kg_gpu_transaction(target, vector, access.starts.threads, operand->size, true);
    return access;
}

/* Lanes run the way that memory does. Where shared memory runs the other way, a thread takes a
 * block to transpose, and the rest of each vector goes to lanes that write in the same cycle. */
static kg_spread fetch_of(const kg_tiled_shape *shape, int side, kg_layout along, kg_layout across,
                          int shared_vector_bits) {
    const kg_tiled_operand *operand = &shape->operands[side];
    kg_spread fetch = {.registers = take(&along, kg_log2(operand->vector))};
    kg_layout free = {0};
    if (operand->along_k != operand->shared_along_k) {
        kg_layout vector = take(&across, shared_vector_bits);
        append(&fetch.registers, take(&vector, kg_log2(operand->loads)));
        free = kg_layout_join(take(&along, 2), vector);
    }
    append(&free, kg_layout_join(along, across));
    fetch.threads = take(&free, kg_log2(shape->threads));
    append(&fetch.registers, free);
    return fetch;
}

/* Hardware groups lanes in ways that are not all documented, so neighbours are kept apart too. */
static kg_layout swizzle(kg_layout plain, int vector_bits, const kg_access *write,
                         const kg_access *read) {
    kg_transaction transactions[] = {read->transaction, write->transaction, read->transaction};
    kg_layout *touched = &transactions[2].touched;
    int vector = kg_layout_vector_bits(kg_layout_compose(kg_layout_invert(plain), *touched));
    vector = (int)kg_min(vector, kg_min(vector_bits, read->vector_bits));
    *touched = kg_layout_join(kg_layout_slice(*touched, 0, vector),
                              kg_layout_slice(read->starts.threads, 0, touched->bits - vector));
    return kg_layout_swizzle(plain, vector_bits, transactions, KG_COUNT(transactions));
}

kg_operand_layouts kg_tiled_operand_layouts(const kg_target *target, const int32_t values[],
                                            const kg_tiled_shape *shape, int side) {
    const kg_tiled_operand *operand = &shape->operands[side];
    kg_layout k = kg_layout_run(0, kg_log2(values[KG_TILE_K]));
    kg_layout rows = kg_layout_run(k.bits, kg_log2(operand->rows));
    kg_layout plain = operand->shared_along_k ? kg_layout_join(k, rows) : kg_layout_join(rows, k);
    int vector_bits =
        (int)kg_min(kg_log2(16 / operand->size), operand->shared_along_k ? k.bits : rows.bits);

    kg_operand_layouts layouts;
    kg_spread fragment = fragment_of(values, shape, side);
    int step_bits = fragment.registers.bits - kg_log2(shape->steps);
    layouts.read = operand->matrix_reads ? matrix_access(target, fragment, step_bits, operand)
                                         : vector_access(target, fragment, step_bits, plain,
                                                         vector_bits, operand->size, true);
    layouts.read_bits = step_bits - layouts.read.vector_bits;
    layouts.fetch = fetch_of(shape, side, operand->along_k ? k : rows, operand->along_k ? rows : k,
                             vector_bits);
    layouts.write = vector_access(target, layouts.fetch, layouts.fetch.registers.bits, plain,
                                  operand->copied ? kg_log2(operand->vector) : vector_bits,
                                  operand->size, false);
    layouts.shared = swizzle(plain, vector_bits, &layouts.write, &layouts.read);

    /* AMD's copies land in the order of the lanes, so there the global side is what is swizzled. */
    if (operand->copied && target->backend == KG_HIP) {
        kg_layout landing = kg_layout_invert(layouts.shared);
        layouts.fetch.registers = take(&landing, kg_log2(operand->vector));
        layouts.fetch.threads = take(&landing, kg_log2(shape->threads));
        append(&layouts.fetch.registers, landing);
    }
    return layouts;
}

static kg_spread accumulators_of(const int32_t values[], const kg_tiled_shape *shape) {
    row_bits m = divide_rows(values, shape, 0, kg_log2(values[KG_TILE_N]));
    row_bits n = divide_rows(values, shape, 1, 0);
    kg_spread sums =
        place(kg_intrinsic_fragments(shape->intrinsic).d, m.instruction, n.instruction);
    append(&sums.registers, kg_layout_join(n.repeats, m.repeats));
    for (int bit = 0; bit < m.waves.bits; bit++)
        kg_layout_push(&sums.threads, m.waves.bases[bit] | n.waves.bases[bit]);
    return sums;
}

kg_result_layouts kg_tiled_result_layouts(const kg_target *target, const int32_t values[],
                                          const kg_tiled_shape *shape) {
    kg_spread sums = accumulators_of(values, shape);
    kg_result_layouts layouts = {.order = kg_layout_sorting(sums.registers)};
    sums.registers = kg_layout_compose(sums.registers, layouts.order);
    layouts.store = sums;
    if (!values[KG_STAGED_OUT])
        return layouts;

    /* Each pass takes the rows that the top register bits choose, and deals them out in order. */
    int pass_bits = sums.registers.bits - kg_log2(shape->passes);
    kg_layout passes = rest_of(sums.registers, pass_bits);
    uint32_t all = (uint32_t)(values[KG_TILE_M] * values[KG_TILE_N]) - 1;
    kg_layout plain = kg_layout_scatter(all & ~kg_layout_mask(passes)), free = plain;
    layouts.store.registers = take(&free, kg_log2(shape->out_vector));
    layouts.store.threads = take(&free, kg_log2(shape->threads));
    append(&layouts.store.registers, kg_layout_join(free, passes));

    int vector_bits = (int)kg_min(2, kg_min(kg_log2(shape->out_vector), pass_bits));
    layouts.write = vector_access(target, sums, pass_bits, plain, vector_bits, 4, false);
    layouts.read = vector_access(target, layouts.store, pass_bits, plain, vector_bits, 4, true);
    layouts.shared = swizzle(plain, vector_bits, &layouts.write, &layouts.read);
    return layouts;
}
