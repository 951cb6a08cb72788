#include "tuner/edges.h"

#include "core/util.h"
#include "tuner/resize.h"

#include <stdlib.h>
#include <string.h>

/* In multiplications, or elements moved. */
static const double wanted_work = 3e6, most_work = 2e9;

typedef struct {
    const kg_task *task;
    const kg_tiling *tiling;
    kg_kernel kernel;
    kg_sizes own;
    bool is_wide; /* so large that the source may be one for 64-bit offsets */
    kg_task trial;
} finder;

static double work_of(const kg_problem *problem) {
    return kg_problem_flops(problem) / 2 + kg_problem_bytes(problem);
}

static bool has_same_source(finder *f, const kg_problem *problem, kg_edge *edge) {
    kg_task_init(&f->trial, problem, &f->task->target, true);
    kg_kernel kernel;
    if (kg_generate(&f->trial, f->tiling, &kernel) != KGEN_OK)
        return false;
    bool same = kernel.source && strcmp(kernel.source, f->kernel.source) == 0 &&
                strcmp(kernel.options, f->kernel.options) == 0;
    if (same)
        *edge = (kg_edge){*problem, kernel.plan};
    kg_kernel_free(&kernel);
    return same;
}

/* Where offsets must stay wide, each tensor takes its turn at having a huge stride. */
static bool try_sizes(finder *f, const kg_sizes *sizes, int turn, kg_edge *edge) {
    for (int attempt = 0; attempt < (f->is_wide ? 4 : 1); attempt++) {
        kg_operand stretched = attempt == 0 ? KG_OPERANDS : (attempt + turn) % 3;
        kg_problem problem;
        if (kg_resize(&f->task->problem, sizes, stretched, &problem) == KGEN_OK &&
            has_same_source(f, &problem, edge))
            return true;
    }
    return false;
}

/* Brings one size to `wanted` or a little above. Where the source changes, it tries keeping more
 * and more of the size's divisibility, and then larger sizes. */
static bool move_size(finder *f, kg_sizes *sizes, int which, int64_t wanted, int turn,
                      kg_edge *edge) {
    static const int64_t periods[] = {1, 2, 4, 8, 16, 64, 256};
    int64_t own = f->own.values[which];
    kg_sizes trial = *sizes;
    do {
        for (int i = 0; i < KG_COUNT(periods); i++) {
            int64_t size = wanted + ((own - wanted) % periods[i] + periods[i]) % periods[i];
            if (size == trial.values[which] && size != own)
                continue;
            trial.values[which] = size;
            if (try_sizes(f, &trial, turn, edge)) {
                *sizes = trial;
                return true;
            }
        }
        wanted = 4 * wanted + 1;
    } while (wanted < own);
    return false;
}

/* Over two of the largest block, whichever parameter that is. */
static int64_t long_size(const kg_tiling *tiling) {
    int64_t largest = 64;
    for (int i = 0; i < kg_tiling_parameter_count(tiling); i++)
        largest = kg_max(largest, tiling->values[i]);
    return (2 * kg_min(largest, 1024) + 37) | 1;
}

/* Makes the size `longest` long, and those after it as large as little work allows. Sizes of 0 and
 * 1 stay, as the source has no axis for them. */
static kg_sizes wanted_sizes(const finder *f, int longest) {
    static const int64_t middling[] = {67, 37, 19, 11, 5};
    kg_sizes wanted = f->own;
    double work = work_of(&f->task->problem);
    for (int i = 0; i < wanted.count; i++)
        if (wanted.values[i] > 1) {
            wanted.values[i] = i == longest ? long_size(f->tiling) : 3;
            work *= (double)wanted.values[i] / (double)f->own.values[i];
        }
    for (int step = 1, next = 0; longest >= 0 && step < wanted.count; step++) {
        int64_t *size = &wanted.values[(longest + wanted.count - step) % wanted.count];
        while (next < KG_COUNT(middling) && work * (double)middling[next] / 3 > wanted_work)
            next++;
        if (*size > 1 && next < KG_COUNT(middling)) {
            *size = middling[next++];
            work *= (double)*size / 3;
        }
    }
    return wanted;
}

static bool find_edge(finder *f, int longest, kg_edge *edge) {
    kg_sizes wanted = wanted_sizes(f, longest), sizes = f->own;
    bool found = try_sizes(f, &wanted, longest + 1, edge);
    for (int i = 0, whole = found; !whole && i < sizes.count; i++)
        if (sizes.values[i] > 1)
            found |= move_size(f, &sizes, i, wanted.values[i], longest + 1, edge);
    return found && work_of(&edge->problem) <= most_work;
}

int kg_find_edges(const kg_task *task, const kg_tiling *tiling, kg_edge edges[KG_MAX_EDGES]) {
    finder *f = malloc(sizeof *f);
    if (!f)
        return 0;
    *f = (finder){.task = task, .tiling = tiling, .own = kg_sizes_of(&task->problem)};
    int count = 0;
    if (kg_generate(task, tiling, &f->kernel) == KGEN_OK && f->kernel.source) {
        for (int operand = 0; operand < KG_OPERANDS; operand++)
            f->is_wide |= kg_tensor_bytes(&task->problem.tensors[operand]) >= 1 << 30;
        for (int longest = -1; longest < f->own.count; longest++)
            if (longest < 0 || f->own.values[longest] > 1)
                count += find_edge(f, longest, &edges[count]);
        if (work_of(&task->problem) <= (count ? 4 * wanted_work : most_work))
            edges[count++] = (kg_edge){task->problem, f->kernel.plan};
    }
    kg_kernel_free(&f->kernel);
    free(f);
    return count;
}
