#include "tests/sim/machine/machine.h"

#include <stdio.h>
#include <string.h>

/* A stamp is a tick, a flag and a thread; 0 means never. On a write the flag says that the thread
 * is really an mbarrier; on a read, that other lanes of the wave read in the same tick. */
enum { THREAD_MASK = 1023, FLAG = 1024, TICK_SHIFT = 11, IN_FLIGHT = (1 << 21) - 1 };

static _Alignas(64) char memory[SIM_MAX_SHARED];

/* One stamp per cell. Cells start at 16 bytes, and split when an access needs less. */
static uint32_t writes[SIM_MAX_SHARED], reads[SIM_MAX_WAVES][SIM_MAX_SHARED];
static int log_cell;

static uint32_t cell_count(void) {
    return (sim.launch->shared_bytes + 15) / 16 * 16 >> log_cell;
}

void sim_shared_begin_launch(void) {
    log_cell = 4;
    sim_forget_banks();
}

void sim_shared_begin_block(void) {
    memset(writes, 0, cell_count() * sizeof *writes);
    for (int i = 0; i < sim.wave_count; i++) {
        memset(reads[i], 0, cell_count() * sizeof *writes);
        sim.waves[i].order = (sim_order){.now = 1};
    }
}

static void split_cells(int log_bytes) {
    int shift = log_cell - log_bytes;
    log_cell = log_bytes;
    for (int row = -1; row < sim.wave_count; row++) {
        uint32_t *stamps = row < 0 ? writes : reads[row];
        for (uint32_t cell = cell_count(); cell--;)
            stamps[cell] = stamps[cell >> shift];
    }
}

static void advance(sim_wave *wave) {
    sim_order *order = &wave->order;
    order->known.reads[wave->index] = order->known.writes[wave->index] = order->now++;
    order->touched = false;
    if (order->now == IN_FLIGHT)
        sim_fault(SIM_LAUNCH_FAILED, "the block runs too long for the race detector");
}

void sim_tick(sim_wave *wave) {
    if (wave->order.touched)
        advance(wave);
    if (!wave->order.unflushed)
        wave->order.flushed = wave->order.now - 1;
}

static void raise_to(uint32_t *restrict ticks, const uint32_t *restrict others, int count) {
    for (int i = 0; i < count; i++)
        ticks[i] = ticks[i] > others[i] ? ticks[i] : others[i];
}

static void join(sim_clocks *to, const sim_clocks *from) {
    raise_to(to->reads, from->reads, SIM_MAX_WAVES);
    raise_to(to->writes, from->writes, SIM_MAX_WAVES + SIM_MAX_MBARRIERS);
    raise_to(to->fenced, from->fenced, SIM_MAX_WAVES);
}

void sim_release(sim_wave *wave, sim_clocks *to) {
    sim_tick(wave);
    join(to, &wave->order.known);
    to->writes[wave->index] = wave->order.flushed;
}

void sim_acquire(sim_wave *wave, const sim_clocks *from) {
    join(&wave->order.known, from);
}

void sim_fence_async_proxy(sim_wave *wave) {
    sim_tick(wave);
    raise_to(wave->order.known.fenced, wave->order.known.writes, SIM_MAX_WAVES);
}

uint32_t sim_stamp(void) {
    sim_order *order = &sim.lane->wave->order;
    order->touched = true;
    return order->now << TICK_SHIFT | sim.lane->thread;
}

static inline int writer_of(uint32_t stamp) {
    uint32_t thread = stamp & THREAD_MASK;
    return (int)(stamp & FLAG ? SIM_MAX_WAVES + thread : thread >> __builtin_ctz(sim.wave_size));
}

static inline bool is_own(uint32_t stamp) {
    return (int)(stamp & (FLAG | THREAD_MASK)) == sim.lane->thread &&
           stamp >> TICK_SHIFT != IN_FLIGHT;
}

bool sim_has_happened(uint32_t stamp) {
    return stamp >> TICK_SHIFT <= sim.lane->wave->order.known.writes[writer_of(stamp)] ||
           is_own(stamp);
}

static _Noreturn void report_race(uint32_t cell, bool write, uint32_t stamp, bool other_writes) {
    char other[160];
    int thread = (int)(stamp & THREAD_MASK);
    const char *noun = other_writes ? "write" : "read";
    if (stamp >> TICK_SHIFT == IN_FLIGHT)
        snprintf(other, sizeof other, "an asynchronous %s by thread %d has not been waited for",
                 noun, thread);
    else if (other_writes && stamp & FLAG)
        snprintf(other, sizeof other, "the mbarrier of a bulk copy has not been waited for");
    else
        snprintf(other, sizeof other, "no barrier%s follows a %s by %sthread %d",
                 other_writes && !sim.launch->model->nvidia ? " with a fence before it" : "", noun,
                 stamp & FLAG ? "the wave of " : "", thread);
    sim_fault(SIM_LAUNCH_FAILED, "shared-memory race: byte %u is %s, but %s", cell << log_cell,
              write ? "written" : "read", other);
}

static inline void check_read(uint32_t first, uint32_t end, bool asynchronous) {
    for (uint32_t cell = first; cell < end; cell++) {
        uint32_t stamp = writes[cell];
        if (!stamp)
            sim_fault(SIM_LAUNCH_FAILED, "shared byte %u is read but was never written",
                      cell << log_cell);
        if (cell > first && stamp == writes[cell - 1])
            continue;
        if (!sim_has_happened(stamp))
            report_race(cell, false, stamp, true);
        if (asynchronous && !(stamp & FLAG) &&
            stamp >> TICK_SHIFT > sim.lane->wave->order.known.fenced[writer_of(stamp)])
            sim_fault(SIM_LAUNCH_FAILED,
                      "shared byte %u is read asynchronously, but no fence.proxy.async follows "
                      "the write by thread %u",
                      cell << log_cell, stamp & THREAD_MASK);
    }
}

static inline void check_write(uint32_t first, uint32_t end) {
    const uint32_t *known = sim.lane->wave->order.known.reads;
    for (uint32_t cell = first; cell < end; cell++) {
        if (!writes[cell])
            continue; /* so it was not read either */
        if (!sim_has_happened(writes[cell]))
            report_race(cell, true, writes[cell], true);
        for (int wave = 0; wave < sim.wave_count; wave++) {
            uint32_t stamp = reads[wave][cell];
            if (stamp >> TICK_SHIFT > known[wave] && !is_own(stamp))
                report_race(cell, true, stamp, false);
        }
    }
}

static inline void record_read(uint32_t first, uint32_t end, uint32_t stamp) {
    uint32_t *stamps = reads[sim.lane->wave->index];
    for (uint32_t cell = first; cell < end; cell++) {
        if (stamps[cell] >> TICK_SHIFT < stamp >> TICK_SHIFT)
            stamps[cell] = stamp;
        else if (stamps[cell] != stamp)
            stamps[cell] |= FLAG;
    }
}

static inline void fill(uint32_t *stamps, uint32_t offset, uint32_t bytes, uint32_t stamp) {
    for (uint32_t cell = offset >> log_cell, end = (offset + bytes) >> log_cell; cell < end; cell++)
        stamps[cell] = stamp;
}

static inline void *touch(uint32_t offset, uint32_t bytes, bool write, uint32_t stamp) {
    if ((uint64_t)offset + bytes > sim.launch->shared_bytes)
        sim_fault(SIM_ILLEGAL_ADDRESS, "out-of-bounds shared %s: %u bytes at %d, of %u",
                  write ? "store" : "load", bytes, (int)offset, sim.launch->shared_bytes);
    if (__builtin_ctz(offset | bytes) < log_cell)
        split_cells(__builtin_ctz(offset | bytes));
    uint32_t first = offset >> log_cell, end = (offset + bytes) >> log_cell;
    if (write) {
        check_write(first, end);
        fill(writes, offset, bytes, stamp);
    } else {
        check_read(first, end, stamp >> TICK_SHIFT == IN_FLIGHT);
        record_read(first, end, stamp);
    }
    return memory + offset;
}

void *sim_shared_access(uint32_t offset, uint32_t bytes, bool write) {
    sim_wave *wave = sim.lane->wave;
    if (write && !sim.launch->model->nvidia)
        wave->order.unflushed |= UINT64_C(1) << sim.lane->index;
    (write ? wave->traffic.shared_stores : wave->traffic.shared_loads)[sim_width(bytes)]++;
    sim_note_banks(offset, bytes, write);
    return touch(offset, bytes, write, sim_stamp());
}

void *sim_shared_start(sim_queue *queue, uint32_t offset, uint32_t bytes, bool write) {
    queue->transfers =
        sim_grow(queue->transfers, queue->count, &queue->capacity, sizeof *queue->transfers);
    queue->transfers[queue->count++] =
        (struct sim_transfer){offset, bytes, queue->open_group, write};
    return touch(offset, bytes, write, (uint32_t)IN_FLIGHT << TICK_SHIFT | sim.lane->thread);
}

void sim_shared_land(sim_queue *queue, uint32_t keep) {
    int landed = 0;
    for (; landed < queue->count; landed++) {
        const struct sim_transfer *transfer = &queue->transfers[landed];
        if (queue->open_group - transfer->group <= keep)
            break;
        fill(transfer->write ? writes : reads[sim.lane->wave->index], transfer->offset,
             transfer->bytes, sim_stamp());
    }
    if (!landed)
        return;
    queue->count -= landed;
    memmove(queue->transfers, queue->transfers + landed, queue->count * sizeof *queue->transfers);
}

void sim_shared_land_on_mbarrier(sim_queue *queue, int mbarrier, uint32_t phase) {
    for (int i = 0; i < queue->count; i++)
        fill(writes, queue->transfers[i].offset, queue->transfers[i].bytes,
             phase << TICK_SHIFT | FLAG | mbarrier);
    queue->count = 0;
}
