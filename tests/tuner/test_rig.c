/* The rig passes what is right and catches each planted fault. */
#include "tests/support/support.h"
#include "tests/tuner/naive.h"
#include "tuner/rig.h"
#include "tuner/verify/number.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static kg_device *cpu;

static kgen_status verify(naive *kernel) {
    kg_rig *rig;
    KG_TRY(kg_rig_open(cpu, &kernel->problem, &rig));
    kgen_status status = kg_rig_verify_runner(rig, naive_run, kernel, NAIVE_WORKSPACE);
    kg_rig_close(rig);
    return status;
}

static void assert_passes(kg_problem problem) {
    if (verify(&(naive){.problem = problem}) != KGEN_OK)
        fail_because("%s: %s", cJSON_PrintUnformatted(kg_problem_to_json(&problem)),
                     kg_error_message());
}

static void assert_caught(kg_problem problem, naive_fault fault, const char *words) {
    assert_fails(verify(&(naive){.problem = problem, .fault = fault}), KGEN_WRONG_RESULT, words);
}

static void numbers_follow_their_formats(void **state) {
    (void)state;
    static const struct {
        kg_dtype dtype;
        uint32_t bits;
        double value;
    } known[] = {
        {KG_F32, 0xc0490000, -3.140625}, {KG_F16, 0x7bff, 65504},    {KG_F16, 0x0001, 0x1p-24},
        {KG_BF16, 0x3fc0, 1.5},          {KG_F8E4M3, 0x7e, 448},     {KG_F8E4M3, 0x81, -0x1p-9},
        {KG_F8E5M2, 0x7b, 57344},        {KG_F8E4M3FNUZ, 0x7f, 240}, {KG_F8E4M3FNUZ, 0x40, 1},
        {KG_F8E5M2FNUZ, 0x01, 0x1p-17},  {KG_I8, 0x80, -128},        {KG_I32, 0xfffffffe, -2}};
    for (int i = 0; i < KG_COUNT(known); i++) {
        uint32_t bits = 0;
        kg_number_store(known[i].dtype, known[i].value, &bits);
        assert_int_equal(bits, known[i].bits);
        assert_true(kg_number_load(known[i].dtype, &bits) == known[i].value);
    }
    for (kg_dtype dtype = 0; dtype < KG_DTYPES; dtype++) {
        uint32_t poison = kg_number_poison(dtype) * 0x01010101U;
        assert_true(kg_dtype_is_integer(dtype) || isnan(kg_number_load(dtype, &poison)));
    }
}

static void right_results_pass(void **state) {
    (void)state;
    const char *sweep = getenv("KGEN_SWEEP");
    uint64_t seed = 1;
    for (long i = 0, count = sweep ? strtol(sweep, NULL, 10) : 150; i < count;) {
        kg_problem problem = random_problem(&seed, i % 3, (1U << KG_I32) - 1);
        if (kg_problem_flops(&problem) < 4e5) {
            assert_passes(problem);
            i++;
        }
    }
}

static void extremes_pass(void **state) {
    (void)state;
    static const char *const gemms[] = {
        "'dtype':'f32','m':0,'n':7,'k':3",
        "'dtype':'f16','m':5,'n':7,'k':0,'bias':true",
        "'dtype':'bf16','m':2,'n':3,'k':40000,'activation':'silu'",
        "'dtype':'f32','m':2,'n':2,'k':200000",
        "'dtype':'f16','m':9,'n':9,'k':9,'alpha':0,'beta':3",
        "'dtype':'f16','m':9,'n':9,'k':99,'alpha':-50000,'beta':1e-9",
        "'dtype':'i8','out_dtype':'f16','m':9,'n':9,'k':999,'alpha':0.001",
        "'dtype':'bf16','m':9,'n':9,'k':999,'a_strides':[0,0],'b_strides':[0,0]",
        "'dtype':'f32','m':3,'n':2,'k':4,'out_strides':[2,3]",
    };
    for (int i = 0; i < KG_COUNT(gemms); i++)
        assert_passes(problem_of("{'op':'gemm',%s}", gemms[i]));
}

/* These results are far larger than the samples. */
static void one_wrong_element_is_found_anywhere(void **state) {
    (void)state;
    static const char *const problems[] = {
        "'op':'gemm','dtype':'f32','m':300,'n':200,'k':5",
        "'op':'gemm','dtype':'bf16','m':200,'n':200,'k':3,'alpha':1.2,'beta':-0.3,'bias':true,"
        "'activation':'gelu','out_strides':[1,201]",
        "'op':'conv','dtype':'f16','input':[2,4,50,50],'filter':[6,2,1,2],'groups':2,"
        "'activation':'relu'",
        "'op':'conv','dtype':'f32','input':[2,6,60,60],'filter':[2,6,3,3],'stride':[2,2],"
        "'direction':'backward_data','layout':'nhwc'",
        "'op':'conv','dtype':'f32','input':[2,90,4],'filter':[100,90,3],"
        "'direction':'backward_weights'"};
    for (int i = 0; i < KG_COUNT(problems); i++) {
        kg_problem problem = problem_of("{%s}", problems[i]);
        assert_caught(problem, ONE_ELEMENT_OFF, i ? "exact inputs: out[" : "out[187, 103]");
        assert_caught(problem, ONE_ELEMENT_UNWRITTEN, "nan");
    }
    assert_caught(problem_of("{'op':'transpose','dtype':'i8','shape':[200,300],'perm':[1,0]}"),
                  ONE_ELEMENT_UNWRITTEN, "out[187, 103]");
}

static void faults_of_arithmetic_are_caught(void **state) {
    (void)state;
    const char *format = "{'op':'gemm','dtype':'%s','m':6,'n':8,'k':%d,'activation':'%s'}";
    assert_caught(problem_of(format, "f32", 99, "none"), TWO_ELEMENTS_SWAPPED, "out[");
    assert_caught(problem_of(format, "bf16", 1000, "none"), LAST_TERM_DROPPED, "out[");
    assert_caught(problem_of(format, "f32", 1, "none"), SHORT_INPUTS, "real inputs");
    assert_caught(problem_of(format, "f32", 8192, "none"), SHORT_INPUTS, "real inputs");
    assert_caught(problem_of(format, "f16", 32, "none"), SHORT_SUMS, "real inputs");
    assert_caught(problem_of(format, "f16", 4096, "none"), SHORT_SUMS, "real inputs");
    assert_caught(problem_of(format, "bf16", 32, "none"), TRUNCATED_RESULT, "out[");
    assert_caught(problem_of(format, "f32", 32, "gelu"), OTHER_GELU, "real inputs");
}

static void faults_of_memory_are_caught(void **state) {
    (void)state;
    kg_problem gaps = problem_of("{'op':'gemm','dtype':'f32','m':5,'n':6,'k':7,'beta':1,"
                                 "'a_strides':[9,1],'out_strides':[8,1],'c_strides':[8,1]}");
    kg_problem packed = problem_of("{'op':'gemm','dtype':'f32','m':5,'n':6,'k':7,'beta':1}");
    assert_caught(gaps, GAP_READ, "nan");
    assert_caught(gaps, GAP_WRITTEN, "outside the result, at byte 24");
    for (int i = 0; i < 2; i++) {
        kg_problem problem = i ? gaps : packed;
        assert_passes(problem);
        assert_caught(problem, WRITTEN_BEFORE, "outside the result, at byte -4");
        assert_caught(problem, WRITTEN_AFTER, "outside the result");
        assert_caught(problem, WORKSPACE_OVERRUN, "outside the workspace");
        assert_caught(problem, WORKSPACE_TAKEN_AS_ZERO, "out[0, 0]");
        assert_caught(problem, INPUT_WRITTEN, "wrote to its input a");
        assert_caught(problem, RESULT_CLEARED_FIRST, "in place of c");
        assert_caught(problem, VARYING_BITS, "other bits");
    }
}

static void huge_strides_take_little_memory(void **state) {
    (void)state;
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f32','m':40,'n':6,'k':7,"
                                    "'a_strides':[2147483660,1],'out_strides':[2147483660,1]}");
    assert_passes(problem);
    assert_caught(problem, OFFSETS_IN_32_BITS, "out[");
}

static void pointers_are_no_more_aligned_than_promised(void **state) {
    (void)state;
    for (uintptr_t align = 4; align <= 256; align *= 4) {
        naive kernel = {.problem =
                            problem_of("{'op':'gemm','dtype':'f32','m':16,'n':8,'k':16,'align':%d}",
                                       (int)align)};
        assert_ok(verify(&kernel));
        assert_int_equal(kernel.address_bits & -kernel.address_bits, align);
    }
}

static kgen_status read_past_a(void *const operands[KG_OPERANDS], void *workspace, void *context) {
    const naive *kernel = context;
    (void)((volatile char *)operands[KG_A])[kg_tensor_bytes(&kernel->problem.tensors[KG_A])];
    return naive_run(operands, workspace, context);
}

static void reading_past_an_input_is_a_crash(void **state) {
    (void)state;
    naive kernel = {.problem = problem_of("{'op':'gemm','dtype':'f32','m':3,'n':3,'k':4}")};
    kg_rig *rig;
    assert_ok(kg_rig_open(cpu, &kernel.problem, &rig));
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        _exit(kg_rig_verify_runner(rig, read_past_a, &kernel, NAIVE_WORKSPACE));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    kg_rig_close(rig);
}

static void peers_are_held_to_less(void **state) {
    (void)state;
    naive kernel = {.problem = problem_of("{'op':'gemm','dtype':'f32','m':4,'n':4,'k':4,'beta':1}"),
                    .fault = VARYING_BITS};
    kg_rig *rig;
    assert_ok(kg_rig_open(cpu, &kernel.problem, &rig));
    kg_rig_allow_for_peers(rig);
    assert_ok(kg_rig_verify_runner(rig, read_past_a, &kernel, NAIVE_WORKSPACE));
    kernel.fault = SHORT_INPUTS;
    assert_fails(kg_rig_verify_runner(rig, naive_run, &kernel, NAIVE_WORKSPACE), KGEN_WRONG_RESULT,
                 "");
    kg_rig_close(rig);
}

static void operands_too_large_are_refused(void **state) {
    (void)state;
    kg_problem problem = problem_of("{'op':'gemm','dtype':'f32','m':4000000,'n':4000000,'k':1}");
    kg_rig *rig;
    assert_fails(kg_rig_open(cpu, &problem, &rig), KGEN_NO_MEMORY, "MiB free");
}

int main(void) {
    if (kg_device_open("cpu", 1, &cpu) != KGEN_OK)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_follow_their_formats),
        cmocka_unit_test(right_results_pass),
        cmocka_unit_test(extremes_pass),
        cmocka_unit_test(one_wrong_element_is_found_anywhere),
        cmocka_unit_test(faults_of_arithmetic_are_caught),
        cmocka_unit_test(faults_of_memory_are_caught),
        cmocka_unit_test(huge_strides_take_little_memory),
        cmocka_unit_test(pointers_are_no_more_aligned_than_promised),
        cmocka_unit_test(reading_past_an_input_is_a_crash),
        cmocka_unit_test(peers_are_held_to_less),
        cmocka_unit_test(operands_too_large_are_refused),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    kg_device_close(cpu);
    return failed;
}
