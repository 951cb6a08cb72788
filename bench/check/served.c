#include "bench/check/check.h"

#include "tuner/rig.h"

#include <stdlib.h>

typedef struct {
    const kg_problem *problem;
    kgen_kernel *kernel;
} served;

/* The client library keeps its own message. */
static kgen_status relay(kgen_status status) {
    return status == KGEN_OK ? status : kg_fail(status, "%s", kgen_last_error());
}

static kgen_status launch(void *const operands[KG_OPERANDS], void *workspace, void *context) {
    const served *self = context;
    void *present[KG_OPERANDS];
    size_t count = 0;
    for (int i = 0; i < KG_OPERANDS; i++)
        if (self->problem->tensors[i].present)
            present[count++] = operands[i];
    return relay(kgen_launch(self->kernel, present, count, workspace, NULL));
}

kgen_status kg_check_served(kg_checker *checker, int64_t number, kg_case *about) {
    (void)about;
    if (!checker->client)
        KG_TRY(relay(kgen_open(NULL, &checker->client)));
    served self = {kg_case_problem(checker->workload, number), NULL};
    char *text;
    KG_TRY(kg_json_finish(kg_problem_to_json(self.problem), &text));
    kgen_status status =
        relay(kgen_get(checker->client, checker->device_name, text, 0, &self.kernel));
    free(text);
    KG_TRY(status);

    kg_rig *rig = NULL;
    status = kg_rig_open(checker->device, self.problem, &rig);
    if (status == KGEN_OK)
        status = kg_rig_verify_runner(rig, launch, &self, kgen_workspace_size(self.kernel));
    kg_rig_close(rig);
    kgen_release(self.kernel);
    return status;
}
