/* Launches a kernel of the client library on a rig's operands. */
#ifndef KG_CLIENT_RUN_RUNNER_H
#define KG_CLIENT_RUN_RUNNER_H

#include "tuner/rig.h"

typedef struct {
    const kg_problem *problem;
    const kgen_kernel *kernel;
} kg_runner;

/* The library keeps its message apart from this program's, so this copies it over. */
static inline kgen_status kg_from_client(kgen_status status) {
    return status == KGEN_OK ? status : kg_fail(status, "%s", kgen_last_error());
}

/* A kg_rig_runner whose context is a kg_runner. */
static inline kgen_status kg_runner_launch(void *const operands[KG_OPERANDS], void *workspace,
                                           void *context) {
    const kg_runner *runner = context;
    void *present[KG_OPERANDS];
    size_t count = 0;
    for (int role = 0; role < KG_OPERANDS; role++)
        if (runner->problem->tensors[role].present)
            present[count++] = operands[role];
    return kg_from_client(kgen_launch(runner->kernel, present, count, workspace, NULL));
}

#endif
