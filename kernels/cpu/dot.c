/* Dot products along k, for a few rows against an operand that is contiguous in k. */
#include "core/util.h"
#include "kernels/cpu/emit.h"
#include "kernels/cpu/tiled.h"

#include <math.h>
#include <string.h>

extern const char kg_template_cpu_dot[];

enum { SWAP, ROWS, COLUMNS, PREFETCH, PARTS, SPLIT_M, SPLIT_N, SPLIT_K, PARAMETERS };
enum { MAX_SIDE = 8, FEW_ROWS = 32 };

static const kg_parameter parameters[PARAMETERS] = {
    [SWAP] = {"swap", 0, 1, 0},
    [ROWS] = {"rows", 1, MAX_SIDE, 1},
    [COLUMNS] = {"columns", 1, MAX_SIDE, 4},
    [PREFETCH] = {"prefetch", 0, 1 << 16, 0},
    [PARTS] = {"parts", 1, KG_MAX_THREADS, 1},
    [SPLIT_M] = {"split_m", 1, KG_MAX_THREADS, 1},
    [SPLIT_N] = {"split_n", 1, KG_MAX_THREADS, 1},
    [SPLIT_K] = {"split_k", 1, KG_MAX_THREADS, 1},
};

static kg_product product_of(const kg_task *task) {
    kg_dtype dtype = task->problem.tensors[KG_A].dtype;
    return dtype == KG_I8 ? KG_INT_PAIRS : dtype == KG_BF16 ? KG_BF16_PAIRS : KG_FLOATS;
}

/* Whether each word is taken apart into two floats. */
static bool splits_words(const kg_task *task) {
    return product_of(task) == KG_BF16_PAIRS && !kg_cpu_isa_of(&task->target)->bf16_dot;
}

/* The values of k in one vector. */
static int64_t reach_of(const kg_task *task) {
    return kg_cpu_isa_of(&task->target)->lanes * kg_product_group(product_of(task));
}

static bool is_contiguous(const kg_side *side) {
    return !side->has_bounds && side->k.axes == 1 && side->k.step == 1;
}

static bool applies(const kg_task *task) {
    if (task->target.backend != KG_CPU || task->contraction_count != 1)
        return false;
    kg_shape shape = kg_shape_of(task->contractions, false);
    return is_contiguous(&shape.a) && is_contiguous(&shape.b) && shape.k >= reach_of(task) &&
           kg_min(shape.m, shape.n) <= FEW_ROWS;
}

static kg_split split_of(const kg_task *task, const kg_shape *shape, const int32_t values[]) {
    return kg_split_of(shape, &values[PARTS],
                       (int64_t[]){1, values[ROWS], values[COLUMNS], reach_of(task)});
}

static bool fits(const kg_task *task, const int32_t values[]) {
    const kg_cpu_isa *isa = kg_cpu_isa_of(&task->target);
    kg_shape shape = kg_shape_of(task->contractions, values[SWAP]);
    kg_split split = split_of(task, &shape, values);
    int operands = (values[ROWS] > 1 ? values[COLUMNS] : 1) + 1;
    int spare = splits_words(task) ? operands + 1 : product_of(task) == KG_INT_PAIRS;
    return values[ROWS] * values[COLUMNS] + operands + spare <= isa->registers &&
           values[COLUMNS] <= isa->lanes && values[PARTS] <= kg_max(task->target.units, 1) &&
           kg_partial_bytes(&shape, &split) <= KG_MAX_SCRATCH_BYTES;
}

static double step_cycles(const kg_task *task, double rows, double columns) {
    kg_dtype dtype = task->problem.tensors[KG_A].dtype;
    double passes = splits_words(task) ? 2 : 1;
    double converts = kg_dtype_is_fp8(dtype) ? 4 : dtype != KG_F32 ? 0.4 : 0;
    double products = passes * rows * columns / 2 + converts * (rows + columns);
    return fmax(fmax(products, (rows + columns) / 2), 4 * passes) + 0.05 * (rows + columns);
}

static double estimate(const kg_task *task, const int32_t values[]) {
    kg_shape shape = kg_shape_of(task->contractions, values[SWAP]);
    kg_split split = split_of(task, &shape, values);
    int lanes = kg_cpu_isa_of(&task->target)->lanes;
    double m = (double)split.share[KG_M], n = (double)split.share[KG_N];
    double k = (double)split.share[KG_K], size = kg_dtype_size(shape.a.dtype);
    double tiles = m / values[ROWS] * n / values[COLUMNS];
    double results = m * ceil(n / (lanes - lanes % values[COLUMNS]));
    double compute =
        tiles *
            (k / (double)reach_of(task) * step_cycles(task, values[ROWS], values[COLUMNS]) + 30) +
        results * (2 * lanes + 10 + kg_finish_cycles(task, &shape, lanes));

    double fresh = kg_cpu_memory_cycles(&task->target, (m + n) * k * size, kg_footprint(&shape));
    double again = kg_cpu_memory_cycles(&task->target, tiles * values[ROWS] * k * size,
                                        (m + values[COLUMNS]) * k * size);
    /* b waits for memory only while the first rows go by. */
    double first_pass = compute * values[ROWS] / m;
    double memory = fresh * (values[PREFETCH] ? 1 : 1.02) * (1 + 0.2 / values[COLUMNS]);
    double cycles = fmax(first_pass, memory) + 0.15 * fmin(first_pass, memory) + compute -
                    first_pass + 0.3 * again;
    cycles = cycles * (double)kg_ceil_div(split.jobs, split.parts) +
             kg_split_cycles(task, &shape, &split);
    return kg_cpu_cycles_to_us(&task->target, cycles);
}

static void propose_tile(const kg_task *task, const kg_shape *shape, int32_t rows, int32_t columns,
                         kg_proposals *proposals) {
    int32_t splits[KG_MAX_SPLITS][KG_INDICES];
    for (int i = kg_list_splits(task, shape, rows, columns, splits); i-- > 0;) {
        int32_t values[KG_MAX_PARAMETERS] = {shape->swap, rows, columns};
        memcpy(&values[PARTS], splits[i], sizeof splits[i]);
        kg_choices distances = task->generic ? KG_CHOICES(512) : KG_CHOICES(0, 256, 1024);
        for (int j = 0; j < distances.count; j++) {
            values[PREFETCH] = distances.values[j];
            kg_propose(proposals, values);
        }
    }
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    kg_shape shape = kg_shape_of(task->contractions, false);
    if (shape.m > shape.n)
        shape = kg_shape_of(task->contractions, true);
    if (task->generic) {
        bool is_wide = shape.m == 1 || kg_cpu_isa_of(&task->target)->registers >= 32;
        propose_tile(task, &shape, shape.m == 1 ? 1 : 4, is_wide ? 4 : 2, proposals);
        return;
    }
    kg_choices rows = {0};
    for (int64_t most = 2; most <= MAX_SIDE; most++)
        kg_choices_add(&rows, kg_ceil_div(shape.m, kg_ceil_div(shape.m, most)));
    for (int i = 0; i < rows.count; i++)
        for (int32_t columns = 1; columns <= kg_min(shape.n, MAX_SIDE); columns += 1 + columns / 4)
            propose_tile(task, &shape, rows.values[i], columns, proposals);
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    kg_shape shape = kg_shape_of(task->contractions, values[SWAP]);
    kg_split split = split_of(task, &shape, values);
    int lanes = kg_cpu_isa_of(&task->target)->lanes;
    kg_emit_layers(source, task, lanes, product_of(task));
    kg_scopes scopes;
    scopes.left = kg_emit_in_place(source, &shape, &shape.a, false);
    scopes.right = kg_emit_in_place(source, &shape, &shape.b, false);
    scopes.result = kg_emit_result(source, &shape, &split, lanes);

    int scope = kg_emit_begin_jobs(source, &shape, &split, scopes);
    kg_source_define(source, values[ROWS], "ROWS");
    kg_source_define(source, values[COLUMNS], "COLUMNS");
    kg_source_define(source, values[PREFETCH], "PREFETCH");
    kg_source_append(source, kg_template_cpu_dot);
    kg_emit_end_jobs(source, &split, scopes, scope);
}

const kg_solver kg_cpu_dot_solver = {"cpu_dot", parameters, PARAMETERS, applies,
                                     propose,   fits,       estimate,   generate};
