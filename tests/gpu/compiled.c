/* What the vendors' real compilers make of the tiled kernel. */
#include "device/compile.h"
#include "kernels/gpu/shape.h"
#include "tests/gpu/tilings.h"
#include "tuner/workload/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void need_compiler(const kg_target *target) {
    char name[KG_COMPILER_NAME_SIZE];
    setenv("KGEN_TOOLS", KGEN_TOOLS_DIR, 1);
    if (kg_compiler_name(target, name) != KGEN_OK)
        skip_because(kg_error_message());
}

static bool has_amd_matrix_instructions(const kg_bytes *code) {
    char path[PATH_MAX], command[PATH_MAX + 64], line[512];
    scratch_path("kernel.co", path);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(code->data, 1, code->size, file), code->size);
    fclose(file);
    snprintf(command, sizeof command, "llvm-objdump-22 -d '%s'", path);
    FILE *listing = popen(command, "r"); /* NOLINT(cert-env33-c): the test's own scratch file */
    assert_non_null(listing);
    bool found = false;
    while (fgets(line, sizeof line, listing))
        found |= strstr(line, "v_mfma") || strstr(line, "v_wmma");
    assert_int_equal(pclose(listing), 0);
    return found;
}

static void check_compiles(const kg_task *task, const kg_tiling *tiling) {
    const kg_tensor *tensors = task->problem.tensors;
    kg_kernel kernel;
    kg_bytes code;
    kg_resources resources;
    need_compiler(&task->target);
    assert_ok(kg_generate(task, tiling, &kernel));
    assert_legal_launches(&task->target, &kernel.plan);
    assert_ok(kg_compile(&task->target, kernel.source, kernel.options, &code, &resources));
    assert_true(resources.registers > 0);
    bool wanted = kg_intrinsic_find(&task->target, tensors[KG_A].dtype, tensors[KG_B].dtype, 16);
    bool found = task->target.backend == KG_HIP ? has_amd_matrix_instructions(&code)
                                                : strstr(kernel.source, "\"mma.sync") != NULL;
    if (resources.spill_bytes > 0 || found != wanted)
        fail_because("%d bytes of spills and %s matrix instructions on %s\n%s\n%s",
                     (int)resources.spill_bytes, found ? "some" : "no", task->target.arch,
                     cJSON_PrintUnformatted(kg_problem_to_json(&task->problem)),
                     cJSON_PrintUnformatted(kg_tiling_to_json(tiling)));
    free(code.data);
    kg_kernel_free(&kernel);
}

static void check_first_choice_compiles(const char *arch, kg_problem problem) {
    kg_task task = task_on(arch, problem);
    if (task.contraction_count == 0)
        return;
    kg_tiling tiling = best_tiled(&task, "");
    check_compiles(&task, &tiling);
}

static void check_cases(const char *name, const char *arch) {
    static kg_problem problems[64];
    for (int at = read_cases(name, problems, KG_COUNT(problems)); at-- > 0;)
        check_first_choice_compiles(arch, problems[at]);
}

static void benchmark_cases_never_spill(void **state) {
    check_cases("gpu.jsonl", *state);
}

static void huge_cases_have_legal_grids(void **state) {
    check_cases("huge.jsonl", *state);
}

static void sdxl_runs_on_matrix_cores_without_spills(void **state) {
    (void)state;
    char path[PATH_MAX];
    reference_path("workloads/rocmlir_sdxl_gemm.txt", path);
    kg_workload workload = {0};
    assert_ok(kg_workload_read_file(&workload, path));
    for (size_t at = 0; at < workload.count; at++) {
        kg_task task = task_on("gfx942", workload.entries[at].problem);
        kg_space space;
        assert_ok(kg_space_build(&task, &space));
        check_compiles(&task, &space.candidates[0].tiling);
        kg_space_free(&space);
    }
    kg_workload_free(&workload);
}

/* Each instruction of the table, once for each architecture that has it. */
static void check_instructions(const char *arch) {
    for (kg_dtype dtype = 0; dtype < KG_I32; dtype++) {
        kg_task task = task_on(arch, problem_of("{'op':'gemm','dtype':'%s','m':32,'n':32,'k':1000}",
                                                kg_dtype_names[dtype]));
        for (int m = 16; m <= 32 && dtype != KG_F8E5M2 && dtype != KG_F8E5M2FNUZ; m += 16) {
            if (!kg_intrinsic_find(&task.target, dtype, dtype, m))
                continue;
            char changes[160];
            snprintf(
                changes, sizeof changes,
                "'instruction':%d,'tile_m':32,'tile_n':32,'tile_k':%d,'waves_m':%d,'waves_n':1,"
                "'stages':2,'prefetch':0,'split_k':1",
                m, 128 / kg_dtype_size(dtype), 32 / m);
            kg_tiling tiling = best_tiled(&task, changes);
            check_compiles(&task, &tiling);
        }
    }
}

static void every_instruction_of_every_target_builds(void **state) {
    (void)state;
    for (const char *const *arch = matrix_targets; *arch; arch++)
        check_instructions(*arch);
}

static void other_gpus_build(void **state) {
    (void)state;
    static const char *const archs[] = {"gfx906", "gfx1030", "gfx1151", "sm_75", "sm_89", "sm_100"};
    for (int at = 0; at < KG_COUNT(archs); at++)
        check_first_choice_compiles(
            archs[at],
            problem_of("{'op':'gemm','dtype':'bf16','m':70,'n':90,'k':130,'activation':'gelu'}"));
}

static void hiprtc_5_builds_its_targets(void **state) {
    (void)state;
    static const char *const archs[] = {"gfx908", "gfx90a"};
    setenv("KGEN_HIPRTC", "libamdhip64.so.5", 1);
    for (int at = 0; at < KG_COUNT(archs); at++)
        check_first_choice_compiles(archs[at],
                                    problem_of("{'op':'gemm','dtype':'f16','m':1000,'n':1001,'k':"
                                               "1000,'bias':true,'activation':'gelu'}"));
    check_first_choice_compiles("gfx1030",
                                problem_of("{'op':'gemm','dtype':'f32','m':300,'n':301,'k':300}"));
    kg_task task =
        task_on("gfx90a", problem_of("{'op':'gemm','dtype':'f32','m':64,'n':64,'k':512}"));
    kg_tiling tiling = best_tiled(&task, "'async':1,'stages':2");
    check_compiles(&task, &tiling);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        {"benchmark_cases_never_spill_on_gfx942", benchmark_cases_never_spill, NULL, NULL,
         "gfx942"},
        {"benchmark_cases_never_spill_on_gfx1100", benchmark_cases_never_spill, NULL, NULL,
         "gfx1100"},
        {"benchmark_cases_never_spill_on_sm_90a", benchmark_cases_never_spill, NULL, NULL,
         "sm_90a"},
        {"huge_cases_have_legal_grids_on_gfx942", huge_cases_have_legal_grids, NULL, NULL,
         "gfx942"},
        {"huge_cases_have_legal_grids_on_sm_80", huge_cases_have_legal_grids, NULL, NULL, "sm_80"},
        cmocka_unit_test(sdxl_runs_on_matrix_cores_without_spills),
        cmocka_unit_test(every_instruction_of_every_target_builds),
        cmocka_unit_test(other_gpus_build),
    };
    /* Two releases of hipRTC cannot share a process: their comgr libraries have one soname. */
    const struct CMUnitTest alone[] = {cmocka_unit_test(hiprtc_5_builds_its_targets)};
    if (argc > 1 && strcmp(argv[1], "hiprtc5") == 0)
        return cmocka_run_group_tests(alone, NULL, NULL);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
