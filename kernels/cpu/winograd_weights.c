/* Backward weights by Winograd's method. */
#include "core/util.h"
#include "kernels/cpu/tiled.h"
#include "kernels/cpu/winograd.h"

#include <math.h>
#include <string.h>

extern const char kg_template_cpu_winograd_weights[];

/* PARTS to SPLIT_K are in the order that kg_split_of takes. */
enum { ROWS, VECTORS, BLOCK_M, BLOCK_N, BLOCK_K, PARTS, SPLIT_M, SPLIT_N, SPLIT_K, PARAMETERS };

static const kg_parameter parameters[PARAMETERS] = {
    [ROWS] = {"rows", 1, KG_MAX_ROWS, 6},          [VECTORS] = {"vectors", 1, 8, 2},
    [BLOCK_M] = {"block_m", 1, 1 << 12, 96},       [BLOCK_N] = {"block_n", 1, 1 << 12, 64},
    [BLOCK_K] = {"block_k", 1, 1 << 12, 48},       [PARTS] = {"parts", 1, KG_MAX_THREADS, 1},
    [SPLIT_M] = {"split_m", 1, KG_MAX_THREADS, 1}, [SPLIT_N] = {"split_n", 1, KG_MAX_THREADS, 1},
    [SPLIT_K] = {"split_k", 1, KG_MAX_THREADS, 1},
};

typedef struct {
    kg_patches patches;
    kg_shape result;   /* m is the filters and their taps */
    kg_shape products; /* at each point: m is filters, n channels and k patches */
    kg_split split;
    int lanes;
    int64_t columns, block_m, block_n, block_k;
    /* In words. */
    int64_t input_pitch, input_point, gradient_pitch, gradient_point, sums_point, scratch_words;
} design;

static void design_of(const kg_task *task, const int32_t values[], design *d) {
    const kg_patches *p = &d->patches;
    kg_patches_of(&task->problem, &d->patches);
    d->lanes = kg_cpu_isa_of(&task->target)->lanes;
    d->columns = (int64_t)values[VECTORS] * d->lanes;
    d->products = d->result = kg_shape_of(&p->filter, false);
    d->products.m = p->filters;
    d->products.k = p->patches;
    d->split =
        kg_split_of(&d->products, &values[PARTS], (int64_t[]){1, values[ROWS], d->columns, 1});
    d->block_m = kg_even_block(d->split.share[KG_M], values[BLOCK_M], values[ROWS]);
    d->block_n = kg_even_block(d->split.share[KG_N], values[BLOCK_N], d->columns);
    /* Whole rows of patches are staged at the least cost. */
    int64_t unit = p->patch_columns <= values[BLOCK_K] ? p->patch_columns : 1;
    d->block_k = kg_even_block(d->split.share[KG_K], values[BLOCK_K], unit);
    d->input_pitch = kg_odd_lines(d->block_n);
    d->input_point = kg_odd_lines(d->block_k * d->input_pitch);
    d->gradient_pitch = kg_odd_lines(d->block_m);
    d->gradient_point = kg_odd_lines(d->block_k * d->gradient_pitch);
    d->sums_point = kg_odd_lines(d->block_m * d->block_n);
    d->scratch_words = p->points * (d->input_point + d->sums_point) + p->sums * d->gradient_point;
}

/* Along one axis, how many pixels of the input the tap with the fewest meets. */
static int64_t fewest_met(const kg_problem *problem, int axis) {
    const kg_tensor *tensors = problem->tensors;
    int64_t stride = problem->conv.stride[axis], outputs = tensors[KG_B].shape[2 + axis];
    int64_t fewest = outputs;
    for (int64_t tap = 0; tap < tensors[KG_OUT].shape[2 + axis]; tap++) {
        int64_t start = problem->conv.pad_before[axis] - tap;
        int64_t first = kg_ceil_div(kg_max(start, 0), stride);
        int64_t end = kg_ceil_div(kg_max(start + tensors[KG_A].shape[2 + axis], 0), stride);
        fewest = kg_min(fewest, kg_max(kg_min(end, outputs) - first, 0));
    }
    return fewest;
}

/* A tap's sum carries its neighbours' rounding errors, which would swamp one of few products. */
static bool applies(const kg_task *task) {
    enum { FEWEST_PRODUCTS = 16 };
    const kg_problem *problem = &task->problem;
    if (!kg_has_patches(task) || problem->conv.direction != KG_BACKWARD_WEIGHTS)
        return false;
    return problem->tensors[KG_A].shape[0] * fewest_met(problem, 0) * fewest_met(problem, 1) >=
           FEWEST_PRODUCTS;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    design d;
    design_of(task, values, &d);
    return kg_cpu_tiled_registers(KG_FLOATS, values[ROWS], values[VECTORS]) <=
               kg_cpu_isa_of(&task->target)->registers &&
           values[PARTS] <= kg_max(task->target.units, 1) &&
           4 * d.scratch_words <= KG_MAX_SCRATCH_BYTES &&
           kg_partial_bytes(&d.result, &d.split) <= KG_MAX_SCRATCH_BYTES;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    design d;
    design_of(task, values, &d);
    const kg_problem *problem = &task->problem;
    double m = (double)d.split.share[KG_M], n = (double)d.split.share[KG_N];
    double k = (double)d.split.share[KG_K];

    double cycles = kg_point_products_cycles(&d.patches, &d.split, values[ROWS], values[VECTORS],
                                             d.lanes, d.block_k);
    /* Each operand is transformed once for each block of the other. */
    cycles +=
        ceil(m / (double)d.block_m) * k * n / d.lanes * kg_input_points_cycles(problem, &d.patches);
    cycles += ceil(n / (double)d.block_n) * k * m / d.lanes *
              (kg_has_lanes_in_line(problem, KG_B) ? 40 : 60);
    double held = 4.0 * (double)d.scratch_words / (double)kg_cpu_cache_bytes(&task->target, 2);
    cycles *= 1 + 0.04 * fmin(fmax(held - 0.7, 0), 2);
    cycles += m * n / d.lanes *
              (2.5 * (double)d.patches.points +
               (double)d.patches.taps * kg_finish_cycles(task, &d.result, d.lanes));
    cycles *= (double)kg_ceil_div(d.split.jobs, d.split.parts);
    return kg_cpu_cycles_to_us(&task->target, cycles + kg_split_cycles(task, &d.result, &d.split));
}

/* Proposes the evened-out blocks, so that equal kernels have equal values. */
static void propose_blocks(const kg_task *task, int32_t values[], kg_proposals *proposals) {
    for (int32_t side = 64; side <= 256; side *= 2)
        for (int32_t breadth = side / 2; breadth <= side; breadth *= 2)
            for (int32_t depth = 32; depth <= 128; depth *= 2) {
                design d;
                values[BLOCK_M] = side;
                values[BLOCK_N] = breadth;
                values[BLOCK_K] = depth;
                design_of(task, values, &d);
                values[BLOCK_M] = (int32_t)d.block_m;
                values[BLOCK_N] = (int32_t)d.block_n;
                values[BLOCK_K] = (int32_t)d.block_k;
                kg_propose(proposals, values);
            }
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    const kg_cpu_isa *isa = kg_cpu_isa_of(&task->target);
    int32_t values[KG_MAX_PARAMETERS] = {1, 1, 1, 1, 1, 1, 1, 1, 1},
            splits[KG_MAX_SPLITS][KG_INDICES];
    design d;
    design_of(task, values, &d);
    for (int32_t vectors = 1; vectors <= kg_min(kg_ceil_div(d.products.n, d.lanes), 4); vectors++) {
        int32_t most = (int32_t)kg_min((isa->registers - vectors - 1) / vectors, KG_MAX_ROWS);
        /* Filters come in multiples of 8 or 16, which a lower tile may divide. */
        kg_choices rows = KG_CHOICES(most);
        kg_choices_add(&rows, most < 8 ? 4 : most / 8 * 8);
        for (int i = 0; i < rows.count; i++) {
            values[ROWS] = rows.values[i];
            values[VECTORS] = vectors;
            int64_t columns = (int64_t)vectors * d.lanes;
            for (int j = kg_list_splits(task, &d.products, values[ROWS], columns, splits);
                 j-- > 0;) {
                memcpy(&values[PARTS], splits[j], sizeof splits[j]);
                propose_blocks(task, values, proposals);
            }
        }
    }
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    design d;
    design_of(task, values, &d);
    kg_emit_layers(source, task, d.lanes, KG_FLOATS);
    kg_scopes scopes;
    scopes.left = kg_emit_stager(source, &d.patches.input, KG_A, d.lanes);
    scopes.right = kg_emit_stager(source, &d.patches.output, KG_A, d.lanes);
    scopes.result = kg_emit_result(source, &d.result, &d.split, d.lanes);

    int scope = kg_emit_begin_jobs(source, &d.products, &d.split, scopes);
    kg_source_define(source, values[ROWS], "ROWS");
    kg_source_define(source, values[VECTORS], "VECTORS");
    kg_source_size(source, d.block_m, "BLOCK_M");
    kg_source_size(source, d.block_n, "BLOCK_N");
    kg_source_size(source, d.block_k, "BLOCK_K");
    kg_source_size(source, d.input_pitch, "INPUT_PITCH");
    kg_source_size(source, d.input_point, "INPUT_POINT");
    kg_source_size(source, d.gradient_pitch, "GRADIENT_PITCH");
    kg_source_size(source, d.gradient_point, "GRADIENT_POINT");
    kg_source_size(source, d.sums_point, "SUMS_POINT");
    kg_source_size(source, d.scratch_words, "SCRATCH_WORDS");
    kg_source_size(source, kg_source_workspace(source, 4 * d.split.parts * d.scratch_words),
                   "SCRATCH");
    kg_emit_points(source, &d.patches);
    kg_source_append(source, kg_template_cpu_winograd_weights);
    kg_emit_end_jobs(source, &d.split, scopes, scope);
}

const kg_solver kg_cpu_winograd_weights_solver = {
    "cpu_winograd_weights", parameters, PARAMETERS, applies, propose, fits, estimate, generate};
