/* Shared memory, with a record of who last wrote and read each byte.
 *
 * Each wave has a clock, which ticks when its lanes meet. A barrier carries clocks from wave to
 * wave. Two accesses race where one writes and the later one's wave has not heard of the earlier.
 */
#ifndef KG_TESTS_SIM_MACHINE_SHARED_H
#define KG_TESTS_SIM_MACHINE_SHARED_H

#include <stdbool.h>
#include <stdint.h>

enum { SIM_MAX_WAVES = 32, SIM_MAX_MBARRIERS = 64, SIM_MAX_SHARED = 228 * 1024 };

typedef struct sim_lane sim_lane;
typedef struct sim_wave sim_wave;

/* Up to which tick the doings of each wave are in the past. */
typedef struct {
    uint32_t reads[SIM_MAX_WAVES];
    uint32_t writes[SIM_MAX_WAVES + SIM_MAX_MBARRIERS]; /* an mbarrier stands for its TMA loads */
    uint32_t fenced[SIM_MAX_WAVES];                     /* writes that TMA and wgmma can see */
} sim_clocks;

typedef struct {
    sim_clocks known;
    uint32_t now;
    bool touched;       /* shared memory, in this tick */
    uint64_t unflushed; /* on AMD, lanes whose stores may still be on their way */
    uint32_t flushed;   /* the last tick when there were none */
} sim_order;

/* Asynchronous accesses that have not been waited for, oldest first. */
typedef struct {
    struct sim_transfer {
        uint32_t offset, bytes, group;
        bool write;
    } * transfers;
    int count, capacity;
    uint32_t open_group; /* committing is adding one */
} sim_queue;

void sim_shared_begin_launch(void);
void sim_shared_begin_block(void);

/* An access by the current lane; returns the host's pointer. */
void *sim_shared_access(uint32_t offset, uint32_t bytes, bool write);

/* Starts an asynchronous access. The bytes move at once, but until it lands any access that could
 * tell so is a fault. */
void *sim_shared_start(sim_queue *queue, uint32_t offset, uint32_t bytes, bool write);

/* Lands all but the newest `keep` committed groups. */
void sim_shared_land(sim_queue *queue, uint32_t keep);

/* Lands every write, for whoever hears of that phase of the mbarrier. */
void sim_shared_land_on_mbarrier(sim_queue *queue, int mbarrier, uint32_t phase);

/* Names the current lane and tick, and says whether such a moment is in its past. */
uint32_t sim_stamp(void);
bool sim_has_happened(uint32_t stamp);

void sim_tick(sim_wave *wave);
void sim_release(sim_wave *wave, sim_clocks *to);
void sim_acquire(sim_wave *wave, const sim_clocks *from);
void sim_fence_async_proxy(sim_wave *wave);

/* Notes an access of up to 16 bytes by the current lane, for sim_count_conflicts. */
void sim_note_banks(uint32_t offset, uint32_t bytes, bool write);
void sim_count_conflicts(sim_wave *wave);
void sim_forget_banks(void);

#endif
