/* What a line of each format means, against values worked out from the format's grammar. */
#include "tests/workload/expect.h"

#define CONV "{'op':'conv','dtype':"
#define GEMM "{'op':'gemm','dtype':"
#define DRIVER "./bin/MIOpenDriver "
#define SIZES " -n 2 -c 8 -H 9 -W 9 -k 4 -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 "
#define SIZES_JSON "'input':[2,8,9,9],'padding':[[1,1],[1,1]],"

static void miopen_sizes_and_directions(void **state) {
    (void)state;
    expect("4021 MIOpen(HIP) 0.5: Command [LogCmdConvolution] " DRIVER "convfp16 -n 2 -c 8 -H 9 "
           "-W 11 -k 4 -y 3 -x 2 -p 1 -q 0 -u 2 -v 1 -l 1 -j 3 -m conv -g 2 -F 1 -t 1",
           CONV "'f16','input':[2,8,9,11],'filter':[4,4,3,2],'stride':[2,1],'dilation':[1,3],"
                "'padding':[[1,1],[0,0]],'groups':2}");
    expect("MIOpenDriver.exe convbfp16 -n 5 -n 1 -F 6",
           CONV "'bf16','input':[1,3,32,32],'filter':[32,3,3,3],'direction':'backward_data'}",
           CONV "'bf16','input':[1,3,32,32],'filter':[32,3,3,3],'direction':'backward_weights'}");
    expect_count("miopenConvolutionForward: " DRIVER "conv -n 1", 3);
    expect(DRIVER "conv -_ 3 -n 1 '-!' 5 -@ 2 -# 2 -$ 1 -b 1 -F 1 -I NDHWC -f NDHWC -O NDHWC",
           CONV "'f32','input':[1,3,5,32,32],'filter':[32,3,2,3,3],'stride':[2,1,1],"
                "'padding':[[1,1],[0,0],[0,0]],'bias':true,'layout':'nhwc'}");
    expect("--batchsize 2 --in_h 6 --in_w 7 --conv_stride_d 0 --out_layout NHWC --forw=1",
           CONV "'f32','input':[2,3,6,7],'filter':[32,3,3,3],'output_strides':[640,1,160,32]}");
}

static void miopen_pad_modes(void **state) {
    (void)state;
    /* Height: 10 % 3 = 1, so (5 - 1) / 2. Width: 12 % 2 = 0, so (3 - 2) / 2. */
    expect(DRIVER "conv -n 1 -H 10 -W 12 -y 5 -u 3 -v 2 -p 7 -q 7 -z same -F 1",
           CONV "'f32','input':[1,3,10,12],'filter':[32,3,5,3],'stride':[3,2],"
                "'padding':[[2,2],[0,0]]}");
    expect(DRIVER "conv -n 1 -p 1 -q 1 -z valid -F 1",
           CONV "'f32','input':[1,3,32,32],'filter':[32,3,3,3]}");
    expect(DRIVER "conv -n 1 -p 1 -l 2 -z valid -F 1",
           CONV "'f32','input':[1,3,32,32],'filter':[32,3,3,3],'dilation':[2,1],"
                "'padding':[[1,1],[0,0]]}");
}

static void miopen_transposed(void **state) {
    (void)state;
    /* (7 - 1) * 2 - 2 + 3 + 1 = 14 rows, and 13 columns without the extra one. */
#define UNTRANSPOSED                                                                            \
    CONV "'f32','input':[2,6,14,13],'filter':[8,3,3,3],'stride':[2,2],'padding':[[1,1],[1,1]]," \
         "'groups':2,'output_strides':[392,1,56,8]"
    expect(DRIVER "conv -m trans -n 2 -c 8 -k 6 -g 2 -H 7 -W 7 -u 2 -v 2 -p 1 -q 1 -Y 1 -I NHWC",
           UNTRANSPOSED ",'direction':'backward_data'}", UNTRANSPOSED "}",
           UNTRANSPOSED ",'direction':'backward_weights'}");
}

static void miopen_refusals(void **state) {
    (void)state;
    expect_refusal(DRIVER "conv -n 1 --new_flag 3", "in:1: unknown flag --new_flag", 0);
    expect_refusal(DRIVER "conv -n 1 --batch 3", "unknown flag --batch", 0);
    expect_refusal(DRIVER "conv -n 1 -c", "-c has no value", 0);
    expect_refusal(DRIVER "conv -n 1x", "-n 1x is not a whole number", 0);
    expect_refusal(DRIVER "conv -n 99999999999999999999", "-n 9", 0);
    expect_refusal(DRIVER "conv -u 0", "-u 0", 0);
    expect_refusal(DRIVER "conv -c 8 -k 6 -g 4", "4 groups", 0);
    expect_refusal(DRIVER "conv --pad_val 1", "--pad_val 1", 0);
    expect_refusal(DRIVER "conv -L 4", "-L 4", 0);
    expect_refusal(DRIVER "conv -U fp8", "-U fp8", 0);
    expect_refusal(DRIVER "conv -I NCHW_VECT_C", "NCHW_VECT_C", 0);
    expect_refusal(DRIVER "convfp64 -n 1 -H 4", "convfp64", 0);
}

static void rocmlir_gemm(void **state) {
    (void)state;
    expect("-t f16 -out_datatype f32 -transA true -transB false -g 2 -m 10 -n 12 -k 14",
           GEMM "'f16','out_dtype':'f32','batch':[2],'m':10,'n':12,'k':14,'a_strides':[140,1,10]}");
    expect("-t i8 -transA false -g 1 -m 4 -n 5 -k 6", GEMM "'i8','m':4,'n':5,'k':6}",
           GEMM "'i8','m':4,'n':5,'k':6,'b_strides':[1,6]}");
    expect_count("-g 1 -m 4 -n 5 -k 6", 20);
    expect(
        "gfx942:sramecc+\t304\t-t fp8 -transA false -transB false -g 1 -m 4 -n 5 -k 6\tv2:1,2\t3.5",
        GEMM "'f8e4m3fnuz','m':4,'n':5,'k':6}");
    expect_refusal("-t f16 -transA false -g 1 -m 4 -n 5", "-k is missing", 0);
    expect_refusal("-t f16 -transO true -g 1 -m 4 -n 5 -k 6", "-transO", 0);
}

static void rocmlir_conv(void **state) {
    (void)state;
    expect("convfp16 -F 4 -f GN01C -I N01GC -O NHWGC" SIZES "-g 2",
           CONV "'f16'," SIZES_JSON "'filter':[4,4,3,3],'groups':2,'layout':'nhwc',"
                "'direction':'backward_weights'}");
    expect("gfx90a\tconv -F 1 -f NC01 -I GNC01 -O NHWCG" SIZES "-g 1 -m conv -t 1\t64,64",
           CONV "'f32'," SIZES_JSON "'filter':[4,8,3,3],'output_strides':[324,1,36,4]}");
    expect("convint8" SIZES "-g 1", CONV "'i8'," SIZES_JSON "'filter':[4,8,3,3],'layout':'nhwc'}",
           CONV "'i8'," SIZES_JSON "'filter':[4,8,3,3]}");
    /* Three types in three directions and two in one, each in two layouts. */
    expect_count(SIZES "-g 1", 22);
    /* With the flags that MIOpen always logs, it is a trimmed MIOpenDriver line. */
    expect_count(SIZES "-m conv -g 1 -t 1", 3);
    expect_refusal("conv -F 1 -f NCHW -I GNC01 -O NCHW" SIZES "-g 2", "GNC01", 0);
    expect_refusal("convfp8_bf8" SIZES "-g 1", "fp8 kinds", 0);
}

static void tunableop(void **state) {
    (void)state;
    expect("Validator,PT_VERSION,2.6.0\n"
           "GemmAndBiasTunableOp_float_TN,tn_3072_50_768_ld_768_800_3072,Default,0.5",
           GEMM
           "'f32','m':50,'n':3072,'k':768,'a_strides':[800,1],'b_strides':[1,768],'bias':true}");
    expect("GemmStridedBatchedTunableOp_Half_NT,nt_6_7_8_B_3_ld_10_9_12,Gemm_Rocblas_-9",
           GEMM "'f16','batch':[3],'m':7,'n':6,'k':8,'a_strides':[72,1,9],'b_strides':[80,10,1],"
                "'out_strides':[84,12,1]}");
    expect("\"GemmTunableOp_BFloat16_NN\";\"nn_4_5_6\"", GEMM "'bf16','m':5,'n':4,'k':6}");
    expect("ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_BFloat16_TN,"
           "tn_32_16_64_ld_64_64_32_rw_1_bias_BFloat16",
           GEMM "'f8e5m2fnuz','b_dtype':'f8e4m3fnuz','out_dtype':'bf16','m':16,'n':32,'k':64,"
                "'b_strides':[1,64],'scale_a':'vector','scale_b':'vector','bias':true}");
    expect_refusal("GemmTunableOp_double_NN,nn_4_5_6", "double", 0);
    expect_refusal("GemmTunableOp_Half_NN,nn_4_5_6_ld_4_6", "cannot read", 0);
    expect_refusal("GemmTunableOp_Half_NN,nn_4_5_6_new_1", "_new_1", 0);
    expect_refusal("GemmTunableOp_Half_NN,nn_4_5_6_ld_3_6_4", "leading dimension 3", 0);
}

static void hipblaslt(void **state) {
    (void)state;
    expect("hipblaslt-bench --api_method c -m 12 -n 3 -k 20 --lda 24 --ldb 20 --ldc 14 --ldd 16  "
           "--stride_a 0 --stride_b 60 --stride_c 42 --stride_d 48 --alpha -2.0 --beta 0.5 "
           "--transA T --transB N --batch_count 2 -r bf16_r --bias_vector --activation_type relu",
           GEMM "'bf16','batch':[2],'m':3,'n':12,'k':20,'alpha':-2,'beta':0.5,"
                "'b_strides':[0,1,24],'c_strides':[42,14,1],'out_strides':[48,16,1],'bias':true,"
                "'activation':'relu'}");
    expect("hipblaslt-bench --sizem 4 --stride_d 0 --bias_type f32_r --scaleA 0 --any_stride",
           GEMM "'f16','m':128,'n':4,'k':128}");
    expect("hipblaslt-bench --a_type f8_r --b_type bf8_r --scaleA --scaleB v",
           GEMM "'f8e5m2','b_dtype':'f8e4m3','out_dtype':'f16','m':128,'n':128,'k':128,"
                "'scale_a':'vector','scale_b':'tensor'}");
    expect_refusal("hipblaslt-bench -m 4 --gradient", "--gradient is not supported", 0);
    expect_refusal("hipblaslt-bench --bias_vector --bias_type f32_r", "--bias_type", 0);
    expect_refusal("hipblaslt-bench --swizzleA", "unknown flag --swizzleA", 0);
}

static void rocblas(void **state) {
    (void)state;
    expect("./rocblas-bench -f axpy -n 5 --incx 1\n"
           "./rocblas-bench -f gemm --transposeB T -m 5 -n 6 -k 7 --ldb 8 --ldc 9 --ldd 11 -i 10",
           GEMM "'f32','m':6,'n':5,'k':7,'a_strides':[1,8],'out_strides':[9,1]}");
    expect("rocblas-bench -f gemm_strided_batched_ex -m 5 -n 6 -k 7 --batch 4 --a_type i8_r "
           "--b_type i8_r --c_type i32_r --d_type i32_r --compute_type i32_r --algo 0 --flags 0",
           GEMM "'i8','batch':[4],'m':6,'n':5,'k':7}");
    expect_refusal("./rocblas-bench -f gemm -r d", "-r d", 0);
    expect_refusal("./rocblas-bench -f gemm_batched -m 4", "gemm_batched", 0);
}

static void benchdnn_conv(void **state) {
    (void)state;
    expect("mb32_g1ic3oc32_ih224oh112kh3sh2dh0ph0_iw20kw3dw1pw2_n\"net:conv1\"",
           CONV "'f32','input':[32,3,224,20],'filter':[32,3,3,3],'stride':[2,1],'dilation':[1,2],"
                "'padding':[[0,1],[2,2]]}");
    expect("g2ic4oc6id9od5kd3sd2 ic3oc4iw9kw2",
           CONV "'f32','input':[2,4,9,9,9],'filter':[6,2,3,3,3],'groups':2,'stride':[2,2,2],"
                "'padding':[[1,1],[1,1],[1,1]]}",
           CONV "'f32','input':[2,3,9],'filter':[4,3,2]}");
    expect("--dt=bf16:bf16:f32 --dir=FWD_B\n--stag=axb --mb=1\nic3ih8oc4kh1 --reset ic3ih8oc4kh1",
           CONV "'bf16','out_dtype':'f32','input':[1,3,8,8],'filter':[4,3,1,1],'layout':'nhwc',"
                "'bias':true}",
           CONV "'f32','input':[2,3,8,8],'filter':[4,3,1,1]}");
    expect_count("--dt=f32,f16 --dir=FWD_D,BWD_D,BWD_W ic3ih8oc4kh1", 6);
    expect_count("--pool\nic3ih8kh2\n--conv\nic3ih8oc4kh1", 1);
    expect_refusal("--attr-zero-points=src:common:1\nic3ih8oc4kh1", "in:2: the option --attr-zero",
                   0);
    expect_refusal("ic3ih8oc4 ic3ih8oc4kh1", "kh", 1);
    expect_refusal("ic3ih8oc4kh1zz3", "zz3", 0);
    expect_refusal("ic3ih8oc4oh2kh1ph0", "negative padding", 0);
}

static void benchdnn_transposed(void **state) {
    (void)state;
    /* oh = (ih - 1) sh + kh - 2 ph, and the problem's input is the layer's output. */
    expect("--deconv --dir=FWD_B ic8ih5oc3kh4sh2ph1 --reset ic8iw5oc3ow10kw3sw2",
           CONV "'f32','direction':'backward_data','input':[2,3,10,10],'filter':[8,3,4,4],"
                "'stride':[2,2],'padding':[[1,1],[1,1]],'bias':true}",
           CONV "'f32','direction':'backward_data','input':[2,3,10],'filter':[8,3,3],'stride':[2],"
                "'padding':[[0,1]]}");
    expect("--deconv --dir=BWD_D --wtag=oiw --dtag=nwc ic8iw5oc3kw2 --conv ic8iw5oc3kw2",
           CONV "'f32','input':[2,3,6],'filter':[8,3,2],'input_strides':[18,1,3],"
                "'filter_strides':[2,16,1],'output_strides':[40,5,1]}",
           CONV "'f32','input':[2,8,5],'filter':[3,8,2]}");
    expect_refusal("--deconv ic8iw2oc3kw1pw1", "no output", 0);
    expect_refusal("--deconv --wtag=goiw g2ic8iw5oc4kw2", "parts the groups", 0);
}

static void benchdnn_matmul(void **state) {
    (void)state;
    expect("30x40:40x61", GEMM "'f32','m':30,'n':61,'k':40}");
    expect("2x1x5x6:1x3x6x7:2x3x5x7_n\"mm\"",
           GEMM "'f32','batch':[2,3],'m':5,'n':7,'k':6,'a_strides':[30,0,6,1],"
                "'b_strides':[0,42,7,1]}");
    expect(
        "./benchdnn --matmul --dt=f16 --wtag=ba --bia-dt=f16 --attr-post-ops=sum+gelu_erf 5x6:6x7",
        GEMM "'f16','m':5,'n':7,'k':6,'b_strides':[1,6],'beta':1,'bias':true,'activation':'gelu'}");
    expect("--attr-post-ops=sum:0.5 5x6:6x7", GEMM "'f32','m':5,'n':7,'k':6,'beta':0.5}");
    expect_refusal("--attr-post-ops=sum:1:3 5x6:6x7", "sum:1:3", 0);
    expect_refusal("5x6:7x8", "K is 6", 0);
    expect_refusal("2x5x6:3x6x8", "do not agree", 0);
    expect_refusal("5x6:6x", "5x6:6x", 0);

    kg_workload workload = workload_of("5x6:6x7_n\"net:mm*32\"\n5x6:6x7");
    assert_int_equal(workload.entries[0].count, 33);
    assert_string_equal(workload.entries[0].problem.name, "net:mm");
    kg_workload_free(&workload);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(miopen_sizes_and_directions),
        cmocka_unit_test(miopen_pad_modes),
        cmocka_unit_test(miopen_transposed),
        cmocka_unit_test(miopen_refusals),
        cmocka_unit_test(rocmlir_gemm),
        cmocka_unit_test(rocmlir_conv),
        cmocka_unit_test(tunableop),
        cmocka_unit_test(hipblaslt),
        cmocka_unit_test(rocblas),
        cmocka_unit_test(benchdnn_conv),
        cmocka_unit_test(benchdnn_transposed),
        cmocka_unit_test(benchdnn_matmul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
