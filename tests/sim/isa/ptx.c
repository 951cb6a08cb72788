/* PTX for memory, barriers and exchange between lanes. */
#include "tests/sim/isa/common.h"

#include <stdlib.h>

enum { STORES = 1, IN_SHARED = 2, SIGNED = 4 };

static bool decode_access(sim_instruction *op, const sim_model *model) {
    const char *type = strrchr(op->name, '.') + 1;
    op->bytes = (int)strtol(type + 1, NULL, 10) / 8;
    op->count = sim_has_part(op, "v4") ? 4 : sim_has_part(op, "v2") ? 2 : 1;
    op->variant |= (sim_has_part(op, "shared") ? IN_SHARED : 0) | (*type == 's' ? SIGNED : 0);
    return op->bytes > 0 && op->bytes <= 8 && op->bytes * op->count <= 16 &&
           sim_group_size(op, op->variant & STORES) == op->count;
}

static void load_or_store(const sim_instruction *op, uint64_t *frame) {
    bool store = op->variant & STORES;
    uint64_t address = sim_get(op, frame, !store);
    if (op->variant & IN_SHARED)
        address = SIM_SHARED | (uint32_t)address;
    sim_origin origin = op->origin;
    origin.store = store;
    origin.log_align = 4;
    char *memory = sim_access(address, op->bytes * op->count, origin);
    for (int i = 0; i < op->count; i++, memory += op->bytes) {
        const sim_operand *operand = sim_operand_at(op, store, i);
        uint64_t value = store ? sim_value(operand, frame) : 0;
        memcpy(store ? memory : (char *)&value, store ? (char *)&value : memory, op->bytes);
        int unused = op->variant & SIGNED ? 64 - 8 * op->bytes : 0;
        if (!store)
            frame[operand->slot] = (int64_t)(value << unused) >> unused;
    }
}

/* Leaves in `count` whether a source size is given. The form with a predicate in its place is not
 * simulated. */
static bool decode_copy(sim_instruction *op, const sim_model *model) {
    op->count = op->group_count - (strstr(op->name, "cache_hint") != NULL) > 3;
    return true;
}

static void copy_async(const sim_instruction *op, uint64_t *frame) {
    uint32_t offset = sim_get(op, frame, 0), bytes = sim_get(op, frame, 2);
    uint32_t given = op->count ? sim_get(op, frame, 3) : bytes;
    uint64_t address = sim_get(op, frame, 1);
    if ((bytes != 16 && (op->variant || (bytes != 4 && bytes != 8))) || given > bytes)
        sim_fault(SIM_LAUNCH_FAILED, "%s cannot copy %u of %u bytes", op->name, given, bytes);
    sim_check_alignment(offset, bytes);
    sim_check_alignment(address, bytes);
    sim.lane->wave->traffic.global_loads[sim_width(bytes)]++;
    sim_note_banks(offset, bytes, true);
    char *data = sim_shared_start(&sim.lane->copies, offset, bytes, true);
    if (given < bytes)
        memset(data, 0, bytes);
    if (given)
        memcpy(data, sim_global(address, given), given);
}

static void commit_copies(const sim_instruction *op, uint64_t *frame) {
    sim.lane->copies.open_group++;
}

static void wait_for_copies(const sim_instruction *op, uint64_t *frame) {
    sim.lane->copies.open_group += op->variant;
    sim_shared_land(&sim.lane->copies, op->variant ? 0 : sim_get(op, frame, 0));
}

static void barrier(const sim_instruction *op, uint64_t *frame) {
    uint32_t number = sim_get(op, frame, 0);
    uint32_t threads = op->group_count > 1 ? sim_get(op, frame, 1) : 0;
    if (number >= SIM_NAMED_BARRIERS || threads % 32)
        sim_fault(SIM_LAUNCH_FAILED, "there is no barrier %u for %u threads", number, threads);
    sim_barrier_arrive(sim.lane->wave, (int)number, (int)threads, op->variant);
}

static void check_members(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    uint32_t members = sim_get(op, frame, op->group_count - 1);
    if (members & wave->live & ~wave->active)
        sim_fault(SIM_LAUNCH_FAILED, "divergent %s: of lanes %#x only %#lx reach it", op->name,
                  members, wave->active);
}

enum { UP, DOWN, BUTTERFLY, INDEXED };

static void shuffle(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    check_members(op, frame);
    uint32_t values[32];
    memset(values, 0xff, sizeof values); /* what an absent lane gives is undefined */
    SIM_EACH_LANE(lane, wave->active) {
        values[lane] = sim_get(op, wave->lanes[lane].frame, 1);
    }
    SIM_EACH_LANE(each, wave->active) {
        uint64_t *own = wave->lanes[each].frame;
        int lane = (int)each, b = (int)sim_get(op, own, 2) & 31, c = (int)sim_get(op, own, 3);
        int segment = c >> 8 & 31, first = lane & segment, limit = first | (c & 31 & ~segment);
        const int sources[] = {lane - b, lane + b, lane ^ b, first | (b & ~segment)};
        int source = sources[op->variant];
        bool inside = op->variant == UP ? source >= limit : source <= limit;
        *sim_place(op, own, 0) = values[inside ? source : lane];
        if (sim_group_size(op, 0) > 1)
            own[op->operands[1].slot] = inside;
    }
}

static void elect(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    check_members(op, frame);
    SIM_EACH_LANE(lane, wave->active) {
        uint64_t *own = wave->lanes[lane].frame;
        own[op->operands[0].slot] = sim.lane->index;
        own[op->operands[1].slot] = own == frame;
    }
}

const sim_opcode sim_ptx_opcodes[] = {
    {"ld?(u).*", load_or_store, SIM_ONE_LANE, 2, .decode = decode_access},
    {"st.!(async*|bulk*)", load_or_store, SIM_ONE_LANE, 2, STORES, .decode = decode_access},
    {"cp.async.ca.shared?(::cta).global*", copy_async, SIM_ONE_LANE, 3, 0, 80, decode_copy},
    {"cp.async.cg.shared?(::cta).global*", copy_async, SIM_ONE_LANE, 3, 1, 80, decode_copy},
    {"cp.async.commit_group", commit_copies, .since = 80},
    {"cp.async.wait_group", wait_for_copies, SIM_ONE_LANE, 1, 0, 80},
    {"cp.async.wait_all", wait_for_copies, SIM_ONE_LANE, 0, 1, 80},
    {"llvm.nvvm.barrier.cta.sync.*", barrier, SIM_LIVE_LANES, 1, true},
    {"bar?(rier)?(.cta).sync?(.aligned)", barrier, SIM_LIVE_LANES, 1, true},
    {"bar?(rier)?(.cta).arrive?(.aligned)", barrier, SIM_LIVE_LANES, 2, false},
    {"bar.warp.sync", sim_do_nothing, SIM_SOME_LANES, 1},
    {"shfl.sync.up.b32", shuffle, SIM_SOME_LANES, 5, UP},
    {"shfl.sync.down.b32", shuffle, SIM_SOME_LANES, 5, DOWN},
    {"shfl.sync.bfly.b32", shuffle, SIM_SOME_LANES, 5, BUTTERFLY},
    {"shfl.sync.idx.b32", shuffle, SIM_SOME_LANES, 5, INDEXED},
    {"vote.sync.ballot.b32", sim_ballot, SIM_SOME_LANES, 3},
    {"elect.sync", elect, SIM_SOME_LANES, 2, .since = 90},
    {"@(fence|membar|prefetch).*", sim_do_nothing},
    {"nanosleep.u32", sim_sleep},
    {"?(llvm.)trap", sim_trap},
    {0},
};
