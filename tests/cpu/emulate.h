/* Runs the kernels of any CPU level on this processor. */
#ifndef KG_TESTS_CPU_EMULATE_H
#define KG_TESTS_CPU_EMULATE_H

#include "device/device.h"

/* A typical target of level `arch`, with `units` threads. Until the next call, kg_compile uses
 * `compiler`, without the instructions that `device` lacks. */
kg_target emulate_level(const kg_device *device, const char *arch, int units, const char *compiler);

#endif
