/* Schedules the waves and lanes of a block. */
#include "tests/sim/machine/fiber.h"
#include "tests/sim/machine/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The odd stride keeps the tops of the stacks out of each other's cache sets. */
enum { STACK_STRIDE = SIM_STACK_BYTES + 4096 + 448, MAX_IDLE_PAUSES = 1 << 20 };

typedef struct {
    int arrived, expected; /* waves; 0 expects every live one */
    uint32_t waiting;
    sim_clocks clocks;
} barrier;

sim_machine sim;

static sim_lane lanes[SIM_MAX_THREADS];
static barrier barriers[SIM_NAMED_BARRIERS + SIM_MAX_WAVES / 4];
static uint32_t barriers_in_use;
static int live_waves, pauses;
static bool paused;
static char *stacks;
static void *scheduler, *host;
static sim_status outcome;
static char fault[1024];

const char *sim_last_fault(void) {
    return fault;
}

void sim_fault(sim_status status, const char *format, ...) {
    char detail[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    snprintf(fault, sizeof fault,
             "%s; in %s, block (%u, %u, %u), thread %d, at %s:%d (called from line %d)", detail,
             sim.launch->name, sim.block_index[0], sim.block_index[1], sim.block_index[2],
             sim.lane->thread, sim.launch->source_file, (int)sim.origin.line,
             (int)sim.origin.caller);
    outcome = status;
    void *abandoned;
    sim_switch(&abandoned, host);
    abort();
}

void *sim_grow(void *array, int count, int *capacity, size_t element_bytes) {
    if (count < *capacity)
        return array;
    *capacity = 2 * count + 16;
    array = reallocarray(array, *capacity, element_bytes);
    if (!array)
        abort();
    return array;
}

bool sim_on_stack(uint64_t address, uint64_t bytes) {
    uint64_t offset = address - (uint64_t)stacks - (uint64_t)sim.lane->thread * STACK_STRIDE;
    return offset < STACK_STRIDE && bytes <= STACK_STRIDE - offset;
}

static inline void suspend(sim_lane *lane) {
    sim_wave *wave = lane->wave;
    wave->runnable &= ~(UINT64_C(1) << lane->index);
    void *next = scheduler;
    if (wave->runnable) {
        sim.lane = &wave->lanes[__builtin_ctzll(wave->runnable)];
        next = sim.lane->stack;
    }
    sim_switch(&lane->stack, next);
}

void sim_converge(const sim_instruction *instruction, uint64_t *frame) {
    sim.lane->waits_at = instruction;
    sim.lane->frame = frame;
    suspend(sim.lane);
}

void sim_park(void) {
    sim.lane->wave->parked |= UINT64_C(1) << sim.lane->index;
    suspend(sim.lane);
}

void sim_unpark(void) {
    pauses = 0;
    for (int i = 0; i < sim.wave_count; i++) {
        sim.waves[i].runnable |= sim.waves[i].parked;
        sim.waves[i].parked = 0;
    }
}

void sim_pause(void) {
    if (++pauses > MAX_IDLE_PAUSES)
        sim_fault(SIM_LAUNCH_FAILED, "deadlock: it polls for what no wave of its block does");
    paused = true;
    sim_park();
}

static void lane_main(void) {
    for (sim_lane *lane = sim.lane;; suspend(lane)) {
        sim.launch->entry(sim.launch->parameters);
        if (lane->bulk_stores.count)
            sim_fault(SIM_LAUNCH_FAILED, "exit while a bulk store still reads shared memory");
        lane->copies.count = 0;
        lane->wave->live &= ~(UINT64_C(1) << lane->index);
    }
}

static void release_if_complete(int number) {
    barrier *met = &barriers[number];
    if (met->arrived < (met->expected ? met->expected : live_waves))
        return;
    SIM_EACH_LANE(index, met->waiting) {
        sim.waves[index].at_barrier = false;
        sim_acquire(&sim.waves[index], &met->clocks);
    }
    barriers_in_use &= ~(1U << number);
}

void sim_barrier_arrive(sim_wave *wave, int number, int threads, bool wait) {
    barrier *met = &barriers[number];
    int expected = threads / sim.wave_size;
    if (!(barriers_in_use >> number & 1))
        *met = (barrier){.expected = expected};
    barriers_in_use |= 1U << number;
    if (met->expected != expected && met->expected + expected != sim.wave_count)
        sim_fault(SIM_LAUNCH_FAILED, "waves disagree on the thread count of barrier %d", number);
    sim_release(wave, &met->clocks);
    met->arrived++;
    met->waiting |= (uint32_t)wait << wave->index;
    wave->at_barrier = wait;
    release_if_complete(number);
}

static void add_traffic(sim_traffic *sum, const sim_traffic *more) {
    for (int width = 0; width < SIM_WIDTHS; width++) {
        sum->global_loads[width] += more->global_loads[width];
        sum->global_stores[width] += more->global_stores[width];
        sum->shared_loads[width] += more->shared_loads[width];
        sum->shared_stores[width] += more->shared_stores[width];
    }
    sum->tensor_copies += more->tensor_copies;
    sum->bank_conflicts += more->bank_conflicts;
}

static void settle_traffic(sim_wave *wave) {
    add_traffic(&sim.counters.all, &wave->traffic);
    sim.counters.operations += wave->traffic.bank_conflicts;
    wave->traffic = (sim_traffic){0};
}

void sim_count_matrix_instruction(sim_wave *wave) {
    sim.counters.matrix_instructions++;
    if (wave->in_main_loop)
        add_traffic(&sim.counters.main_loop, &wave->traffic);
    wave->in_main_loop = true;
    settle_traffic(wave);
}

static uint64_t lanes_at(const sim_wave *wave, const sim_instruction *instruction) {
    uint64_t mask = 0;
    SIM_EACH_LANE(lane, wave->live) {
        mask |= (uint64_t)(wave->lanes[lane].waits_at == instruction) << lane;
    }
    return mask;
}

/* Where lanes wait at different instructions, the earliest that needs only some of them runs. */
static const sim_instruction *choose_instruction(sim_wave *wave) {
    const sim_instruction *chosen = wave->lanes[__builtin_ctzll(wave->live)].waits_at;
    wave->active = lanes_at(wave, chosen);
    if (wave->active == wave->live)
        return chosen;
    SIM_EACH_LANE(lane, wave->live) {
        const sim_instruction *other = wave->lanes[lane].waits_at;
        if (other->scope == SIM_SOME_LANES &&
            (chosen->scope != SIM_SOME_LANES || other->origin.serial < chosen->origin.serial))
            chosen = other;
    }
    wave->active = lanes_at(wave, chosen);
    return chosen;
}

static void run_wave_instruction(sim_wave *wave) {
    const sim_instruction *instruction = choose_instruction(wave);
    sim_select(wave, __builtin_ctzll(wave->active));
    sim.origin = instruction->origin;
    uint64_t needed = instruction->scope == SIM_ALL_LANES    ? UINT64_MAX >> (64 - sim.wave_size)
                      : instruction->scope == SIM_LIVE_LANES ? wave->live
                                                             : wave->active;
    if (wave->active != needed)
        sim_fault(SIM_LAUNCH_FAILED, "divergent %s: only lanes %#lx of the wave reach it",
                  instruction->name, wave->active);
    sim_tick(wave);
    instruction->run(instruction, sim.lane->frame);
    sim_count_conflicts(wave);
    sim_tick(wave);
    wave->runnable = wave->active;
}

/* Returns whether the wave could do anything. */
static bool run_wave(sim_wave *wave) {
    bool ran = false;
    while (wave->runnable && !wave->at_barrier) {
        ran = true;
        sim.lane = &wave->lanes[__builtin_ctzll(wave->runnable)];
        sim_switch(&scheduler, sim.lane->stack);
        sim_count_conflicts(wave);
        if (!wave->live) {
            settle_traffic(wave);
            live_waves--;
            SIM_EACH_LANE(number, barriers_in_use) {
                release_if_complete((int)number);
            }
        } else if (!wave->parked) {
            run_wave_instruction(wave);
        }
    }
    return ran;
}

static _Noreturn void report_deadlock(void) {
    sim_wave *wave = sim.waves;
    while (!wave->live)
        wave++;
    sim_select(wave, __builtin_ctzll(wave->parked ? wave->parked : wave->live));
    sim.origin = sim.lane->waits_at->origin;
    sim_fault(SIM_LAUNCH_FAILED, "deadlock: %s never completes", sim.lane->waits_at->name);
}

static void run_block(int threads) {
    for (int i = 0; i < sim.wave_count; i++) {
        sim_wave *wave = &sim.waves[i];
        int missing = (i + 1) * sim.wave_size - threads;
        wave->live = UINT64_MAX >> (64 - sim.wave_size + (missing > 0 ? missing : 0));
        wave->runnable = wave->live;
        wave->parked = 0;
        wave->at_barrier = wave->in_main_loop = wave->wgmma_fenced = false;
        wave->matrix_reads.count = 0;
        wave->traffic = (sim_traffic){0};
    }
    live_waves = sim.wave_count;
    barriers_in_use = pauses = 0;
    sim_shared_begin_block();
    sim_amd_begin_block();
    sim_mbarrier_begin_block();
    while (live_waves) {
        bool ran = false;
        paused = false;
        for (int i = 0; i < sim.wave_count; i++)
            ran |= run_wave(&sim.waves[i]);
        if (!ran)
            report_deadlock();
        int so_far = pauses;
        if (paused)
            sim_unpark();
        pauses = so_far;
    }
}

static char *stack_top(int number) {
    return stacks + (size_t)(number + 1) * STACK_STRIDE;
}

static void start_lanes(int threads) {
    const uint32_t *block = sim.launch->block;
    for (int thread = 0; thread < threads; thread++) {
        sim_lane *lane = &lanes[thread];
        lane->stack = sim_fiber(stack_top(thread), lane_main);
        lane->thread = thread;
        lane->index = thread % sim.wave_size;
        lane->wave = &sim.waves[thread / sim.wave_size];
        lane->wave->lanes = lane - lane->index;
        lane->wave->index = thread / sim.wave_size;
        lane->coordinates[0] = thread % block[0];
        lane->coordinates[1] = thread / block[0] % block[1];
        lane->coordinates[2] = thread / block[0] / block[1];
        lane->copies.count = lane->bulk_stores.count = 0;
    }
}

/* Blocks run last to first, to expose code that counts on their order. */
static void scheduler_main(void) {
    const uint32_t *grid = sim.launch->grid, *block = sim.launch->block;
    int threads = (int)(block[0] * block[1] * block[2]);
    sim.wave_size = sim.launch->model->wave_size;
    sim.wave_count = (threads + sim.wave_size - 1) / sim.wave_size;
    start_lanes(threads);
    sim_shared_begin_launch();
    sim_forget_allocations();
    for (sim.block_index[2] = grid[2]; sim.block_index[2]--;)
        for (sim.block_index[1] = grid[1]; sim.block_index[1]--;)
            for (sim.block_index[0] = grid[0]; sim.block_index[0]--;)
                run_block(threads);
    sim_switch(&scheduler, host);
}

sim_status sim_run(sim_launch *launch) {
    if (!stacks) {
        void *mapped =
            mmap(NULL, (size_t)(SIM_MAX_THREADS + 1) * STACK_STRIDE, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (mapped == MAP_FAILED)
            return SIM_OUT_OF_MEMORY;
        stacks = mapped;
    }
    sim.launch = launch;
    sim.counters.launches++;
    outcome = SIM_OK;
    sim_switch(&host, sim_fiber(stack_top(SIM_MAX_THREADS), scheduler_main));
    if (outcome)
        fprintf(stderr, "simulated GPU: %s\n", fault);
    return outcome;
}
