/* D = A B + C, with the matrices spread over a wave's registers. */
#ifndef KG_TESTS_SIM_ISA_MATRIX_H
#define KG_TESTS_SIM_ISA_MATRIX_H

#include "tests/sim/isa/numbers.h"
#include "tests/sim/machine/machine.h"

typedef enum { SIM_A, SIM_B, SIM_D } sim_role;

enum { SIM_MAX_ELEMENTS = 8192 };

typedef struct {
    int m, n, k;
    sim_type types[2]; /* of A and B */
    int fraction_bits; /* that sums are cut to; 0 where they are f32 */
    int lanes;
    int counts[3];     /* elements in a lane, by role */
    int starts[3];     /* in `places` */
    uint16_t places[]; /* for each lane and element, its index in the row-major matrix */
} sim_matrix;

/* For A and B: `outer` is the row of A or the column of B, and `inner` is k. For D: the row and the
 * column. */
typedef struct {
    int outer, inner;
} sim_entry;

typedef sim_entry sim_layout(const sim_matrix *shape, sim_role role, int lane, int element);

/* A copy of `shape` with its places filled in, from malloc. */
sim_matrix *sim_create_matrix(const sim_matrix *shape, sim_layout *layout);

/* Collects A or B from the operands of a group. */
void sim_gather(const sim_instruction *op, int group, sim_role role, sim_type type, float *matrix);

/* Multiplies, adds the group `c` (none if negative) and writes group 0. */
void sim_multiply(const sim_instruction *op, const float *a, const float *b, int c);

/* The layout of mma.sync, which each warp of a wgmma shares. */
sim_layout sim_mma_layout;

/* Fills in the shape and types from a name such as "mma.m16n8k16.f32.f16.f16". */
bool sim_parse_ptx_shape(const sim_instruction *op, sim_matrix *shape);

#endif
