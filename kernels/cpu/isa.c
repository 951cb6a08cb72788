#include "kernels/cpu/isa.h"

#include "core/util.h"
#include "kernels/prelude.h"
#include "kernels/solver.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char kg_template_cpu_vector[], kg_template_cpu_elements[],
    kg_template_cpu_activation[];

#ifdef __aarch64__
enum { PORTABLE_REGISTERS = 32 };
#else
enum { PORTABLE_REGISTERS = 16 };
#endif

enum { TYPICAL_MHZ = 3000, PAGE_BYTES = 4096 };

static const kg_cpu_isa isas[] = {
    {"portable", 4, PORTABLE_REGISTERS, false, false},
    {"avx2", 8, 16, false, false},
    {"avx2-vnni", 8, 16, true, false},
    {"avx512", 16, 32, false, false},
    {"avx512-vnni", 16, 32, true, false},
    {"avx512-bf16", 16, 32, true, true},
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

double kg_cpu_memory_cycles(const kg_target *target, double bytes, double footprint) {
    double width = kg_cpu_isa_of(target)->lanes > 8 ? 2 : 1;
    const double bytes_per_cycle[] = {64 * width, 28 * width, 14, 7};
    const double usable[] = {1, 1, 0.5}; /* other cores share the last cache */
    int level = 0;
    while (level < 3 && footprint > usable[level] * (double)kg_cpu_cache_bytes(target, level + 1))
        level++;
    return bytes / bytes_per_cycle[level];
}

double kg_cpu_cache_use(double count, double bytes, int64_t stride) {
    int64_t aligned = kg_min(llabs(stride) & -llabs(stride), PAGE_BYTES);
    return count * fmax(bytes, (double)aligned);
}

double kg_cpu_launch_cycles(int64_t parts) {
    return parts > 1 ? 3200 + 100 * (double)parts : 20;
}

void kg_cpu_vector_layer(kg_source *source, const kg_task *task, int lanes) {
    unsigned dtypes = 0;
    for (int operand = 0; operand < KG_OPERANDS; operand++)
        if (task->problem.tensors[operand].present)
            dtypes |= 1U << task->problem.tensors[operand].dtype;
    kg_source_use_long_sizes(source);
    kg_source_define(source, dtypes, "DTYPES");
    kg_source_define(source, lanes, "LANES");
    kg_source_append(source, kg_template_cpu_vector);
    kg_source_append(source, kg_template_cpu_elements);
}

void kg_cpu_activation_layer(kg_source *source, const kg_task *task) {
    kg_prelude_epilogue(source, &task->problem);
    kg_source_append(source, kg_template_cpu_activation);
}
