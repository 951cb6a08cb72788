/* Freivalds' check, which covers every element of a result in far less time than computing it.
 *
 * With inputs of -1, 0 and 1, each element's sum is a small integer that undoing the epilogue
 * recovers. b and the result share one axis that a lacks: the columns (n, or a group's channels).
 * Summing it away with random weights leaves the same problem with one column, so
 *
 *     project(a * b) = a * project(b)      modulo 2^16
 *
 * The weights are odd, so a lone wrong element never cancels. */
#ifndef KG_TUNER_VERIFY_PROJECTION_H
#define KG_TUNER_VERIFY_PROJECTION_H

#include "tuner/verify/buffer.h"
#include "tuner/verify/reference.h"

typedef struct kg_projection kg_projection;

/* What the inputs must hold. Returns false where the types cannot make up for an extreme alpha
 * or beta, and the sums could not be recovered. */
bool kg_projection_draws(const kg_problem *problem, kg_draw draws[KG_OPERANDS]);

/* `inputs`, made from those draws, must outlive the projection. */
kgen_status kg_projection_create(const kg_inputs *inputs, kg_projection **projection);
void kg_projection_free(kg_projection *projection);

kgen_status kg_projection_check(kg_projection *projection, const kg_buffer *out);

#endif
