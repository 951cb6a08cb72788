/* The machine runs one block at a time, and of that one wave at a time, with a fiber per lane.
 *
 * A lane runs until it reaches an instruction that needs its wave. When none can go on, that
 * instruction runs once, for the lanes that wait at it. */
#ifndef KG_TESTS_SIM_MACHINE_MACHINE_H
#define KG_TESTS_SIM_MACHINE_MACHINE_H

#include "tests/sim/isa/program.h"
#include "tests/sim/machine/shared.h"
#include "tests/sim/machine/status.h"
#include "tests/sim/sim.h"

#include <stddef.h>

enum { SIM_MAX_THREADS = 1024, SIM_MAX_LANES = 64, SIM_NAMED_BARRIERS = 16 };

#define SIM_EACH_LANE(lane, mask)                                                           \
    for (uint64_t left = (mask), lane = 0; /* NOLINT(bugprone-macro-parentheses): a name */ \
         left && ((lane) = __builtin_ctzll(left), true); left &= left - 1)

struct sim_lane {
    void *stack;
    sim_wave *wave;
    int thread; /* in its block */
    int index;  /* in its wave */
    uint32_t coordinates[3];
    const sim_instruction *waits_at;
    uint64_t *frame;
    sim_queue copies;      /* cp.async, and loads straight to LDS */
    sim_queue bulk_stores; /* TMA stores */
};

struct sim_wave {
    sim_lane *lanes;
    int index;
    /* Masks of lanes. A live lane that is neither runnable nor parked waits for its wave. */
    uint64_t live, runnable, parked, active;
    bool at_barrier;
    sim_order order;
    sim_queue matrix_reads; /* by wgmma */
    bool in_main_loop, wgmma_fenced;
    sim_traffic traffic; /* since its last matrix instruction */
};

typedef struct {
    const sim_model *model;
    int device;
    const char *name, *source_file;
    void (*entry)(void *parameters);
    const sim_program *sites;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    _Alignas(128) char parameters[SIM_PARAMETER_BYTES];
} sim_launch;

typedef struct {
    sim_launch *launch;
    uint32_t block_index[3];
    int wave_size, wave_count;
    sim_wave waves[SIM_MAX_WAVES];
    sim_lane *lane;    /* the one that runs, or for which its wave acts */
    sim_origin origin; /* of what it does */
    sim_counters counters;
} sim_machine;

__attribute__((visibility("hidden"))) extern sim_machine sim;

/* Runs every block, adding to sim.counters. */
sim_status sim_run(sim_launch *launch);

/* Reports, and ends the launch. */
_Noreturn void sim_fault(sim_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes room for one more element in a growing array. */
void *sim_grow(void *array, int count, int *capacity, size_t element_bytes);

/* Suspends the lane until its wave has run the instruction. */
void sim_converge(const sim_instruction *instruction, uint64_t *frame);

/* Suspends the lane until sim_unpark. */
void sim_park(void);
void sim_unpark(void);

/* Lets other waves run first. */
void sim_pause(void);

/* `threads` is 0 for the whole block. Numbers from SIM_NAMED_BARRIERS up are the warpgroups' own.
 */
void sim_barrier_arrive(sim_wave *wave, int number, int threads, bool wait);

void sim_count_matrix_instruction(sim_wave *wave);

/* Whether the host address is on a lane's stack. */
bool sim_on_stack(uint64_t address, uint64_t bytes);

/* Checks bounds only, and returns the host's pointer. */
void *sim_global(uint64_t address, uint64_t bytes);

/* Faults unless the address is a multiple of `bytes`. */
void sim_check_alignment(uint64_t address, uint64_t bytes);

/* The bytes of the launch's device memory that holds `address`; false where none does. */
bool sim_find_allocation(int device, uint64_t address, uint64_t *begin, uint64_t *end);
void sim_forget_allocations(void);

/* State that instructions keep for a block. */
void sim_amd_begin_block(void);
void sim_mbarrier_begin_block(void);

static inline int sim_width(uint64_t bytes) {
    return bytes >= 16 ? 4 : 63 - __builtin_clzll(bytes);
}

/* Makes the lane the one that an instruction of its wave acts for, and returns its frame. */
static inline uint64_t *sim_select(sim_wave *wave, uint64_t lane) {
    sim.lane = &wave->lanes[lane];
    return sim.lane->frame;
}

#endif
