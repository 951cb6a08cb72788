/* Whole files: JSON's layouts, noise between problems, and files as people save them. */
#include "tests/workload/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ONE "{\"op\":\"gemm\",\"dtype\":\"f32\",\"m\":1,\"n\":2,\"k\":3}"
#define TWO "{\"op\":\"transpose\",\"dtype\":\"f16\",\"shape\":[2,3],\"perm\":[1,0]}"
#define PRETTY "{\n  \"op\": \"gemm\",\n  \"dtype\": \"f32\",\n  \"m\": 1, \"n\": 2,\n  \"k\": 3\n}"

static void json_in_every_layout(void **state) {
    (void)state;
    expect(ONE "\n" TWO "\n" ONE, ONE, TWO);
    expect(PRETTY "\n" TWO, ONE, TWO);
    expect("[" ONE "," TWO "]", ONE, TWO);
    expect("[\r\n" PRETTY ",\r\n" TWO "\r\n]\r\n", ONE, TWO);
    expect(ONE "," TWO " " ONE, ONE, TWO);
    expect("{\"count\":4,\"problem\":" ONE "}", ONE);
}

static void a_json_fault_costs_one_problem(void **state) {
    (void)state;
    expect_refusal(ONE "\r\n\r\n{\"op\":\"gemm\",\"m\":1\r\n" TWO, "in:3: invalid", 2);
    expect_refusal("[\n" ONE ",\n{\"op\":\"gemm\",\"dtype\":\"f32\",\"size\":1},\n" TWO "]",
                   "in:3: unknown key \"size\"", 2);
    expect_refusal("{\n\"op\": \"gemm\",\n\"m\": oops\n}\n" TWO, "in:3:", 1);
    expect_refusal("[" ONE ",\n" TWO, "closing ]", 2);
    expect_refusal("[{\"m\":oops}," ONE "," TWO "]", "in:1: invalid", 2);
    expect_refusal("[" ONE ",{\"m\":1,\"m\":2}," TWO "]", "given twice", 2);
    expect_refusal("[" ONE ",7]", "object", 1);
    expect_refusal("{'op':'gemm'}", "invalid", 0);
    expect_refusal("{\"dtype\":\"f32\",\"m\":1,\"n\":2,\"k\":3}", "\"op\"", 0);
}

static const char noise[] =
    "Shapes from MIOpenDriver and rocblas-bench runs\n"
    "-----------\n"
    "[INFO] epoch 1: conv layers frozen -- see the log\n"
    "{'loss': 0.3}\n{\"loss\": 0.3}\n[1, 2]\n"
    "gcc -c conv.c -o conv.o\n"
    "converting weights -n 3\n"
    "1920x1080: the image size\n12:30:01 started\n"
    "reading tunableop_results0.csv\n"
    "# ./bin/MIOpenDriver conv -n 1\n"
    "MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 2 -c 3 -H 4 -W 4 --forw 1\n"
    "MIOpen(HIP): Info2 [SearchCache] 64-56-56-3x3-64-56-56-2-1x1-1x1-1x1-0-NCHW-FP32-F\n";

static void unrelated_lines_pass_quietly(void **state) {
    (void)state;
    char text[2 * sizeof noise];
    snprintf(text, sizeof text, "%s%s\n", noise, ONE);
    expect(text, ONE);
    expect("rocblas-bench -f gemm \\\n  -m 2 -n 1 \\\r\n  -k 3 2>&1 | tee log\n", ONE);
    expect("\033[1;32mrocblas-bench\033[0m -f\xc2\xa0gemm -m 2 -n 1 -k 3", ONE);
    expect("results0.csv:GemmTunableOp_float_NN,nn_2_1_3", ONE);
    expect("[rank 0] asked for " ONE "\n# " TWO, ONE);
    expect("node3 | rocblas-bench -f gemm -m 2 -n 1 -k 3 # slow", ONE);
    expect_refusal("rocblas-bench -f gemm \\\n -m 2\n\nhipblaslt-bench -m x", "in:4:", 1);
}

static void no_problem_is_dropped_unsaid(void **state) {
    (void)state;
#define BLAS "rocblas-bench -f gemm -m 2 -n 1 -k 3"
    expect("cd build && " BLAS " >log 2>/dev/null", ONE);
    expect("> " BLAS ";", ONE);
    expect("mkdir -p out; " BLAS " && echo done", ONE);
    expect_count(BLAS " ; " BLAS "0 & " BLAS "00; " BLAS "000", 4);
    expect("[rank0]: -t f32 -transA false -transB false -g 1 -m 1 -n 2 -k 3", ONE);
    expect("node1: GemmTunableOp_tf32_NN,nn_2_1_3\nusing GemmTunableOp_float_NN for this", ONE);
    expect("| GemmTunableOp_float_NN | nn_2_1_3 |", ONE);
    expect("Epoch #1: " BLAS " #2 " BLAS "0", ONE);
    expect("1x3:3x2 #2 was 4x3:3x2", ONE);
    expect_refusal("MIOpenDriver gemmfp16 -m 1 -n 2 -k 3", "gemmfp16", 0);
    expect("fc1: 1x3:3x2", ONE);
    expect_count("kh3ic3ih8oc4", 1);
    expect_refusal("1xK:3x2", "1xK:3x2", 0);
    expect_refusal("MIOpenDriver convfp64 -n 1 -c 4", "convfp64", 0);
    expect_refusal("rocblas-bench -m 2 -n 1 -k 3", "-f is missing", 0);
}

static void a_file_needs_a_problem(void **state) {
    (void)state;
    kg_workload workload = {0};
    assert_fails(kg_workload_read_text(&workload, "log", noise, strlen(noise)), KGEN_INVALID,
                 "log: no problem found");
    assert_fails(kg_workload_read_text(&workload, "empty", "", 0), KGEN_INVALID, "no problem");
    assert_fails(kg_workload_read_file(&workload, "/nonexistent"), KGEN_NOT_FOUND, "/nonexistent");
    assert_fails(kg_workload_read_file(&workload, "/"), KGEN_SYSTEM, "cannot read");
}

/* The file with `front` before it, and `line_end` for each of its own. */
static kg_workload read_resaved(const char *path, const char *front, const char *line_end) {
    char *text;
    size_t size;
    FILE *in = fopen(path, "r"), *out = open_memstream(&text, &size);
    assert_non_null(in);
    fputs(front, out);
    for (int letter; (letter = fgetc(in)) != EOF;)
        letter == '\n' ? fputs(line_end, out) : fputc(letter, out);
    fclose(in);
    fclose(out);
    kg_workload workload = workload_of(text);
    free(text);
    return workload;
}

static void check_resaved(const char *path, size_t count) {
    static const char *const ways[][2] = {
        {"", "\r\n"}, {"", "\r"}, {"\xef\xbb\xbf", "\n"}, {"\n", " \n\n\t"}, {"Our model\n", "\n"}};
    kg_workload clean = {0};
    assert_ok(kg_workload_read_file(&clean, path));
    assert_int_equal(clean.refused, 0);
    assert_int_equal(clean.count, count);
    for (int i = 0; i < KG_COUNT(ways); i++) {
        kg_workload resaved = read_resaved(path, ways[i][0], ways[i][1]);
        assert_int_equal(resaved.refused, 0);
        assert_int_equal(resaved.count, clean.count);
        for (size_t j = 0; j < clean.count; j++) {
            assert_string_equal(resaved.entries[j].key, clean.entries[j].key);
            assert_int_equal(resaved.entries[j].count, clean.entries[j].count);
        }
        kg_workload_free(&resaved);
    }
    kg_workload_free(&clean);
}

typedef struct {
    const char *name;
    size_t count;
} sample;

static void our_samples_survive_resaving(void **state) {
    (void)state;
    static const sample samples[] = {{"json.txt", 3},      {"miopen.txt", 6}, {"rocmlir.txt", 23},
                                     {"tunableop.csv", 3}, {"blas.txt", 2},   {"benchdnn.txt", 6}};
    for (int i = 0; i < KG_COUNT(samples); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/tests/workload/seeds/%s", KGEN_SOURCE_DIR, samples[i].name);
        check_resaved(path, samples[i].count);
    }
}

static void real_files_survive_resaving(void **state) {
    (void)state;
    static const sample samples[] = {
        {"workloads/benchdnn_conv_resnet50.txt", 23},
        {"workloads/benchdnn_matmul_llama3_8b.txt", 7},
        {"workloads/hipblaslt_qwen3_32b.log", 13},
        {"workloads/miopen_log_resnext101.txt", 57},
        {"workloads/miopen_mobilenet_fp32.txt", 62},
        {"workloads/miopen_resnet50_fp16.txt", 131},
        {"workloads/rocblas_megatron_bert.txt", 54},
        {"workloads/rocmlir_sdxl_conv.txt", 27},
        {"workloads/rocmlir_sdxl_gemm.txt", 17},
        {"workloads/tunableop_vision_results.csv", 395},
    };
    for (int i = 0; i < KG_COUNT(samples); i++) {
        char path[PATH_MAX];
        reference_path(samples[i].name, path);
        check_resaved(path, samples[i].count);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_in_every_layout),
        cmocka_unit_test(a_json_fault_costs_one_problem),
        cmocka_unit_test(unrelated_lines_pass_quietly),
        cmocka_unit_test(no_problem_is_dropped_unsaid),
        cmocka_unit_test(a_file_needs_a_problem),
        cmocka_unit_test(our_samples_survive_resaving),
        cmocka_unit_test(real_files_survive_resaving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
