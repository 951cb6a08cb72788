/* The tilings that the tiled solver proposes. Each stage settles some parameters and calls the
 * next for each choice. */
#include "core/util.h"
#include "kernels/cpu/emit.h"
#include "kernels/cpu/tiled.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_TILES = 8 * KG_MAX_ROWS, WHOLE = 1 << 24 };

typedef struct {
    const kg_task *task;
    kg_proposals *proposals;
    kg_shape shape;
    kg_product product;
    bool is_second_choice; /* the other orientation looks much the faster */
    int32_t values[KG_MAX_PARAMETERS];
} search;

static int64_t cache(const search *s, int level) {
    return kg_cpu_cache_bytes(&s->task->target, level);
}

static bool is_small(const search *s) {
    return kg_footprint(&s->shape) <= (double)cache(s, 2) / 2;
}

/* Whether b goes by so few rows that reading it is the work. */
static bool is_skinny(const search *s) {
    return s->shape.m <= 32;
}

/* Whether both operands stream past a small result, as in a gradient of weights. */
static bool is_deep(const search *s) {
    return !s->task->generic && !is_skinny(s) && !is_small(s) &&
           kg_max(s->shape.m, s->shape.n) <= kg_min(128, s->shape.k / 16);
}

/* Whether an operand of `length` rows or columns comes from beyond the second cache. */
static bool is_far(const search *s, const kg_side *side, int64_t length) {
    bool generic = s->task->generic;
    double count = (double)(generic ? 1 : s->shape.batch) * (double)length * (double)s->shape.k;
    return kg_fetch_of(side) != KG_NO_FETCH && (!generic || side->k.axes == 1) && !is_small(s) &&
           count > (double)cache(s, 2) / 32;
}

static void propose_hints(search *s) {
    static const struct {
        int32_t unroll, prefetch;
        bool out, a, b;
    } hints[] = {{1, 256, true, true, true},
                 {1, 0, false, false, false},
                 {2, 0, false, false, true},
                 {2, 512, true, true, false}};
    int32_t *values = s->values;
    bool generic = s->task->generic, streams = !values[TILED_PACK_B] && values[TILED_KEEP_A];
    for (int i = 0; i < (generic || s->is_second_choice ? 1 : KG_COUNT(hints)); i++) {
        bool prefetches =
            streams ? (generic ? s->shape.m > 1 : !is_small(s)) : i > 0 && values[TILED_PACK_B];
        values[TILED_UNROLL] = hints[i].unroll;
        values[TILED_PREFETCH] = prefetches ? hints[i].prefetch : 0;
        values[TILED_PREFETCH_OUT] = hints[i].out && !is_small(s);
        values[TILED_FETCH_A] = hints[i].a && !generic && is_far(s, &s->shape.a, s->shape.m);
        values[TILED_FETCH_B] = hints[i].b && (values[TILED_PACK_B] || is_deep(s)) &&
                                is_far(s, &s->shape.b, s->shape.n);
        kg_propose(s->proposals, values);
    }
}

/* Proposes the evened-out blocks, so that equal kernels have equal values. */
static void propose_block(search *s, int64_t kept, int64_t passing, int64_t depth) {
    int32_t *values = s->values;
    values[values[TILED_KEEP_A] ? TILED_BLOCK_M : TILED_BLOCK_N] = (int32_t)kg_min(kept, WHOLE);
    values[values[TILED_KEEP_A] ? TILED_BLOCK_N : TILED_BLOCK_M] = (int32_t)kg_min(passing, WHOLE);
    values[TILED_BLOCK_K] = (int32_t)depth;
    kg_cpu_tiled tiled = kg_cpu_tiled_of(s->task, &s->shape, values);
    values[TILED_BLOCK_M] = (int32_t)kg_min(tiled.block_m, WHOLE);
    values[TILED_BLOCK_N] = (int32_t)kg_min(tiled.block_n, WHOLE);
    values[TILED_BLOCK_K] = (int32_t)tiled.block_k;
    if (!values[TILED_TAIL] || tiled.tail)
        propose_hints(s);
}

static kg_choices list_depths(const search *s) {
    const int32_t *values = s->values;
    int64_t group = kg_product_group(s->product),
            k = kg_ceil_div(s->shape.k, values[TILED_SPLIT_K]);
    int64_t panel = cache(s, 1) / 2 / (4 * values[TILED_VECTORS] * values[TILED_LANES]);
    bool few = s->task->generic || s->is_second_choice;
    kg_choices depths = {0};
    if (!values[TILED_PACK_B] && values[TILED_KEEP_A] && is_skinny(s) && !is_small(s)) {
        if (few)
            return KG_CHOICES((int32_t)kg_min(values[TILED_LANES] > 8 ? 64 : 8, k));
        for (int64_t depth = s->shape.m <= 2 ? 4 : 8; depth <= 64; depth *= 2)
            kg_choices_add(&depths, kg_min(depth, k));
    }
    /* Short blocks, so that the next of both operands can wait in the first cache. */
    if (is_deep(s) && !few)
        kg_choices_add(&depths, 64 * group);
    int64_t usual = group * (values[TILED_KEEP_A] ? kg_max(panel, 192) : 256);
    for (int64_t depth = usual; depth <= (s->is_second_choice ? usual : 4 * usual); depth *= 2)
        kg_choices_add(&depths, k <= depth * 3 / 2 ? k : depth);
    return depths;
}

static void propose_blocks(search *s) {
    enum { WAITING_BYTES = 4 << 20 };
    kg_choices depths = list_depths(s);
    int64_t length = s->values[TILED_KEEP_A] ? s->shape.m : s->shape.n;
    for (int i = 0; i < depths.count; i++) {
        int64_t depth = depths.values[i];
        int64_t bytes = 4 * kg_ceil_div(depth, kg_product_group(s->product));
        for (int share = 2; share <= (s->task->generic || s->is_second_choice ? 2 : 8);
             share *= 2) {
            int64_t kept = kg_min(kg_max(cache(s, 2) / share / bytes, 1), length);
            int64_t waiting = depth <= 32 ? cache(s, 2) / 4 : WAITING_BYTES;
            propose_block(s, kept, kg_max(waiting / 4 / kept, 1), depth);
        }
    }
}

static void propose_splits(search *s) {
    int32_t splits[KG_MAX_SPLITS][KG_INDICES];
    int count = kg_list_splits(s->task, &s->shape, s->values[TILED_ROWS],
                               s->values[TILED_VECTORS] * s->values[TILED_LANES], splits);
    for (int i = 0; i < count; i++) {
        memcpy(&s->values[TILED_PARTS], splits[i], sizeof splits[i]);
        propose_blocks(s);
    }
}

static void propose_packing(search *s) {
    int32_t *values = s->values;
    const kg_side *a = &s->shape.a;
    bool generic = s->task->generic;
    bool leaves_a = kg_cpu_tiled_can_leave_a(&s->shape, s->product);
    bool leaves_b = kg_cpu_tiled_can_leave_b(&s->shape, s->product, values[TILED_LANES]);
    /* Rows that are contiguous gain from packing only where they crowd the same cache sets, or
     * are bytes that need their offset. */
    bool packs_a = !leaves_a || s->product == KG_BYTE_QUADS || a->k.step != 1 || a->k.axes > 1 ||
                   (!generic && a->x.step % 512 == 0 && !is_skinny(s));
    for (int choice = 0; choice < 8; choice++) {
        bool pack_a = choice & 1, pack_b = choice & 2, keep_a = choice & 4;
        if (!(pack_a ? packs_a : leaves_a) || !(pack_b || leaves_b))
            continue;
        /* Only a few rows, or a small b, make up for reading it from far apart again and again. */
        bool b_is_small = s->shape.n * s->shape.k <= cache(s, 2) / 4;
        if (!pack_b && !b_is_small && !(keep_a && s->shape.m <= 128))
            continue;
        values[TILED_PACK_A] = pack_a;
        /* Where the first tile can pack b, that is the better way, but takes longer to compile. */
        bool in_tile = !generic && kg_cpu_tiled_can_pack_in_tile(&s->shape, s->product) &&
                       (pack_a || kg_is_matrix(a));
        values[TILED_PACK_B] = pack_b && in_tile ? KG_PACK_IN_TILE : pack_b;
        values[TILED_KEEP_A] = keep_a;
        propose_splits(s);
    }
}

typedef struct {
    int32_t rows, vectors;
    double cycles;
} tile;

static int by_cycles(const void *left, const void *right) {
    const tile *a = left, *b = right;
    if (a->cycles != b->cycles)
        return a->cycles < b->cycles ? -1 : 1;
    return a->rows != b->rows ? b->rows - a->rows : a->vectors - b->vectors;
}

/* A generic kernel's tiles come from a fixed menu, so that few sources serve all sizes. */
static int list_usual_tiles(const search *s, int registers, tile tiles[]) {
    int64_t vectors = kg_ceil_div(s->shape.n, s->values[TILED_LANES]);
    if (s->shape.m == 1 && vectors >= 4)
        tiles[0] = (tile){1, vectors >= 64 ? 8 : 4, 0};
    else if (vectors == 1)
        tiles[0] = (tile){8, 1, 0};
    else if (registers < 32)
        tiles[0] = (tile){s->product == KG_INTEGERS ? 4 : 6, 2, 0};
    else
        tiles[0] = vectors > 2 ? (tile){6, 4, 0} : (tile){8, 2, 0};
    tiles[1] = (tile){8, 3, 0};
    return tiles[0].rows == 6 && tiles[0].vectors == 4 ? 2 : 1;
}

/* The few tiles that cover the result in the fewest cycles. */
static int list_tiles(const search *s, int registers, tile tiles[]) {
    int count = 0, per_width = s->is_second_choice ? 1 : 2;
    int64_t lanes = s->values[TILED_LANES];
    int64_t most_vectors =
        kg_min(kg_max(kg_ceil_div(s->shape.n, lanes) - s->values[TILED_TAIL], 1), 8);
    for (int32_t vectors = 1; vectors <= most_vectors; vectors++) {
        int first = count;
        for (int32_t rows = 1; rows <= kg_min(s->shape.m, KG_MAX_ROWS) &&
                               kg_cpu_tiled_registers(s->product, rows, vectors) <= registers;
             rows++) {
            int32_t values[KG_MAX_PARAMETERS];
            memcpy(values, s->values, sizeof values);
            values[TILED_ROWS] = rows;
            values[TILED_VECTORS] = vectors;
            values[TILED_PACK_A] = values[TILED_TAIL];
            kg_cpu_tiled tiled = kg_cpu_tiled_of(s->task, &s->shape, values);
            tiles[count++] = (tile){rows, vectors, kg_cpu_tiled_step_cycles(&tiled)};
        }
        qsort(tiles + first, count - first, sizeof *tiles, by_cycles);
        count = (int)kg_min(count, first + per_width);
    }
    qsort(tiles, count, sizeof *tiles, by_cycles);
    while (count > 2 && (count > 3 * per_width || tiles[count - 1].cycles > 1.2 * tiles[0].cycles))
        count--;
    return count;
}

static void propose_tiles(search *s) {
    tile tiles[MAX_TILES];
    int registers = kg_cpu_isa_of(&s->task->target)->registers;
    bool only_tail = s->values[TILED_TAIL] && s->shape.n < s->values[TILED_LANES];
    int count =
        (s->task->generic || only_tail ? list_usual_tiles : list_tiles)(s, registers, tiles);
    for (int i = 0; i < count; i++) {
        s->values[TILED_ROWS] = tiles[i].rows;
        s->values[TILED_VECTORS] = tiles[i].vectors;
        propose_packing(s);
    }
}

static search begin(const kg_task *task, kg_proposals *proposals, bool swap, bool grouped) {
    search s = {task,
                proposals,
                kg_shape_of(kg_main_contraction(task), swap),
                kg_cpu_tiled_product(task, grouped),
                false,
                {0}};
    for (int i = 0; i < TILED_PARAMETERS; i++)
        s.values[i] = kg_cpu_tiled_solver.parameters[i].fallback;
    s.values[TILED_SWAP] = swap;
    s.values[TILED_GROUPED] = grouped;
    s.values[TILED_PACK_A] = 0;
    s.values[TILED_LANES] = kg_cpu_isa_of(&task->target)->lanes;
    if (s.values[TILED_LANES] > 8 && s.shape.n <= 8)
        s.values[TILED_LANES] = 8;
    return s;
}

static double plain_cycles(const search *s) {
    kg_cpu_tiled tiled = kg_cpu_tiled_of(s->task, &s->shape, s->values);
    return kg_cpu_tiled_cycles(s->task, &tiled, s->values);
}

/* Where the tail is a noticeable share of the work, it takes the place of most plain tilings. */
static void propose_with_tail(search s) {
    enum { MOST_VECTORS = 48 };
    int lanes = kg_cpu_isa_of(&s.task->target)->lanes;
    if (kg_cpu_tiled_tail(s.task, &s.shape, s.product, lanes) && s.shape.n < MOST_VECTORS * lanes) {
        search tailed = s;
        tailed.is_second_choice &= s.shape.n > lanes;
        tailed.values[TILED_LANES] = lanes;
        tailed.values[TILED_TAIL] = 1;
        propose_tiles(&tailed);
        s.is_second_choice |= kg_is_matrix(&s.shape.a) && s.shape.n > lanes;
    }
    propose_tiles(&s);
}

void kg_cpu_tiled_propose(const kg_task *task, kg_proposals *proposals) {
    bool can_group = kg_cpu_tiled_product(task, true) != KG_FLOATS;
    search both[] = {begin(task, proposals, false, can_group),
                     begin(task, proposals, true, can_group)};
    if (both[0].shape.k == 0) {
        kg_propose(proposals, both[0].values);
        return;
    }
    const double cycles[] = {plain_cycles(&both[0]), plain_cycles(&both[1])};
    for (int swap = 0; swap < 2; swap++) {
        search *s = &both[swap];
        s->is_second_choice = cycles[swap] > 1.15 * cycles[!swap];
        propose_with_tail(*s);
        /* Grouping needs packing, which a few rows do not repay. */
        search plain = begin(task, proposals, swap, false);
        if (can_group && is_skinny(s) &&
            kg_cpu_tiled_can_leave_b(&plain.shape, plain.product, plain.values[TILED_LANES]))
            propose_tiles(&plain);
    }
}
