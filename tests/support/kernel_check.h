/* Generates, compiles and verifies kernels in the test's own process. A failure ends the test and
 * prints the problem and the tiling. */
#ifndef KG_TESTS_SUPPORT_KERNEL_CHECK_H
#define KG_TESTS_SUPPORT_KERNEL_CHECK_H

#include "device/device.h"
#include "kernels/kernels.h"
#include "tests/support/support.h"

void check_tiling(kg_device *device, const kg_task *task, const kg_tiling *tiling);

/* Checks the model's first choice. */
void check_first_choice(kg_device *device, const kg_task *task);

/* Checks a random tiling of the named solver, or of any where that is NULL. Returns false where
 * the space has none. */
bool check_random_tiling(kg_device *device, const kg_task *task, const char *solver,
                         uint64_t *seed);

#endif
