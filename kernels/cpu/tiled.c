/* Register tiles and cache blocks, for any contraction. */
#include "kernels/cpu/tiled.h"

#include "core/util.h"
#include "kernels/cpu/emit.h"

extern const char kg_template_cpu_tile[], kg_template_cpu_tail[], kg_template_cpu_blocks[];

enum { LARGEST_BLOCK = 1 << 24, STRIP_ROWS = 48 };

static const kg_parameter parameters[TILED_PARAMETERS] = {
    [TILED_SWAP] = {"swap", 0, 1, 0},
    [TILED_LANES] = {"lanes", 4, 16, 8},
    [TILED_ROWS] = {"rows", 1, KG_MAX_ROWS, 4},
    [TILED_VECTORS] = {"vectors", 1, 8, 2},
    [TILED_GROUPED] = {"grouped", 0, 1, 0},
    [TILED_PACK_A] = {"pack_a", 0, 1, 1},
    [TILED_PACK_B] = {"pack_b", 0, KG_PACK_IN_TILE, 1},
    [TILED_KEEP_A] = {"keep_a", 0, 1, 0},
    [TILED_BLOCK_M] = {"block_m", 1, LARGEST_BLOCK, 1024},
    [TILED_BLOCK_N] = {"block_n", 1, LARGEST_BLOCK, 256},
    [TILED_BLOCK_K] = {"block_k", 1, 1 << 16, 256},
    [TILED_UNROLL] = {"unroll", 1, 8, 1},
    [TILED_PREFETCH] = {"prefetch", 0, 1 << 16, 0},
    [TILED_PREFETCH_OUT] = {"prefetch_out", 0, 1, 0},
    [TILED_PARTS] = {"parts", 1, KG_MAX_THREADS, 1},
    [TILED_SPLIT_M] = {"split_m", 1, KG_MAX_THREADS, 1},
    [TILED_SPLIT_N] = {"split_n", 1, KG_MAX_THREADS, 1},
    [TILED_SPLIT_K] = {"split_k", 1, KG_MAX_THREADS, 1},
    [TILED_FETCH_A] = {"fetch_a", 0, 1, 0},
    [TILED_FETCH_B] = {"fetch_b", 0, 1, 0},
    [TILED_TAIL] = {"tail", 0, 1, 0},
};

kg_product kg_cpu_tiled_product(const kg_task *task, bool grouped) {
    const kg_cpu_isa *isa = kg_cpu_isa_of(&task->target);
    kg_dtype dtype = task->problem.tensors[KG_A].dtype;
    if (dtype == KG_I8)
        return !grouped ? KG_INTEGERS : isa->byte_dot ? KG_BYTE_QUADS : KG_INT_PAIRS;
    return grouped && dtype == KG_BF16 && isa->bf16_dot ? KG_BF16_PAIRS : KG_FLOATS;
}

int64_t kg_cpu_tiled_registers(kg_product product, int64_t rows, int64_t vectors) {
    int spare = product == KG_INTEGERS ? 3 : product == KG_INT_PAIRS ? 2 : 1;
    return rows * vectors + (rows > 1 ? vectors : 1) + spare;
}

bool kg_cpu_tiled_can_leave_a(const kg_shape *shape, kg_product product) {
    const kg_side *a = &shape->a;
    if (product == KG_BF16_PAIRS || product == KG_BYTE_QUADS) {
        int64_t piece = kg_edge_piece(a), segment = piece ? a->k.straight : a->k.extent;
        return a->k.step == 1 && (piece || !a->k.bounded) &&
               segment % kg_product_group(product) == 0;
    }
    return a->dtype == KG_F32 &&
           (kg_edge_piece(a) || (!a->k.bounded && (!a->has_bounds || a->k.step == 1)));
}

bool kg_cpu_tiled_can_leave_b(const kg_shape *shape, kg_product product, int lanes) {
    return kg_is_matrix(&shape->b) && shape->b.x.step == 1 && shape->n >= lanes &&
           kg_product_group(product) == 1;
}

int64_t kg_cpu_tiled_tail(const kg_task *task, const kg_shape *shape, kg_product product,
                          int lanes) {
    int64_t left = shape->n % lanes;
    return !task->generic && product == KG_FLOATS && 2 * left <= lanes ? left : 0;
}

bool kg_cpu_tiled_can_pack_in_tile(const kg_shape *shape, kg_product product) {
    const kg_side *b = &shape->b;
    bool has_lines = b->k.axes > 1 ? b->k.longest >= 8 && shape->k <= KG_MAX_LINES * b->k.longest
                                   : b->k.axes == 1 && !b->k.bounded;
    return has_lines && b->x.step == 1 && kg_product_group(product) == 1;
}

/* Prefetches go on in a straight line, so they miss only after the end of a long axis. */
static bool is_nearly_straight(const kg_walk *walk) {
    enum { LONG_AXIS = 512 };
    return walk->axes == 1 || (walk->axes > 1 && walk->straight >= LONG_AXIS);
}

kg_fetch kg_fetch_of(const kg_side *side) {
    if (!is_nearly_straight(&side->k))
        return KG_NO_FETCH;
    if (side->k.step == 1 || (side->k.step == 2 && side->x.step != 1))
        return is_nearly_straight(&side->x) ? KG_FETCH_ALONG_K : KG_NO_FETCH;
    return side->x.step == 1 || side->x.step == 2 ? KG_FETCH_ACROSS_K : KG_NO_FETCH;
}

static int64_t largest_divisor(int64_t value, int64_t limit) {
    int64_t divisor = kg_min(value, limit);
    while (value % divisor != 0)
        divisor--;
    return divisor;
}

/* The values of k that one row pointer serves, which are whole words. */
static int64_t segment_of(const kg_side *a, int64_t block_k, int64_t group) {
    if (kg_edge_piece(a))
        return a->k.straight;
    return group * largest_divisor(a->k.extent / group, kg_ceil_div(block_k, group));
}

/* A generic kernel, and a plan that holds the template several times, make do with few tiles. */
static void choose_edges(const kg_task *task, kg_cpu_tiled *tiled) {
    tiled->exact_edges = !task->generic && task->contraction_count == 1;
    if (tiled->exact_edges) {
        tiled->edge_rows = tiled->shape.m % tiled->rows;
        tiled->edge_columns = tiled->shape.n % tiled->columns;
    } else if (task->contraction_count == 1) {
        tiled->edge_rows = tiled->rows / 2;
        tiled->edge_columns = (tiled->vectors + (tiled->vectors > 1)) / 2 * tiled->lanes;
    }
}

/* It reads several steps of k at once, so those must be neighbours. */
static void take_tail(const kg_task *task, kg_cpu_tiled *tiled) {
    kg_shape *shape = &tiled->shape;
    if (!tiled->pack_a && (tiled->indirect || shape->a.k.step != 1))
        return;
    tiled->tail = kg_cpu_tiled_tail(task, shape, tiled->product, tiled->lanes);
    if (!tiled->tail)
        return;
    tiled->tail_at = shape->n - tiled->tail;
    for (tiled->fold = tiled->lanes; tiled->fold * tiled->tail > tiled->lanes;)
        tiled->fold /= 2;
    if (tiled->tail_at > 0)
        shape->n = tiled->tail_at;
}

kg_cpu_tiled kg_cpu_tiled_of(const kg_task *task, const kg_shape *shape, const int32_t values[]) {
    kg_cpu_tiled tiled = {.shape = *shape,
                          .product = kg_cpu_tiled_product(task, values[TILED_GROUPED]),
                          .lanes = values[TILED_LANES],
                          .rows = values[TILED_ROWS],
                          .vectors = values[TILED_VECTORS],
                          .columns = values[TILED_VECTORS] * values[TILED_LANES],
                          .keep_a = values[TILED_KEEP_A]};
    tiled.group = kg_product_group(tiled.product);
    tiled.pack_a = values[TILED_PACK_A] || !kg_cpu_tiled_can_leave_a(shape, tiled.product);
    tiled.pack_b =
        values[TILED_PACK_B] || !kg_cpu_tiled_can_leave_b(shape, tiled.product, tiled.lanes);
    tiled.indirect = !tiled.pack_a && !kg_is_matrix(&shape->a);
    tiled.pack_b_in_tile = values[TILED_PACK_B] == KG_PACK_IN_TILE && !tiled.indirect &&
                           kg_cpu_tiled_can_pack_in_tile(shape, tiled.product);
    tiled.strip_rows = STRIP_ROWS / tiled.rows * tiled.rows;
    if (values[TILED_TAIL])
        take_tail(task, &tiled);
    choose_edges(task, &tiled);

    int64_t k_unit = tiled.pack_a || tiled.pack_b ? tiled.lanes * tiled.group : 1;
    if (tiled.indirect)
        k_unit = tiled.segment = segment_of(&shape->a, values[TILED_BLOCK_K], tiled.group);
    const int64_t units[KG_INDICES] = {1, tiled.rows, tiled.columns, k_unit};
    tiled.split = kg_split_of(&tiled.shape, &values[TILED_PARTS], units);

    const int64_t *share = tiled.split.share;
    tiled.block_k = kg_even_block(share[KG_K], values[TILED_BLOCK_K], k_unit);
    tiled.k_blocks = kg_ceil_div(share[KG_K], tiled.block_k);
    tiled.block_m = kg_even_block(share[KG_M], values[TILED_BLOCK_M], tiled.rows);
    tiled.block_n = kg_even_block(share[KG_N], values[TILED_BLOCK_N], tiled.columns);
    /* The operand that goes by is blocked only to bound the sums that wait. */
    if (tiled.k_blocks == 1 && tiled.keep_a)
        tiled.block_n = share[KG_N];
    else if (tiled.k_blocks == 1)
        tiled.block_m = share[KG_M];
    return tiled;
}

/* Offsets in one part's share of the workspace, which begins with the zeros. */
typedef struct {
    int64_t a_pitch, b_pitch; /* in words */
    int64_t a_tile_bytes;
    int64_t a, edges, b, sums, tail, tail_sums, bytes;
} scratch;

static scratch scratch_of(const kg_cpu_tiled *tiled) {
    /* Packing writes whole squares. */
    int64_t words = kg_round_up(kg_ceil_div(tiled->block_k, tiled->group), tiled->lanes);
    scratch at = {.a_pitch = kg_odd_lines(words), .b_pitch = (words + 1) * tiled->columns};
    int64_t a_tiles = (tiled->keep_a ? tiled->block_m : tiled->strip_rows) / tiled->rows;
    int64_t a_bytes = 0, b_bytes = 0;
    if (tiled->pack_a) {
        at.a_tile_bytes = 4 * at.a_pitch * tiled->rows;
        a_bytes = a_tiles * at.a_tile_bytes + 4 * at.a_pitch * tiled->lanes;
    } else if (tiled->indirect) {
        at.a_tile_bytes = (int64_t)sizeof(void *) * tiled->block_k / tiled->segment * tiled->rows;
        a_bytes = a_tiles * at.a_tile_bytes;
    }
    if (tiled->pack_b)
        b_bytes = 4 * at.b_pitch * (tiled->keep_a ? 1 : tiled->block_n / tiled->columns);
    at.a = kg_round_up(4 * tiled->segment, KG_LINE_BYTES);
    at.edges = at.a + kg_round_up(a_bytes, KG_LINE_BYTES);
    bool has_edges = tiled->indirect && kg_edge_piece(&tiled->shape.a);
    at.b = at.edges +
           (has_edges ? kg_round_up(4 * a_tiles * tiled->rows * tiled->block_k, KG_LINE_BYTES) : 0);
    at.sums = at.b + kg_round_up(b_bytes, KG_LINE_BYTES);
    int64_t sums_bytes = tiled->k_blocks > 1 ? 4 * tiled->block_m * tiled->block_n : 0;
    at.tail = at.sums + kg_round_up(sums_bytes, KG_LINE_BYTES);
    at.tail_sums = at.tail + (tiled->tail ? 4 * at.b_pitch : 0);
    int64_t tail_sums_bytes = tiled->tail && sums_bytes ? 4 * tiled->block_m * tiled->lanes : 0;
    at.bytes = kg_round_up(at.tail_sums + tail_sums_bytes, KG_WORKSPACE_ALIGN);
    return at;
}

static bool applies(const kg_task *task) {
    return task->target.backend == KG_CPU && task->contraction_count > 0;
}

static bool fits(const kg_task *task, const int32_t values[]) {
    const kg_cpu_isa *isa = kg_cpu_isa_of(&task->target);
    kg_product product = kg_cpu_tiled_product(task, values[TILED_GROUPED]);
    if ((values[TILED_LANES] != isa->lanes && (values[TILED_LANES] != 8 || isa->lanes < 8)) ||
        (values[TILED_GROUPED] && product == KG_FLOATS) ||
        kg_cpu_tiled_registers(product, values[TILED_ROWS], values[TILED_VECTORS]) >
            isa->registers ||
        values[TILED_PARTS] > kg_max(task->target.units, 1))
        return false;
    for (int i = 0; i < task->contraction_count; i++) {
        kg_shape shape = kg_shape_of(&task->contractions[i], values[TILED_SWAP]);
        if (shape.k == 0)
            continue;
        kg_cpu_tiled tiled = kg_cpu_tiled_of(task, &shape, values);
        if (scratch_of(&tiled).bytes > KG_MAX_SCRATCH_BYTES ||
            kg_partial_bytes(&shape, &tiled.split) > KG_MAX_SCRATCH_BYTES)
            return false;
    }
    return true;
}

static double estimate(const kg_task *task, const int32_t values[]) {
    double cycles = 0;
    for (int i = 0; i < task->contraction_count; i++) {
        kg_shape shape = kg_shape_of(&task->contractions[i], values[TILED_SWAP]);
        if (shape.k == 0) {
            cycles += (double)(shape.batch * shape.m * shape.n);
            continue;
        }
        kg_cpu_tiled tiled = kg_cpu_tiled_of(task, &shape, values);
        cycles += kg_cpu_tiled_cycles(task, &tiled, values);
    }
    return kg_cpu_cycles_to_us(&task->target, cycles);
}

static int emit_operand(kg_source *source, const kg_cpu_tiled *tiled, const scratch *at,
                        bool is_a) {
    const kg_side *side = is_a ? &tiled->shape.a : &tiled->shape.b;
    if (!(is_a ? tiled->pack_a : tiled->pack_b))
        return kg_emit_in_place(source, &tiled->shape, side, is_a && tiled->indirect);
    kg_packing packing = {tiled->lanes,
                          tiled->group,
                          kg_packs_along_k(tiled, side),
                          is_a ? 0 : tiled->columns,
                          is_a ? at->a_pitch : at->b_pitch,
                          !is_a && tiled->pack_b_in_tile};
    return kg_emit_packer(source, &tiled->shape, side, &packing);
}

/* How the tiles step through the operands, wherever those lie. */
static void emit_steps(kg_source *source, const kg_cpu_tiled *tiled, const scratch *at) {
    const kg_side *a = &tiled->shape.a, *b = &tiled->shape.b;
    int64_t a_size = kg_dtype_size(a->dtype), b_size = kg_dtype_size(b->dtype);
    int64_t row_bytes = tiled->pack_a ? 4 * at->a_pitch : a_size * a->x.step;
    if (tiled->pack_a || a->k.step == 1)
        kg_source_define(source, 4, "A_STEP_BYTES");
    else
        kg_source_size(source, a_size * a->k.step, "A_STEP_BYTES");
    kg_source_size(source, row_bytes, "A_ROW_BYTES");
    kg_source_size(source, tiled->indirect ? at->a_tile_bytes : row_bytes * tiled->rows,
                   "A_TILE_BYTES");
    if (tiled->pack_b)
        kg_source_define(source, 4 * tiled->columns, "B_STEP_BYTES");
    else
        kg_source_size(source, b_size * b->k.step, "B_STEP_BYTES");
    kg_source_size(source, tiled->pack_b ? 4 * at->b_pitch : b_size * tiled->columns,
                   "B_TILE_BYTES");
    kg_emit_size_or_zero(source, tiled->segment, "SEGMENT");
}

static void emit_fetch(kg_source *source, const kg_side *side, bool wanted, char name) {
    kg_fetch way = wanted ? kg_fetch_of(side) : KG_NO_FETCH;
    const kg_walk *along = way == KG_FETCH_ALONG_K ? &side->k : &side->x;
    const kg_walk *across = way == KG_FETCH_ALONG_K ? &side->x : &side->k;
    kg_source_define(source, way, "FETCH_%c", name);
    kg_source_define(source, way ? along->step * kg_dtype_size(side->dtype) : 0, "FETCH_%c_STEP",
                     name);
    kg_emit_size_or_zero(source, way ? across->step * kg_dtype_size(side->dtype) : 0,
                         name == 'A' ? "FETCH_A_STRIDE" : "FETCH_B_STRIDE");
}

/* The steps in a block of k where all blocks have as many, and otherwise 0. */
static int64_t constant_steps(const kg_cpu_tiled *tiled) {
    int64_t k = tiled->shape.k, depth = kg_min(tiled->block_k, k);
    bool even = k % depth == 0 && (k == depth || tiled->split.share[KG_K] % depth == 0);
    return even ? kg_ceil_div(depth, tiled->group) : 0;
}

/* Whether tiles may store results straight from registers, and whether all of them do. Each
 * answer spares the compiler the other way. */
static void emit_puts(kg_source *source, const kg_task *task, const kg_cpu_tiled *tiled) {
    const kg_shape *shape = &tiled->shape;
    const kg_view *views = shape->contraction->views;
    bool puts = task->problem.activation <= KG_RELU && shape->out.step == 1 &&
                views[KG_OUT].bound_count == 0 && tiled->split.pieces[KG_K] == 1;
    int axes[KG_MAX_AXES];
    bool always = puts && !views[KG_C].present && (shape->n >= tiled->lanes || tiled->tail) &&
                  kg_contraction_axes(shape->contraction, shape->swap ? KG_M : KG_N, axes) == 1;
    kg_source_define(source, views[KG_C].present, "HAS_SUMMAND");
    kg_source_define(source, puts, "PUTS");
    kg_source_define(source, always, "ALWAYS_PUTS");
    kg_source_define(source, kg_dtype_size(views[KG_OUT].dtype), "OUT_BYTES");
}

static void emit_blocks(kg_source *source, const kg_task *task, const kg_cpu_tiled *tiled,
                        const scratch *at) {
    kg_source_define(source, tiled->pack_a, "PACK_A");
    kg_source_define(source, tiled->pack_b, "PACK_B");
    kg_source_define(source, tiled->pack_b_in_tile, "PACK_B_IN_TILE");
    kg_source_define(source, tiled->indirect, "INDIRECT");
    /* What cancels the offset of a's bytes counts on the padding's too. */
    kg_source_define(source,
                     tiled->shape.a.has_bounds && tiled->product != KG_BYTE_QUADS &&
                         (task->generic || tiled->segment >= 16),
                     "SKIPS_PADDING");
    kg_source_define(source, task->generic ? 0 : constant_steps(tiled), "STEPS");
    kg_source_define(source, tiled->keep_a, "KEEP_A");
    kg_source_define(source, tiled->strip_rows, "STRIP_ROWS");
    kg_source_define(source, !task->generic && tiled->k_blocks == 1, "ONE_BLOCK_OF_K");
    kg_source_size(source, tiled->block_m, "BLOCK_M");
    kg_source_size(source, tiled->block_n, "BLOCK_N");
    kg_source_size(source, tiled->block_k, "BLOCK_K");
    kg_source_size(source, kg_source_workspace(source, tiled->split.parts * at->bytes), "SCRATCH");
    kg_source_size(source, at->bytes, "SCRATCH_BYTES");
    kg_emit_size_or_zero(source, at->a, "A_SCRATCH");
    kg_emit_size_or_zero(source, tiled->indirect ? at->edges : 0, "A_EDGES");
    kg_source_size(source, at->b, "B_SCRATCH");
    kg_source_size(source, at->sums, "SUMS");
}

static void emit_tail(kg_source *source, const kg_cpu_tiled *tiled, const scratch *at) {
    enum { USUAL_ROWS = 8, MOST_ROWS = 10 };
    kg_source_define(source, tiled->tail, "TAIL");
    kg_source_define(source, tiled->tail_at, "TAIL_AT");
    if (!tiled->tail)
        return;
    int64_t rows = kg_min(tiled->block_m, tiled->shape.m);
    kg_source_define(source, rows > STRIP_ROWS ? USUAL_ROWS : kg_even_block(rows, MOST_ROWS, 1),
                     "TAIL_ROWS");
    kg_source_define(source, tiled->fold, "FOLD");
    kg_source_define(source, at->tail, "TAIL_SCRATCH");
    kg_source_define(source, at->tail_sums, "TAIL_SUMS");
    kg_source_append(source, kg_template_cpu_tail);
}

static void emit_contraction(kg_source *source, const kg_task *task, const kg_cpu_tiled *tiled,
                             const int32_t values[]) {
    scratch at = scratch_of(tiled);
    kg_scopes scopes;
    scopes.left = emit_operand(source, tiled, &at, true);
    scopes.right = emit_operand(source, tiled, &at, false);
    kg_shape whole = kg_shape_of(tiled->shape.contraction, tiled->shape.swap);
    scopes.result = kg_emit_result(source, &whole, &tiled->split, tiled->lanes);

    int scope = kg_emit_begin_jobs(source, &tiled->shape, &tiled->split, scopes);
    kg_source_define(source, tiled->rows, "ROWS");
    kg_source_define(source, tiled->vectors, "VECTORS");
    kg_source_define(source, tiled->exact_edges, "EXACT_EDGES");
    kg_source_define(source, tiled->edge_rows, "EDGE_ROWS");
    kg_source_define(source, tiled->edge_columns, "EDGE_COLUMNS");
    kg_source_define(source, values[TILED_UNROLL], "UNROLL");
    kg_source_define(source, values[TILED_PREFETCH], "PREFETCH");
    kg_source_define(source, values[TILED_PREFETCH_OUT], "PREFETCH_OUT");
    emit_puts(source, task, tiled);
    emit_fetch(source, &tiled->shape.a, values[TILED_FETCH_A], 'A');
    emit_fetch(source, &tiled->shape.b, values[TILED_FETCH_B], 'B');
    emit_steps(source, tiled, &at);
    emit_blocks(source, task, tiled, &at);
    kg_source_append(source, kg_template_cpu_tile);
    emit_tail(source, tiled, &at);
    kg_source_append(source, kg_template_cpu_blocks);
    kg_emit_end_jobs(source, &tiled->split, scopes, scope);
}

static void generate(const kg_task *task, const int32_t values[], kg_source *source) {
    kg_emit_layers(source, task, values[TILED_LANES],
                   kg_cpu_tiled_product(task, values[TILED_GROUPED]));
    for (int i = 0; i < task->contraction_count; i++) {
        kg_shape shape = kg_shape_of(&task->contractions[i], values[TILED_SWAP]);
        if (shape.k == 0) {
            kg_emit_fill(source, task, shape.contraction, values[TILED_LANES]);
            continue;
        }
        kg_cpu_tiled tiled = kg_cpu_tiled_of(task, &shape, values);
        emit_contraction(source, task, &tiled, values);
    }
}

const kg_solver kg_cpu_tiled_solver = {
    "cpu_tiled",          parameters, TILED_PARAMETERS, applies,
    kg_cpu_tiled_propose, fits,       estimate,         generate};
