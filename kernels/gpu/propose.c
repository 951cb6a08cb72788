/* The tiled kernel's space. The product of all parameters is far too large, so every geometry is
 * estimated once with its likeliest pipeline, and only the best are tried with other pipelines. */
#include "core/util.h"
#include "kernels/gpu/shape.h"
#include "kernels/gpu/tiled.h"

#include <string.h>

enum { KEPT_GEOMETRIES = 48, VARIED_GEOMETRIES = 12 };

typedef struct {
    int32_t values[KG_MAX_PARAMETERS];
    double estimate;
} trial;

typedef struct {
    const kg_task *task;
    const kg_gpu_arch *arch;
    kg_proposals *proposals;
    int which; /* the contraction with the most work */
    int64_t extents[KG_INDICES];
    int size;
    int repack; /* the operands that a copy might help */
    int count;
    trial best[KEPT_GEOMETRIES];
} search;

static trial with(trial base, int parameter, int64_t value) {
    base.values[parameter] = (int32_t)value;
    return base;
}

static void keep_if_good(search *state, trial candidate) {
    candidate.estimate = kg_tiled_try(state->task, candidate.values);
    int at = state->count;
    if (candidate.estimate < 0 ||
        (at == KEPT_GEOMETRIES && candidate.estimate >= state->best[--at].estimate))
        return;
    state->count = at + 1;
    for (; at > 0 && state->best[at - 1].estimate > candidate.estimate; at--)
        state->best[at] = state->best[at - 1];
    state->best[at] = candidate;
}

/* The deepest pipeline that fits, short of using all of a unit's shared memory for its own sake. */
static bool choose_pipeline(const search *state, trial *candidate) {
    int32_t *values = candidate->values;
    int64_t stage =
        (int64_t)(values[KG_TILE_M] + values[KG_TILE_N]) * values[KG_TILE_K] * state->size;
    int64_t room = state->task->target.shared_bytes / (stage * values[KG_TEAMS]);
    bool copies = state->arch->copy_bytes == 16;
    values[KG_STAGES] = (int32_t)(copies ? kg_min(room, 3) : room >= 4 ? 2 : kg_min(room, 1));
    values[KG_ASYNC] = copies && values[KG_STAGES] > 1;
    for (values[KG_PREFETCH] = 1; room > 0 && values[KG_PREFETCH] >= 0; values[KG_PREFETCH]--)
        if (kg_gpu_tiled.fits(state->task, values))
            return true;
    return false;
}

static void try_geometry(search *state, trial candidate) {
    const int32_t *values = candidate.values;
    int64_t waves = values[KG_WAVES_M] * values[KG_WAVES_N], units = state->task->target.units;
    int64_t tiles = kg_ceil_div(state->extents[KG_M], values[KG_TILE_M]) *
                    kg_ceil_div(state->extents[KG_N], values[KG_TILE_N]);
    int64_t items = tiles * state->extents[KG_BATCH];
    int64_t boxes = kg_ceil_div(state->extents[KG_K], values[KG_TILE_K]);
    if (waves == 1 && tiles == 1 && items >= 8 * units)
        candidate.values[KG_TEAMS] = 4;
    if (!choose_pipeline(state, &candidate))
        return;
    keep_if_good(state, candidate);
    /* Enough splits to give each SIMD one wave, two, or four. */
    int64_t last = 1;
    for (int64_t wanted = 4; wanted <= 16 && values[KG_TEAMS] == 1; wanted *= 2) {
        int64_t splits = kg_min(kg_min(kg_max(wanted / waves, 1) * units / items, boxes / 2), 1024);
        if (splits > last)
            keep_if_good(state, with(candidate, KG_SPLIT_K, splits));
        last = kg_max(last, splits);
    }
}

static void try_waves(search *state, trial base, const kg_intrinsic *intrinsic) {
    int tile_m = base.values[KG_TILE_M], tile_n = base.values[KG_TILE_N];
    int wave = (int)state->task->target.wave_size;
    for (int waves = 1; waves <= 8; waves *= 2) {
        int sums = tile_m * tile_n / (waves * wave);
        /* A box of multiply-adds is unrolled, and has to stay in the instruction cache. */
        int most = intrinsic->form == KG_FORM_FMA ? 1024 / base.values[KG_TILE_K] : 256;
        if (sums > kg_min(most, waves < 4 ? 32 : 256) || (sums < 32 && waves == 8))
            continue;
        /* The squarest wave tile reads least. It leans to n, where a lane stores neighbours. */
        int waves_m = 1, waves_n = 1;
        while (waves_m * waves_n < waves) {
            bool along_m = tile_m / waves_m >= tile_n / waves_n && tile_m / waves_m > intrinsic->m;
            *(along_m ? &waves_m : &waves_n) *= 2;
        }
        if (waves_n * intrinsic->n > tile_n)
            continue;
        trial candidate = with(with(base, KG_WAVES_M, waves_m), KG_WAVES_N, waves_n);
        try_geometry(state, candidate);
        if (state->repack && waves >= 4)
            try_geometry(state, with(candidate, KG_REPACK, state->repack));
    }
}

/* Whether half the tile would already cover the extent. */
static bool is_oversized(int tile, int least, int64_t extent) {
    return tile > least && tile / 2 >= extent;
}

static void try_tiles(search *state, trial base, const kg_intrinsic *intrinsic) {
    bool is_fma = intrinsic->form == KG_FORM_FMA;
    int least_k =
        is_fma ? 8 : (int)kg_max(intrinsic->k, (intrinsic->m == 32 ? 32 : 64) / state->size);
    int most_k = is_fma ? 32 : (int)kg_min(256, 512 / state->size);
    /* A generic kernel is compiled while its first caller waits. */
    int most = state->task->generic ? 128 : 256;
    base.values[KG_INSTRUCTION] = is_fma ? 0 : intrinsic->m;
    for (int m = intrinsic->m; m <= most && !is_oversized(m, intrinsic->m, state->extents[KG_M]);
         m *= 2) {
        for (int n = intrinsic->n;
             n <= most && !is_oversized(n, intrinsic->n, state->extents[KG_N]); n *= 2) {
            /* Where there is ample work, a sliver of a tile only wastes bandwidth. */
            if ((m * 8 < n && m * 4 < state->extents[KG_M]) ||
                (n * 8 < m && n * 4 < state->extents[KG_N]))
                continue;
            for (int k = least_k; k <= most_k && !is_oversized(k, least_k, state->extents[KG_K]);
                 k *= 2)
                try_waves(state, with(with(with(base, KG_TILE_M, m), KG_TILE_N, n), KG_TILE_K, k),
                          intrinsic);
        }
    }
}

/* Proposes a tiling, unless it would generate what a plainer one does. */
static void offer(const search *state, trial candidate) {
    kg_tiled_shape shape;
    int32_t *values = candidate.values;
    if (!kg_tiled_derive(state->task, state->which, values, &shape))
        return;
    const kg_tiled_operand *a = &shape.operands[0], *b = &shape.operands[1];
    values[KG_ASYNC] = a->copied || b->copied;
    values[KG_BUFFER_LOADS] = a->buffered || b->buffered;
    values[KG_MATRIX_READS] = a->matrix_reads || b->matrix_reads;
    values[KG_STAGGER] = shape.stagger > 0;
    values[KG_STAGES] = (int32_t)kg_min(values[KG_STAGES], values[KG_ASYNC] ? 6 : 2);
    if (!state->task->generic && (shape.tiles[0] == 1 || shape.tiles[1] == 1))
        values[KG_GROUP_M] = 1;
    kg_propose(state->proposals, values);
}

static void offer_pipelines(const search *state, trial base) {
    for (int stages = 1; stages <= (state->arch->copy_bytes == 16 ? 5 : 2); stages++) {
        for (int async = stages > 2; async <= (stages > 1 && state->arch->copy_bytes); async++) {
            for (int choice = 0; choice < 4; choice++) {
                trial candidate = with(with(base, KG_STAGES, stages), KG_ASYNC, async);
                offer(state,
                      with(with(candidate, KG_PREFETCH, choice % 2), KG_STAGED_OUT, choice / 2));
            }
        }
    }
}

/* Each of the other parameters in turn, and then all of them at their plainest. */
static void offer_neighbours(const search *state, trial base) {
    static const int switches[] = {KG_SCHEDULE, KG_BUFFER_LOADS, KG_MATRIX_READS, KG_BY_DIE,
                                   KG_STAGGER};
    trial plain = with(with(with(base, KG_ASYNC, 0), KG_PREFETCH, 0), KG_STAGES, 1);
    for (int at = 0; at < KG_COUNT(switches); at++) {
        offer(state, with(base, switches[at], 0));
        offer(state, with(with(base, switches[at], 0), KG_PREFETCH, 0));
        plain.values[switches[at]] = 0;
    }
    offer(state, plain);
    for (int group = 1; group <= 16; group *= 2)
        offer(state, with(base, KG_GROUP_M, group));
    for (int repack = 0; repack <= state->repack; repack++)
        offer(state, with(base, KG_REPACK, repack & state->repack));
    for (int teams = 1; base.values[KG_TEAMS] > 1 && teams <= 8; teams *= 2)
        offer(state, with(base, KG_TEAMS, teams));
    for (int side = 0; side < 2; side++) {
        offer(state, with(base, KG_VECTOR_A + side, 8 / state->size));
        offer(state, with(base, KG_VECTOR_A + side, 1));
        if (base.values[KG_WAVES_M + side] > 1)
            offer(state, with(with(base, KG_WAVES_M + side, base.values[KG_WAVES_M + side] / 2),
                              KG_WAVES_N - side, base.values[KG_WAVES_N - side] * 2));
    }
}

static void measure(search *state) {
    double most = -1;
    for (int which = 0; which < state->task->contraction_count; which++) {
        kg_contraction contraction = state->task->contractions[which];
        kg_tiled_orient(&contraction);
        int64_t extents[KG_INDICES];
        double work = 1;
        for (int index = 0; index < KG_INDICES; index++) {
            extents[index] = kg_contraction_extent(&contraction, index);
            work *= (double)extents[index];
        }
        if (work > most) {
            most = work;
            state->which = which;
            memcpy(state->extents, extents, sizeof extents);
        }
    }
}

/* The operands that a typical tile would fetch in narrow or broken vectors. */
static int awkward_operands(const search *state, trial base) {
    kg_tiled_shape shape;
    base = with(with(base, KG_TILE_M, 128), KG_TILE_N, 128);
    if (state->task->generic || !kg_tiled_derive(state->task, state->which, base.values, &shape))
        return 0;
    kg_contraction unpadded = state->task->contractions[state->which];
    kg_tiled_orient(&unpadded);
    int awkward = 0;
    for (int side = 0; side < 2 && shape.boxes > 0; side++) {
        const kg_tiled_operand *operand = &shape.operands[side];
        bool misses_copies = operand->hangs_over && state->arch->copy_bytes == 16;
        if (kg_tiled_can_repack(&unpadded, side) &&
            (operand->vector * operand->size < 16 || operand->exact || misses_copies))
            awkward |= 1 << side;
    }
    return awkward;
}

void kg_tiled_propose(const kg_task *task, kg_proposals *proposals) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(&task->target);
    kg_dtype a = task->problem.tensors[KG_A].dtype, b = task->problem.tensors[KG_B].dtype;
    search state = {.task = task, .arch = arch, .proposals = proposals, .size = kg_dtype_size(a)};
    trial base = {0};
    for (int at = 0; at < KG_TILED_PARAMETERS; at++)
        base.values[at] = kg_gpu_tiled.parameters[at].fallback;
    base.values[KG_VECTOR_A] = base.values[KG_VECTOR_B] = 16 / state.size;
    base.values[KG_SCHEDULE] = base.values[KG_BUFFER_LOADS] = arch->buffer_format != 0;
    base.values[KG_MATRIX_READS] = arch->transposed_reads;
    base.values[KG_STAGED_OUT] = arch->backend == KG_CUDA;
    base.values[KG_BY_DIE] = arch->dies > 1;
    base.values[KG_GROUP_M] = arch->dies > 1 ? 4 : 8;
    measure(&state);
    state.repack = awkward_operands(&state, base);
    base.values[KG_STAGGER] = kg_tiled_crowds_channels(task, &task->contractions[state.which]);

    /* Plain multiply-adds are the last resort, so their turn is last. */
    for (int m = 32; m >= 0; m -= 16) {
        const kg_intrinsic *intrinsic = kg_intrinsic_find(&task->target, a, b, m);
        if (intrinsic && (m > 0 || state.count == 0))
            try_tiles(&state, base, intrinsic);
    }
    for (int at = 0; at < state.count; at++) {
        offer_pipelines(&state, state.best[at]);
        if (at < VARIED_GEOMETRIES)
            offer_neighbours(&state, state.best[at]);
    }
}
