#include "tuner/edges.h"

#include "core/util.h"
#include "tuner/resize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In multiplications, or elements moved. */
static const double wanted_work = 2e6, most_work = 2e9;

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
            if (i > 0 && size == trial.values[which])
                continue;
            trial.values[which] = size;
            if (try_sizes(f, &trial, turn, edge)) {
                *sizes = trial;
                return true;
            }
        }
        wanted = 2 * wanted + 1;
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

/* Sizes of 0 and 1 stay, as the source has no axis for them. One size may hold another back, so
 * each gets a second chance. */
static bool find_smallest(finder *f, kg_sizes *sizes, kg_edge *edge) {
    *sizes = f->own;
    bool found = false;
    for (int step = 0; step < 2 * sizes->count; step++) {
        int which = step % sizes->count;
        if (sizes->values[which] > (step < sizes->count ? 1 : 16))
            found |= move_size(f, sizes, which, 3, 0, edge);
    }
    return found && work_of(&edge->problem) <= most_work;
}

/* Makes one size long, and then those before it as large as little work allows. */
static bool find_long(finder *f, kg_sizes sizes, int longest, kg_edge *edge) {
    static const int64_t middling[] = {67, 37, 19, 11, 5};
    double room = 3 * wanted_work / work_of(&edge->problem) * (double)sizes.values[longest];
    int64_t length = kg_min(long_size(f->tiling), (int64_t)fmin(fmax(room, 67), 1e9) | 1);
    if (length <= sizes.values[longest] || !move_size(f, &sizes, longest, length, longest, edge))
        return false;
    for (int step = 1, next = 0; step < sizes.count; step++) {
        int which = (longest + sizes.count - step) % sizes.count;
        room = wanted_work / work_of(&edge->problem) * (double)sizes.values[which];
        while (next < KG_COUNT(middling) && (double)middling[next] > room)
            next++;
        if (next < KG_COUNT(middling) && sizes.values[which] > 1 &&
            sizes.values[which] < middling[next])
            move_size(f, &sizes, which, middling[next++], longest, edge);
    }
    return work_of(&edge->problem) <= most_work;
}

static int find_all(finder *f, kg_edge edges[]) {
    kg_sizes smallest;
    int count = find_smallest(f, &smallest, &edges[0]);
    for (int longest = 0; count > 0 && longest < smallest.count; longest++) {
        edges[count] = edges[0];
        count += smallest.values[longest] > 1 && find_long(f, smallest, longest, &edges[count]);
    }
    if (work_of(&f->task->problem) <= (count ? wanted_work : most_work))
        edges[count++] = (kg_edge){f->task->problem, f->kernel.plan};
    return count;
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
        count = find_all(f, edges);
    }
    kg_kernel_free(&f->kernel);
    free(f);
    return count;
}
