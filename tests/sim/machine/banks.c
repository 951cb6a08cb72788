/* Lanes run one after another, so their shared accesses are noted, and put together again into the
 * wave's instructions when the lanes meet. */
#include "tests/sim/machine/machine.h"

#include <string.h>

typedef struct {
    uint32_t serial, offset;
    uint8_t width;
    bool write;
} note;

static struct {
    note *notes;
    int next, count, capacity;
} logs[SIM_MAX_LANES];
static uint64_t lanes_with_notes;

void sim_note_banks(uint32_t offset, uint32_t bytes, bool write) {
    int lane = sim.lane->index;
    if (logs[lane].count == logs[lane].capacity)
        logs[lane].notes =
            sim_grow(logs[lane].notes, logs[lane].count, &logs[lane].capacity, sizeof(note));
    logs[lane].notes[logs[lane].count++] =
        (note){sim.origin.serial, offset, sim_width(bytes), write};
    lanes_with_notes |= UINT64_C(1) << lane;
}

void sim_forget_banks(void) {
    for (int lane = 0; lane < SIM_MAX_LANES; lane++)
        logs[lane].next = logs[lane].count = 0;
    lanes_with_notes = 0;
}

/* Lanes conflict where they want different units from the same group of banks. */
static int conflicts_in_phase(uint64_t lanes, const uint32_t units[], uint32_t groups) {
    uint8_t depths[32] = {0};
    uint32_t wanted[32][32];
    int deepest = 1;
    SIM_EACH_LANE(lane, lanes) {
        uint32_t group = units[lane] & (groups - 1);
        int place = 0;
        while (place < depths[group] && wanted[group][place] != units[lane])
            place++;
        if (place < depths[group])
            continue;
        wanted[group][depths[group]++] = units[lane];
        deepest = depths[group] > deepest ? depths[group] : deepest;
    }
    return deepest - 1;
}

static int conflicts(uint64_t lanes, const uint32_t units[], const note *kind) {
    static const uint32_t wide_phases[][4] = {
        [SIM_CONSECUTIVE_8] = {0x000000ff, 0x0000ff00, 0x00ff0000, 0xff000000},
        [SIM_PAIRED_QUADS] = {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000},
        [SIM_PAIRED_QUADS_64_BANKS] = {0x0ff0f00f, 0xf00f0ff0},
    };
    sim_phases phases = kind->write ? SIM_CONSECUTIVE_8 : sim.launch->model->phases;
    int log_words = kind->width > 2 ? kind->width - 2 : 0;
    int groups = (phases == SIM_PAIRED_QUADS_64_BANKS && log_words ? 64 : 32) >> log_words;
    int count = 0;
    for (int half = 0; half < sim.wave_size; half += 32) {
        for (int phase = 0; phase < 32 / groups; phase++) {
            uint64_t members = kind->width == 4 ? wide_phases[phases][phase]
                                                : ((UINT64_C(1) << groups) - 1) << phase * groups;
            count += conflicts_in_phase(lanes & members << half, units, groups);
        }
    }
    return count;
}

/* Where lanes took different paths, the one with most left to do is the furthest behind. */
static const note *next_instruction(void) {
    const note *next = NULL;
    int most = 0;
    SIM_EACH_LANE(lane, lanes_with_notes) {
        if (logs[lane].count - logs[lane].next > most) {
            most = logs[lane].count - logs[lane].next;
            next = &logs[lane].notes[logs[lane].next];
        }
    }
    return next;
}

void sim_count_conflicts(sim_wave *wave) {
    for (const note *kind; (kind = next_instruction());) {
        uint32_t units[SIM_MAX_LANES];
        uint64_t lanes = 0;
        SIM_EACH_LANE(lane, lanes_with_notes) {
            const note *own = &logs[lane].notes[logs[lane].next];
            if (own->serial != kind->serial)
                continue;
            units[lane] = own->offset >> (kind->width > 2 ? kind->width : 2);
            lanes |= UINT64_C(1) << lane;
            if (++logs[lane].next == logs[lane].count) {
                logs[lane].next = logs[lane].count = 0;
                lanes_with_notes &= ~(UINT64_C(1) << lane);
            }
        }
        wave->traffic.bank_conflicts += conflicts(lanes, units, kind);
    }
}
