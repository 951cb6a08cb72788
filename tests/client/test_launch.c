/* What a launch checks, and what it passes to the kernel. */
#include "tests/client/mock_daemon.h"

#include <stdio.h>
#include <string.h>

static _Alignas(256) char memory[8][1024];
static mock_record *const record = (mock_record *)memory[0];

/* A 4x32x4 gemm with further keys. */
static kgen_kernel *gemm_with(kgen_client *client, const char *keys) {
    char text[256];
    snprintf(text, sizeof text, "{'op':'gemm','dtype':'f32','m':4,'n':32,'k':4%s}", keys);
    double_quote(text);
    kgen_kernel *kernel;
    assert_client_ok(kgen_get(client, "cpu", text, 0, &kernel));
    memset(memory, 0, sizeof memory);
    return kernel;
}

static kgen_status launch_three(const kgen_kernel *kernel, void *out, void *a, void *b) {
    return kgen_launch(kernel, (void *[]){out, a, b}, 3, NULL, NULL);
}

static void operands_go_to_their_places(void **state) {
    kgen_kernel *kernel = gemm_with(*state, ",'alpha':0.3,'beta':-2,'scale_b':'tensor'");
    void *operands[] = {memory[0], memory[1], memory[2], memory[3], memory[4]};
    assert_int_equal(kgen_operand_count(kernel), 5);
    assert_client_fails(kgen_launch(kernel, operands, 4, NULL, NULL), KGEN_INVALID,
                        "5 operands (out, a, b, c, scale_b), not 4");
    assert_client_ok(kgen_launch(kernel, operands, 5, NULL, NULL));
    void *expected[] = {memory[0], memory[1], memory[2], NULL, memory[3], NULL, memory[4]};
    assert_memory_equal(record->operands, expected, sizeof expected);
    assert_true(record->alpha == 0.3F && record->beta == -2);
    assert_memory_equal(record->runs, ((int[]){1, 1, 1, 1}), sizeof record->runs);
}

static void bad_pointers_run_nothing(void **state) {
    kgen_kernel *kernel = gemm_with(*state, "");
    assert_client_fails(launch_three(NULL, record, memory[1], memory[2]), KGEN_INVALID, "kernel");
    assert_client_fails(kgen_launch(kernel, NULL, 3, NULL, NULL), KGEN_INVALID, "operands");
    assert_client_fails(launch_three(kernel, NULL, memory[1], memory[2]), KGEN_INVALID,
                        "(out) is NULL");
    assert_client_fails(launch_three(kernel, record, memory[1] + 8, memory[2]), KGEN_INVALID,
                        "(a) is not aligned to 16");
    assert_client_fails(launch_three(kernel, record, memory[0] + 496, memory[2]), KGEN_INVALID,
                        "overlaps operand 1");
    kgen_kernel *loose = gemm_with(*state, ",'align':4");
    assert_client_fails(launch_three(loose, record, memory[1], memory[2] + 2), KGEN_INVALID,
                        "(b) is not aligned to 4");
    assert_int_equal(record->runs[0], 0);
    assert_client_ok(launch_three(loose, record, memory[1] + 4, memory[1]));
    assert_client_ok(
        launch_three(gemm_with(*state, ",'align':1"), record, memory[1] + 1, memory[2]));
    assert_client_ok(launch_three(kernel, record, memory[0] + 512, memory[2]));
}

static void blocks_of_one_matrix_do_not_overlap(void **state) {
    kgen_kernel *kernel = gemm_with(*state, ",'a_strides':[64,1],'out_strides':[64,1]");
    assert_client_ok(launch_three(kernel, record, memory[0] + 128, memory[2]));
    assert_client_fails(launch_three(kernel, record, memory[0] + 112, memory[2]), KGEN_INVALID,
                        "overlaps");
}

static void the_result_may_be_c_with_equal_strides(void **state) {
    void *operands[] = {record, memory[1], memory[2], record};
    assert_client_ok(kgen_launch(gemm_with(*state, ",'beta':1"), operands, 4, NULL, NULL));
    assert_client_fails(
        kgen_launch(gemm_with(*state, ",'beta':1,'c_strides':[1,4]"), operands, 4, NULL, NULL),
        KGEN_INVALID, "equal strides");
    operands[3] = memory[0] + 16;
    assert_client_fails(kgen_launch(gemm_with(*state, ",'beta':1"), operands, 4, NULL, NULL),
                        KGEN_INVALID, "overlaps");
}

static void the_workspace_is_checked(void **state) {
    mock.workspace_bytes = 2000;
    kgen_kernel *kernel = gemm_with(*state, "");
    void *operands[] = {record, memory[1], memory[4]};
    assert_int_equal(kgen_workspace_size(kernel), 2000);
    assert_client_fails(kgen_launch(kernel, operands, 3, NULL, NULL), KGEN_INVALID, "2000 bytes");
    assert_client_fails(kgen_launch(kernel, operands, 3, memory[5] + 64, NULL), KGEN_INVALID,
                        "256");
    assert_client_fails(kgen_launch(kernel, operands, 3, memory[3], NULL), KGEN_INVALID,
                        "overlaps operand 2");
    assert_client_ok(kgen_launch(kernel, operands, 3, memory[2], NULL));
    assert_ptr_equal(record->workspace, memory[2]);
}

static kgen_status launch_with(const kgen_kernel *kernel, float alpha, float beta) {
    kgen_launch_options options = {.size = sizeof options, .alpha = &alpha, .beta = &beta};
    return kgen_launch_ex(kernel, (void *[]){record, memory[1], memory[2], memory[3]},
                          kgen_operand_count(kernel), NULL, NULL, &options);
}

static void factors_change_at_launch_within_their_class(void **state) {
    kgen_kernel *plain = gemm_with(*state, ""), *scaled = gemm_with(*state, ",'alpha':2,'beta':1");
    assert_client_ok(launch_with(plain, 1, 0));
    assert_client_fails(launch_with(plain, 3, 0), KGEN_INVALID, "alpha");
    assert_client_fails(launch_with(plain, 1, 1), KGEN_INVALID, "beta");
    assert_client_fails(launch_with(scaled, 1, 0), KGEN_INVALID, "always reads c");
    assert_client_ok(launch_with(scaled, 1, 7));
    assert_true(record->alpha == 1 && record->beta == 7);
}

static void each_handle_keeps_its_own_factors(void **state) {
    float alpha;
    kgen_gemm gemm = {
        .size = sizeof gemm, .dtype = KGEN_F32, .m = 4, .n = 32, .k = 4, .alpha = &alpha};
    kgen_get_options options = {.size = sizeof options, .device = "cpu"};
    kgen_kernel *kernels[3], *refused;
    for (int i = 0; i < KG_COUNT(kernels); i++) {
        alpha = (float)(2 + i);
        assert_client_ok(kgen_get_gemm(*state, &gemm, &options, &kernels[i]));
    }
    alpha = NAN;
    assert_client_fails(kgen_get_gemm(*state, &gemm, &options, &refused), KGEN_INVALID, "alpha");
    assert_int_equal(mock.gets, 1);
    for (int i = 0; i < KG_COUNT(kernels); i++) {
        assert_client_ok(launch_three(kernels[i], record, memory[1], memory[2]));
        assert_true(record->alpha == (float)(2 + i));
    }
    kgen_close(*state);
    *state = NULL;
    for (int i = 0; i < KG_COUNT(kernels); i++)
        kgen_release(kernels[i]);
}

static void backwards(void *count, void (*task)(void *, size_t), void *closure, size_t parts) {
    for (; parts > 0; ++*(int *)count)
        task(closure, --parts);
}

static void the_caller_can_run_the_parts(void **state) {
    int count = 0;
    kgen_launch_options options = {
        .size = sizeof options, .parallel_for = backwards, .parallel_context = &count};
    assert_client_ok(kgen_launch_ex(gemm_with(*state, ""), (void *[]){record, memory[1], memory[2]},
                                    3, NULL, NULL, &options));
    assert_int_equal(count, MOCK_PARTS);
    assert_memory_equal(record->runs, ((int[]){1, 1, 1, 1}), sizeof record->runs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MOCK_TEST(operands_go_to_their_places),
        MOCK_TEST(bad_pointers_run_nothing),
        MOCK_TEST(blocks_of_one_matrix_do_not_overlap),
        MOCK_TEST(the_result_may_be_c_with_equal_strides),
        MOCK_TEST(the_workspace_is_checked),
        MOCK_TEST(factors_change_at_launch_within_their_class),
        MOCK_TEST(each_handle_keeps_its_own_factors),
        MOCK_TEST(the_caller_can_run_the_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
