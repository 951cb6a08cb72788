#include "core/plan.h"

#include <string.h>

static cJSON *launch_to_json(const kg_launch *launch) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json,
                           kg_json_add_string(json, "symbol", launch->symbol) &&
                               kg_json_add_integers(json, "grid", launch->grid, 3) &&
                               kg_json_add_integers(json, "block", launch->block, 3) &&
                               kg_json_add_integer(json, "shared_bytes", launch->shared_bytes));
}

cJSON *kg_plan_to_json(const kg_plan *plan) {
    cJSON *json = cJSON_CreateObject();
    bool complete = kg_json_add_string(json, "code", plan->code.hex) &&
                    kg_json_add_integer(json, "workspace_bytes", plan->workspace_bytes) &&
                    kg_json_add_integers(json, "sizes", plan->sizes, plan->size_count);
    cJSON *launches = cJSON_AddArrayToObject(json, "launches");
    complete = complete && launches;
    for (int i = 0; complete && i < plan->launch_count; i++)
        complete = kg_json_add(launches, NULL, launch_to_json(&plan->launches[i]));
    return kg_json_keep_if(json, complete);
}

static kgen_status launch_from_json(const cJSON *json, kg_launch *launch) {
    KG_TRY(kg_json_require(json, (const char *[]){"symbol", "grid", "block", NULL}));
    KG_TRY(kg_json_text(json, "symbol", launch->symbol, sizeof launch->symbol));
    KG_TRY(kg_json_fixed_integers(json, "grid", 1, UINT32_MAX, 3, launch->grid));
    KG_TRY(kg_json_fixed_integers(json, "block", 1, UINT32_MAX, 3, launch->block));
    return kg_json_integer(json, "shared_bytes", 0, INT32_MAX, &launch->shared_bytes);
}

kgen_status kg_plan_from_json(const cJSON *json, kg_plan *plan) {
    memset(plan, 0, sizeof *plan);
    KG_TRY(kg_json_require(json, (const char *[]){"code", "launches", NULL}));
    KG_TRY(kg_json_text(json, "code", plan->code.hex, sizeof plan->code.hex));
    KG_TRY(kg_json_integer(json, "workspace_bytes", 0, INT64_MAX, &plan->workspace_bytes));
    KG_TRY(kg_json_integers(json, "sizes", INT64_MIN, INT64_MAX, KG_MAX_SIZES, plan->sizes,
                            &plan->size_count));
    const cJSON *launches = cJSON_GetObjectItemCaseSensitive(json, "launches");
    if (!cJSON_IsArray(launches) || cJSON_GetArraySize(launches) > KG_MAX_LAUNCHES)
        return kg_fail(KGEN_INVALID, "\"launches\" must be an array of at most %d",
                       KG_MAX_LAUNCHES);
    for (const cJSON *launch = launches->child; launch; launch = launch->next)
        KG_TRY(launch_from_json(launch, &plan->launches[plan->launch_count++]));
    return KGEN_OK;
}
