/* Matrix instructions against AMD's tables and CuTe's layouts. */
#include "tests/sim/checks/product.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char sim_template_matrix[], sim_template_body[];

typedef struct {
    const char *targets, *table, *builtin, *operand, *a, *b;
    int stretch; /* where no table has it: each entry of a narrower one stands for this many */
} amd_case;

#define HALVES(count) "vector<_Float16, " #count ">"
#define SHORTS(count) "vector<short, " #count ">"
#define INTS(count) "vector<int, " #count ">"
#define MFMA(name) "mfma_" name "(a, b, c, 0, 0, 0)"
#define SCALED(name) "mfma_scale_" name "_f8f6f4(a, b, c, 0, 1, 0, 0, 0, 0)"
#define CDNA "gfx908 gfx90a gfx942 gfx950"
#define CDNA2 "cdna2/v_mfma_"
#define CDNA3 "cdna3/v_mfma_"
#define RDNA3 "rdna3/v_wmma_"
#define RDNA4 "rdna4/v_wmma_"

static const amd_case amd_cases[] = {
    {CDNA, CDNA2 "f32_16x16x4f32", MFMA("f32_16x16x4f32"), "float", "f32", "f32", 1},
    {CDNA, CDNA2 "f32_32x32x2f32", MFMA("f32_32x32x2f32"), "float", "f32", "f32", 1},
    {CDNA, CDNA2 "f32_16x16x16f16", MFMA("f32_16x16x16f16"), HALVES(4), "f16", "f16", 1},
    {CDNA, CDNA3 "f32_32x32x8_f16", MFMA("f32_32x32x8f16"), HALVES(4), "f16", "f16", 1},
    {"gfx908", CDNA2 "f32_16x16x8bf16", MFMA("f32_16x16x8bf16"), SHORTS(2), "bf16", "bf16", 1},
    {"gfx908", CDNA2 "f32_32x32x4bf16", MFMA("f32_32x32x4bf16"), SHORTS(2), "bf16", "bf16", 1},
    {"gfx90a gfx942", CDNA3 "f32_16x16x16_bf16", MFMA("f32_16x16x16bf16_1k"), SHORTS(4), "bf16",
     "bf16", 1},
    {"gfx90a gfx942", CDNA2 "f32_32x32x8bf16_1k", MFMA("f32_32x32x8bf16_1k"), SHORTS(4), "bf16",
     "bf16", 1},
    {"gfx908 gfx90a", CDNA2 "i32_16x16x16i8", MFMA("i32_16x16x16i8"), "int", "s8", "s8", 1},
    {"gfx908 gfx90a", CDNA2 "i32_32x32x8i8", MFMA("i32_32x32x8i8"), "int", "s8", "s8", 1},
    {"gfx942", CDNA3 "i32_16x16x32_i8", MFMA("i32_16x16x32_i8"), "long", "s8", "s8", 1},
    {"gfx942", CDNA3 "i32_32x32x16_i8", MFMA("i32_32x32x16_i8"), "long", "s8", "s8", 1},
    {"gfx942", CDNA3 "f32_16x16x32_fp8_bf8", MFMA("f32_16x16x32_fp8_bf8"), "long", "e4m3fnuz",
     "e5m2fnuz", 1},
    {"gfx942", CDNA3 "f32_32x32x16_bf8_fp8", MFMA("f32_32x32x16_bf8_fp8"), "long", "e5m2fnuz",
     "e4m3fnuz", 1},
    {"gfx950", CDNA3 "f32_32x32x16_bf8_fp8", MFMA("f32_32x32x16_bf8_fp8"), "long", "e5m2", "e4m3",
     1},
    {"gfx950", CDNA3 "f32_16x16x16_f16", MFMA("f32_16x16x32_f16"), HALVES(8), "f16", "f16", 2},
    {"gfx950", CDNA3 "f32_32x32x8_bf16", MFMA("f32_32x32x16_bf16"), "vector<__bf16, 8>", "bf16",
     "bf16", 2},
    {"gfx950", CDNA3 "i32_16x16x32_i8", MFMA("i32_16x16x64_i8"), INTS(4), "s8", "s8", 2},
    {"gfx950", CDNA3 "f32_16x16x32_fp8_bf8", SCALED("f32_16x16x128"), INTS(8), "e4m3", "e5m2", 4},
    {"gfx950", CDNA3 "f32_32x32x16_fp8_bf8", SCALED("f32_32x32x64"), INTS(8), "e4m3", "e5m2", 4},
    {"gfx1100", RDNA3 "f32_16x16x16_f16", "wmma_f32_16x16x16_f16_w32(a, b, c)", HALVES(16), "f16",
     "f16", 1},
    {"gfx1100", RDNA3 "f32_16x16x16_bf16", "wmma_f32_16x16x16_bf16_w32(a, b, c)", SHORTS(16),
     "bf16", "bf16", 1},
    {"gfx1100", RDNA3 "i32_16x16x16_iu8", "wmma_i32_16x16x16_iu8_w32(1, a, 1, b, c, 0)", INTS(4),
     "s8", "s8", 1},
    {"gfx1201", RDNA4 "f32_16x16x16_f16", "wmma_f32_16x16x16_f16_w32_gfx12(a, b, c)", HALVES(8),
     "f16", "f16", 1},
    {"gfx1201", RDNA4 "f32_16x16x16_bf16", "wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c)", SHORTS(8),
     "bf16", "bf16", 1},
    {"gfx1201", RDNA4 "i32_16x16x16_iu8", "wmma_i32_16x16x16_iu8_w32_gfx12(1, a, 1, b, c, 0)",
     INTS(2), "s8", "s8", 1},
    {"gfx1201", RDNA4 "f32_16x16x16_fp8_bf8", "wmma_f32_16x16x16_fp8_bf8_w32_gfx12(a, b, c)",
     INTS(2), "e4m3", "e5m2", 1},
};

static lane_table table;

static void add_entry(char *line, int stretch) {
    int role = *line == 'A' ? A : *line == 'B' ? B : D, fields[4];
    line++;
    for (int i = 0; i < 4; i++)
        fields[i] = (int)strtol(line + 1, &line, 10);
    stretch = role == D ? 1 : stretch;
    for (int i = 0; i < stretch; i++) {
        int element = fields[1] * stretch + i;
        int row = role == B ? fields[2] * stretch + i : fields[2];
        table.entries[role][fields[0]][element].row = row;
        table.entries[role][fields[0]][element].column =
            role == A ? fields[3] * stretch + i : fields[3];
        table.counts[role] = (int)kg_max(table.counts[role], element + 1);
        table.k = role == B ? (int)kg_max(table.k, row + 1) : table.k;
    }
}

static void read_table(const amd_case *test) {
    char name[96], path[PATH_MAX], line[64];
    snprintf(name, sizeof name, "layouts/%s.csv", test->table);
    reference_path(name, path);
    FILE *file = fopen(path, "r");
    if (!file)
        fail_because("cannot read %s", path);
    table = (lane_table){.lanes = model->wave_size,
                         .types = {test->a, test->b, *test->a == 's' ? "s32" : "f32"}};
    while (fgets(line, sizeof line, file))
        if (line[1] == ',')
            add_entry(line, test->stretch);
    fclose(file);
}

/* Also plants a fault: two lanes with each other's part of A must give a wrong result. */
static void check_instruction(void *function, const char *name) {
    spread_operands(&table);
    assert_runs(function, table.lanes, 0);
    if (count_wrong_results(&table))
        fail_because("%s differs from its table", name);
    assert_int_equal(sim_take_counters().matrix_instructions, 1);
    for (int lane = 0; lane < table.lanes; lane++)
        for (int i = 0; i < table.counts[A]; i++)
            table.entries[A][lane][i].row ^= table.entries[A][lane][i].row < 2;
    spread_operands(&table);
    assert_runs(function, table.lanes, 0);
    assert_true(count_wrong_results(&table) > 0);
    assert_faults(function, table.lanes - 1, 0, "divergent");
}

static void *compile_amd(const amd_case *test) {
    return compile_probe(sim_template_matrix,
                         "#define A_TYPE %s\n#define B_TYPE A_TYPE\n#define D_TYPE vector<%s, %d>\n"
                         "#define INSTRUCTION __builtin_amdgcn_%s",
                         test->operand, *test->a == 's' ? "int" : "float",
                         strstr(test->table, "32x32x") ? 16 : 256 / model->wave_size,
                         test->builtin);
}

static void amd_tables(void **state) {
    for (int i = 0; i < KG_COUNT(amd_cases); i++) {
        if (strstr(amd_cases[i].targets, model->arch)) {
            read_table(&amd_cases[i]);
            check_instruction(compile_amd(&amd_cases[i]), amd_cases[i].builtin);
        }
    }
}

static void other_targets_instructions_are_refused(void **state) {
    static const char *const lacks[][2] = {
        {"gfx908", "32x32x8bf16_1k"}, {"gfx90a", "32x32x16_i8"},    {"gfx942", "32x32x8i8"},
        {"gfx950", "32x32x4bf16"},    {"gfx1100", "f16_w32_gfx12"}, {"gfx1201", "16_f16_w32("}};
    int target = 0, test = 0;
    while (strcmp(lacks[target][0], model->arch))
        target++;
    while (!strstr(amd_cases[test].builtin, lacks[target][1]))
        test++;
    assert_null(compile_amd(&amd_cases[test]));
    assert_non_null(strstr(compile_log, "target"));
}

/* The layouts of SM80_16x8x16_F32F16F16F32_TN and SM80_16x8x32_S32S8S8S32_TN. */
static void cute_mma(void **state) {
    static const cute_layout a[] = {{{4, 8, 2, 2, 2}, {32, 1, 16, 8, 128}},
                                    {{4, 8, 4, 2, 2}, {64, 1, 16, 8, 256}}};
    static const cute_layout b[] = {{{4, 8, 2, 2}, {16, 1, 8, 64}},
                                    {{4, 8, 4, 2}, {32, 1, 8, 128}}};
    static const cute_layout d = {{4, 8, 2, 2}, {32, 1, 16, 8}};
    static const char *const types[][3] = {{"f16", "f16", "f32"},
                                           {"bf16", "bf16", "f32"},
                                           {"s8", "s8", "s32"},
                                           {"e4m3", "e5m2", "f32"}};
    for (int i = 0; i < (model->generation == 90 ? 4 : 3); i++) {
        const char *const *type = types[i];
        table = (lane_table){.lanes = 32, .k = 16 << i / 2, .types = {type[A], type[B], type[D]}};
        fill_from_cute(&table, A, &a[i / 2], 16);
        fill_from_cute(&table, B, &b[i / 2], 8);
        fill_from_cute(&table, D, &d, 16);
        check_instruction(
            compile_probe(sim_template_matrix,
                          "#define A_TYPE uint4\n#define B_TYPE uint2\n#define D_TYPE uint4\n"
                          "#define INSTRUCTION \"mma.sync.aligned.m16n8k%d.row.col.%s.%s.%s.%s\"",
                          table.k, type[D], type[A], type[B], type[D]),
            type[A]);
    }
}

/* stmatrix undoes ldmatrix. */
static void matrices_return_to_their_rows(void) {
    assert_runs(
        compile_probe(sim_template_body,
                      "#define BODY uint4 *rows = (uint4 *)shared; "
                      "rows[t] = ((uint4 *)a)[t]; __syncwarp(); asm(\"{.reg .b32 a, b, c, d;"
                      "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {a, b, c, d}, [%%0];"
                      "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%%0+512], {a, b, c, d};"
                      "}\" ::\"r\"(LDS(rows + t)) : \"memory\"); ((uint4 *)out)[t] = rows[32 + t]"),
        32, 1024);
    assert_memory_equal(&buffers[0], &buffers[1], 512);
}

/* The layouts of SM75_U32x4_LDSM_N and SM75_U16x8_LDSM_T, in elements. */
static void cute_ldmatrix(void **state) {
    static const cute_layout layouts[] = {{{32, 2, 4}, {2, 1, 64}}, {{4, 8, 2, 4}, {16, 1, 8, 64}}};
    for (int i = 0; i < 256; i++)
        buffers[1].halves[i] = i;
    for (int transposed = 0; transposed < 2; transposed++) {
        assert_runs(compile_probe(sim_template_body,
                                  "#define BODY uint4 *rows = (uint4 *)shared, v; "
                                  "rows[t] = ((uint4 *)a)[t]; __syncwarp(); "
                                  "asm(\"ldmatrix.sync.aligned.m8n8.x4%s.shared.b16 "
                                  "{%%0, %%1, %%2, %%3}, [%%4];\" : \"=r\"(v.x), \"=r\"(v.y), "
                                  "\"=r\"(v.z), \"=r\"(v.w) : \"r\"(LDS(rows + t))); "
                                  "((uint4 *)out)[t] = v",
                                  transposed ? ".trans" : ""),
                    32, 512);
        for (int i = 0; i < 256; i++)
            assert_int_equal(buffers[0].halves[i % 32 * 8 + i / 32],
                             cute_index(&layouts[transposed], i));
    }
    if (model->generation == 90)
        matrices_return_to_their_rows();
}

/* Within each 16 lanes, element e of lane l is element l % 4 of what lane 4 e + l / 4 addresses.
 * The lanes name their rows in reverse, so that the addresses count too. */
static void transposing_reads(void **state) {
    for (int i = 0; i < 256; i++)
        buffers[1].halves[i] = i;
    void *function =
        compile_probe(sim_template_body,
                      "#define BODY typedef short __attribute__((ext_vector_type(4))) four; "
                      "four *rows = (four *)shared; rows[t] = ((four *)a)[t]; __syncthreads(); "
                      "((four *)out)[t] = __builtin_amdgcn_ds_read_tr16_b64_v4i16("
                      "(__attribute__((address_space(3))) four *)(rows + 63 - t))");
    if (strcmp(model->arch, "gfx950") != 0) {
        assert_null(function);
        return;
    }
    assert_runs(function, 64, 512);
    for (int i = 0; i < 256; i++) {
        int lane = i / 4, source = lane / 16 * 16 + i % 4 * 4 + lane % 16 / 4;
        assert_int_equal(buffers[0].halves[i], (63 - source) * 4 + lane % 4);
    }
}

int main(void) {
    const struct CMUnitTest amd[] = {cmocka_unit_test(amd_tables),
                                     cmocka_unit_test(transposing_reads),
                                     cmocka_unit_test(other_targets_instructions_are_refused)};
    const struct CMUnitTest nvidia[] = {cmocka_unit_test(cute_mma),
                                        cmocka_unit_test(cute_ldmatrix)};
    if (open_simulated_gpu(NULL))
        return 1;
    return model->nvidia ? cmocka_run_group_tests(nvidia, NULL, NULL)
                         : cmocka_run_group_tests(amd, NULL, NULL);
}
