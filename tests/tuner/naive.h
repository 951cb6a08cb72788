/* Every operation as plain loops over real memory, with faults that can be planted in them. */
#ifndef KG_TESTS_TUNER_NAIVE_H
#define KG_TESTS_TUNER_NAIVE_H

#include "core/problem.h"

typedef enum {
    NO_FAULT,
    ONE_ELEMENT_OFF, /* by one product */
    ONE_ELEMENT_UNWRITTEN,
    TWO_ELEMENTS_SWAPPED,
    LAST_TERM_DROPPED,
    SHORT_INPUTS, /* rounded as TF32 does */
    SHORT_SUMS,   /* kept in f16 */
    TRUNCATED_RESULT,
    OTHER_GELU,
    OFFSETS_IN_32_BITS,
    GAP_READ,
    GAP_WRITTEN,
    WRITTEN_BEFORE,
    WRITTEN_AFTER,
    WORKSPACE_OVERRUN,
    WORKSPACE_TAKEN_AS_ZERO,
    INPUT_WRITTEN,
    RESULT_CLEARED_FIRST, /* wrong only where it is in place of c */
    VARYING_BITS
} naive_fault;

enum { NAIVE_WORKSPACE = 100 };

typedef struct {
    kg_problem problem;
    naive_fault fault;
    int runs;
    uintptr_t address_bits; /* of a, over all runs */
} naive;

/* A kg_rig_runner whose context is a `naive`. */
kgen_status naive_run(void *const operands[KG_OPERANDS], void *workspace, void *context);

#endif
