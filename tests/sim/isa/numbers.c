#include "tests/sim/isa/numbers.h"

#include "tests/sim/isa/program.h"

#include <immintrin.h>
#include <math.h>

static float bytes_as_floats[SIM_E5M2_FNUZ + 1][256];

static float fp8_value(sim_type type, int code) {
    bool fnuz = type >= SIM_E4M3_FNUZ;
    int fraction_bits = type == SIM_E4M3 || type == SIM_E4M3_FNUZ ? 3 : 2;
    int bias = (fraction_bits == 3 ? 7 : 15) + fnuz;
    int magnitude = code & 127, exponent = magnitude >> fraction_bits;
    int fraction = magnitude & ((1 << fraction_bits) - 1);
    float value = exponent
                      ? ldexpf(fraction + (1 << fraction_bits), exponent - bias - fraction_bits)
                      : ldexpf(fraction, 1 - bias - fraction_bits);
    if (fnuz ? code == 128 : magnitude == 127)
        value = NAN;
    if (type == SIM_E5M2 && exponent == 31)
        value = fraction ? NAN : INFINITY;
    return code & 128 ? -value : value;
}

__attribute__((constructor)) static void fill_tables(void) {
    for (int code = 0; code < 256; code++) {
        bytes_as_floats[SIM_S8][code] = code < 128 ? code : code - 256;
        bytes_as_floats[SIM_U8][code] = code;
        for (sim_type type = SIM_E4M3; type <= SIM_E5M2_FNUZ; type++)
            bytes_as_floats[type][code] = fp8_value(type, code);
    }
}

void sim_widen(sim_type type, const void *elements, int count, float *values) {
    const uint16_t *halves = elements;
    int i = 0;
    switch (type) {
    case SIM_F32:
        memcpy(values, elements, count * sizeof *values);
        break;
    case SIM_F16:
        for (; i + 8 <= count; i += 8)
            _mm256_storeu_ps(values + i, _mm256_cvtph_ps(_mm_loadu_si128((void *)(halves + i))));
        for (; i < count; i++)
            values[i] = _cvtsh_ss(halves[i]);
        break;
    case SIM_BF16:
        for (; i < count; i++)
            values[i] = sim_float((uint32_t)halves[i] << 16);
        break;
    default:
        for (; i < count; i++)
            values[i] = bytes_as_floats[type][((const uint8_t *)elements)[i]];
    }
}

uint16_t sim_narrow(sim_type type, float value) {
    if (type == SIM_F16)
        return _mm_extract_epi16(_mm_cvtps_ph(_mm_set_ss(value), _MM_FROUND_TO_NEAREST_INT), 0);
    uint32_t bits = sim_bits(value);
    return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* Compiled kernels call this to make a __bf16, which comes back in the low half of a float. */
float truncate_to_bf16(float value) __asm__("__truncsfbf2");
float truncate_to_bf16(float value) {
    return sim_float(sim_narrow(SIM_BF16, value));
}
