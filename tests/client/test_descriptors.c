/* A typed descriptor means what the same problem in JSON does. */
#include "tests/client/mock_daemon.h"

#include <stdlib.h>
#include <string.h>

static const kgen_get_options on_cpu = {.size = sizeof on_cpu, .device = "cpu", .threads = 1};

/* Reads one problem's JSON into descriptor members, and holds the arrays that they point to. */
typedef struct {
    const cJSON *json;
    int arrays_used;
    int64_t arrays[8][KG_MAX_RANK];
    float alpha, beta;
} members;

static int64_t number(const members *from, const char *key) {
    const cJSON *item = cJSON_GetObjectItem(from->json, key);
    return cJSON_IsNumber(item) ? (int64_t)item->valuedouble : cJSON_IsTrue(item);
}

static int length(const members *from, const char *key) {
    return cJSON_GetArraySize(cJSON_GetObjectItem(from->json, key));
}

static int choice(const members *from, const char *key, const char *const names[]) {
    int value = 0;
    assert_ok(kg_json_choice(from->json, key, names, &value));
    return value;
}

static kgen_dtype dtype(const members *from, const char *key) {
    return kg_json_has(from->json, key) + choice(from, key, kg_dtype_names);
}

static int64_t *flatten(const cJSON *item, int64_t *end) {
    if (cJSON_IsNumber(item))
        *end++ = (int64_t)item->valuedouble;
    for (item = item->child; item; item = item->next)
        end = flatten(item, end);
    return end;
}

static const int64_t *array(members *from, const char *key) {
    const cJSON *item = cJSON_GetObjectItem(from->json, key);
    if (!item)
        return NULL;
    flatten(item, from->arrays[from->arrays_used]);
    return from->arrays[from->arrays_used++];
}

static const float *factor(const members *from, const char *key, float *place) {
    *place = (float)cJSON_GetNumberValue(cJSON_GetObjectItem(from->json, key));
    return kg_json_has(from->json, key) ? place : NULL;
}

static kgen_status get_gemm(kgen_client *client, members *from, kgen_kernel **kernel) {
    static const char *const scales[] = {"none", "tensor", "vector", NULL};
    kgen_gemm gemm = {.size = sizeof gemm,
                      .dtype = dtype(from, "dtype"),
                      .b_dtype = dtype(from, "b_dtype"),
                      .out_dtype = dtype(from, "out_dtype"),
                      .batch_rank = length(from, "batch"),
                      .m = number(from, "m"),
                      .n = number(from, "n"),
                      .k = number(from, "k"),
                      .alpha = factor(from, "alpha", &from->alpha),
                      .beta = factor(from, "beta", &from->beta),
                      .bias = (int)number(from, "bias"),
                      .activation = choice(from, "activation", kg_activation_names),
                      .scale_a = choice(from, "scale_a", scales),
                      .scale_b = choice(from, "scale_b", scales),
                      .align = (int)number(from, "align")};
    gemm.batch = array(from, "batch");
    gemm.a_strides = array(from, "a_strides");
    gemm.b_strides = array(from, "b_strides");
    gemm.c_strides = array(from, "c_strides");
    gemm.out_strides = array(from, "out_strides");
    return kgen_get_gemm(client, &gemm, &on_cpu, kernel);
}

static kgen_status get_conv(kgen_client *client, members *from, kgen_kernel **kernel) {
    kgen_conv conv = {.size = sizeof conv,
                      .dtype = dtype(from, "dtype"),
                      .out_dtype = dtype(from, "out_dtype"),
                      .direction = choice(from, "direction", kg_direction_names),
                      .spatial_rank = length(from, "input") - 2,
                      .groups = number(from, "groups"),
                      .layout = choice(from, "layout", (const char *[]){"nchw", "nhwc", NULL}),
                      .bias = (int)number(from, "bias"),
                      .activation = choice(from, "activation", kg_activation_names),
                      .align = (int)number(from, "align")};
    conv.input = array(from, "input");
    conv.filter = array(from, "filter");
    conv.stride = array(from, "stride");
    conv.dilation = array(from, "dilation");
    conv.padding = array(from, "padding");
    conv.input_strides = array(from, "input_strides");
    conv.filter_strides = array(from, "filter_strides");
    conv.output_strides = array(from, "output_strides");
    return kgen_get_conv(client, &conv, &on_cpu, kernel);
}

static kgen_status get_transpose(kgen_client *client, members *from, kgen_kernel **kernel) {
    kgen_transpose transpose = {.size = sizeof transpose,
                                .dtype = dtype(from, "dtype"),
                                .rank = length(from, "shape"),
                                .align = (int)number(from, "align")};
    transpose.shape = array(from, "shape");
    transpose.perm = array(from, "perm");
    transpose.a_strides = array(from, "a_strides");
    transpose.out_strides = array(from, "out_strides");
    return kgen_get_transpose(client, &transpose, &on_cpu, kernel);
}

static kg_hash key_of(const cJSON *json) {
    kg_problem problem;
    char *key;
    assert_ok(kg_problem_from_json(json, &problem));
    assert_ok(kg_problem_key(&problem, &key));
    kg_hash hash = kg_hash_of(key, strlen(key));
    free(key);
    return hash;
}

/* An answer's edition is the trial that asked for it, so a wrong cache hit shows too. */
static void random_descriptors_get_their_own_problems(void **state) {
    enum { TRIALS = 1500 };
    static kg_hash asked[TRIALS];
    kgen_status (*const getters[])(kgen_client *, members *, kgen_kernel **) = {
        [KG_GEMM] = get_gemm, [KG_CONV] = get_conv, [KG_TRANSPOSE] = get_transpose};
    uint64_t seed = 7;
    for (int trial = 0; trial < TRIALS; trial++) {
        kg_op op = trial % KG_COUNT(getters);
        cJSON *drawn = random_problem_json(&seed, op, (1U << KG_I32) - 1);
        char *text;
        assert_ok(kg_json_finish(drawn, &text));
        cJSON *json = cJSON_Parse(text);
        kgen_kernel *kernel;
        mock.edition = trial;
        assert_client_ok(getters[op](*state, &(members){.json = json}, &kernel));
        cJSON *sent = mock_last_get(), *config = cJSON_Parse(kgen_config(kernel));
        asked[trial] = key_of(cJSON_GetObjectItem(sent, "problem"));
        if (strcmp(asked[config->child->valueint].hex, key_of(json).hex) != 0)
            fail_because("the descriptor of %s got another problem's kernel", text);
        kgen_release(kernel);
        cJSON_Delete(sent);
        cJSON_Delete(config);
        cJSON_Delete(json);
        free(text);
    }
}

static void bad_members_are_named(void **state) {
    kgen_kernel *kernel;
    kgen_gemm gemm = {.size = sizeof gemm, .m = 1, .n = 1, .k = 1};
    assert_client_fails(kgen_get_gemm(*state, &gemm, &on_cpu, &kernel), KGEN_INVALID, "dtype");
    gemm.dtype = KGEN_F16;
    gemm.activation = 99;
    assert_client_fails(kgen_get_gemm(*state, &gemm, &on_cpu, &kernel), KGEN_INVALID, "activation");
    gemm.batch_rank = 1;
    assert_client_fails(kgen_get_gemm(*state, &gemm, &on_cpu, &kernel), KGEN_INVALID, "\"batch\"");
    gemm.batch_rank = 7;
    assert_client_fails(kgen_get_gemm(*state, &gemm, &on_cpu, &kernel), KGEN_INVALID, "0 to 6");
    kgen_conv conv = {.size = sizeof conv, .dtype = KGEN_F32};
    assert_client_fails(kgen_get_conv(*state, &conv, &on_cpu, &kernel), KGEN_INVALID,
                        "spatial_rank");
    conv.spatial_rank = 2;
    assert_client_fails(kgen_get_conv(*state, &conv, &on_cpu, &kernel), KGEN_INVALID, "input");
    kgen_transpose transpose = {.size = sizeof transpose, .dtype = KGEN_F32, .rank = 9};
    assert_client_fails(kgen_get_transpose(*state, &transpose, &on_cpu, &kernel), KGEN_INVALID,
                        "rank");
}

int main(void) {
    const struct CMUnitTest tests[] = {MOCK_TEST(random_descriptors_get_their_own_problems),
                                       MOCK_TEST(bad_members_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
