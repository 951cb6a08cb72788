/* Small kernels written by hand, so that these tests need no generator. */
#ifndef KG_TESTS_DEVICE_FIXTURES_H
#define KG_TESTS_DEVICE_FIXTURES_H

#include "device/compile.h"
#include "device/testbed.h"
#include "tests/support/support.h"

/* "add" has each part, or block, i set out[i] = a[i] * alpha + sizes[0] + ADDEND. */
extern const char cpu_source[], gpu_source[];

typedef struct {
    kg_module *module;
    kg_executable *executable;
} adder;

kg_plan adder_plan(int parts);
adder adder_load(kg_device *device, int addend, int parts);
void adder_free(adder *loaded);

/* Runs it on a[i] = i with an alpha of 2. Returns whether all is right, and so suits any thread. */
bool adder_works(kg_device *device, const adder *loaded, int addend, int parts);

#endif
