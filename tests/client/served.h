/* Kernels from a real daemon, checked against the reference through the client library. */
#ifndef KG_TESTS_CLIENT_SERVED_H
#define KG_TESTS_CLIENT_SERVED_H

#include "client/run/runner.h"
#include "tests/daemon/private_daemon.h"

#include <stdlib.h>

/* A failure ends the test and names the problem. Returns whether the kernel was tuned. */
static inline bool check_served(kgen_client *client, const char *device_name,
                                const kg_problem *problem, unsigned flags) {
    kg_device *device;
    kg_rig *rig;
    char *text;
    kgen_kernel *kernel;
    assert_ok(kg_device_open(device_name, 0, &device));
    assert_ok(kg_rig_open(device, problem, &rig));
    assert_ok(kg_json_finish(kg_problem_to_json(problem), &text));
    if (kg_from_client(kgen_get(client, device_name, text, flags, &kernel)) != KGEN_OK ||
        kg_rig_verify_runner(rig, kg_runner_launch, &(kg_runner){problem, kernel},
                             kgen_workspace_size(kernel)) != KGEN_OK)
        fail_because("%s: %s", text, kg_error_message());
    bool tuned = kgen_is_tuned(kernel);
    kgen_release(kernel);
    free(text);
    kg_rig_close(rig);
    kg_device_close(device);
    return tuned;
}

#endif
