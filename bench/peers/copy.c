/* A plain copy of as many bytes: the limit that a transpose is measured against. */
#include "bench/peers/peer.h"

#include "core/util.h"
#include "device/pool.h"

#include <string.h>

typedef struct {
    int64_t bytes, part_bytes;
    kg_pool pool;
} copy;

/* Variant 0 uses one thread, and variant 1 all of them. */
static kgen_status open_copy(kg_attempt *attempt) {
    const kg_problem *problem = attempt->problem;
    if (problem->op != KG_TRANSPOSE || (attempt->variant == 1 && attempt->threads == 1))
        return kg_decline();
    copy *state = attempt->state;
    const kg_tensor *a = &problem->tensors[KG_A];
    state->bytes = kg_min(kg_tensor_elements(a), kg_tensor_span(a)) * kg_dtype_size(a->dtype);
    state->pool.threads = attempt->variant == 0 ? 1 : attempt->threads;
    state->part_bytes = kg_round_up(kg_ceil_div(state->bytes, state->pool.threads), 64);
    return KGEN_OK;
}

static void copy_part(void *context, size_t part) {
    const kg_attempt *attempt = context;
    const copy *state = attempt->state;
    int64_t start = kg_min((int64_t)part * state->part_bytes, state->bytes);
    memcpy((char *)attempt->operands[KG_OUT] + start, (char *)attempt->operands[KG_A] + start,
           (size_t)kg_min(state->part_bytes, state->bytes - start));
}

static kgen_status run_on_host(kg_attempt *attempt) {
    copy *state = attempt->state;
    if (state->pool.threads == 1)
        copy_part(attempt, 0);
    else
        kg_pool_run(&state->pool, copy_part, attempt, (size_t)state->pool.threads);
    return KGEN_OK;
}

static void close_on_host(kg_attempt *attempt) {
    kg_pool_stop(&((copy *)attempt->state)->pool);
}

static kgen_status run_on_device(kg_attempt *attempt) {
    return kg_device_copy(attempt->device, attempt->operands[KG_OUT], attempt->operands[KG_A],
                          (size_t)((copy *)attempt->state)->bytes);
}

const kg_peer kg_memcpy_peer = {"memcpy",  true, 2,           sizeof(copy),
                                open_copy, NULL, run_on_host, close_on_host};
const kg_peer kg_device_copy_peer = {"copy", true,          1,   sizeof(copy), open_copy,
                                     NULL,   run_on_device, NULL};
