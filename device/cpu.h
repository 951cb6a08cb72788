/* The CPU as a device. */
#ifndef KG_DEVICE_CPU_H
#define KG_DEVICE_CPU_H

#include "device/driver.h"

kgen_status kg_cpu_open(int threads, kg_device **device);

/* Honours KGEN_CPU_ISA, and KGEN_THREADS where `threads` is 0. */
kgen_status kg_cpu_describe(int threads, kg_target *target);

/* Lowers a CPU's ISA level to the best that `level` has too. False where there is no such level. */
bool kg_cpu_limit_isa(kg_target *target, const char *level);

/* The compiler options that enable an ISA level; NULL where there is no such level. */
const char *kg_cpu_isa_options(const char *arch);

#endif
