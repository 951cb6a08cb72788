/* The GPUs that can be simulated. */
#ifndef KG_TESTS_SIM_MACHINE_MODEL_H
#define KG_TESTS_SIM_MACHINE_MODEL_H

#include <stdbool.h>
#include <stdint.h>

/* Which lanes share the banks in one phase of a 128-bit shared load. */
typedef enum { SIM_CONSECUTIVE_8, SIM_PAIRED_QUADS, SIM_PAIRED_QUADS_64_BANKS } sim_phases;

typedef struct {
    const char *arch;
    const char *product;
    const char *features;
    bool nvidia;
    int generation; /* 9 for gfx9xx, 11 for gfx11xx; 80 for sm_80 */
    int wave_size;
    int units;
    int clock_mhz;
    int memory_gib;
    int l2_kib;
    int block_shared_kib; /* on NVIDIA, after opting in */
    int unit_shared_kib;
    int unit_threads;
    sim_phases phases;
    bool fnuz; /* its fp8 kinds have no negative zero */
} sim_model;

enum { SIM_DEFAULT_NVIDIA_SHARED = 48 * 1024 };

/* Takes "gfx942", "gfx942:xnack-", "sm_90" or "sm_90a". NULL where unknown. */
const sim_model *sim_find_model(const char *name);

/* AMD's first; NULL past the last. */
const sim_model *sim_model_at(int index);

#endif
