#include "kernels/cpu/isa.h"

#include "core/util.h"
#include "kernels/prelude.h"
#include "kernels/solver.h"

#include <stdio.h>
#include <string.h>

extern const char kg_template_cpu_vector[], kg_template_cpu_elements[],
    kg_template_cpu_activation[];

#define AVX2 "-mavx2 -mfma -mf16c"
#define AVX512 "-mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512"

#ifdef __aarch64__
enum { PORTABLE_REGISTERS = 32 };
#else
enum { PORTABLE_REGISTERS = 16 };
#endif

enum { TYPICAL_MHZ = 3000 };

static const kg_cpu_isa isas[] = {
    {"portable", "", 4, PORTABLE_REGISTERS, false, false},
    {"avx2", AVX2, 8, 16, false, false},
    {"avx2-vnni", AVX2 " -mavxvnni", 8, 16, true, false},
    {"avx512", AVX512, 16, 32, false, false},
    {"avx512-vnni", AVX512 " -mavx512vnni", 16, 32, true, false},
    {"avx512-bf16", AVX512 " -mavx512vnni -mavx512bf16", 16, 32, true, true},
};

static const int64_t typical_cache_bytes[] = {32 << 10, 512 << 10, 16 << 20};

static const kg_cpu_isa *find_isa(const char *arch) {
    for (int i = 0; i < KG_COUNT(isas); i++)
        if (strcmp(isas[i].arch, arch) == 0)
            return &isas[i];
    return NULL;
}

const kg_cpu_isa *kg_cpu_isa_of(const kg_target *target) {
    const kg_cpu_isa *isa = find_isa(target->arch);
    return isa ? isa : &isas[0];
}

bool kg_cpu_target_named(const char *arch, kg_target *target) {
    if (!find_isa(arch))
        return false;
    *target = (kg_target){
        .backend = KG_CPU, .units = 1, .clock_mhz = TYPICAL_MHZ, .memory_bytes = INT64_C(16) << 30};
    snprintf(target->arch, sizeof target->arch, "%s", arch);
    snprintf(target->product, sizeof target->product, "a typical CPU");
    memcpy(target->cache_bytes, typical_cache_bytes, sizeof typical_cache_bytes);
    return true;
}

int64_t kg_cpu_cache_bytes(const kg_target *target, int level) {
    int64_t bytes = target->cache_bytes[level - 1];
    return bytes > 0 ? bytes : typical_cache_bytes[level - 1];
}

double kg_cpu_cycles_to_us(const kg_target *target, double cycles) {
    return cycles / (double)(target->clock_mhz > 0 ? target->clock_mhz : TYPICAL_MHZ);
}

void kg_cpu_vector_layer(kg_source *source, const kg_task *task, int lanes) {
    const kg_cpu_isa *isa = kg_cpu_isa_of(&task->target);
    kg_source_option(source, "-ffp-contract=fast");
    if (isa->options[0])
        kg_source_option(source, isa->options);

    unsigned dtypes = 0;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        if (task->problem.tensors[operand].present)
            dtypes |= 1U << task->problem.tensors[operand].dtype;
    kg_source_define(source, dtypes, "DTYPES");
    kg_source_define(source, lanes, "LANES");
    kg_source_append(source, kg_template_cpu_vector);
    kg_source_append(source, kg_template_cpu_elements);
}

void kg_cpu_activation_layer(kg_source *source, const kg_task *task) {
    kg_prelude_epilogue(source, &task->problem);
    kg_source_append(source, kg_template_cpu_activation);
}
