/* Transposes on a GPU that keep their innermost axis, and any too small for a tile. */
#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/prelude.h"
#include "kernels/solver.h"
#include "kernels/transpose/permutation.h"

extern const char kg_template_transpose_copy[];

enum { STEPS, THREADS, PARAMETERS };

static const kg_parameter parameters[PARAMETERS] = {
    [STEPS] = {"steps", 1, 8, 4},
    [THREADS] = {"threads", 64, 1024, 256},
};

enum { VECTOR_BYTES = 16, SECTOR = 32, LINE = 128 };

typedef struct {
    kg_permutation permutation;
    int64_t vector; /* elements */
    int64_t blocks;
} design;

static design design_of(const kg_task *task, const int32_t values[]) {
    design d = {.vector = 1};
    const kg_permutation *p = &d.permutation;
    kg_permutation_of(&task->problem, 0, 0, &d.permutation);
    if (p->dense_runs) {
        int64_t bytes = kg_permutation_alignment(p, KG_A, 1 << KG_K, task->problem.align);
        bytes = kg_permutation_alignment(p, KG_OUT, 1 << KG_K, kg_min(bytes, VECTOR_BYTES));
        d.vector = kg_min(bytes / p->element, INT64_C(1) << kg_log2(p->run));
    }
    d.blocks = kg_ceil_div(p->batch * p->m * p->n * kg_ceil_div(p->run, d.vector),
                           values[STEPS] * values[THREADS]);
    return d;
}

static bool applies(const kg_task *task) {
    return task->problem.op == KG_TRANSPOSE && task->target.backend != KG_CPU;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    return kg_gpu_fold(&task->target, design_of(task, values).blocks, values[THREADS],
                       &(kg_launch){0});
}

static void propose(const kg_task *task, kg_proposals *proposals) {
    kg_choices choices[PARAMETERS] = {
        [STEPS] = task->generic ? KG_CHOICES(4) : KG_CHOICES(1, 2, 4, 8),
        [THREADS] = task->generic ? KG_CHOICES(256) : KG_CHOICES(128, 256, 512),
    };
    kg_propose_product(proposals, choices);
}

static double estimate(const kg_task *task, const int32_t values[]) {
    design d = design_of(task, values);
    const kg_permutation *p = &d.permutation;
    /* A run costs whole sectors, unless its neighbours in the input are read by the same wave. */
    int64_t piece = (p->dense_runs ? p->run : 1) * p->element;
    bool is_local = p->flat_in && p->m * p->n * piece <= 8 * (int64_t)LINE;
    double waste =
        is_local ? 1 : (double)(kg_round_up(piece, SECTOR) + SECTOR / 2.0) / (double)piece;
    double instructions = 10.0 + values[STEPS] * (10.0 + 6 * p->axes.axis_count);
    kg_gpu_work work = {
        .blocks = (double)d.blocks,
        .threads = values[THREADS],
        .registers = 16 + 6 * values[STEPS],
        .memory_bytes = kg_problem_bytes(&task->problem) * (1 + waste) / 2,
        .busy_cycles = instructions * values[THREADS] / kg_gpu_arch_of(&task->target)->vector_rate,
        .latency_cycles = KG_GPU_MEMORY_LATENCY + 4 * instructions,
    };
    return kg_gpu_microseconds(&task->target, &work);
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    design d = design_of(task, values);
    const kg_permutation *p = &d.permutation;
    kg_gpu_begin(source, &task->target,
                 kg_needs_wide_offsets(&p->axes, d.vector) ||
                     kg_gpu_grid_is_wide(d.blocks * values[STEPS] * values[THREADS]));
    kg_permutation_prelude(source, p);
    kg_source_define(source, d.vector, "VECTOR");
    kg_source_define(source, d.vector > 1 && (task->generic || p->run % d.vector), "RAGGED");
    kg_source_define(source, values[STEPS], "STEPS");
    kg_source_define(source, values[THREADS], "THREADS");
    kg_source_append(source, kg_template_transpose_copy);
    kg_gpu_fold(&task->target, d.blocks, values[THREADS], kg_source_launch(source, "kgen_copy"));
}

const kg_solver kg_gpu_copy = {"gpu_copy", parameters, PARAMETERS, applies,
                               propose,    fits,       estimate,   generate};
