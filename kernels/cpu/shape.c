#include "kernels/cpu/shape.h"

#include "core/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool bounds_nest(const kg_view *view, int outer, int inner, int64_t extent) {
    for (int i = 0; i < view->bound_count; i++)
        if (view->bounds[i].position.steps[outer] != view->bounds[i].position.steps[inner] * extent)
            return false;
    return true;
}

static kg_walk walk_of(const kg_contraction *contraction, kg_operand operand, kg_index index) {
    const kg_view *view = &contraction->views[operand];
    kg_walk walk = {.extent = 1, .straight = 1, .longest = 1};
    int inner = -1;
    int64_t merged = 1;
    bool straight = true;
    for (int axis = contraction->axis_count; axis-- > 0;) {
        if (contraction->axes[axis].index != index)
            continue;
        bool merges = false;
        if (inner < 0) {
            walk.step = view->offset.steps[axis];
            for (int i = 0; i < view->bound_count; i++)
                walk.bounded |= view->bounds[i].position.steps[axis] != 0;
        } else {
            int64_t extent = contraction->axes[inner].extent;
            bool nests = view->offset.steps[axis] == view->offset.steps[inner] * extent;
            straight &= nests;
            merges = nests && bounds_nest(view, axis, inner, extent);
        }
        walk.axes += !merges;
        merged = (merges ? merged : 1) * contraction->axes[axis].extent;
        walk.straight *= straight ? contraction->axes[axis].extent : 1;
        walk.extent = walk.axes == 1 ? merged : walk.extent;
        walk.longest = kg_max(walk.longest, merged);
        inner = axis;
    }
    return walk;
}

static kg_side side_of(const kg_contraction *contraction, kg_operand operand) {
    const kg_view *view = &contraction->views[operand];
    return (kg_side){operand, view->dtype, view->bound_count > 0,
                     walk_of(contraction, operand, operand == KG_A ? KG_M : KG_N),
                     walk_of(contraction, operand, KG_K)};
}

kg_shape kg_shape_of(const kg_contraction *contraction, bool swap) {
    int64_t sizes[KG_INDICES] = {1, 1, 1, 1};
    for (int axis = 0; axis < contraction->axis_count; axis++)
        sizes[contraction->axes[axis].index] *= contraction->axes[axis].extent;
    return (kg_shape){.contraction = contraction,
                      .swap = swap,
                      .batch = sizes[KG_BATCH],
                      .m = sizes[swap ? KG_N : KG_M],
                      .n = sizes[swap ? KG_M : KG_N],
                      .k = sizes[KG_K],
                      .a = side_of(contraction, swap ? KG_B : KG_A),
                      .b = side_of(contraction, swap ? KG_A : KG_B),
                      .out = walk_of(contraction, KG_OUT, swap ? KG_M : KG_N)};
}

const kg_contraction *kg_main_contraction(const kg_task *task) {
    const kg_contraction *heaviest = task->contractions;
    double most = 0;
    for (int i = 0; i < task->contraction_count; i++) {
        double work = 1;
        for (int axis = 0; axis < task->contractions[i].axis_count; axis++)
            work *= (double)task->contractions[i].axes[axis].extent;
        if (work > most) {
            most = work;
            heaviest = &task->contractions[i];
        }
    }
    return heaviest;
}

double kg_footprint(const kg_shape *shape) {
    const kg_view *views = shape->contraction->views;
    const double counts[] = {
        [KG_OUT] = (double)shape->m * (double)shape->n,
        [KG_A] = (double)(shape->swap ? shape->n : shape->m) * (double)shape->k,
        [KG_B] = (double)(shape->swap ? shape->m : shape->n) * (double)shape->k};
    double bytes = 0;
    for (int view = 0; view < KG_COUNT(counts); view++)
        bytes += fmin((double)views[view].span, (double)shape->batch * counts[view]) *
                 kg_dtype_size(views[view].dtype);
    return bytes;
}

int kg_product_group(kg_product product) {
    return product == KG_BYTE_QUADS ? 4 : product >= KG_INT_PAIRS ? 2 : 1;
}

int64_t kg_odd_lines(int64_t words) {
    return kg_round_up(words, KG_LINE_BYTES / 4) | KG_LINE_BYTES / 4;
}

int64_t kg_even_block(int64_t length, int64_t wanted, int64_t unit) {
    return kg_round_up(kg_ceil_div(length, kg_ceil_div(length, kg_round_up(wanted, unit))), unit);
}

kg_split kg_split_of(const kg_shape *shape, const int32_t wanted[KG_INDICES],
                     const int64_t units[KG_INDICES]) {
    const int64_t sizes[KG_INDICES] = {shape->batch, shape->m, shape->n, shape->k};
    kg_split split = {.jobs = shape->batch};
    for (int index = KG_M; index < KG_INDICES; index++) {
        split.share[index] =
            kg_round_up(kg_ceil_div(kg_max(sizes[index], 1), wanted[index]), units[index]);
        split.pieces[index] = kg_ceil_div(sizes[index], split.share[index]);
        split.jobs *= kg_max(split.pieces[index], 1);
    }
    split.parts = kg_min(wanted[KG_BATCH], split.jobs);
    return split;
}

static int add_split(int32_t splits[][KG_INDICES], int count, int64_t parts, int64_t m, int64_t n,
                     int64_t k) {
    const int32_t split[KG_INDICES] = {(int32_t)parts, (int32_t)m, (int32_t)n, (int32_t)k};
    for (int i = 0; i < count; i++)
        if (memcmp(splits[i], split, sizeof split) == 0)
            return count;
    if (count < KG_MAX_SPLITS)
        memcpy(splits[count++], split, sizeof split);
    return count;
}

/* The divisor of `pieces` along m that leaves the squarest shares. */
static int64_t squarest(const kg_shape *shape, int64_t pieces) {
    int64_t best = 1;
    for (int64_t m = 2; m <= pieces; m++)
        if (pieces % m == 0 &&
            shape->m / m + shape->n * m / pieces < shape->m / best + shape->n * best / pieces)
            best = m;
    return best;
}

static int add_splits(const kg_shape *shape, int64_t parts, int64_t rows, int64_t columns,
                      int32_t splits[][KG_INDICES], int count) {
    enum { ENOUGH_JOBS = 8, FEW_TILES = 64, SHORTEST_SLICE = 256 };
    int64_t pieces = parts / kg_gcd(parts, shape->batch);
    if (pieces == 1 || shape->batch >= ENOUGH_JOBS * parts)
        return add_split(splits, count, parts, 1, 1, 1);

    int64_t down = kg_ceil_div(shape->m, rows), across = kg_ceil_div(shape->n, columns);
    const int64_t cuts[] = {squarest(shape, pieces), 1, pieces};
    for (int i = 0; i < KG_COUNT(cuts); i++) {
        int64_t m = kg_min(cuts[i], down), n = kg_min(pieces / m, across);
        count = add_split(splits, count, kg_min(parts, shape->batch * m * n), m, n, 1);
    }
    int64_t slices = kg_min(pieces, shape->k / SHORTEST_SLICE);
    bool is_deep = down * across < FEW_TILES * pieces || shape->k > 2 * kg_max(shape->m, shape->n);
    if (slices > 1 && (is_deep || down == 1)) {
        int64_t m = kg_min(squarest(shape, pieces / slices), down);
        count = add_split(splits, count, parts, m, kg_min(pieces / slices / m, across), slices);
    }
    return count;
}

int kg_list_splits(const kg_task *task, const kg_shape *shape, int64_t rows, int64_t columns,
                   int32_t splits[KG_MAX_SPLITS][KG_INDICES]) {
    /* Multiply-adds and elements moved: the least that can repay a thread, and what surely does. */
    const double least_work = 4e4, ample_work = 2e6;
    double m = (double)shape->m, n = (double)shape->n, k = (double)shape->k;
    double work = (double)shape->batch * (m * n * k + 4 * (m * k + k * n + m * n));
    int64_t units = kg_max(task->target.units, 1);
    int64_t parts = work >= least_work * (double)units ? units : (int64_t)(work / least_work);
    int count = 0;
    for (; parts > 1; parts /= 4) {
        count = add_splits(shape, parts, rows, columns, splits, count);
        if (work >= ample_work * (double)parts)
            return count;
    }
    return add_split(splits, count, 1, 1, 1, 1);
}

double kg_partial_bytes(const kg_shape *shape, const kg_split *split) {
    if (split->pieces[KG_K] <= 1)
        return 0;
    return 4.0 * (double)split->pieces[KG_K] * (double)(shape->batch * shape->m * shape->n);
}

double kg_split_cycles(const kg_task *task, const kg_shape *shape, const kg_split *split) {
    double cycles = kg_cpu_launch_cycles(split->parts), bytes = kg_partial_bytes(shape, split);
    if (bytes == 0)
        return cycles;
    double vectors = (double)(shape->batch * shape->m) *
                     (double)kg_ceil_div(shape->n, kg_cpu_isa_of(&task->target)->lanes);
    return 2 * cycles + (bytes / 4 + 4 * vectors) / (double)split->parts;
}

double kg_finish_cycles(const kg_task *task, const kg_shape *shape, int lanes) {
    double cycles = task->problem.activation > KG_RELU ? 16 : 0;
    if (shape->contraction->views[KG_OUT].bound_count > 0)
        cycles += 6;
    if (shape->n > 1 && shape->out.step != 1)
        cycles += 4 + lanes * (llabs(shape->out.step) < 8 ? 1.0 : 2.0);
    else if (shape->out.extent < lanes)
        cycles += 6;
    /* A vector that spans several runs is finished once for each. */
    double runs = shape->out.axes > 1 ? (double)lanes / (double)shape->out.extent : 0;
    return cycles + runs * (cycles + 16);
}
