#include "tests/sim/isa/hopper.h"

enum { MAX_COUNT = (1 << 20) - 1 };

typedef struct {
    uint32_t offset;
    uint32_t initialised; /* a stamp */
    uint32_t phase;
    uint32_t completions; /* unlike the phase, it outlasts a new init */
    int32_t expected, pending, bytes;
    sim_clocks arriving, completed;
    sim_queue loads;
} mbarrier;

static mbarrier mbarriers[SIM_MAX_MBARRIERS];
static int mbarrier_count;

void sim_mbarrier_begin_block(void) {
    mbarrier_count = 0;
}

static mbarrier *search(uint32_t offset) {
    for (int i = 0; i < mbarrier_count; i++)
        if (mbarriers[i].offset == offset)
            return &mbarriers[i];
    return NULL;
}

static mbarrier *find(uint32_t offset) {
    mbarrier *found = search(offset);
    if (!found || !sim_has_happened(found->initialised))
        sim_fault(SIM_LAUNCH_FAILED, "the mbarrier at %u is used with no init and barrier before",
                  offset);
    return found;
}

static void initialise(const sim_instruction *op, uint64_t *frame) {
    uint32_t offset = sim_get(op, frame, 0), count = sim_get(op, frame, 1);
    sim_check_alignment(offset, 8);
    if ((uint64_t)offset + 8 > sim.launch->shared_bytes)
        sim_fault(SIM_ILLEGAL_ADDRESS, "out-of-bounds shared address %u for an mbarrier", offset);
    if (count < 1 || count > MAX_COUNT)
        sim_fault(SIM_LAUNCH_FAILED, "an mbarrier cannot count %u arrivals", count);
    mbarrier *made = search(offset);
    if (!made) {
        if (mbarrier_count == SIM_MAX_MBARRIERS)
            sim_fault(SIM_LAUNCH_FAILED, "only %d mbarriers are simulated", SIM_MAX_MBARRIERS);
        made = &mbarriers[mbarrier_count++];
        made->completions = 0;
    }
    made->loads.count = 0;
    *made = (mbarrier){offset,         sim_stamp(),         0, made->completions, (int32_t)count,
                       (int32_t)count, .loads = made->loads};
}

static void complete_if_due(mbarrier *barrier) {
    if (barrier->pending || barrier->bytes)
        return;
    int number = (int)(barrier - mbarriers);
    barrier->phase++;
    barrier->pending = barrier->expected;
    barrier->arriving.writes[SIM_MAX_WAVES + number] = ++barrier->completions;
    barrier->completed = barrier->arriving;
    sim_shared_land_on_mbarrier(&barrier->loads, number, barrier->completions);
    sim_unpark();
}

sim_queue *sim_mbarrier_loads(uint32_t offset) {
    return &find(offset)->loads;
}

void sim_mbarrier_complete_bytes(uint32_t offset, uint32_t bytes) {
    mbarrier *barrier = find(offset);
    barrier->bytes -= (int32_t)bytes;
    complete_if_due(barrier);
}

static void expect_bytes(const sim_instruction *op, uint64_t *frame) {
    sim_mbarrier_complete_bytes(sim_get(op, frame, 0), -sim_get(op, frame, 1));
}

/* With variant 1 the last operand is bytes to expect, and otherwise a count of arrivals. */
static void arrive(const sim_instruction *op, uint64_t *frame) {
    mbarrier *barrier = find(sim_get(op, frame, 1));
    int32_t last = op->group_count > 2 ? (int32_t)sim_get(op, frame, 2) : 1;
    *sim_place(op, frame, 0) = barrier->phase;
    barrier->bytes += op->variant ? last : 0;
    barrier->pending -= op->variant ? 1 : last;
    if (barrier->pending < 0)
        sim_fault(SIM_LAUNCH_FAILED, "the mbarrier at %u gets more arrivals than its %d",
                  barrier->offset, barrier->expected);
    sim_release(sim.lane->wave, &barrier->arriving);
    complete_if_due(barrier);
}

/* try_wait may block, and here it does so until it succeeds. Only a phase's parity counts. */
static void wait(const sim_instruction *op, uint64_t *frame) {
    mbarrier *barrier = find(sim_get(op, frame, 1));
    uint32_t parity = sim_get(op, frame, 2) & 1;
    sim.lane->waits_at = op;
    while (op->variant && barrier->phase % 2 == parity)
        sim_park();
    bool done = barrier->phase % 2 != parity;
    *sim_place(op, frame, 0) = done;
    if (done)
        sim_acquire(sim.lane->wave, &barrier->completed);
    else
        sim_pause();
}

static void fence_async_proxy(const sim_instruction *op, uint64_t *frame) {
    sim_fence_async_proxy(sim.lane->wave);
}

const sim_opcode sim_mbarrier_opcodes[] = {
    {"mbarrier.init.*", initialise, SIM_ONE_LANE, 2, .since = 80},
    {"mbarrier.inval.*", sim_do_nothing, SIM_ONE_LANE, 1, .since = 80},
    {"mbarrier.expect_tx.*", expect_bytes, SIM_ONE_LANE, 2, .since = 90},
    {"mbarrier.arrive.expect_tx.*", arrive, SIM_ONE_LANE, 3, 1, 90},
    {"mbarrier.arrive.!(noComplete*)", arrive, SIM_ONE_LANE, 2, 0, 80},
    {"mbarrier.try_wait.*", wait, SIM_ONE_LANE, 3, 1, 90},
    {"mbarrier.test_wait.*", wait, SIM_ONE_LANE, 3, 0, 80},
    {"fence.proxy.async?(.shared::c*)", fence_async_proxy, .since = 90},
    {0},
};
