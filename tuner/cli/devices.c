/* Choosing devices, and `kgen-tune devices`. */
#include "tuner/cli/cli.h"

#include <inttypes.h>
#include <string.h>

static bool is_listed(const kg_target targets[], int count, const kg_target *target) {
    for (int i = 0; i < count; i++)
        if (targets[i].backend == target->backend && strcmp(targets[i].uuid, target->uuid) == 0)
            return true;
    return false;
}

kgen_status kg_choose_devices(const kg_options *options, kg_target targets[KG_MAX_DEVICES],
                              int *count) {
    *count = 1;
    if (!options->device)
        return kg_probe_device(NULL, options->threads, targets);
    if (strcasecmp(options->device, "all") == 0) {
        KG_TRY(kg_probe_devices(targets, count));
        return *count ? KGEN_OK : kg_fail(KGEN_NO_DEVICE, "--device all found no GPU");
    }
    *count = 0;
    kg_phrase list = kg_phrase_of("%s", options->device);
    for (char *rest = list.text; rest && *count < KG_MAX_DEVICES;) {
        KG_TRY(kg_probe_device(strsep(&rest, ","), options->threads, &targets[*count]));
        *count += !is_listed(targets, *count, &targets[*count]);
    }
    return KGEN_OK;
}

static kgen_status print_device(const kg_options *options, const kg_target *target, int ordinal) {
    char model[KG_MODEL_SIZE];
    kg_target_model(target, model);
    kg_phrase name = target->backend == KG_CPU
                         ? kg_phrase_of("cpu")
                         : kg_phrase_of("%s:%d", kg_backend_names[target->backend], ordinal);
    if (options->json) {
        cJSON *json = cJSON_CreateObject();
        return kg_print_json(
            kg_json_keep_if(json, kg_json_add_string(json, "name", name.text) &&
                                      kg_json_add_string(json, "model", model) &&
                                      kg_json_add(json, "target", kg_target_to_json(target))));
    }
    printf("%-7s  %-12s  %5" PRId64 "  %6.1f GiB  %s%s%s%s\n", name.text, target->arch,
           target->units, (double)target->memory_bytes / (1 << 30), target->product,
           target->simulated && !kg_model_is_simulated(target->product) ? " (simulated)" : "",
           *target->uuid ? "  " : "", target->uuid);
    return KGEN_OK;
}

kgen_status kg_devices_command(const kg_options *options) {
    kg_target targets[KG_MAX_DEVICES];
    int count;
    KG_TRY(kg_probe_devices(targets, &count));
    KG_TRY(kg_probe_device("cpu", options->threads, &targets[count++]));
    if (!options->json)
        printf("%-7s  %-12s  %5s  %10s  %s\n", "device", "architecture", "units", "memory", "name");
    for (int i = 0, ordinal = 0; i < count; i++) {
        ordinal = i > 0 && targets[i].backend == targets[i - 1].backend ? ordinal + 1 : 0;
        KG_TRY(print_device(options, &targets[i], ordinal));
    }
    return KGEN_OK;
}
