#include "tuner/verify/pattern.h"

#include "core/util.h"
#include "tuner/verify/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_prime(int64_t value) {
    for (int64_t divisor = 2; divisor * divisor <= value; divisor++)
        if (value % divisor == 0)
            return false;
    return true;
}

/* Whether some axis would look like a broadcast, or like another axis. */
static bool hides_an_axis(const kg_tensor *tensor, int64_t period) {
    for (int i = 0; i < tensor->rank; i++)
        for (int j = -1; j < i; j++) {
            int64_t difference = tensor->strides[i] - (j < 0 ? 0 : tensor->strides[j]);
            if (difference != 0 && difference % period == 0)
                return true;
        }
    return false;
}

static int64_t choose_period(const kg_tensor *tensor, kg_operand operand) {
    int64_t period = 9000 + 400 * (int64_t)operand;
    while (!is_prime(period) || hides_an_axis(tensor, period))
        period++;
    return kg_max(1, kg_min(period, kg_tensor_span(tensor)));
}

static double draw_value(kg_draw draw, uint64_t bits) {
    double uniform = (double)(bits >> 11) * 0x1p-53, sign = bits & 1 ? -1 : 1;
    switch (draw.kind) {
    case KG_DRAW_SIGNS:
        return uniform < draw.density ? sign * draw.size : 0;
    case KG_DRAW_ONES:
        return uniform < draw.density ? draw.size : 0;
    case KG_DRAW_SCALES:
        return bits & 1 ? draw.size : 2 * draw.size;
    default:
        return sign * draw.size * (1 + 31 * uniform) / 32;
    }
}

static void draw_entry(kg_pattern *pattern, kg_dtype dtype, kg_draw draw, int64_t i,
                       uint64_t bits) {
    int size = kg_dtype_size(dtype);
    unsigned char *element = pattern->bytes + i * size;
    if (draw.kind == KG_DRAW_BITS) {
        memcpy(element, &bits, size);
        element[0] ^= element[0] == kg_number_poison(dtype);
        return;
    }
    double value = draw_value(draw, bits);
    if (value == 0)
        return;
    kg_number_store(dtype, value, element);
    pattern->values[i] = (float)kg_number_load(dtype, element);
    pattern->signs[i] = (value < 0) == (draw.size < 0) ? 1 : UINT16_MAX;
}

kgen_status kg_pattern_create(const kg_problem *problem, kg_operand operand, kg_draw draw,
                              kg_pattern *pattern) {
    const kg_tensor *tensor = &problem->tensors[operand];
    int64_t period = choose_period(tensor, operand), length = period + KG_RUN;
    int size = kg_dtype_size(tensor->dtype);
    *pattern = (kg_pattern){period, calloc(length, size), calloc(length, sizeof(float)),
                            calloc(length, sizeof(uint16_t))};
    if (!pattern->bytes || !pattern->values || !pattern->signs) {
        kg_pattern_free(pattern);
        return kg_fail_memory();
    }
    uint64_t state = (uint64_t)operand << 32 | draw.kind;
    for (int64_t i = 0; i < period; i++)
        draw_entry(pattern, tensor->dtype, draw, i, kg_random(&state));
    for (int64_t i = period; i < length; i++) {
        memcpy(pattern->bytes + i * size, pattern->bytes + (i - period) * size, size);
        pattern->values[i] = pattern->values[i - period];
        pattern->signs[i] = pattern->signs[i - period];
    }
    return KGEN_OK;
}

void kg_pattern_free(kg_pattern *pattern) {
    free(pattern->bytes);
    free(pattern->values);
    free(pattern->signs);
    *pattern = (kg_pattern){0};
}

/* Inlined for each size, which turns the copy into one move. */
static inline void gather(char *to, const char *table, int size, int64_t entry, int64_t step,
                          int64_t period, int count) {
    for (int i = 0; i < count; i++) {
        memcpy(to + i * size, table + entry * size, size);
        entry = entry + step < period ? entry + step : entry + step - period;
    }
}

const void *kg_pattern_run(const kg_pattern *pattern, const void *table, int size,
                           const kg_run *run, int lane, void *scratch) {
    int64_t period = pattern->period, entry = run->offsets[lane] % period;
    if (run->steps[lane] == 1)
        return (const char *)table + entry * size;
    int64_t step = run->steps[lane] % period;
    if (size == 1)
        gather(scratch, table, 1, entry, step, period, run->count);
    else if (size == 2)
        gather(scratch, table, 2, entry, step, period, run->count);
    else
        gather(scratch, table, 4, entry, step, period, run->count);
    return scratch;
}
