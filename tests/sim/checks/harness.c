#include "tests/sim/checks/harness.h"

#include "tests/sim/runtime/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

union buffer buffers[BUFFERS];
uint64_t addresses[BUFFERS];
const sim_model *model;
char compile_log[4096];
char tensor_maps[2][128];

int open_simulated_gpu(void **state) {
    (void)state;
    const char *target = getenv("KGEN_SIM_TARGET");
    model = target ? sim_find_model(target) : NULL;
    int count;
    if (!model || sim_initialise(model->nvidia, &count))
        return -1;
    for (int i = 0; i < BUFFERS; i++)
        SIM_TRY(sim_allocate(0, BUFFER_BYTES, &addresses[i]));
    return 0;
}

static void *load_probe(const sim_compilation *compilation) {
    size_t size;
    sim_compile_output(compilation, SIM_CODE, NULL, &size);
    char *code = test_malloc(size);
    sim_compile_output(compilation, SIM_CODE, code, NULL);
    void *module, *function;
    assert_int_equal(sim_load(0, code, &module), SIM_OK);
    test_free(code);
    assert_int_equal(sim_find_function(module, "probe", &function), SIM_OK);
    return function;
}

void *compile_probe(const char *template, const char *format, ...) {
    static char source[64 * 1024], log[sizeof source];
    char front[16 * 1024], option[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(front, sizeof front, format, arguments);
    va_end(arguments);
    snprintf(source, sizeof source, "struct buffers { unsigned *out, *a, *b, *c; };\n%s\n%s", front,
             template);
    snprintf(option, sizeof option, "--offload-arch=%s%s", model->arch,
             model->generation == 90 ? "a" : "");
    sim_compilation *compilation;
    assert_int_equal(sim_create_compilation(source, 0, &compilation), SIM_COMPILED);
    bool failed = sim_compile(compilation, model->nvidia, 1, (const char *[]){option});
    void *function = failed ? NULL : load_probe(compilation);
    sim_compile_output(compilation, SIM_LOG, log, NULL);
    snprintf(compile_log, sizeof compile_log, "%.4000s", log);
    sim_destroy_compilation(&compilation);
    return function;
}

sim_status run_probe(void *function, int threads, int shared_bytes) {
    if (!function)
        fail_because("%s", compile_log);
    sim_clear_faults();
    sim_take_counters();
    for (int i = 0; i < BUFFERS; i++)
        sim_copy(0, addresses[i], SIM_DEVICE, (uint64_t)&buffers[i], SIM_HOST, BUFFER_BYTES, NULL);
    SIM_TRY(sim_allow_shared(function, shared_bytes));
    SIM_TRY(sim_queue_launch(0, function, (unsigned[]){1, 1, 1}, (unsigned[]){threads, 1, 1},
                             shared_bytes, NULL,
                             (void *[]){addresses, tensor_maps[0], tensor_maps[1]}));
    sim_status status =
        sim_copy(0, (uint64_t)buffers, SIM_HOST, addresses[0], SIM_DEVICE, BUFFER_BYTES, NULL);
    sim_clear_faults();
    return status;
}

void assert_runs(void *function, int threads, int shared_bytes) {
    assert_int_equal(run_probe(function, threads, shared_bytes), SIM_OK);
}

void assert_faults(void *function, int threads, int shared_bytes, const char *words) {
    if (!run_probe(function, threads, shared_bytes) || !strstr(sim_last_fault(), words))
        fail_because("no fault with \"%s\"; the last was \"%s\"", words, sim_last_fault());
}

void put_element(void *elements, int index, const char *type, int value) {
    /* The codes of 0 to 4. */
    static const struct {
        const char *name;
        int bytes;
        uint32_t codes[5];
    } types[] = {
        {"f32", 4, {0, 0x3f800000, 0x40000000, 0x40400000, 0x40800000}},
        {"f16", 2, {0, 0x3c00, 0x4000, 0x4200, 0x4400}},
        {"bf16", 2, {0, 0x3f80, 0x4000, 0x4040, 0x4080}},
        {"e4m3", 1, {0, 0x38, 0x40, 0x44, 0x48}},
        {"e5m2", 1, {0, 0x3c, 0x40, 0x42, 0x44}},
        {"e4m3fnuz", 1, {0, 0x40, 0x48, 0x4c, 0x50}},
        {"e5m2fnuz", 1, {0, 0x40, 0x44, 0x46, 0x48}},
    };
    int bytes = strcmp(type, "s8") == 0 ? 1 : 4;
    uint32_t code = value;
    for (int i = 0; i < KG_COUNT(types); i++) {
        if (strcmp(type, types[i].name) == 0) {
            bytes = types[i].bytes;
            code = types[i].codes[abs(value)] | (uint32_t)(value < 0) << (8 * bytes - 1);
        }
    }
    memcpy((char *)elements + index * bytes, &code, bytes);
}
