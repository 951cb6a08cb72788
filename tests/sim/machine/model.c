#include "tests/sim/machine/model.h"

#include "core/util.h"

#include <string.h>

#define ECC ":sramecc+:xnack-"

static const sim_model models[] = {
    {"gfx908", "AMD Instinct MI100", ECC, false, 9, 64, 120, 1502, 32, 8192, 64, 64, 2560,
     SIM_PAIRED_QUADS, false},
    {"gfx90a", "AMD Instinct MI210", ECC, false, 9, 64, 104, 1700, 64, 8192, 64, 64, 2048,
     SIM_PAIRED_QUADS, false},
    {"gfx942", "AMD Instinct MI300X", ECC, false, 9, 64, 304, 2100, 192, 4096, 64, 64, 2048,
     SIM_PAIRED_QUADS, true},
    {"gfx950", "AMD Instinct MI355X", ECC, false, 9, 64, 256, 2400, 288, 4096, 160, 160, 2048,
     SIM_PAIRED_QUADS_64_BANKS, false},
    /* HIP counts RDNA's workgroup processors, each of two compute units. */
    {"gfx1030", "AMD Radeon RX 6900 XT", "", false, 10, 32, 40, 2250, 16, 4096, 64, 64, 2048,
     SIM_PAIRED_QUADS, false},
    {"gfx1100", "AMD Radeon RX 7900 XTX", "", false, 11, 32, 48, 2500, 24, 6144, 64, 64, 2048,
     SIM_PAIRED_QUADS, false},
    {"gfx1201", "AMD Radeon RX 9070 XT", "", false, 12, 32, 32, 2970, 16, 8192, 64, 64, 2048,
     SIM_CONSECUTIVE_8, false},
    {"sm_75", "NVIDIA T4", "", true, 75, 32, 40, 1590, 16, 4096, 64, 64, 1024, SIM_CONSECUTIVE_8,
     false},
    {"sm_80", "NVIDIA A100", "", true, 80, 32, 108, 1410, 80, 40960, 163, 164, 2048,
     SIM_CONSECUTIVE_8, false},
    {"sm_90", "NVIDIA H100", "", true, 90, 32, 132, 1980, 80, 51200, 227, 228, 2048,
     SIM_CONSECUTIVE_8, false},
};

const sim_model *sim_find_model(const char *name) {
    if (strcmp(name, "sm_90a") == 0)
        name = "sm_90";
    size_t length = strcspn(name, ":");
    for (int i = 0; i < KG_COUNT(models); i++)
        if (strlen(models[i].arch) == length && strncmp(models[i].arch, name, length) == 0)
            return &models[i];
    return NULL;
}

const sim_model *sim_model_at(int index) {
    return index < KG_COUNT(models) ? &models[index] : NULL;
}
