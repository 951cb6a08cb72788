#include "tests/tuner/fixture.h"

#include "tuner/rig.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>

fixture f;

int fixture_set_up(void **state) {
    (void)state;
    static int count;
    char name[32], path[PATH_MAX];
    snprintf(name, sizeof name, "%d.db", count++);
    scratch_path(name, path);
    toy = (toy_settings){.paces = 3};
    /* The budget is one that no test reaches, however slow the machine. */
    f = (fixture){.options = {.budget_seconds = 600, .compilers = 2}};
    assert_ok(kg_db_open(path, &f.db));
    setenv("KGEN_LOCK_DIR", dirname(path), 1);
    assert_ok(kg_probe_device("cpu", 1, &f.target));
    kg_target_model(&f.target, f.model);
    assert_ok(kg_tuner_open(&f.target, f.db, &f.tuner));
    return 0;
}

int fixture_tear_down(void **state) {
    (void)state;
    free(f.winner);
    kg_tuner_close(f.tuner);
    kg_db_close(f.db);
    unsetenv("KGEN_CC");
    return 0;
}

kg_problem gemm(long m, long n, long k) {
    return problem_of("{'op':'gemm','dtype':'f32','m':%ld,'n':%ld,'k':%ld}", m, n, k);
}

kgen_status ask(kgen_status (*call)(kg_tuner *, const kg_problem *, const kg_tune_options *,
                                    kg_winner **),
                kg_problem problem) {
    free(f.winner);
    f.winner = NULL;
    return call(f.tuner, &problem, &f.options, &f.winner);
}

int parameter(const char *name) {
    cJSON *json = cJSON_Parse(f.winner->config);
    int64_t value = -1;
    assert_ok(kg_json_integer(json, name, 0, INT32_MAX, &value));
    cJSON_Delete(json);
    return (int)value;
}

void store_import(kg_problem problem, toy_fault fault, int pace, const char *toolchain) {
    char *key, config[80];
    assert_ok(kg_problem_key(&problem, &key));
    snprintf(config, sizeof config, "{\"kernel\":\"toy\",\"fault\":%d,\"pace\":%d,\"twin\":0}",
             fault, pace);
    kg_winner winner = {.key = {key, f.model, false},
                        .config = config,
                        .toolchain = toolchain ? toolchain : kg_tuner_toolchain(f.tuner),
                        .tuned = true,
                        .time_us = 7};
    assert_ok(kg_db_put_winner(f.db, &winner, NULL));
    free(key);
}

void assert_winner_is_right(kg_problem problem) {
    cJSON *json = cJSON_Parse(f.winner->plan);
    kg_plan plan;
    assert_ok(kg_plan_from_json(json, &plan));
    cJSON_Delete(json);
    kg_bytes code;
    kg_device *device;
    kg_module *module;
    kg_executable *executable;
    kg_rig *rig;
    assert_ok(kg_db_get_code(f.db, &plan.code, &code));
    assert_ok(kg_device_open("cpu", 1, &device));
    assert_ok(kg_module_load(device, code.data, code.size, &module));
    assert_ok(kg_executable_create(device, module, &plan, &executable));
    assert_ok(kg_rig_open(device, &problem, &rig));
    assert_ok(kg_rig_verify(rig, executable, plan.workspace_bytes));
    kg_rig_close(rig);
    kg_executable_free(executable);
    kg_module_unload(module);
    kg_device_close(device);
    free(code.data);
}
