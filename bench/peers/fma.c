/* As many multiply-adds as an f32 problem has, on registers: the limit of a direct algorithm. */
#include "bench/peers/peer.h"

#ifdef __AVX512F__
enum { LANES = 16 };
#elif defined(__AVX__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif

enum { CHAINS = 12 }; /* enough to hide their latency */

typedef float vector __attribute__((vector_size(4 * LANES)));

static kgen_status open_fma(kg_attempt *attempt) {
    const kg_problem *problem = attempt->problem;
    bool applies = problem->op != KG_TRANSPOSE && problem->tensors[KG_A].dtype == KG_F32 &&
                   (attempt->variant == 0 || attempt->threads > 1);
    if (!applies)
        return kg_decline();
    *(int64_t *)attempt->state = (int64_t)(kg_problem_flops(problem) / (2 * LANES * CHAINS));
    return KGEN_OK;
}

static void multiply(int64_t steps) {
    volatile vector unknown = {0};
    vector factor = unknown, sums[CHAINS];
#pragma GCC unroll CHAINS
    for (int i = 0; i < CHAINS; i++)
        sums[i] = unknown;
    for (; steps > 0; steps--) {
#pragma GCC unroll CHAINS
        for (int i = 0; i < CHAINS; i++)
            sums[i] += sums[i] * factor;
    }
#pragma GCC unroll CHAINS
    for (int i = 0; i < CHAINS; i++)
        unknown = sums[i];
}

/* Variant 0 uses one thread, and variant 1 all of them. */
static kgen_status run_fma(kg_attempt *attempt) {
    int64_t steps = *(const int64_t *)attempt->state;
    if (attempt->variant == 0) {
        multiply(steps);
        return KGEN_OK;
    }
#pragma omp parallel num_threads(attempt->threads)
    multiply(steps / attempt->threads);
    return KGEN_OK;
}

const kg_peer kg_module_peer = {"fma", true, 2, sizeof(int64_t), open_fma, NULL, run_fma, NULL};
