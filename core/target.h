/* What is known of a device: device/ measures it, kernels/ generates for it, db/ keys by it. */
#ifndef KG_CORE_TARGET_H
#define KG_CORE_TARGET_H

#include "core/json.h"

typedef enum { KG_CPU, KG_HIP, KG_CUDA } kg_backend;

/* By kg_backend, NULL-terminated. */
extern const char *const kg_backend_names[];

enum { KG_DEVICE_NAME_SIZE = 80, KG_MODEL_SIZE = 192, KG_MAX_THREADS = 1024 };

typedef struct {
    kg_backend backend;
    /* "gfx942", "sm_80", "sm_90a". On a CPU the ISA level: "portable", "avx2" (with FMA and F16C),
     * "avx2-vnni", "avx512" (F, BW, DQ and VL), "avx512-vnni" or "avx512-bf16" (with VNNI). */
    char arch[24];
    char features[40]; /* what follows an AMD architecture, such as ":sramecc+:xnack-" */
    char product[96];  /* the maker's name for it */
    char uuid[48];     /* a GPU's, the same in every process */
    bool simulated;
    int64_t runtime_version; /* major * 100 + minor of the HIP runtime or CUDA driver */
    int64_t units;           /* compute units; on a CPU, the threads asked for */
    int64_t clock_mhz;
    int64_t memory_bytes;
    int64_t cache_bytes[3]; /* L1 data, L2 and L3, each as one core sees it; 0 where unknown */
    /* GPUs only. */
    int64_t wave_size;
    int64_t shared_bytes; /* the most for one block */
    int64_t max_block_threads;
    int64_t max_grid[3]; /* in blocks; on HIP, blocks times threads must also fit in 32 bits */
} kg_target;

/* The device model that results are keyed by, such as "hip gfx942:sramecc+:xnack- 304cu" or
 * "cpu avx2 2t AMD EPYC 7763". A simulated device never shares one with real hardware. */
void kg_target_model(const kg_target *target, char model[KG_MODEL_SIZE]);

/* The format of an AMD target's code: the oldest that runtimes for its architecture load. */
int kg_target_code_object_version(const kg_target *target);

/* The first runtime_version that loads code built for the target; 0 for a CPU. */
int64_t kg_target_oldest_runtime(const kg_target *target);

cJSON *kg_target_to_json(const kg_target *target);

/* What a pointer must be aligned to. A CPU reads an element from any address, and weights that are
 * mapped from a file may lie at any. */
static inline int64_t kg_target_alignment(const kg_target *target, int64_t align,
                                          int element_size) {
    return target->backend == KG_CPU || align > element_size ? align : element_size;
}

#endif
