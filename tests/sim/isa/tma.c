/* cp.async.bulk, of tiles and of plain bytes. */
#include "tests/sim/isa/hopper.h"

typedef struct {
    sim_tensor_map map;
    int64_t corner[SIM_TENSOR_RANK];
    bool store;
} tile;

static tile read_tile(const sim_instruction *op, uint64_t *frame, bool store) {
    tile found = {.store = store};
    int group = !store;
    uint64_t address = sim_get(op, frame, group);
    sim_check_alignment(address, 64);
    const void *map =
        address < SIM_GLOBAL ? sim_access(address, 128, op->origin) : sim_global(address, 128);
    memcpy(&found.map, map, sizeof found.map);
    if (found.map.magic != SIM_TENSOR_MAP_MAGIC || found.map.rank != op->count)
        sim_fault(SIM_LAUNCH_FAILED, "%s is given no tensor map of its rank", op->name);
    if (address < SIM_GLOBAL && sim_on_stack(address, 128))
        sim_fault(SIM_ILLEGAL_ADDRESS, "the tensor map is a local copy, not __grid_constant__");
    for (int axis = 0; axis < op->count; axis++) {
        found.corner[axis] = (int32_t)sim_value(sim_operand_at(op, group, 1 + axis), frame);
        if (store && found.corner[axis] < 0)
            sim_fault(SIM_LAUNCH_FAILED, "a tensor store starts at a negative coordinate");
    }
    if (found.corner[0] * found.map.element_bytes % 16)
        sim_fault(SIM_MISALIGNED, "misaligned tile: it starts at element %ld of a row",
                  found.corner[0]);
    int row_bytes = found.map.box[0] * found.map.element_bytes;
    if (found.map.swizzle_bytes > 16 && row_bytes != found.map.swizzle_bytes)
        sim_fault(SIM_LAUNCH_FAILED, "rows shorter than their swizzle are not simulated");
    return found;
}

/* Finds a row of the box in global memory; false where it is outside the tensor. */
static bool locate_row(const tile *box, uint32_t row, uint64_t *address) {
    const sim_tensor_map *map = &box->map;
    *address = map->base;
    for (int axis = 1; axis < map->rank; axis++) {
        uint64_t at = box->corner[axis] + row % map->box[axis] * map->steps[axis];
        if (at >= map->sizes[axis])
            return false;
        *address += at * map->strides[axis];
        row /= map->box[axis];
    }
    return true;
}

/* Returns the bytes of the box, which count in full even where it overhangs the tensor. */
static uint32_t copy_tile(const tile *box, uint32_t offset, sim_queue *queue) {
    const sim_tensor_map *map = &box->map;
    uint32_t row_bytes = map->box[0] * map->element_bytes, rows = 1;
    for (int axis = 1; axis < map->rank; axis++)
        rows *= map->box[axis];
    sim_check_alignment(offset, 128);
    char *shared = (char *)sim_shared_start(queue, offset, rows * row_bytes, !box->store) - offset;
    int64_t first = box->corner[0] * map->element_bytes;
    int64_t limit = (int64_t)map->sizes[0] * map->element_bytes;
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t address;
        bool inside = locate_row(box, row, &address);
        for (int64_t at = first; at < first + row_bytes; at += 16, offset += 16) {
            char *chunk = shared + sim_swizzle(offset, map->swizzle_bytes);
            if (!box->store)
                memset(chunk, 0, 16);
            if (!inside || at < 0 || at >= limit)
                continue;
            uint64_t bytes = limit - at < 16 ? limit - at : 16;
            char *global = sim_global(address + at, bytes);
            memcpy(box->store ? global : chunk, box->store ? chunk : global, bytes);
        }
    }
    sim.lane->wave->traffic.tensor_copies++;
    sim.counters.operations += rows * row_bytes / 64;
    return rows * row_bytes;
}

static void load_tile(const sim_instruction *op, uint64_t *frame) {
    tile box = read_tile(op, frame, false);
    uint32_t mbarrier = sim_get(op, frame, 2);
    uint32_t bytes = copy_tile(&box, sim_get(op, frame, 0), sim_mbarrier_loads(mbarrier));
    sim_mbarrier_complete_bytes(mbarrier, bytes);
}

static void store_tile(const sim_instruction *op, uint64_t *frame) {
    tile box = read_tile(op, frame, true);
    copy_tile(&box, sim_get(op, frame, 1), &sim.lane->bulk_stores);
}

static bool decode_rank(sim_instruction *op, const sim_model *model) {
    op->count = op->name[strlen("cp.async.bulk.tensor.")] - '0';
    return sim_group_size(op, !op->variant) == 1 + op->count;
}

static void copy_bytes(const sim_instruction *op, uint64_t *frame) {
    bool store = op->variant;
    uint64_t address = sim_get(op, frame, !store);
    uint32_t offset = sim_get(op, frame, store), bytes = sim_get(op, frame, 2);
    sim_check_alignment(address | offset | bytes, 16);
    sim_queue *queue = store ? &sim.lane->bulk_stores : sim_mbarrier_loads(sim_get(op, frame, 3));
    void *shared = sim_shared_start(queue, offset, bytes, !store);
    void *global = sim_global(address, bytes);
    memcpy(store ? global : shared, store ? shared : global, bytes);
    sim.lane->wave->traffic.tensor_copies++;
    if (!store)
        sim_mbarrier_complete_bytes(sim_get(op, frame, 3), bytes);
}

static void commit(const sim_instruction *op, uint64_t *frame) {
    sim.lane->bulk_stores.open_group++;
}

static void wait(const sim_instruction *op, uint64_t *frame) {
    sim_shared_land(&sim.lane->bulk_stores, sim_get(op, frame, 0));
}

#define LOAD ".shared::@(cluster|cta).global?(.tile).mbarrier::complete_tx::bytes?(.L2::cache_hint)"
#define STORE ".global.shared::cta?(.tile).bulk_group?(.L2::cache_hint)"

const sim_opcode sim_tma_opcodes[] = {
    {"cp.async.bulk.tensor.[1-5]d" LOAD, load_tile, SIM_ONE_LANE, 3, 0, 90, decode_rank},
    {"cp.async.bulk.tensor.[1-5]d" STORE, store_tile, SIM_ONE_LANE, 2, 1, 90, decode_rank},
    {"cp.async.bulk" LOAD, copy_bytes, SIM_ONE_LANE, 4, 0, 90},
    {"cp.async.bulk" STORE, copy_bytes, SIM_ONE_LANE, 3, 1, 90},
    {"cp.async.bulk.commit_group", commit, .since = 90},
    {"cp.async.bulk.wait_group?(.read)", wait, SIM_ONE_LANE, 1, .since = 90},
    {"cp.async.bulk.prefetch.*", sim_do_nothing, .since = 90},
    {0},
};
