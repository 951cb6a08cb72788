/* What an input holds: the element at offset i is entry i % period of a random table.
 *
 * So overlapping and broadcast inputs need no care, a fill is a repeated copy, and the reference
 * reads a table that fits the cache instead of the tensor. The period is a prime of the operand's
 * own, so an index fault is as good as sure to land on another entry. */
#ifndef KG_TUNER_VERIFY_PATTERN_H
#define KG_TUNER_VERIFY_PATTERN_H

#include "tuner/verify/nest.h"

typedef enum {
    KG_DRAW_SIGNS,  /* 0 or +-size */
    KG_DRAW_ONES,   /* 0 or size */
    KG_DRAW_SCALES, /* size or twice that */
    KG_DRAW_REALS,  /* up to +-size, and never so small that a device might flush it */
    KG_DRAW_BITS    /* any bytes but the poison */
} kg_draw_kind;

typedef struct {
    kg_draw_kind kind;
    double size;
    double density; /* the share of signs or ones that are not 0 */
} kg_draw;

/* Each table goes on for KG_RUN entries past the period, so that no run of step 1 wraps. */
typedef struct {
    int64_t period;
    unsigned char *bytes;
    float *values;
    uint16_t *signs; /* signs and ones in units of their size, modulo 2^16 */
} kg_pattern;

kgen_status kg_pattern_create(const kg_problem *problem, kg_operand operand, kg_draw draw,
                              kg_pattern *pattern);
void kg_pattern_free(kg_pattern *pattern);

static inline double kg_pattern_value(const kg_pattern *pattern, int64_t offset) {
    return pattern->values[offset % pattern->period];
}

/* The entries of `table`, each of `size` bytes, for one lane of a run: in place where they are
 * adjacent, else gathered into `scratch`. */
const void *kg_pattern_run(const kg_pattern *pattern, const void *table, int size,
                           const kg_run *run, int lane, void *scratch);

#endif
