/* Calls that would load a vendor library, each made in a worker of its own. */
#include "tuner/tuner.h"

#include "core/util.h"
#include "tuner/worker/worker.h"

#include <stdlib.h>
#include <string.h>

static kgen_status ask_for_targets(kg_request *request, kg_target targets[], int capacity,
                                   int *count) {
    kg_bytes found;
    KG_TRY(kg_worker_once(request, NULL, NULL, &found));
    *count = (int)kg_min((int64_t)(found.size / sizeof *targets), capacity);
    memcpy(targets, found.data, *count * sizeof *targets);
    free(found.data);
    return KGEN_OK;
}

kgen_status kg_probe_devices(kg_target targets[KG_MAX_DEVICES], int *count) {
    return ask_for_targets(&(kg_request){.kind = KG_LIST_DEVICES}, targets, KG_MAX_DEVICES, count);
}

kgen_status kg_probe_device(const char *name, int threads, kg_target *target) {
    kg_request request = {.kind = KG_DESCRIBE_DEVICE, .target.units = threads};
    if (name && (!*name || strlen(name) >= sizeof request.text))
        return kg_fail(KGEN_NO_DEVICE, "no device is called \"%.64s\"", name);
    snprintf(request.text, sizeof request.text, "%s", name ? name : "");
    int count;
    return ask_for_targets(&request, target, 1, &count);
}

kgen_status kg_compile_isolated(const kg_target *target, const kg_kernel *kernel, kg_bytes *code,
                                kg_resources *resources) {
    kg_request request = {.kind = KG_COMPILE, .target = *target};
    snprintf(request.text, sizeof request.text, "%s", kernel->options);
    kg_reply reply;
    KG_TRY(kg_worker_once(&request, &(kg_bytes){kernel->source, strlen(kernel->source)}, &reply,
                          code));
    if (resources)
        *resources = reply.resources;
    return KGEN_OK;
}
