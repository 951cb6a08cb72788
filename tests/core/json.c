#include "core/plan.h"
#include "core/target.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

static kgen_status parse(const char *text) {
    cJSON *json;
    kgen_status status = kg_json_parse(text, strlen(text), &json);
    cJSON_Delete(json);
    return status;
}

static cJSON *through_text(cJSON *json) {
    char *text;
    assert_ok(kg_json_finish(json, &text));
    assert_ok(kg_json_parse(text, strlen(text), &json));
    free(text);
    return json;
}

static void refuses_what_cjson_lets_through(void **state) {
    (void)state;
    assert_fails(parse("{\"a\":1} x"), KGEN_INVALID, "text after the JSON value at byte 9");
    assert_fails(parse("[{\"a\":1,\"a\":2}]"), KGEN_INVALID, "\"a\" is given twice");
    assert_fails(parse("{\"a\":\"x\\u0000y\"}"), KGEN_INVALID, "NUL");
    assert_fails(parse("{\"a\":"), KGEN_INVALID, "unfinished");
    assert_fails(parse(""), KGEN_INVALID, "JSON");
    assert_ok(parse("{\"a\":\"x\\\\u0000y\",\"A\":1} \r\n"));
}

static void integers_keep_every_digit(void **state) {
    (void)state;
    cJSON *json = cJSON_CreateObject();
    int64_t value = 0;
    assert_true(kg_json_add_integer(json, "exact", 5000000000000001));
    assert_true(kg_json_add_integer(json, "rounded", KG_JSON_MAX_INTEGER + 2));
    json = through_text(json);
    assert_ok(kg_json_integer(json, "exact", 0, INT64_MAX, &value));
    assert_int_equal(value, 5000000000000001);
    assert_fails(kg_json_integer(json, "rounded", 0, INT64_MAX, &value), KGEN_INVALID, "rounded");
    cJSON_Delete(json);
}

static void plans_and_targets_survive_json(void **state) {
    (void)state;
    static kg_plan plan = {.workspace_bytes = INT64_C(1) << 40,
                           .launch_count = 2,
                           .launches = {{"first", {70000, 2, 3}, {256, 1, 1}, 4096},
                                        {"second", {1, 1, 1}, {64, 1, 1}, 0}},
                           .size_count = 2,
                           .sizes = {-3, INT64_C(1) << 50}},
                   read_plan;
    plan.code = kg_hash_of("abc", 3);
    assert_string_equal(plan.code.hex,
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    cJSON *json = through_text(kg_plan_to_json(&plan));
    assert_ok(kg_plan_from_json(json, &read_plan));
    assert_memory_equal(&plan, &read_plan, sizeof plan);
    cJSON_Delete(json);

    static kg_target target = {.backend = KG_HIP,
                               .arch = "gfx942",
                               .features = ":xnack-",
                               .uuid = "0123",
                               .simulated = true,
                               .units = 304,
                               .cache_bytes = {1, 2, 3},
                               .max_grid = {INT32_MAX, 65535, 65535}};
    json = through_text(kg_target_to_json(&target));
    assert_string_equal(cJSON_GetStringValue(cJSON_GetObjectItem(json, "features")), ":xnack-");
    assert_int_equal(cJSON_GetNumberValue(cJSON_GetObjectItem(json, "units")), 304);
    assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(json, "max_grid")), 3);
    cJSON_Delete(json);
    char model[KG_MODEL_SIZE];
    kg_target_model(&target, model);
    assert_string_equal(model, "hip gfx942:xnack- 304cu simulated");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_cjson_lets_through),
        cmocka_unit_test(integers_keep_every_digit),
        cmocka_unit_test(plans_and_targets_survive_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
