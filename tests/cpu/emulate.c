#include "tests/cpu/emulate.h"

#include "kernels/kernels.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

/* The options that each level of processor cannot run. */
static const struct {
    const char *arch, *lacking;
} levels[] = {
    {"portable", "-m.*"},
    {"avx2", "-mavx512.*|-mavxvnni"},
    {"avx2-vnni", "-mavx512.*"},
    {"avx512", "-mavx512(vnni|bf16)|-mavxvnni"},
    {"avx512-vnni", "-mavx512bf16|-mavxvnni"},
    {"avx512-bf16", "-mavxvnni"},
};

kg_target emulate_level(const kg_device *device, const char *arch, int units,
                        const char *compiler) {
    kg_target target;
    assert_ok(kg_target_named(arch, &target));
    target.units = units;
    for (int i = 0; i < KG_COUNT(levels); i++)
        if (strcmp(levels[i].arch, kg_device_target(device)->arch) == 0)
            setenv("KGEN_EMULATED", levels[i].lacking, 1);
    setenv("KGEN_REAL_CC", compiler, 1);
    setenv("KGEN_CC", KGEN_SOURCE_DIR "/tests/cpu/emulating-cc", 1);
    return target;
}
