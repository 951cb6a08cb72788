/* The compiler of each backend, behind compile.h. */
#ifndef KG_DEVICE_COMPILERS_H
#define KG_DEVICE_COMPILERS_H

#include "device/compile.h"

typedef struct {
    kgen_status (*name)(const kg_target *target, char name[KG_COMPILER_NAME_SIZE]);
    kgen_status (*compile)(const kg_target *target, const char *source, const char *options,
                           kg_bytes *code, kg_resources *resources);
} kg_compiler;

extern const kg_compiler kg_cpu_compiler, kg_hip_compiler, kg_cuda_compiler;

#endif
