#include "tests/device/fixtures.h"

#include <stdio.h>
#include <stdlib.h>

#define ARGUMENTS                                                                               \
    "struct arguments { int *operands[7]; void *workspace; float alpha, beta; long long size; " \
    "};\n"

const char cpu_source[] = ARGUMENTS
    "void add(const struct arguments *args, int i, int parts) {\n"
    "    args->operands[0][i] = args->operands[1][i] * args->alpha + args->size + ADDEND;\n"
    "}\n";

const char gpu_source[] = ARGUMENTS
    "#ifdef __CUDACC_RTC__\n"
    "#define BLOCK blockIdx.x\n"
    "#else\n"
    "#define BLOCK __builtin_amdgcn_workgroup_id_x()\n"
    "#undef __global__\n"
    "#define __global__ __attribute__((global))\n"
    "#endif\n"
    "extern \"C\" __global__ void add(struct arguments args) {\n"
    "    args.operands[0][BLOCK] = args.operands[1][BLOCK] * args.alpha + args.size + ADDEND;\n"
    "}\n";

enum { SIZE = 1000, MAX_PARTS = 64 };

kg_plan adder_plan(int parts) {
    return (kg_plan){.launch_count = 1,
                     .launches = {{.symbol = "add", .grid = {parts, 1, 1}, .block = {1, 1, 1}}},
                     .size_count = 1,
                     .sizes = {SIZE}};
}

adder adder_load(kg_device *device, int addend, int parts) {
    const kg_target *target = kg_device_target(device);
    char options[32];
    snprintf(options, sizeof options, "-DADDEND=%d", addend);
    kg_bytes code;
    assert_ok(kg_compile(target, target->backend == KG_CPU ? cpu_source : gpu_source, options,
                         &code, NULL));
    adder loaded;
    kg_plan plan = adder_plan(parts);
    assert_ok(kg_module_load(device, code.data, code.size, &loaded.module));
    free(code.data);
    assert_ok(kg_executable_create(device, loaded.module, &plan, &loaded.executable));
    return loaded;
}

void adder_free(adder *loaded) {
    kg_executable_free(loaded->executable);
    kg_module_unload(loaded->module);
}

bool adder_works(kg_device *device, const adder *loaded, int addend, int parts) {
    int values[MAX_PARTS];
    for (int i = 0; i < MAX_PARTS; i++)
        values[i] = i;
    void *operands[KG_OPERANDS] = {0};
    bool right = !kg_device_allocate(device, sizeof values, &operands[KG_OUT]) &&
                 !kg_device_allocate(device, sizeof values, &operands[KG_A]) &&
                 !kg_device_fill(device, operands[KG_OUT], 0xff, sizeof values) &&
                 !kg_device_upload(device, operands[KG_A], values, sizeof values) &&
                 !kg_executable_launch(loaded->executable, operands, 2, 0, NULL, NULL) &&
                 !kg_device_download(device, values, operands[KG_OUT], sizeof values);
    for (int i = 0; i < MAX_PARTS; i++)
        right = right && values[i] == (i < parts ? 2 * i + SIZE + addend : -1);
    kg_device_free(device, operands[KG_OUT], sizeof values);
    kg_device_free(device, operands[KG_A], sizeof values);
    return right;
}
