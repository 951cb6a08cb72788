/* cmocka fixtures for a test program that runs kernels on the simulated GPU. */
#ifndef KG_TESTS_SIM_FIXTURE_H
#define KG_TESTS_SIM_FIXTURE_H

#include "device/device.h"
#include "tests/sim/sim.h"

static kg_device *device;

static inline int open_device(void **state) {
    (void)state;
    return kg_device_open(NULL, 0, &device) != KGEN_OK || !kg_device_target(device)->simulated;
}

static inline int close_device(void **state) {
    (void)state;
    kg_device_close(device);
    return 0;
}

static inline int revive_device(void **state) {
    (void)state;
    sim_clear_faults();
    return 0;
}

#endif
