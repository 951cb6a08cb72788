/* Inputs for one pass over a kernel, with what the result must be. All of it is worked out once,
 * when first needed, however many kernels are checked. */
#ifndef KG_TUNER_VERIFY_ORACLE_H
#define KG_TUNER_VERIFY_ORACLE_H

#include "tuner/verify/projection.h"

typedef enum {
    KG_EXACT_PASS, /* small integers; every element is checked, which finds indexing faults */
    KG_REAL_PASS,  /* full-precision values; samples are checked, which finds lost precision */
    KG_PASSES
} kg_pass;

typedef struct {
    bool ready;
    bool projects;
    kg_inputs inputs;
    kg_projection *projection;
    kg_expected *samples;
    int64_t sample_count;
} kg_oracle;

kgen_status kg_oracle_init(kg_oracle *oracle, const kg_problem *problem, kg_pass pass, float alpha,
                           float beta);
void kg_oracle_free(kg_oracle *oracle);

/* Checks the host's copy of a result. */
kgen_status kg_oracle_check(kg_oracle *oracle, const kg_buffer *out);

#endif
