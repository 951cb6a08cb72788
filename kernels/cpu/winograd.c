/* Forward convolution and backward data by Winograd's method, which for a 3x3 filter takes 16
 * products where a sum takes 36. */
#include "kernels/cpu/winograd.h"

#include "core/util.h"
#include "kernels/cpu/tiled.h"

#include <math.h>
#include <string.h>

extern const char kg_template_cpu_winograd[], kg_template_cpu_winograd_transforms[];

enum { ROWS, VECTORS, BLOCK_M, BLOCK_K, SHARE_FILTER, PARTS, SPLIT_M, SPLIT_N, PARAMETERS };

static const kg_parameter parameters[PARAMETERS] = {
    [ROWS] = {"rows", 1, KG_MAX_ROWS, 6},          [VECTORS] = {"vectors", 1, 8, 2},
    [BLOCK_M] = {"block_m", 1, 1 << 16, 48},       [BLOCK_K] = {"block_k", 1, 1 << 12, 64},
    [SHARE_FILTER] = {"share_filter", 0, 1, 0},    [PARTS] = {"parts", 1, KG_MAX_THREADS, 1},
    [SPLIT_M] = {"split_m", 1, KG_MAX_THREADS, 1}, [SPLIT_N] = {"split_n", 1, KG_MAX_THREADS, 1},
};

/* The products at each point are a matrix product: m is patches, n filters and k channels. */
typedef struct {
    kg_patches patches;
    kg_shape products;
    kg_split split;
    int lanes;
    int64_t columns, block_m, block_k;
    /* In words. */
    int64_t input_pitch, input_point, filter_point, sums_point;
    int64_t filter_words, scratch_words;
} design;

static void design_of(const kg_task *task, const int32_t values[], design *d) {
    const kg_patches *p = &d->patches;
    kg_patches_of(&task->problem, &d->patches);
    d->lanes = kg_cpu_isa_of(&task->target)->lanes;
    d->columns = (int64_t)values[VECTORS] * d->lanes;
    d->products = kg_shape_of(&p->output, false);
    d->products.m = p->patches;
    d->products.k = p->channels;
    d->split =
        kg_split_of(&d->products, (int32_t[]){values[PARTS], values[SPLIT_M], values[SPLIT_N], 1},
                    (int64_t[]){1, values[ROWS], d->columns, 1});
    d->block_m = kg_even_block(d->split.share[KG_M], values[BLOCK_M], values[ROWS]);
    d->block_k = kg_even_block(p->channels, values[BLOCK_K], d->lanes);
    d->input_pitch = kg_odd_lines(p->channels);
    d->input_point = kg_odd_lines(d->block_m * d->input_pitch);
    d->filter_point = kg_odd_lines(d->block_k * d->columns);
    d->sums_point = kg_odd_lines(d->block_m * d->columns);
    d->filter_words = p->points * d->filter_point;
    if (values[SHARE_FILTER])
        d->filter_words *=
            p->groups * kg_ceil_div(p->filters, d->columns) * kg_ceil_div(p->channels, d->block_k);
    d->scratch_words = p->points * (d->input_point + d->filter_point) + p->sums * d->sums_point;
}

static bool applies(const kg_task *task) {
    return kg_has_patches(task) && task->problem.conv.direction != KG_BACKWARD_WEIGHTS;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    design d;
    design_of(task, values, &d);
    return kg_cpu_tiled_registers(KG_FLOATS, values[ROWS], values[VECTORS]) <=
               kg_cpu_isa_of(&task->target)->registers &&
           values[PARTS] <= kg_max(task->target.units, 1) &&
           4 * kg_max(d.scratch_words, d.filter_words) <= KG_MAX_SCRATCH_BYTES;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    design d;
    design_of(task, values, &d);
    const kg_target *target = &task->target;
    double m = (double)d.split.share[KG_M], n = (double)d.split.share[KG_N];
    double k = (double)d.products.k;
    double blocks = ceil(m / (double)d.block_m), second = (double)kg_cpu_cache_bytes(target, 2);

    double points = (double)d.patches.points;
    double cycles = kg_point_products_cycles(&d.patches, &d.split, values[ROWS], values[VECTORS],
                                             d.lanes, d.block_k);
    cycles += m * k / d.lanes * kg_input_points_cycles(&task->problem, &d.patches);
    cycles += m * n / d.lanes * (kg_has_lanes_in_line(&task->problem, KG_OUT) ? 40 : 60);
    /* What a block holds comes from the last cache where it overflows the second. */
    double held = 4 * (double)d.scratch_words;
    cycles *= 1 + 0.15 * fmin(fmax(held / second - 0.7, 0), 1);

    double transform = 4.2 * (double)d.patches.taps + 2 * points;
    double filter = n * k / d.lanes * transform, bytes = 4.0 * (double)d.filter_words;
    if (values[SHARE_FILTER])
        cycles += 0.3 * kg_cpu_memory_cycles(target, blocks * 4 * points * n * k, bytes + held);
    else
        cycles += blocks * filter;
    cycles *= (double)kg_ceil_div(d.split.jobs, d.split.parts);
    if (values[SHARE_FILTER])
        cycles +=
            kg_cpu_launch_cycles(d.split.parts) + (bytes / 4 / points / d.lanes * transform +
                                                   kg_cpu_memory_cycles(target, bytes, bytes)) /
                                                      (double)d.split.parts;
    return kg_cpu_cycles_to_us(target, cycles + kg_cpu_launch_cycles(d.split.parts));
}

static void propose_blocks(const kg_task *task, int32_t values[], kg_proposals *proposals) {
    for (int32_t patches = 16; patches <= 128; patches *= 2)
        for (int32_t depth = 32; depth <= 128; depth *= 2) {
            design d;
            values[BLOCK_M] = patches * 3 / 2;
            values[BLOCK_K] = depth;
            design_of(task, values, &d);
            values[BLOCK_M] = (int32_t)d.block_m;
            values[BLOCK_K] = (int32_t)d.block_k;
            for (values[SHARE_FILTER] = d.block_m < d.products.m; values[SHARE_FILTER] >= 0;
                 values[SHARE_FILTER]--)
                kg_propose(proposals, values);
            values[SHARE_FILTER] = 0;
        }
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    const kg_cpu_isa *isa = kg_cpu_isa_of(&task->target);
    int32_t values[KG_MAX_PARAMETERS] = {1, 1, 1, 1, 0, 1, 1, 1}, splits[KG_MAX_SPLITS][KG_INDICES];
    design d;
    design_of(task, values, &d);
    for (int32_t vectors = 1; vectors <= kg_min(kg_ceil_div(d.products.n, d.lanes), 4); vectors++) {
        /* A generic kernel needs a register for each row's address. */
        int32_t most = (int32_t)kg_min((isa->registers - vectors - 1) / vectors,
                                       task->generic ? 8 : KG_MAX_ROWS);
        for (int32_t rows = most; rows >= most / 2; rows--) {
            if (task->generic && (rows < most || (vectors % 2 && d.products.n > d.lanes)))
                continue;
            /* A lower tile is for fewer padded patches. */
            int64_t padded = kg_round_up(d.products.m, rows);
            if (rows < most && 50 * padded > 49 * kg_round_up(d.products.m, most))
                continue;
            values[ROWS] = rows;
            values[VECTORS] = vectors;
            for (int i =
                     kg_list_splits(task, &d.products, rows, (int64_t)vectors * d.lanes, splits);
                 i-- > 0;) {
                memcpy(&values[PARTS], splits[i], 3 * sizeof *values);
                if (splits[i][KG_K] == 1)
                    propose_blocks(task, values, proposals);
            }
        }
    }
}

static void define_blocks(kg_source *source, const design *d, const int32_t values[]) {
    kg_source_define(source, values[ROWS], "ROWS");
    kg_source_define(source, values[VECTORS], "VECTORS");
    kg_source_define(source, values[SHARE_FILTER], "SHARE_FILTER");
    kg_source_size(source, d->block_m, "BLOCK_M");
    kg_source_size(source, d->block_k, "BLOCK_K");
    kg_source_size(source, d->input_pitch, "INPUT_PITCH");
    kg_source_size(source, d->input_point, "INPUT_POINT");
    kg_source_size(source, d->filter_point, "FILTER_POINT");
    kg_source_size(source, d->sums_point, "SUMS_POINT");
    kg_source_size(source, d->scratch_words, "SCRATCH_WORDS");
    kg_source_size(source, kg_source_workspace(source, 4 * d->split.parts * d->scratch_words),
                   "SCRATCH");
    kg_source_size(source,
                   kg_source_workspace(source, values[SHARE_FILTER] ? 4 * d->filter_words : 0),
                   "SHARED_FILTER");
}

/* Rows of separate channels, from beyond the second cache. */
static bool fetches_input(const kg_task *task) {
    const kg_tensor *input = &task->problem.tensors[KG_A];
    return !task->generic && input->strides[3] == 1 && input->strides[1] > 1 &&
           kg_tensor_bytes(input) > 4 * kg_cpu_cache_bytes(&task->target, 2);
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    design d;
    design_of(task, values, &d);
    kg_shape result = kg_shape_of(&d.patches.output, !kg_has_lanes_in_line(&task->problem, KG_OUT));
    kg_emit_layers(source, task, d.lanes, KG_FLOATS);
    kg_scopes scopes;
    scopes.left = kg_emit_stager(source, &d.patches.input, KG_A, d.lanes);
    scopes.right = kg_emit_stager(source, &d.patches.filter, KG_B, d.lanes);
    scopes.result = kg_emit_result(source, &result, &d.split, d.lanes);

    int scope = kg_emit_begin_jobs(source, &d.products, &d.split, scopes);
    kg_source_define(source, result.swap, "PIXELS_IN_LINE");
    kg_source_define(source, d.patches.turned, "TURNED");
    kg_source_define(source, d.patches.taps_outermost, "TAPS_OUTERMOST");
    kg_source_define(source, fetches_input(task), "FETCH_INPUT");
    kg_source_size(source, d.patches.groups, "GROUPS");
    define_blocks(source, &d, values);
    kg_emit_points(source, &d.patches);
    kg_source_append(source, kg_template_cpu_winograd_transforms);
    kg_source_append(source, kg_template_cpu_winograd);
    if (values[SHARE_FILTER])
        kg_source_launch(source, "kgen_filter")->grid[0] = d.split.parts;
    kg_emit_end_jobs(source, &d.split, scopes, scope);
}

const kg_solver kg_cpu_winograd_solver = {"cpu_winograd", parameters, PARAMETERS, applies,
                                          propose,        fits,       estimate,   generate};
