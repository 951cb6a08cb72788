#include "core/plan.h"

#include "core/util.h"

#include <string.h>

static cJSON *launch_to_json(const kg_launch *launch) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json,
                           kg_json_add_string(json, "symbol", launch->symbol) &&
                               kg_json_add_integers(json, "grid", launch->grid, 3) &&
                               kg_json_add_integers(json, "block", launch->block, 3) &&
                               kg_json_add_integer(json, "shared_bytes", launch->shared_bytes));
}

static cJSON *map_to_json(const kg_tensor_map *map) {
    cJSON *json = cJSON_CreateObject();
    return kg_json_keep_if(json,
                           kg_json_add_integer(json, "operand", map->operand) &&
                               kg_json_add_integer(json, "offset", map->offset) &&
                               kg_json_add_integers(json, "shape", map->shape, map->rank) &&
                               kg_json_add_integers(json, "strides", map->strides, map->rank) &&
                               kg_json_add_integers(json, "box", map->box, map->rank) &&
                               kg_json_add_integer(json, "swizzle_bytes", map->swizzle_bytes));
}

static bool add_maps(cJSON *json, const kg_plan *plan) {
    if (plan->map_count == 0)
        return true;
    cJSON *maps = cJSON_AddArrayToObject(json, "tensor_maps");
    bool complete = maps != NULL;
    for (int i = 0; complete && i < plan->map_count; i++)
        complete = kg_json_add(maps, NULL, map_to_json(&plan->maps[i]));
    return complete;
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
    return kg_json_keep_if(json, complete && add_maps(json, plan));
}

static kgen_status launch_from_json(const cJSON *json, kg_launch *launch) {
    KG_TRY(kg_json_require(json, (const char *[]){"symbol", "grid", "block", NULL}));
    KG_TRY(kg_json_text(json, "symbol", launch->symbol, sizeof launch->symbol));
    KG_TRY(kg_json_fixed_integers(json, "grid", 1, UINT32_MAX, 3, launch->grid));
    KG_TRY(kg_json_fixed_integers(json, "block", 1, UINT32_MAX, 3, launch->block));
    return kg_json_integer(json, "shared_bytes", 0, INT32_MAX, &launch->shared_bytes);
}

static kgen_status map_from_json(const cJSON *json, kg_tensor_map *map) {
    KG_TRY(kg_json_require(
        json, (const char *[]){"operand", "shape", "strides", "box", "swizzle_bytes", NULL}));
    KG_TRY(kg_json_integer(json, "operand", 0, KG_IN_WORKSPACE, &map->operand));
    KG_TRY(kg_json_integer(json, "offset", 0, INT64_MAX, &map->offset));
    KG_TRY(kg_json_integers(json, "shape", 1, UINT32_MAX, KG_MAX_MAP_RANK, map->shape, &map->rank));
    KG_TRY(kg_json_fixed_integers(json, "strides", 1, INT64_MAX, map->rank, map->strides));
    KG_TRY(kg_json_fixed_integers(json, "box", 1, 256, map->rank, map->box));
    KG_TRY(kg_json_integer(json, "swizzle_bytes", 16, 128, &map->swizzle_bytes));
    if (map->rank == 0 || map->strides[0] > 2 || !kg_is_power_of_two(map->swizzle_bytes))
        return kg_fail(
            KGEN_INVALID,
            "a tensor map needs elements of 1 or 2 bytes, and a swizzle of 16, 32, 64 or 128");
    return KGEN_OK;
}

static kgen_status maps_from_json(const cJSON *maps, kg_plan *plan) {
    if (!maps)
        return KGEN_OK;
    if (!cJSON_IsArray(maps) || cJSON_GetArraySize(maps) > KG_MAX_TENSOR_MAPS)
        return kg_fail(KGEN_INVALID, "\"tensor_maps\" must be an array of at most %d",
                       KG_MAX_TENSOR_MAPS);
    for (const cJSON *map = maps->child; map; map = map->next)
        KG_TRY(map_from_json(map, &plan->maps[plan->map_count++]));
    return KGEN_OK;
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
    return maps_from_json(cJSON_GetObjectItemCaseSensitive(json, "tensor_maps"), plan);
}
