/* Matrix instructions as data: D[m, n] += A[m, k] B[k, n], over one wave. */
#ifndef KG_KERNELS_GPU_INTRINSIC_H
#define KG_KERNELS_GPU_INTRINSIC_H

#include "kernels/gpu/arch.h"

/* How an instruction's matrices lie in the lanes. A plain multiply-add is the smallest of them:
 * each lane has one sum, and shares its operands with a row and a column of lanes. */
typedef enum { KG_FORM_FMA, KG_FORM_MFMA, KG_FORM_RDNA3, KG_FORM_RDNA4, KG_FORM_MMA } kg_form;

typedef struct {
    unsigned families; /* an architecture needs one of them */
    kg_form form;
    kg_dtype dtype; /* of fp8, the e4m3 kind, which stands for e5m2 as well */
    int m, n, k;
    int quarters;        /* its rate, in quarters of the architecture's f16 rate */
    const char *element; /* what the builtin's operands are vectors of */
    /* A builtin and its arguments, or a PTX instruction; each %s is the kind of an fp8 operand. */
    const char *call;
    const char *kinds[2]; /* e4m3 and e5m2 */
} kg_intrinsic;

/* The target's instruction with `m` rows for a type, or NULL. An `m` of 0 gives the multiply-add.
 */
const kg_intrinsic *kg_intrinsic_find(const kg_target *target, kg_dtype a, kg_dtype b, int m);

/* Coordinates are row << KG_ROW_SHIFT | column, for a as [m, k], b as [n, k] and d as [m, n]. */
enum { KG_ROW_SHIFT = 8 };

typedef struct {
    kg_layout registers, threads;
} kg_spread;

typedef struct {
    kg_spread a, b, d;
} kg_fragments;

kg_fragments kg_intrinsic_fragments(const kg_intrinsic *intrinsic);

/* Defines what templates/matrix.hip needs to issue it. */
void kg_intrinsic_define(kg_source *source, const kg_intrinsic *intrinsic, kg_dtype a, kg_dtype b);

#endif
