#include "tuner/verify/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const struct {
    int fraction_bits, bias;
    double largest;
    unsigned char poison;
} formats[KG_DTYPES] = {
    [KG_F32] = {23, 127, FLT_MAX, 0xff},    [KG_F16] = {10, 15, 65504, 0xff},
    [KG_BF16] = {7, 127, 0x1.fep127, 0xff}, [KG_F8E4M3] = {3, 7, 448, 0xff},
    [KG_F8E5M2] = {2, 15, 57344, 0xff},     [KG_F8E4M3FNUZ] = {3, 8, 240, 0x80},
    [KG_F8E5M2FNUZ] = {2, 16, 57344, 0x80}, [KG_I8] = {0, 0, INT8_MAX, 0x7f},
    [KG_I32] = {0, 0, INT32_MAX, 0x7f},
};

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint32_t sign_bit(kg_dtype dtype) {
    return UINT32_C(1) << (8 * kg_dtype_size(dtype) - 1);
}

double kg_number_load(kg_dtype dtype, const void *element) {
    uint32_t bits = 0;
    memcpy(&bits, element, kg_dtype_size(dtype));
    uint32_t sign = sign_bit(dtype), magnitude = bits & ~sign;
    if (kg_dtype_is_integer(dtype))
        return (double)magnitude - (double)(bits & sign);
    if (bits == sign && formats[dtype].poison == sign)
        return NAN;

    int fraction_bits = formats[dtype].fraction_bits, exponent = magnitude >> fraction_bits;
    uint32_t one = UINT32_C(1) << fraction_bits, fraction = magnitude & (one - 1);
    double value = ldexp(exponent ? one + fraction : 2 * fraction,
                         exponent - formats[dtype].bias - fraction_bits);
    if (value > formats[dtype].largest)
        value = fraction ? NAN : INFINITY;
    return bits & sign ? -value : value;
}

static uint32_t float_bits(kg_dtype dtype, double value) {
    int fraction_bits = formats[dtype].fraction_bits, lowest = 1 - formats[dtype].bias;
    int exponent = fabs(value) < ldexp(1, lowest) ? lowest : ilogb(value);
    /* The leading one adds itself to the exponent field, as does a carry from rounding. */
    uint32_t magnitude = ((uint32_t)(exponent - lowest) << fraction_bits) +
                         (uint32_t)rint(ldexp(fabs(value), fraction_bits - exponent));
    return value < 0 && magnitude ? magnitude | sign_bit(dtype) : magnitude;
}

void kg_number_store(kg_dtype dtype, double value, void *element) {
    bool integer = kg_dtype_is_integer(dtype);
    value = fmax(fmin(value, formats[dtype].largest), -formats[dtype].largest - integer);
    uint32_t bits = integer ? (uint32_t)lrint(value) : float_bits(dtype, value);
    memcpy(element, &bits, kg_dtype_size(dtype));
}

void kg_number_load_run(kg_dtype dtype, const void *first, int64_t step, int count,
                        float values[]) {
    /* On a CPU an element may lie at any address. */
    typedef uint16_t any_half __attribute__((aligned(1)));
    typedef int32_t any_integer __attribute__((aligned(1)));
    typedef float any_float __attribute__((aligned(1)));
    const any_half *halves = first;
    switch (dtype) {
    case KG_I32:
        for (int i = 0; i < count; i++)
            values[i] = (float)((const any_integer *)first)[i * step];
        break;
    case KG_BF16:
        for (int i = 0; i < count; i++)
            values[i] = float_of((uint32_t)halves[i * step] << 16);
        break;
    case KG_F16:
        for (int i = 0; i < count; i++) {
            uint32_t bits = halves[i * step];
            values[i] = float_of((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112F;
        }
        break;
    default:
        for (int i = 0; i < count; i++)
            values[i] = ((const any_float *)first)[i * step];
    }
}

double kg_number_largest(kg_dtype dtype) {
    return formats[dtype].largest;
}

double kg_number_epsilon(kg_dtype dtype) {
    return kg_dtype_is_integer(dtype) ? 0 : ldexp(1, -1 - formats[dtype].fraction_bits);
}

double kg_number_least(kg_dtype dtype) {
    return kg_number_epsilon(dtype) * ldexp(1, 1 - formats[dtype].bias);
}

unsigned char kg_number_poison(kg_dtype dtype) {
    return formats[dtype].poison;
}
