#include "kernels/solver.h"

#include "core/util.h"

#include <stdlib.h>
#include <string.h>

struct kg_proposals {
    const kg_task *task;
    const kg_solver *solver;
    kg_space *space;
    size_t capacity;
    bool out_of_memory;
};

static bool make_room(kg_proposals *proposals) {
    kg_space *space = proposals->space;
    if (space->count < proposals->capacity)
        return true;
    size_t capacity = proposals->capacity ? 2 * proposals->capacity : 64;
    kg_candidate *candidates = reallocarray(space->candidates, capacity, sizeof *candidates);
    if (!candidates) {
        proposals->out_of_memory = true;
        return false;
    }
    space->candidates = candidates;
    proposals->capacity = capacity;
    return true;
}

void kg_propose(kg_proposals *proposals, const int32_t values[]) {
    const kg_solver *solver = proposals->solver;
    if (!kg_values_in_range(solver, values) || !solver->fits(proposals->task, values) ||
        !make_room(proposals))
        return;
    kg_candidate *candidate = &proposals->space->candidates[proposals->space->count++];
    *candidate = (kg_candidate){{.solver = solver}, solver->estimate(proposals->task, values)};
    memcpy(candidate->tiling.values, values, solver->parameter_count * sizeof *values);
}

void kg_choices_add(kg_choices *choices, int64_t value) {
    for (int i = 0; i < choices->count; i++)
        if (choices->values[i] == value)
            return;
    if (choices->count < KG_COUNT(choices->values) && value >= INT32_MIN && value <= INT32_MAX)
        choices->values[choices->count++] = (int32_t)value;
}

static void propose_from(kg_proposals *proposals, const kg_choices choices[], int parameter,
                         int32_t values[]) {
    if (parameter == proposals->solver->parameter_count) {
        kg_propose(proposals, values);
        return;
    }
    const kg_choices *own = &choices[parameter];
    for (int i = 0; i < kg_max(own->count, 1); i++) {
        values[parameter] =
            own->count ? own->values[i] : proposals->solver->parameters[parameter].fallback;
        propose_from(proposals, choices, parameter + 1, values);
    }
}

void kg_propose_product(kg_proposals *proposals, const kg_choices choices[]) {
    propose_from(proposals, choices, 0, (int32_t[KG_MAX_PARAMETERS]){0});
}

/* A total order, so that every process makes the same first choice. */
static int by_estimate(const void *left, const void *right) {
    const kg_candidate *a = left, *b = right;
    if (a->estimate_us != b->estimate_us)
        return a->estimate_us < b->estimate_us ? -1 : 1;
    if (a->tiling.solver != b->tiling.solver)
        return strcmp(a->tiling.solver->name, b->tiling.solver->name);
    for (int i = 0; i < a->tiling.solver->parameter_count; i++)
        if (a->tiling.values[i] != b->tiling.values[i])
            return a->tiling.values[i] < b->tiling.values[i] ? -1 : 1;
    return 0;
}

static void sort_without_repeats(kg_space *space) {
    qsort(space->candidates, space->count, sizeof *space->candidates, by_estimate);
    size_t kept = 1;
    for (size_t i = 1; i < space->count; i++)
        if (by_estimate(&space->candidates[kept - 1], &space->candidates[i]) != 0)
            space->candidates[kept++] = space->candidates[i];
    space->count = kept;
}

kgen_status kg_space_build(const kg_task *task, kg_space *space) {
    *space = (kg_space){0};
    kg_proposals proposals = {.task = task, .space = space};
    for (int position = 0; (proposals.solver = kg_solver_at(position)); position++)
        if (kg_solver_applies(proposals.solver, task))
            proposals.solver->propose(task, &proposals);
    if (proposals.out_of_memory) {
        kg_space_free(space);
        return kg_fail_memory();
    }
    if (space->count == 0)
        return kg_fail(KGEN_UNSUPPORTED, "no tiling of this %s fits %s",
                       kg_op_names[task->problem.op], task->target.arch);
    sort_without_repeats(space);
    return KGEN_OK;
}

void kg_space_free(kg_space *space) {
    free(space->candidates);
    *space = (kg_space){0};
}
