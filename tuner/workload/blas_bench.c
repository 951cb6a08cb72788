/* hipblaslt-bench and rocblas-bench command lines, whose sizes are column-major:
 *
 *     ./rocblas-bench -f gemm -r h --transposeA N --transposeB T -m 512 -n 512 -k 64 --lda 512 */
#include "tuner/workload/flags.h"
#include "tuner/workload/gemm_line.h"

#include <stdio.h>
#include <string.h>

static const kg_flag table[] = {
    {"-f --function", NULL, KG_VALUED},
    {"-m --sizem", "128", KG_VALUED},
    {"-n --sizen", "128", KG_VALUED},
    {"-k --sizek", "128", KG_VALUED},
    {"--transA --transposeA", "N", KG_VALUED},
    {"--transB --transposeB", "N", KG_VALUED},
    {"--batch_count --batch", "1", KG_VALUED},
    {"--lda", "0", KG_VALUED},
    {"--ldb", "0", KG_VALUED},
    {"--ldc", "0", KG_VALUED},
    {"--ldd", "0", KG_VALUED},
    {"--stride_a", NULL, KG_VALUED},
    {"--stride_b", NULL, KG_VALUED},
    {"--stride_c", NULL, KG_VALUED},
    {"--stride_d", NULL, KG_VALUED},
    {"--alpha", "1", KG_VALUED},
    {"--beta", "0", KG_VALUED},
    {"-r --precision", NULL, KG_VALUED},
    {"--a_type", NULL, KG_VALUED},
    {"--b_type", NULL, KG_VALUED},
    {"--c_type", NULL, KG_VALUED},
    {"--d_type", NULL, KG_VALUED},
    {"--compute_type", NULL, KG_VALUED},
    {"--bias_vector", NULL, KG_SWITCH},
    {"--bias_source", NULL, KG_VALUED},
    {"--bias_type", "default", KG_VALUED},
    {"--activation_type", "none", KG_VALUED},
    {"--scaleA", "0", KG_SWITCH},
    {"--scaleB", "0", KG_SWITCH},
    {"--flags", "0", KG_VALUED},
    {"--gradient", NULL, KG_SWITCH},
    {"--use_e", NULL, KG_SWITCH},
    {"--scaleC", NULL, KG_SWITCH},
    {"--scaleD", NULL, KG_SWITCH},
    {"--scaleAlpha_vector", NULL, KG_SWITCH},
    {"--grouped_gemm", NULL, KG_SWITCH},
    /* These only steer the run, or belong to a switch that is refused. */
    {"--api_method --algo_method --algo --solution_index --requested_solution --splitk --wgm "
     "--rotating --cold_iters -j --iters -i --initialization --device --workspace --scale_type "
     "--lde --stride_e --aux_type",
     NULL, KG_VALUED},
    {"--any_stride -v --verify --norm_check --flush --use_gpu_timer --print_kernel_info "
     "--atomics_allowed --atomics_not_allowed",
     NULL, KG_SWITCH},
    {0},
};

static const kg_spelling types[] = {
    {"f32_r s", "f32"},
    {"f16_r h", "f16"},
    {"bf16_r", "bf16"},
    {"i8_r", "i8"},
    {"i32_r", "i32"},
    {"f8_r", "f8e4m3"},
    {"bf8_r", "f8e5m2"},
    {"f8_fnuz_r", "f8e4m3fnuz"},
    {"bf8_fnuz_r", "f8e5m2fnuz"},
    {0},
};

typedef struct {
    const char *dtype;
    bool batched;
    bool has_d; /* the plain rocBLAS functions write into C, and have one type */
} function;

static kg_matrix read_matrix(kg_flags *flags, const function *call, char letter) {
    char leading[8], stride[16], type[16];
    snprintf(leading, sizeof leading, "--ld%c", letter);
    snprintf(stride, sizeof stride, "--stride_%c", letter);
    snprintf(type, sizeof type, "--%c_type", letter);
    kg_matrix matrix = {.dtype = call->dtype, .batch_stride = -1};
    matrix.leading = kg_flags_size(flags, leading, 0);
    if (kg_flags_given(flags, stride))
        matrix.batch_stride = kg_flags_size(flags, stride, 0);
    if (call->has_d && kg_flags_given(flags, type))
        matrix.dtype = kg_flags_choice(flags, type, types);
    else if (kg_flags_given(flags, "-r"))
        matrix.dtype = kg_flags_choice(flags, "-r", types);
    return matrix;
}

static bool read_transposition(kg_flags *flags, const char *name) {
    kg_flags_allow(flags, name, "N T C");
    return !kg_among(kg_flags_text(flags, name), "N");
}

static const char *read_scale(kg_flags *flags, const char *name) {
    static const kg_spelling kinds[] = {{"0", "none"}, {"1 s", "tensor"}, {"2 v", "vector"}, {0}};
    const char *kind = *kg_flags_text(flags, name) ? kg_flags_choice(flags, name, kinds) : "tensor";
    return kg_among(kind, "none") ? NULL : kind;
}

static kgen_status read_epilogue(kg_flags *flags, kg_gemm_line *gemm) {
    static const kg_spelling activations[] = {
        {"none", "none"}, {"relu", "relu"}, {"gelu", "gelu"}, {"swish silu", "silu"}, {0}};
    static const char *const refused[] = {
        "--gradient",          "--use_e",        "--scaleC", "--scaleD",
        "--scaleAlpha_vector", "--grouped_gemm", NULL};
    for (int i = 0; refused[i]; i++)
        kg_flags_allow(flags, refused[i], "0 false");
    gemm->alpha = kg_flags_number(flags, "--alpha");
    gemm->beta = kg_flags_number(flags, "--beta");
    gemm->activation = kg_flags_choice(flags, "--activation_type", activations);
    gemm->a.scale = read_scale(flags, "--scaleA");
    gemm->b.scale = read_scale(flags, "--scaleB");
    gemm->bias = kg_flags_given(flags, "--bias_vector") &&
                 !kg_among(kg_flags_text(flags, "--bias_vector"), "0 false");

    const char *bias_dtype = gemm->out.dtype;
    if (gemm->bias) {
        kg_flags_allow(flags, "--bias_source", "a d");
        if (!kg_among(kg_flags_text(flags, "--bias_type"), "default"))
            bias_dtype = kg_flags_choice(flags, "--bias_type", types);
    }
    KG_TRY(flags->status);
    if (strcmp(bias_dtype, gemm->out.dtype) != 0)
        return kg_fail(KGEN_UNSUPPORTED, "--bias_type: a %s bias on a %s result is not supported",
                       bias_dtype, gemm->out.dtype);
    if (gemm->beta != 0 && strcmp(gemm->c.dtype, gemm->out.dtype) != 0)
        return kg_fail(KGEN_UNSUPPORTED, "--c_type: it must be the same as --d_type");
    return KGEN_OK;
}

static kgen_status read_call(kg_reader *reader, kg_words arguments, const function *call) {
    kg_flags flags;
    KG_TRY(kg_flags_parse(&flags, table, arguments));
    /* Sums in f32 or i32 are at least as exact as any of these. */
    kg_flags_allow(&flags, "--compute_type",
                   "f32_r s f16_r h i32_r xf32_r x f32_f16_r f32_bf16_r c_f32_r c_i32_r c_xf32_r");
    kg_gemm_line gemm = {.column_major = true};
    gemm.m = kg_flags_size(&flags, "-m", 0);
    gemm.n = kg_flags_size(&flags, "-n", 0);
    gemm.k = kg_flags_size(&flags, "-k", 0);
    gemm.batch = call->batched ? kg_flags_size(&flags, "--batch_count", 0) : 1;
    gemm.a = read_matrix(&flags, call, 'a');
    gemm.b = read_matrix(&flags, call, 'b');
    gemm.c = read_matrix(&flags, call, 'c');
    gemm.out = read_matrix(&flags, call, call->has_d ? 'd' : 'c');
    gemm.a.transposed = read_transposition(&flags, "--transA");
    gemm.b.transposed = read_transposition(&flags, "--transB");
    if (kg_flags_size(&flags, "--flags", 0) % 2 == 1 && kg_among(gemm.a.dtype, "i8"))
        return kg_fail(KGEN_UNSUPPORTED, "--flags: packed int8x4 is not supported");
    KG_TRY(read_epilogue(&flags, &gemm));
    return kg_add_gemm_line(reader, gemm);
}

/* Found before the flags are parsed, since other BLAS calls have flags of their own. */
static const char *function_name(kg_words line) {
    const char *name = "";
    for (int i = 0; i < line.count; i++) {
        if (i + 1 < line.count && kg_among(line.words[i], "-f --function"))
            name = line.words[i + 1];
        else if (strncmp(line.words[i], "--function=", 11) == 0)
            name = line.words[i] + 11;
    }
    return name;
}

bool kg_read_blas_bench(kg_reader *reader, kg_words line) {
    int lt = kg_words_find_program(line, "hipblaslt-bench");
    int program = lt >= 0 ? lt : kg_words_find_program(line, "rocblas-bench");
    line = kg_words_from(line, program + 1);
    if (line.count == 0 || kg_words_first_flag(line) != 0)
        return false;
    const char *name = function_name(line);
    bool is_gemm = strncasecmp(name, "gemm", 4) == 0;
    if (lt >= 0 || (program < 0 && !*name && kg_words_have(line, "--transA --transB --api_method")))
        return kg_reader_check(reader, read_call(reader, line, &(function){"f16", true, true}));
    if (program >= 0 && !*name && kg_words_have(line, "-k --sizek"))
        return kg_reader_check(reader, kg_fail(KGEN_INVALID, "-f is missing"));
    if (!is_gemm)
        return program >= 0;
    if (!kg_among(name, "gemm gemm_ex gemm_strided_batched gemm_strided_batched_ex"))
        return kg_reader_check(reader,
                               kg_fail(KGEN_UNSUPPORTED, "the function %s is not supported", name));
    function call = {"f32", strcasestr(name, "batched") != NULL, strcasestr(name, "_ex") != NULL};
    return kg_reader_check(reader, read_call(reader, line, &call));
}
