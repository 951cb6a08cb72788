/* The element types of matrix instructions and conversions. */
#ifndef KG_TESTS_SIM_ISA_NUMBERS_H
#define KG_TESTS_SIM_ISA_NUMBERS_H

#include <stdint.h>

typedef enum {
    SIM_F32,
    SIM_F16,
    SIM_BF16,
    SIM_S8,
    SIM_U8,
    SIM_E4M3,
    SIM_E5M2,
    SIM_E4M3_FNUZ,
    SIM_E5M2_FNUZ,
} sim_type;

static inline int sim_type_bytes(sim_type type) {
    return type == SIM_F32 ? 4 : type <= SIM_BF16 ? 2 : 1;
}

/* Every type is exact as a float. */
void sim_widen(sim_type type, const void *elements, int count, float *values);

/* To SIM_F16 or SIM_BF16, rounding to nearest even. */
uint16_t sim_narrow(sim_type type, float value);

#endif
