/* The real GPU compilers, which need no GPU. Each case runs as its own process, since one process
 * can hold only one release of comgr. */
#include "device/resources.h"
#include "tests/device/fixtures.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An array with a run-time index lives in scratch memory. */
static const char hungry_source[] = "#ifndef __CUDACC_RTC__\n"
                                    "#undef __global__\n"
                                    "#undef __shared__\n"
                                    "#define __global__ __attribute__((global))\n"
                                    "#define __shared__ __attribute__((shared))\n"
                                    "#endif\n"
                                    "extern \"C\" __global__ void small(int *p) { *p = 1; }\n"
                                    "extern \"C\" __global__ void hungry(int *p) {\n"
                                    "    static __shared__ volatile int tile[300];\n"
                                    "    volatile int own[200];\n"
                                    "    own[p[0]] = tile[p[1]];\n"
                                    "    tile[p[2]] = own[p[3]];\n"
                                    "}\n";

static kg_target named(const char *arch) {
    kg_target target = {.backend = arch[0] == 's' ? KG_CUDA : KG_HIP};
    snprintf(target.arch, sizeof target.arch, "%s", arch);
    return target;
}

/* Returns the ELF ABI version, which on AMD is the code object's less 2. */
static int check_compiler(const kg_target *target, const char *expected) {
    char name[KG_COMPILER_NAME_SIZE];
    assert_ok(kg_compiler_name(target, name));
    if (!strstr(name, expected))
        fail_because("%s is compiled by %s, not by %s", target->arch, name, expected);
    kg_bytes first, second;
    kg_resources resources;
    assert_ok(kg_compile(target, hungry_source, "", &first, &resources));
    assert_ok(kg_compile(target, hungry_source, "", &second, NULL));
    assert_memory_equal(first.data, ELFMAG, SELFMAG);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
    assert_in_range(resources.registers, 2, 40);
    assert_in_range(resources.spill_bytes, 800, 900);
    assert_int_equal(resources.static_shared, 1200);
    int abi = ((const unsigned char *)first.data)[EI_ABIVERSION];
    free(first.data);
    free(second.data);

    assert_ok(kg_compile(target, gpu_source, "-DADDEND=1", &first, &resources));
    assert_int_equal(resources.spill_bytes, 0);
    free(first.data);
    assert_fails(kg_compile(target, gpu_source, "", &first, NULL), KGEN_COMPILE, "ADDEND");
    return abi;
}

static void use_tools(void) {
    if (access(KGEN_TOOLS_DIR "/rocm6/lib/libhiprtc.so.6", R_OK) != 0)
        skip_because("hipRTC 6 is not installed; scripts/setup test does that");
    setenv("KGEN_TOOLS", KGEN_TOOLS_DIR, 1);
}

static void hiprtc5(void **state) {
    (void)state;
    kg_target target = named("gfx90a");
    snprintf(target.features, sizeof target.features, ":sramecc+:xnack-");
    snprintf(target.uuid, sizeof target.uuid, "GPU-1");
    target.runtime_version = 502;
    assert_int_equal(check_compiler(&target, "hipRTC 5."), 2);

    kg_bytes code;
    target = named("gfx942");
    setenv("KGEN_HIPRTC", "libamdhip64.so.5", 1);
    assert_fails(kg_compile(&target, gpu_source, "", &code, NULL), KGEN_COMPILE,
                 "cannot compile for gfx942");
    setenv("KGEN_HIPRTC", "/nowhere/libhiprtc.so", 1);
    assert_fails(kg_compile(&target, gpu_source, "", &code, NULL), KGEN_COMPILE, "KGEN_HIPRTC");
}

static void hiprtc6(void **state) {
    (void)state;
    use_tools();
    kg_target target = named("gfx942");
    assert_int_equal(check_compiler(&target, "hipRTC 6."), 3);
    target = named("gfx90a");
    assert_int_equal(check_compiler(&target, "hipRTC 6."), 2);
}

static void clang(void **state) {
    (void)state;
    kg_target target = named("gfx950");
    assert_int_equal(check_compiler(&target, "clang"), 3);
    kg_bytes code;
    target = named("gfx999");
    assert_fails(kg_compile(&target, gpu_source, "", &code, NULL), KGEN_COMPILE, "knows gfx999");
}

static void nvrtc(void **state) {
    (void)state;
    char name[KG_COMPILER_NAME_SIZE];
    kg_target target = named("sm_80");
    if (kg_compiler_name(&target, name) != KGEN_OK)
        skip_because("NVRTC is not installed");
    check_compiler(&target, "NVRTC");
    target = named("sm_90a");
    check_compiler(&target, "NVRTC");
    target = named("sm_13");
    assert_fails(kg_compiler_name(&target, name), KGEN_COMPILE, "knows sm_13");
}

static void resources(void **state) {
    (void)state;
    static const char note[] = ".vgpr_count\x7f.vgpr_count\xcd\x01\x02.vgpr_spill_count\xcc\x80";
    kg_resources found = kg_resources_of_code_object(note, sizeof note - 1);
    assert_int_equal(found.registers, 258);
    assert_int_equal(found.spill_bytes, 512);
    for (size_t size = 1; size < sizeof note; size++) {
        char *cut = malloc(size);
        memcpy(cut, note, size);
        assert_in_range(kg_resources_of_code_object(cut, size).registers, 0, 258);
        free(cut);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(hiprtc5), cmocka_unit_test(hiprtc6),
                                       cmocka_unit_test(clang), cmocka_unit_test(nvrtc),
                                       cmocka_unit_test(resources)};
    cmocka_set_test_filter(argc > 1 ? argv[1] : "resources");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
