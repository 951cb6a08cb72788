#include "tests/sim/isa/matrix.h"

#include <immintrin.h>
#include <math.h>
#include <stdlib.h>

sim_matrix *sim_create_matrix(const sim_matrix *shape, sim_layout *layout) {
    int total = shape->lanes * (shape->counts[SIM_A] + shape->counts[SIM_B] + shape->counts[SIM_D]);
    sim_matrix *matrix = malloc(sizeof *matrix + total * sizeof *matrix->places);
    if (!matrix)
        return NULL;
    *matrix = *shape;
    int next = 0;
    for (sim_role role = SIM_A; role <= SIM_D; role++) {
        matrix->starts[role] = next;
        for (int lane = 0; lane < shape->lanes; lane++) {
            for (int element = 0; element < shape->counts[role]; element++) {
                sim_entry at = layout(shape, role, lane, element);
                matrix->places[next++] = role == SIM_A   ? at.outer * shape->k + at.inner
                                         : role == SIM_B ? at.inner * shape->n + at.outer
                                                         : at.outer * shape->n + at.inner;
            }
        }
    }
    return matrix;
}

/* A builtin has one vector operand, and PTX has one operand per register. */
static inline uint32_t *register_at(const sim_operand *group, int size, uint64_t *frame, int i) {
    return size == 1 ? (uint32_t *)&frame[group->slot] + i : (uint32_t *)&frame[group[i].slot];
}

void sim_gather(const sim_instruction *op, int group, sim_role role, sim_type type, float *matrix) {
    static uint32_t words[SIM_MAX_ELEMENTS];
    static float values[SIM_MAX_ELEMENTS];
    const sim_matrix *shape = op->detail;
    const sim_operand *operands = sim_operand_at(op, group, 0);
    int size = sim_group_size(op, group), count = shape->counts[role] * shape->lanes;
    int registers = shape->counts[role] * sim_type_bytes(type) / 4;
    const sim_lane *lanes = sim.lane->wave->lanes;
    for (int i = 0; i < registers; i++) {
        ptrdiff_t place = register_at(operands, size, lanes->frame, i) - (uint32_t *)lanes->frame;
        for (int lane = 0; lane < shape->lanes; lane++)
            words[lane * registers + i] = ((uint32_t *)lanes[lane].frame)[place];
    }
    sim_widen(type, words, count, values);
    const uint16_t *places = shape->places + shape->starts[role];
    for (int i = 0; i < count; i++)
        matrix[places[i]] = values[i];
}

/* m and n are multiples of 8. Sums of 8-bit integers stay below 2^24, and so are exact. */
static void product(const sim_matrix *shape, const float *a, const float *b, float *d) {
    int n = shape->n, k = shape->k;
    for (int row = 0; row < shape->m; row += 8) {
        for (int column = 0; column < n; column += 8) {
            __m256 sums[8] = {0};
            for (int step = 0; step < k; step++) {
                __m256 from_b = _mm256_loadu_ps(b + step * n + column);
                for (int i = 0; i < 8; i++)
                    sums[i] =
                        _mm256_fmadd_ps(_mm256_set1_ps(a[(row + i) * k + step]), from_b, sums[i]);
            }
            for (int i = 0; i < 8; i++)
                _mm256_storeu_ps(d + (row + i) * n + column, sums[i]);
        }
    }
}

static float last_place(const sim_matrix *shape, float value) {
    return ldexpf(1, ilogbf(value) - shape->fraction_bits);
}

/* Each term loses what lies below the last place of the largest, and the sum is cut short too. */
static float short_sum(const sim_matrix *shape, const float *a, const float *b, int place,
                       float sum) {
    const float *row = a + place / shape->n * shape->k, *column = b + place % shape->n;
    float largest = fabsf(sum);
    for (int step = 0; step < shape->k; step++)
        largest = fmaxf(largest, fabsf(row[step] * column[step * shape->n]));
    float unit = isnormal(largest) ? last_place(shape, largest) : 1, units = truncf(sum / unit);
    for (int step = 0; step < shape->k; step++)
        units += truncf(row[step] * column[step * shape->n] / unit);
    sum = units * unit;
    return isnormal(sum) ? sum - fmodf(sum, last_place(shape, sum)) : sum;
}

void sim_multiply(const sim_instruction *op, const float *a, const float *b, int c) {
    static float d[SIM_MAX_ELEMENTS];
    const sim_matrix *shape = op->detail;
    sim_wave *wave = sim.lane->wave;
    product(shape, a, b, d);
    bool integer = shape->types[SIM_A] == SIM_S8 || shape->types[SIM_A] == SIM_U8;
    int size = sim_group_size(op, 0), count = shape->counts[SIM_D];
    const uint16_t *places = shape->places + shape->starts[SIM_D];
    uint32_t *base = (uint32_t *)wave->lanes->frame;
    for (int i = 0; i < count; i++) {
        ptrdiff_t to = register_at(op->operands, size, wave->lanes->frame, i) - base;
        ptrdiff_t from =
            c < 0 ? SIM_ZERO_SLOT
                  : register_at(sim_operand_at(op, c, 0), size, wave->lanes->frame, i) - base;
        for (int lane = 0; lane < shape->lanes; lane++) {
            uint32_t *words = (uint32_t *)wave->lanes[lane].frame;
            int place = places[lane * count + i];
            if (integer)
                words[to] = words[from] + (int32_t)d[place];
            else if (shape->fraction_bits)
                words[to] = sim_bits(short_sum(shape, a, b, place, sim_float(words[from])));
            else
                words[to] = sim_bits(sim_float(words[from]) + d[place]);
        }
    }
    sim.counters.operations += shape->m * shape->n * shape->k / 128;
    sim_count_matrix_instruction(wave);
}
