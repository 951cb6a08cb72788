/* MIOpenDriver command lines, as MIOpen logs them or with the front trimmed off:
 *
 *     MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 2 -c 64 ... -F 1 */
#include "tuner/workload/conv_line.h"

#include "core/util.h"

#include <string.h>

static const kg_flag table[] = {
    {"-n --batchsize", "100", KG_VALUED},
    {"-c --in_channels", "3", KG_VALUED},
    {"-k --out_channels", "32", KG_VALUED},
    {"-! --in_d", "32", KG_VALUED},
    {"-H --in_h", "32", KG_VALUED},
    {"-W --in_w", "32", KG_VALUED},
    {"-@ --fil_d", "3", KG_VALUED},
    {"-y --fil_h", "3", KG_VALUED},
    {"-x --fil_w", "3", KG_VALUED},
    {"-$ --pad_d", "0", KG_VALUED},
    {"-p --pad_h", "0", KG_VALUED},
    {"-q --pad_w", "0", KG_VALUED},
    {"-# --conv_stride_d", "1", KG_VALUED},
    {"-u --conv_stride_h", "1", KG_VALUED},
    {"-v --conv_stride_w", "1", KG_VALUED},
    {"-^ --dilation_d", "1", KG_VALUED},
    {"-l --dilation_h", "1", KG_VALUED},
    {"-j --dilation_w", "1", KG_VALUED},
    {"-% --trans_output_pad_d", "0", KG_VALUED},
    {"-Y --trans_output_pad_h", "0", KG_VALUED},
    {"-X --trans_output_pad_w", "0", KG_VALUED},
    {"-g --group_count", "1", KG_VALUED},
    {"-_ --spatial_dim", "2", KG_VALUED},
    {"-I --in_layout", NULL, KG_VALUED},
    {"-f --fil_layout", NULL, KG_VALUED},
    {"-O --out_layout", NULL, KG_VALUED},
    {"-F --forw", "0", KG_VALUED},
    {"-m --mode", "conv", KG_VALUED},
    {"-z --pad_mode", "default", KG_VALUED},
    {"-r --pad_val", NULL, KG_VALUED},
    {"-b --bias", "0", KG_VALUED},
    {"-Z --tensor_vect", NULL, KG_VALUED},
    {"-L --vector_length", NULL, KG_VALUED},
    {"-U --in_cast_type", NULL, KG_VALUED},
    {"-R --wei_cast_type", NULL, KG_VALUED},
    {"-T --out_cast_type", NULL, KG_VALUED},
    /* These only steer the run. */
    {"-t --time -i --iter -V --verify -w --wall -s --search -S --solution -P --printconv -o "
     "--dump_output -G --gpualloc -C --verification_cache -d --in_data -e --weights -a --in_bias "
     "-D --dout_data",
     NULL, KG_VALUED},
    {0},
};

static void apply_pad_mode(kg_conv_line *conv, const char *mode) {
    bool dense = true, pointwise = true;
    for (int i = 0; i < conv->spatial; i++) {
        dense = dense && conv->axes[i].dilation == 1;
        pointwise = pointwise && conv->axes[i].filter == 1;
    }
    if (kg_among(mode, "default") || !(dense || pointwise))
        return;
    for (int i = 0; i < conv->spatial; i++) {
        kg_conv_axis *axis = &conv->axes[i];
        int64_t left_over = (axis->input - 1) % axis->stride + 1;
        axis->before = kg_among(mode, "same") ? kg_max(axis->filter - left_over, 0) / 2 : 0;
        axis->after = axis->before;
    }
}

/* Turns a transposed convolution into the ordinary one whose backward-data pass it is. */
static kgen_status untranspose(kg_flags *flags, kg_conv_line *conv) {
    static const char *const extra_names[KG_MAX_SPATIAL] = {"-%", "-Y", "-X"};
    kg_conv_line_exchange(conv);
    for (int i = 0; i < conv->spatial; i++) {
        kg_conv_axis *axis = &conv->axes[i];
        int64_t extra = kg_flags_size(flags, extra_names[KG_MAX_SPATIAL - conv->spatial + i], 0);
        KG_TRY(flags->status);
        int64_t output = axis->input;
        axis->input = kg_conv_axis_spread(axis) + extra;
        if (axis->input < 1)
            return kg_fail(KGEN_INVALID, "the padding leaves the transposed convolution no output");
        KG_TRY(kg_conv_axis_fit(axis, output));
    }
    return KGEN_OK;
}

static kgen_status read_command(kg_reader *reader, const char *verb, kg_words arguments) {
    kg_flags flags;
    KG_TRY(kg_flags_parse(&flags, table, arguments));
    kg_flags_allow(&flags, "-_", "2 3");
    kg_flags_allow(&flags, "-F", "0 1 2 3 4 5 6 7");
    kg_flags_allow(&flags, "-m", "conv trans");
    kg_flags_allow(&flags, "-z", "default same valid");
    kg_flags_allow(&flags, "-r", "0 0.0");
    kg_flags_allow(&flags, "-Z", "0");
    kg_flags_allow(&flags, "-L", "1");
    kg_flags_allow(&flags, "-U", "-1");
    kg_flags_allow(&flags, "-R", "-1");
    kg_flags_allow(&flags, "-T", "-1");
    KG_TRY(flags.status);

    kg_conv_line conv;
    kg_conv_line_from_flags(&flags, kg_among(kg_flags_text(&flags, "-_"), "3") ? 3 : 2, &conv);
    int64_t passes = kg_flags_size(&flags, "-F", 0);
    bool bias = kg_flags_size(&flags, "-b", 0) != 0;
    KG_TRY(flags.status);
    KG_TRY(kg_conv_verb_dtype(verb, &conv.dtype));

    bool transposed = kg_among(kg_flags_text(&flags, "-m"), "trans");
    if (transposed)
        KG_TRY(untranspose(&flags, &conv));
    else
        apply_pad_mode(&conv, kg_flags_text(&flags, "-z"));
    const kg_direction directions[] = {transposed ? KG_BACKWARD_DATA : KG_FORWARD,
                                       transposed ? KG_FORWARD : KG_BACKWARD_DATA,
                                       KG_BACKWARD_WEIGHTS};
    for (int pass = 0; pass < KG_COUNT(directions); pass++) {
        conv.direction = directions[pass];
        conv.bias = bias && pass == 0;
        if (passes == 0 || passes & 1 << pass)
            KG_TRY(kg_add_conv_line(reader, &conv, 1));
    }
    return KGEN_OK;
}

bool kg_read_miopen(kg_reader *reader, kg_words line) {
    int program = kg_words_find_program(line, "MIOpenDriver");
    line = kg_words_from(line, program + 1);
    int first = kg_words_first_flag(line);
    if (first == line.count && (program < 0 || first != 1))
        return false;

    const char *verb = first == 0 ? "conv" : line.words[program < 0 ? first - 1 : 0];
    if (program >= 0 && first == 1 && first < line.count && strncasecmp(verb, "gemm", 4) == 0)
        return kg_reader_check(
            reader,
            kg_fail(KGEN_UNSUPPORTED, "MIOpenDriver %s is not read; give it as JSON", verb));
    bool has_sizes = kg_words_have(line, "-H -W -y -x --in_h --in_w --in_channels --batchsize");
    const char *dtype;
    bool known = (program >= 0 && first == 1) || kg_conv_verb_dtype(verb, &dtype) == KGEN_OK;
    if (strncasecmp(verb, "conv", 4) != 0 || !(known || has_sizes))
        return false;
    if (first == 0 && !has_sizes && !kg_words_have(line, "-c"))
        return false;
    /* Prose may mention a verb too. */
    if (program < 0 && first > 1 && !has_sizes)
        return false;
    int start = program >= 0 && first > 0 ? 1 : first;
    return kg_reader_check(reader, read_command(reader, verb, kg_words_from(line, start)));
}
