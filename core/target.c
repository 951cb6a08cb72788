#include "core/target.h"

#include "core/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const kg_backend_names[] = {"cpu", "hip", "cuda", NULL};

typedef struct {
    const char *key;
    size_t offset;
} field;

#define FIELD(name) \
    { #name, offsetof(kg_target, name) }

static const field texts[] = {FIELD(arch), FIELD(features), FIELD(product), FIELD(uuid)};
static const field integers[] = {FIELD(runtime_version),  FIELD(units),     FIELD(clock_mhz),
                                 FIELD(memory_bytes),     FIELD(wave_size), FIELD(shared_bytes),
                                 FIELD(max_block_threads)};
static const field triples[] = {FIELD(cache_bytes), FIELD(max_grid)};

void kg_target_model(const kg_target *target, char model[KG_MODEL_SIZE]) {
    if (target->backend == KG_CPU)
        snprintf(model, KG_MODEL_SIZE, "cpu %s %" PRId64 "t %s", target->arch, target->units,
                 target->product);
    else
        snprintf(model, KG_MODEL_SIZE, "%s %s%s %" PRId64 "cu%s", kg_backend_names[target->backend],
                 target->arch, target->features, target->units,
                 target->simulated ? " simulated" : "");
}

/* HIP 5.2 stops at version 4, and at gfx90a and gfx10. */
int kg_target_code_object_version(const kg_target *target) {
    return strncmp(target->arch, "gfx90", 5) == 0 || strncmp(target->arch, "gfx10", 5) == 0 ? 4 : 5;
}

/* A cubin needs a driver of its compiler's major version, which is at most the target's. The
 * target's own runtime is never too old, as the code was verified on it. */
int64_t kg_target_oldest_runtime(const kg_target *target) {
    if (target->backend == KG_HIP)
        return kg_min(target->runtime_version,
                      kg_target_code_object_version(target) == 4 ? 500 : 503);
    return target->backend == KG_CUDA ? target->runtime_version / 100 * 100 : 0;
}

static const void *field_in(const kg_target *target, const field *place) {
    return (const char *)target + place->offset;
}

cJSON *kg_target_to_json(const kg_target *target) {
    cJSON *json = cJSON_CreateObject();
    bool complete = kg_json_add_string(json, "backend", kg_backend_names[target->backend]) &&
                    cJSON_AddBoolToObject(json, "simulated", target->simulated);
    for (int i = 0; complete && i < KG_COUNT(texts); i++)
        complete = kg_json_add_string(json, texts[i].key, field_in(target, &texts[i]));
    for (int i = 0; complete && i < KG_COUNT(integers); i++)
        complete = kg_json_add_integer(json, integers[i].key,
                                       *(const int64_t *)field_in(target, &integers[i]));
    for (int i = 0; complete && i < KG_COUNT(triples); i++)
        complete = kg_json_add_integers(json, triples[i].key, field_in(target, &triples[i]), 3);
    return kg_json_keep_if(json, complete);
}
