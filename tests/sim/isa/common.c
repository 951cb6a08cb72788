#include "tests/sim/isa/common.h"

#include <math.h>

void sim_read_index(const sim_instruction *op, uint64_t *frame) {
    uint32_t lane = sim.lane->index;
    const uint32_t *axes[] = {sim.lane->coordinates, sim.block_index, sim.launch->block,
                              sim.launch->grid, &lane};
    *sim_place(op, frame, 0) = axes[op->variant / 3][op->variant % 3];
}

static float reciprocal(float x) {
    return 1 / x;
}

static float reciprocal_root(float x) {
    return 1 / sqrtf(x);
}

/* tanh.approx promises only 11 bits, so a kernel gets no more here. */
static float rough_tanh(float x) {
    return sim_float((sim_bits(tanhf(x)) + 0x800) & ~0xfffU);
}

void sim_function(const sim_instruction *op, uint64_t *frame) {
    static float (*const functions[])(float) = {exp2f,           log2f, reciprocal,
                                                reciprocal_root, sqrtf, rough_tanh};
    *sim_place(op, frame, 0) = sim_bits(functions[op->variant](sim_float(sim_get(op, frame, 1))));
}

void sim_ballot(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    uint64_t votes = 0;
    SIM_EACH_LANE(lane, wave->active) {
        votes |= (sim_get(op, wave->lanes[lane].frame, 1) & 1) << lane;
    }
    SIM_EACH_LANE(lane, wave->active) {
        *sim_place(op, wave->lanes[lane].frame, 0) = votes;
    }
}

static int byte_at(uint32_t word, int place, bool is_signed) {
    int byte = (int)(word >> 8 * place & 255);
    return is_signed && byte > 127 ? byte - 256 : byte;
}

uint32_t sim_dot4(uint32_t a, bool a_signed, uint32_t b, bool b_signed) {
    int sum = 0;
    for (int place = 0; place < 4; place++)
        sum += byte_at(a, place, a_signed) * byte_at(b, place, b_signed);
    return sum;
}
