/* Another library's way of running a problem. A peer may have several variants (layouts,
 * algorithms, blockings); the benchmark tries them all and reports the fastest that is right. */
#ifndef KG_BENCH_PEERS_PEER_H
#define KG_BENCH_PEERS_PEER_H

#include "device/testbed.h"

typedef struct {
    kg_device *device;
    const kg_problem *problem;
    int threads;
    int variant;
    void *operands[KG_OPERANDS]; /* set before each `bind` */
    void *state;                 /* state_size bytes, zeroed, for the peer */
} kg_attempt;

typedef struct {
    const char *name;
    /* It does less than the problem asks, so it is a bound to approach and not a rival. */
    bool is_limit;
    int variants;
    size_t state_size;
    /* Makes handles. KGEN_UNSUPPORTED, as kg_decline gives, means that the variant does not apply.
     */
    kgen_status (*open)(kg_attempt *attempt);
    /* Untimed work for new operands, such as reordering constant weights. May be NULL. */
    kgen_status (*bind)(kg_attempt *attempt);
    kgen_status (*run)(kg_attempt *attempt);
    /* Follows every `open`, even one that failed. May be NULL. */
    void (*close)(kg_attempt *attempt);
} kg_peer;

#define kg_decline() kg_fail(KGEN_UNSUPPORTED, "it has no such operation")

/* What a peer's module exports. */
extern const kg_peer kg_module_peer;

extern const kg_peer kg_memcpy_peer, kg_device_copy_peer;
extern const kg_peer kg_cublaslt_peer, kg_cublaslt_bare_peer;
extern const kg_peer kg_hipblaslt_peer, kg_hipblaslt_bare_peer;

#endif
