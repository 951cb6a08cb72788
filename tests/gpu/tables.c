/* The target and instruction tables against the vendors', and what follows from them. */
#include "kernels/gpu/device.h"
#include "kernels/gpu/tile_layouts.h"
#include "kernels/gpu/tiled.h"
#include "tests/gpu/tilings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kg_fragments fragments_on(const char *arch, kg_dtype dtype, int m) {
    kg_target target = target_of(arch);
    const kg_intrinsic *intrinsic = kg_intrinsic_find(&target, dtype, dtype, m);
    assert_non_null(intrinsic);
    return kg_intrinsic_fragments(intrinsic);
}

static void assert_holds(kg_spread matrix, long lane, long element, long row, long column) {
    assert_int_equal(kg_layout_apply(matrix.threads, lane) ^
                         kg_layout_apply(matrix.registers, element),
                     row << KG_ROW_SHIFT | column);
}

static int entries_of(kg_spread matrix) {
    return 1 << (matrix.threads.bits + matrix.registers.bits);
}

static void check_amd_table(const char *name, kg_fragments fragments) {
    char relative[128], path[PATH_MAX], line[128];
    snprintf(relative, sizeof relative, "layouts/%s.csv", name);
    reference_path(relative, path);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    int entries = 0;
    while (fgets(line, sizeof line, file)) {
        if (line[1] != ',')
            continue;
        long fields[4]; /* lane, element, row, column */
        char *at = line + 1;
        for (int field = 0; field < 4; field++)
            fields[field] = strtol(at + 1, &at, 10);
        bool is_b = line[0] == 'B';
        assert_holds(is_b             ? fragments.b
                     : line[0] == 'A' ? fragments.a
                                      : fragments.d,
                     fields[0], fields[1], fields[2 + is_b], fields[3 - is_b]);
        entries++;
    }
    fclose(file);
    assert_int_equal(entries,
                     entries_of(fragments.a) + entries_of(fragments.b) + entries_of(fragments.d));
}

static void fragments_match_amds_tables(void **state) {
    (void)state;
    static const struct {
        const char *name, *arch;
        kg_dtype dtype;
        int m;
    } tables[] = {
        {"cdna2/v_mfma_f32_16x16x8bf16", "gfx908", KG_BF16, 16},
        {"cdna2/v_mfma_f32_32x32x4bf16", "gfx908", KG_BF16, 32},
        {"cdna2/v_mfma_f32_16x16x16bf16_1k", "gfx90a", KG_BF16, 16},
        {"cdna2/v_mfma_f32_32x32x8bf16_1k", "gfx90a", KG_BF16, 32},
        {"cdna2/v_mfma_f32_16x16x16f16", "gfx90a", KG_F16, 16},
        {"cdna2/v_mfma_f32_32x32x8f16", "gfx90a", KG_F16, 32},
        {"cdna2/v_mfma_f32_16x16x4f32", "gfx90a", KG_F32, 16},
        {"cdna2/v_mfma_f32_32x32x2f32", "gfx90a", KG_F32, 32},
        {"cdna2/v_mfma_i32_16x16x16i8", "gfx90a", KG_I8, 16},
        {"cdna2/v_mfma_i32_32x32x8i8", "gfx90a", KG_I8, 32},
        {"cdna3/v_mfma_f32_16x16x16_bf16", "gfx942", KG_BF16, 16},
        {"cdna3/v_mfma_f32_32x32x8_bf16", "gfx942", KG_BF16, 32},
        {"cdna3/v_mfma_f32_16x16x16_f16", "gfx942", KG_F16, 16},
        {"cdna3/v_mfma_f32_32x32x8_f16", "gfx942", KG_F16, 32},
        {"cdna3/v_mfma_f32_16x16x4_f32", "gfx942", KG_F32, 16},
        {"cdna3/v_mfma_f32_32x32x2_f32", "gfx942", KG_F32, 32},
        {"cdna3/v_mfma_i32_16x16x32_i8", "gfx942", KG_I8, 16},
        {"cdna3/v_mfma_i32_32x32x16_i8", "gfx942", KG_I8, 32},
        {"cdna3/v_mfma_f32_16x16x32_fp8_fp8", "gfx942", KG_F8E4M3FNUZ, 16},
        {"cdna3/v_mfma_f32_32x32x16_bf8_bf8", "gfx942", KG_F8E5M2FNUZ, 32},
        {"rdna3/v_wmma_f32_16x16x16_f16", "gfx1100", KG_F16, 16},
        {"rdna3/v_wmma_f32_16x16x16_bf16", "gfx1100", KG_BF16, 16},
        {"rdna3/v_wmma_i32_16x16x16_iu8", "gfx1100", KG_I8, 16},
        {"rdna4/v_wmma_f32_16x16x16_f16", "gfx1201", KG_F16, 16},
        {"rdna4/v_wmma_f32_16x16x16_bf16", "gfx1201", KG_BF16, 16},
        {"rdna4/v_wmma_i32_16x16x16_iu8", "gfx1201", KG_I8, 16},
        {"rdna4/v_wmma_f32_16x16x16_fp8_fp8", "gfx1201", KG_F8E4M3, 16},
        {"rdna4/v_wmma_f32_16x16x16_bf8_bf8", "gfx1201", KG_F8E5M2, 16},
    };
    for (int at = 0; at < KG_COUNT(tables); at++)
        check_amd_table(tables[at].name,
                        fragments_on(tables[at].arch, tables[at].dtype, tables[at].m));
}

/* The PTX ISA's formulas for m16n8k16 and m16n8k32, where a register holds `run` elements. */
static void fragments_match_the_ptx_isa(void **state) {
    (void)state;
    static const kg_dtype dtypes[] = {KG_F16, KG_BF16, KG_I8, KG_F8E4M3};
    for (int at = 0; at < KG_COUNT(dtypes); at++) {
        kg_fragments fragments = fragments_on("sm_90a", dtypes[at], 16);
        int run = 4 / kg_dtype_size(dtypes[at]);
        for (int lane = 0; lane < 32; lane++) {
            int group = lane >> 2, member = lane % 4;
            for (int i = 0; i < 4 * run; i++)
                assert_holds(fragments.a, lane, i, group + i / run % 2 * 8,
                             member * run + i % run + (i >= 2 * run ? 4 * run : 0));
            for (int i = 0; i < 2 * run; i++)
                assert_holds(fragments.b, lane, i, group,
                             member * run + i % run + (i >= run ? 4 * run : 0));
            for (int i = 0; i < 4; i++)
                assert_holds(fragments.d, lane, i, group + (i >= 2 ? 8 : 0), member * 2 + i % 2);
        }
    }
}

static void relatives_get_their_familys_instructions(void **state) {
    (void)state;
    static const char *const families[][2] = {
        {"sm_86", "sm_80"},     {"sm_89", "sm_80"},     {"sm_100", "sm_90a"},  {"sm_90", "sm_90a"},
        {"gfx1101", "gfx1100"}, {"gfx1151", "gfx1100"}, {"gfx1200", "gfx1201"}};
    for (int at = 0; at < KG_COUNT(families); at++) {
        kg_target relative = target_of(families[at][0]), head = target_of(families[at][1]);
        assert_non_null(kg_intrinsic_find(&relative, KG_F16, KG_F16, 16));
        for (kg_dtype dtype = 0; dtype < KG_I32; dtype++)
            assert_ptr_equal(kg_intrinsic_find(&relative, dtype, dtype, 16),
                             kg_intrinsic_find(&head, dtype, dtype, 16));
    }
    kg_target other = target_of("gfx906");
    assert_null(kg_intrinsic_find(&other, KG_F16, KG_F16, 16));
    assert_string_equal(target_of("sm_90").arch, "sm_90a");
    assert_false(kg_gpu_target_named("gfx942; true", &other));
}

static void occupancy_names_its_limit(void **state) {
    (void)state;
    kg_target amd = target_of("gfx942"), nvidia = target_of("sm_80");
    assert_int_equal(kg_gpu_occupancy(&amd, 256, 128, 8192).waves, 16);
    assert_string_equal(kg_gpu_occupancy(&amd, 256, 129, 8192).limit, "registers");
    assert_int_equal(kg_gpu_occupancy(&amd, 256, 64, 32768).blocks, 2);
    assert_int_equal(kg_gpu_occupancy(&nvidia, 256, 32, 0).waves, 64);
    assert_int_equal(kg_gpu_occupancy(&nvidia, 128, 64, 82 << 10).blocks, 1);
    assert_string_equal(kg_gpu_occupancy(&nvidia, 128, 64, 82 << 10).limit, "shared memory");
}

static void check_no_conflicts(const kg_task *task, const kg_tiling *tiling) {
    kg_tiled_shape shape;
    assert_true(kg_tiled_derive(task, 0, tiling->values, &shape));
    for (int side = 0; side < 2; side++) {
        kg_operand_layouts layouts =
            kg_tiled_operand_layouts(&task->target, tiling->values, &shape, side);
        bool lands_in_order = shape.operands[side].copied && task->target.backend == KG_HIP;
        if (kg_layout_conflicts(layouts.shared, &layouts.read.transaction) > 1 ||
            (!lands_in_order &&
             kg_layout_conflicts(layouts.shared, &layouts.write.transaction) > 1))
            fail_because("conflicts in operand %d on %s: %s\n%s", side, task->target.arch,
                         cJSON_PrintUnformatted(kg_problem_to_json(&task->problem)),
                         cJSON_PrintUnformatted(kg_tiling_to_json(tiling)));
    }
}

static void no_tiling_has_bank_conflicts_in_any_orientation(void **state) {
    (void)state;
    static const char *const dtypes[] = {"f32", "f16", "i8"}, *const strides[] = {"[3072,1]",
                                                                                  "[1,3072]"};
    for (const char *const *arch = matrix_targets; *arch; arch++) {
        for (int round = 0; round < 4 * KG_COUNT(dtypes); round++) {
            kg_task task = task_on(*arch, problem_of("{'op':'gemm','dtype':'%s','m':3072,'n':3072,'"
                                                     "k':3072,'a_strides':%s,'b_strides':%s}",
                                                     dtypes[round / 4], strides[round % 2],
                                                     strides[round / 2 % 2]));
            kg_space space = tiled_space(&task);
            for (size_t at = 0; at < space.count; at++)
                check_no_conflicts(&task, &space.candidates[at].tiling);
            kg_space_free(&space);
        }
    }
}

static void generic_kernels_serve_any_number_of_rows(void **state) {
    (void)state;
    for (const char *const *arch = matrix_targets; *arch; arch++) {
        static const int rows[] = {1000, 2, 128, 4097};
        kg_kernel kernels[KG_COUNT(rows)];
        kg_tiling tiling;
        for (int at = 0; at < KG_COUNT(rows); at++) {
            kg_task task =
                task_on(*arch, problem_of("{'op':'gemm','dtype':'f16','m':%d,'n':%d,'k':%d}",
                                          rows[at], 4096 - 8 * at, 1024 + 8 * at));
            task.generic = true;
            tiling = at ? tiling : best_tiled(&task, "'split_k':1");
            assert_ok(kg_generate(&task, &tiling, &kernels[at]));
            assert_true(strcmp(kernels[at].source, kernels[0].source) == 0);
        }
        for (int at = 0; at < KG_COUNT(rows); at++)
            kg_kernel_free(&kernels[at]);
    }
}

/* Whatever the problem, the space must have something, and its source must be writable. */
static void every_problem_has_a_kernel(void **state) {
    (void)state;
    uint64_t seed = sweep_seed("");
    for (int round = 0; round < sweep_rounds(400); round++) {
        static const char *const archs[] = {"gfx942", "gfx950", "gfx906", "gfx1100",
                                            "sm_70",  "sm_90a", "gfx1201"};
        kg_task task =
            task_on(archs[round % KG_COUNT(archs)],
                    random_problem(&seed, round % 2 ? KG_CONV : KG_GEMM, ALL_INPUT_TYPES));
        if (task.contraction_count == 0)
            continue;
        kg_tiling tiling = random_tiled(&task, &seed);
        kg_kernel kernel;
        assert_ok(kg_generate(&task, &tiling, &kernel));
        assert_legal_launches(&task.target, &kernel.plan);
        kg_kernel_free(&kernel);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fragments_match_amds_tables),
        cmocka_unit_test(fragments_match_the_ptx_isa),
        cmocka_unit_test(relatives_get_their_familys_instructions),
        cmocka_unit_test(occupancy_names_its_limit),
        cmocka_unit_test(no_tiling_has_bank_conflicts_in_any_orientation),
        cmocka_unit_test(generic_kernels_serve_any_number_of_rows),
        cmocka_unit_test(every_problem_has_a_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
