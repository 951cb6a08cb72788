/* Buffer instructions, loads straight to LDS, counters and barriers. */
#include "tests/sim/machine/machine.h"

#include <stdlib.h>

typedef struct {
    uint64_t base : 48, stride : 16;
    uint32_t bytes, flags;
} descriptor;

/* The host's pointers are too short for a descriptor, so the opaque type holds a place in here. */
static descriptor *descriptors;
static int descriptor_count, descriptor_capacity;

void sim_amd_begin_block(void) {
    descriptor_count = 0;
}

static void make_descriptor(const sim_instruction *op, uint64_t *frame) {
    descriptor made = {sim_get(op, frame, 1), sim_get(op, frame, 2), sim_get(op, frame, 3),
                       sim_get(op, frame, 4)};
    int place = descriptor_count > 8 ? descriptor_count - 8 : 0;
    while (place < descriptor_count && memcmp(&descriptors[place], &made, sizeof made))
        place++;
    if (place == descriptor_count) {
        descriptors = sim_grow(descriptors, descriptor_count++, &descriptor_capacity, sizeof made);
        descriptors[place] = made;
    }
    *sim_place(op, frame, 0) = place;
}

static descriptor descriptor_of(const sim_instruction *op, uint64_t *frame, int group) {
    descriptor found = {0};
    if (sim_operand_at(op, group, 0)->bytes == sizeof found)
        memcpy(&found, sim_place(op, frame, group), sizeof found);
    else if (sim_get(op, frame, group) < (uint64_t)descriptor_count)
        found = descriptors[sim_get(op, frame, group)];
    /* A format of 0 marks an unbound buffer. RDNA checks raw offsets only where OOB_SELECT is 3. */
    int generation = sim.launch->model->generation;
    bool raw = generation == 9 ? found.flags >> 15 & 15
                               : found.flags >> 12 & 127 && (found.flags >> 28 & 3) == 3;
    if (!raw || found.stride)
        sim_fault(SIM_LAUNCH_FAILED,
                  "stride %d and flags %#x describe no raw buffer on this target",
                  (int)found.stride, found.flags);
    return found;
}

/* Each dword is checked for itself. The ISA guides disagree on whether the scalar offset counts, so
 * an access that depends on that is a fault. */
static void transfer(descriptor buffer, uint32_t offset, uint32_t scalar_offset, void *data,
                     uint32_t bytes, bool store) {
    sim_traffic *traffic = &sim.lane->wave->traffic;
    (store ? traffic->global_stores : traffic->global_loads)[sim_width(bytes)]++;
    uint32_t inside = offset < buffer.bytes ? buffer.bytes - offset : 0;
    inside = inside >= bytes ? bytes : inside & ~3U;
    if (!store && inside < bytes)
        memset(data, 0, bytes);
    if (!inside)
        return;
    if ((uint64_t)offset + scalar_offset + inside > buffer.bytes)
        sim_fault(SIM_ILLEGAL_ADDRESS, "only the scalar offset takes an access past its buffer");
    void *memory = sim_global((uint64_t)buffer.base + offset + scalar_offset, inside);
    memcpy(store ? memory : data, store ? data : memory, inside);
}

static void buffer_access(const sim_instruction *op, uint64_t *frame) {
    bool store = op->variant;
    transfer(descriptor_of(op, frame, 1), sim_get(op, frame, 2), sim_get(op, frame, 3),
             sim_place(op, frame, 0), op->operands->bytes, store);
    sim.lane->copies.open_group += !store; /* vmcnt counts loads in order */
}

/* The LDS address comes from the first lane, and each lane's data follows that of the one before.
 * The operands are: source, LDS, bytes, then the offsets, of which the last moves both sides. */
static void load_to_lds(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    bool buffer = op->variant;
    uint32_t bytes = sim_get(op, frame, 2), both = sim_get(op, frame, buffer ? 5 : 3);
    uint32_t base = sim_get(op, frame, 1), stride = bytes <= 4 ? 4 : 16;
    if (bytes > 4 && strcmp(sim.launch->model->arch, "gfx950"))
        sim_fault(SIM_LAUNCH_FAILED, "only gfx950 loads more than 4 bytes a lane straight to LDS");
    SIM_EACH_LANE(lane, wave->active) {
        uint64_t *own = sim_select(wave, lane);
        uint32_t offset = base + both + lane * stride;
        sim_check_alignment(offset, 4);
        void *data = sim_shared_start(&sim.lane->copies, offset, bytes < 4 ? 4 : bytes, true);
        sim.lane->copies.open_group++;
        memset(data, 0, 4);
        if (buffer)
            transfer(descriptor_of(op, own, 0), sim_get(op, own, 3) + both, sim_get(op, own, 4),
                     data, bytes, false);
        else
            memcpy(data, sim_access(sim_get(op, own, 0) + (int32_t)both, bytes, op->origin), bytes);
    }
}

static bool before_gfx11(sim_instruction *op, const sim_model *model) {
    return model->generation < 11;
}

enum { NO_WAIT = 63 };

/* The order in which a wave's LDS accesses complete is not modelled: any wait covers its stores. */
static void wait_for(int loads, bool lds) {
    sim_wave *wave = sim.lane->wave;
    if (lds)
        wave->order.unflushed = 0;
    if (loads == NO_WAIT)
        return;
    SIM_EACH_LANE(lane, wave->active) {
        sim_select(wave, lane);
        sim_shared_land(&sim.lane->copies, loads);
    }
}

static void wait_encoded(const sim_instruction *op, uint64_t *frame) {
    uint32_t bits = sim_get(op, frame, 0);
    int generation = sim.launch->model->generation, lds_mask = generation == 9 ? 15 : 63;
    if (generation >= 11)
        wait_for(bits >> 10 & 63, (bits >> 4 & 63) != 63);
    else
        wait_for((bits & 15) | (bits >> 14 & 3) << 4, (int)(bits >> 8 & lds_mask) != lds_mask);
}

static void wait_written(const sim_instruction *op, uint64_t *frame) {
    wait_for(op->count < 0 ? (int)frame[-op->count] : op->count, op->variant);
}

/* Leaves vmcnt in `count`, or minus the slot that holds it. */
static bool decode_wait(sim_instruction *op, const sim_model *model) {
    if (!op->word) {
        op->run = wait_encoded;
        return true;
    }
    const char *loads = strstr(op->word, "vmcnt(");
    op->count = !loads            ? NO_WAIT
                : loads[6] == '$' ? -(int)strtol(loads + 7, NULL, 10)
                                  : (int)strtol(loads + 6, NULL, 0);
    op->variant = strstr(op->word, "lgkmcnt(") != NULL;
    *op->word = 0;
    return true;
}

static void flush_lds(const sim_instruction *op, uint64_t *frame) {
    sim.lane->wave->order.unflushed &= ~(UINT64_C(1) << sim.lane->index);
}

static void barrier(const sim_instruction *op, uint64_t *frame) {
    sim_barrier_arrive(sim.lane->wave, 0, 0, true);
}

const sim_opcode sim_amd_memory_opcodes[] = {
    {"llvm.amdgcn.make.buffer.rsrc*", make_descriptor, SIM_ONE_LANE, 5},
    {"llvm.amdgcn.raw?(.ptr).buffer.load.lds", load_to_lds, SIM_SOME_LANES, 7, 1,
     .decode = before_gfx11},
    {"llvm.amdgcn.@(global.load|load.to).lds*", load_to_lds, SIM_SOME_LANES, 5,
     .decode = before_gfx11},
    {"llvm.amdgcn.raw?(.ptr).buffer.load.[vifb]!(ormat*)", buffer_access, SIM_ONE_LANE, 5},
    {"llvm.amdgcn.raw?(.ptr).buffer.store.[vifb]!(ormat*)", buffer_access, SIM_ONE_LANE, 5, 1},
    {"llvm.amdgcn.s.waitcnt", wait_encoded, SIM_SOME_LANES, 1},
    {"s_waitcnt", wait_written, SIM_SOME_LANES, 1, .decode = decode_wait},
    {"@(s_wait_dscnt|llvm.amdgcn.s.wait.dscnt)", flush_lds, SIM_ONE_LANE, 1, .since = 12},
    {"fence.release", flush_lds},
    {"fence.other", sim_do_nothing},
    {"@(llvm.amdgcn.s.barrier|s_barrier)", barrier, SIM_LIVE_LANES},
    /* A split barrier is simulated as a whole one, at its wait. */
    {"@(llvm.amdgcn.s.barrier.signal|s_barrier_signal)", sim_do_nothing, .since = 12},
    {"@(llvm.amdgcn.s.barrier.wait|s_barrier_wait)", barrier, SIM_LIVE_LANES, .since = 12},
    {0},
};
