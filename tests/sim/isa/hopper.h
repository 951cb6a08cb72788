/* What TMA, mbarriers and wgmma share. */
#ifndef KG_TESTS_SIM_ISA_HOPPER_H
#define KG_TESTS_SIM_ISA_HOPPER_H

#include "tests/sim/machine/machine.h"

enum { SIM_TENSOR_MAP_MAGIC = 0x70616d74, SIM_TENSOR_RANK = 5 };

/* What cuTensorMapEncodeTiled puts in its 128 opaque bytes. */
typedef struct {
    uint32_t magic;
    uint8_t rank, element_bytes;
    uint8_t swizzle_bytes; /* 16 for none */
    uint64_t base;
    uint64_t sizes[SIM_TENSOR_RANK];
    uint64_t strides[SIM_TENSOR_RANK]; /* in bytes */
    uint16_t box[SIM_TENSOR_RANK];
    uint8_t steps[SIM_TENSOR_RANK];
} sim_tensor_map;

/* The 16-byte chunks of a span trade places, by the number of their 128-byte line. */
static inline uint32_t sim_swizzle(uint32_t offset, uint32_t span) {
    return offset ^ (offset >> 3 & (span - 16));
}

/* The loads that land with the mbarrier's current phase. */
sim_queue *sim_mbarrier_loads(uint32_t offset);
void sim_mbarrier_complete_bytes(uint32_t offset, uint32_t bytes);

#endif
