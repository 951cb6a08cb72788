/* Single elements of a gemm or convolution in f64, from the definition in core/problem.h. */
#ifndef KG_TUNER_VERIFY_REFERENCE_H
#define KG_TUNER_VERIFY_REFERENCE_H

#include "tuner/verify/pattern.h"

/* A problem with the contents of its inputs; alpha and beta are those of the launch. */
typedef struct {
    kg_problem problem;
    kg_pattern patterns[KG_OPERANDS];
} kg_inputs;

typedef struct {
    int64_t offset; /* in the result */
    double sum;     /* of the products, before the epilogue */
    double value;
    double tolerance;
} kg_expected;

/* The most products that go into one element of the result. */
int64_t kg_reference_depth(const kg_problem *problem);

/* The axis of the result that bias runs along. */
int kg_reference_bias_axis(const kg_problem *problem);

kg_expected kg_reference_element(const kg_inputs *inputs, const int64_t coordinates[]);

/* Fails, naming the element, unless it is within the tolerance. */
kgen_status kg_reference_compare(const kg_tensor *out, const kg_expected *expected,
                                 const void *element);

/* The coordinates of the element at an offset, in a tensor that does not overlap itself. */
void kg_reference_locate(const kg_tensor *tensor, int64_t offset, int64_t coordinates[]);

/* Fails with "out[3, 5] is FOUND, not WANTED". */
kgen_status kg_reference_reject(const kg_tensor *out, int64_t offset, double found, double wanted);

#endif
