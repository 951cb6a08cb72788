#include "device/compilers.h"

static const kg_compiler *const compilers[] = {
    [KG_CPU] = &kg_cpu_compiler, [KG_HIP] = &kg_hip_compiler, [KG_CUDA] = &kg_cuda_compiler};

kgen_status kg_compiler_name(const kg_target *target, char name[KG_COMPILER_NAME_SIZE]) {
    return compilers[target->backend]->name(target, name);
}

kgen_status kg_compile(const kg_target *target, const char *source, const char *options,
                       kg_bytes *code, kg_resources *resources) {
    kg_resources found = {0};
    *code = (kg_bytes){0};
    KG_TRY(compilers[target->backend]->compile(target, source, options, code, &found));
    if (resources)
        *resources = found;
    return KGEN_OK;
}
