/* Instructions that both vendors have. */
#ifndef KG_TESTS_SIM_ISA_COMMON_H
#define KG_TESTS_SIM_ISA_COMMON_H

#include "tests/sim/machine/machine.h"

/* Variants of sim_read_index; add the axis to the first four. */
enum {
    SIM_THREAD_INDEX = 0,
    SIM_BLOCK_INDEX = 3,
    SIM_BLOCK_SIZE = 6,
    SIM_GRID_SIZE = 9,
    SIM_LANE_INDEX = 12
};

/* Variants of sim_function. */
enum { SIM_EXP2, SIM_LOG2, SIM_RECIPROCAL, SIM_RECIPROCAL_ROOT, SIM_ROOT, SIM_TANH };

sim_handler sim_read_index, sim_function, sim_ballot;

uint32_t sim_dot4(uint32_t a, bool a_signed, uint32_t b, bool b_signed);

#endif
