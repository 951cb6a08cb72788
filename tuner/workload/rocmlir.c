/* rocMLIR's config lines and tuning results. An option left out stands for every value.
 *
 *     -t f16 -out_datatype f16 -transA false -transB false -g 2 -m 1024 -n 1280 -k 1280
 *     convfp16 -F 1 -f NHWC -I NHWC -O NHWC -n 2 -c 320 -H 64 -W 64 -k 640 -y 3 -x 3 ... -g 1 */
#include "tuner/workload/conv_line.h"
#include "tuner/workload/gemm_line.h"

#include "core/util.h"

#include <string.h>

static const kg_flag gemm_table[] = {
    {"-t", NULL, KG_VALUED},
    {"-out_datatype", NULL, KG_VALUED},
    {"-transA", NULL, KG_VALUED},
    {"-transB", NULL, KG_VALUED},
    {"-g", "1", KG_VALUED},
    {"-m", NULL, KG_VALUED},
    {"-n", NULL, KG_VALUED},
    {"-k", NULL, KG_VALUED},
    {0},
};

static const kg_flag conv_table[] = {
    {"-F", NULL, KG_VALUED},    {"-f", NULL, KG_VALUED},
    {"-I", NULL, KG_VALUED},    {"-O", NULL, KG_VALUED},
    {"-n", NULL, KG_VALUED},    {"-c", NULL, KG_VALUED},
    {"-H", NULL, KG_VALUED},    {"-W", NULL, KG_VALUED},
    {"-k", NULL, KG_VALUED},    {"-y", NULL, KG_VALUED},
    {"-x", NULL, KG_VALUED},    {"-p", "0", KG_VALUED},
    {"-q", "0", KG_VALUED},     {"-u", "1", KG_VALUED},
    {"-v", "1", KG_VALUED},     {"-l", "1", KG_VALUED},
    {"-j", "1", KG_VALUED},     {"-g", "1", KG_VALUED},
    {"-m -t", NULL, KG_VALUED}, {0},
};

static const kg_spelling types[] = {
    {"f32", "f32"},
    {"f16", "f16"},
    {"bf16", "bf16"},
    {"i8", "i8"},
    {"fp8 fp8_fp8", "f8e4m3"},
    {"i32", "i32"},
    {"bf8 bf8_bf8", "f8e5m2"},
    {0},
};

/* The first rows of `types`. */
enum { EVERY_TYPE = 5 };

/* Only a tuning result says which GPU it is for, and so whether its fp8 is gfx94x's own kind. */
static const char *on_architecture(const char *dtype, bool fnuz) {
    static const kg_spelling kinds[] = {{"f8e4m3", "f8e4m3fnuz"}, {"f8e5m2", "f8e5m2fnuz"}, {0}};
    return fnuz && kg_among(dtype, "f8e4m3 f8e5m2") ? kg_translate(kinds, dtype) : dtype;
}

static bool allows(const kg_flags *flags, const char *name, const char *values) {
    return !kg_flags_given(flags, name) || kg_among(kg_flags_text(flags, name), values);
}

static kgen_status add_orientations(kg_reader *reader, const kg_flags *flags, kg_gemm_line gemm) {
    for (int i = 0; i < 4; i++) {
        gemm.a.transposed = i & 2;
        gemm.b.transposed = i & 1;
        if (allows(flags, "-transA", gemm.a.transposed ? "true 1" : "false 0") &&
            allows(flags, "-transB", gemm.b.transposed ? "true 1" : "false 0"))
            KG_TRY(kg_add_gemm_line(reader, gemm));
    }
    return KGEN_OK;
}

static kgen_status read_gemm(kg_reader *reader, kg_words line, bool fnuz) {
    kg_flags flags;
    KG_TRY(kg_flags_parse(&flags, gemm_table, line));
    kg_flags_allow(&flags, "-transA", "true false 1 0");
    kg_flags_allow(&flags, "-transB", "true false 1 0");
    kg_gemm_line gemm = kg_gemm_line_plain();
    gemm.batch = kg_flags_size(&flags, "-g", 0);
    gemm.m = kg_flags_size(&flags, "-m", 0);
    gemm.n = kg_flags_size(&flags, "-n", 0);
    gemm.k = kg_flags_size(&flags, "-k", 0);
    if (kg_flags_given(&flags, "-out_datatype"))
        gemm.out.dtype = on_architecture(kg_flags_choice(&flags, "-out_datatype", types), fnuz);
    if (kg_flags_given(&flags, "-t"))
        gemm.a.dtype = on_architecture(kg_flags_choice(&flags, "-t", types), fnuz);
    KG_TRY(flags.status);
    if (gemm.a.dtype)
        return add_orientations(reader, &flags, gemm);

    for (int i = 0; i < EVERY_TYPE; i++) {
        gemm.a.dtype = on_architecture(types[i].ours, fnuz);
        if (!gemm.out.dtype || kg_among(gemm.a.dtype, "i8") == kg_among(gemm.out.dtype, "i8 i32"))
            KG_TRY(add_orientations(reader, &flags, gemm));
    }
    return KGEN_OK;
}

static kgen_status add_layouts(kg_reader *reader, const kg_conv_line *given) {
    static const char *const layouts[] = {"NHWC", "NCHW"};
    bool complete = given->input_layout && given->filter_layout && given->output_layout;
    for (int i = 0; i < (complete ? 1 : KG_COUNT(layouts)); i++) {
        kg_conv_line conv = *given;
        conv.input_layout = conv.input_layout ? conv.input_layout : layouts[i];
        conv.filter_layout = conv.filter_layout ? conv.filter_layout : layouts[i];
        conv.output_layout = conv.output_layout ? conv.output_layout : layouts[i];
        KG_TRY(kg_add_conv_line(reader, &conv, 1));
    }
    return KGEN_OK;
}

static kgen_status read_conv(kg_reader *reader, kg_words line, bool fnuz) {
    static const char *const masks[] = {"1", "2", "4"};
    const char *dtype = NULL;
    if (line.words[0][0] != '-')
        KG_TRY(kg_conv_verb_dtype(line.words[0], &dtype));
    kg_flags flags;
    KG_TRY(kg_flags_parse(&flags, conv_table, kg_words_from(line, dtype != NULL)));
    kg_flags_allow(&flags, "-F", "1 2 4");
    kg_conv_line conv;
    kg_conv_line_from_flags(&flags, 2, &conv);
    KG_TRY(flags.status);

    bool spelled_out = dtype && kg_flags_given(&flags, "-F");
    for (int i = 0; i < (dtype ? 1 : EVERY_TYPE); i++) {
        conv.dtype = on_architecture(dtype ? dtype : types[i].ours, fnuz);
        bool trains = spelled_out || kg_among(conv.dtype, "f32 f16 bf16");
        for (int pass = 0; pass < (trains ? KG_COUNT(masks) : 1); pass++) {
            conv.direction = (kg_direction)pass;
            if (allows(&flags, "-F", masks[pass]))
                KG_TRY(add_layouts(reader, &conv));
        }
    }
    return KGEN_OK;
}

/* A trimmed MIOpenDriver line looks much the same. But MIOpen logs -m and -t and has defaults for
 * sizes, while rocMLIR spells out every size and has its own names for layouts. */
static bool is_rocmlir_conv(kg_words line) {
    static const char *const sizes[] = {"-n", "-c", "-H", "-W", "-k", "-y", "-x",
                                        "-p", "-q", "-u", "-v", "-l", "-j", "-g"};
    bool own_layout = false;
    for (int i = line.words[0][0] != '-'; i + 1 < line.count; i += 2) {
        const char *flag = line.words[i], *value = line.words[i + 1];
        if (!kg_among(flag, "-F -f -I -O -n -c -H -W -k -y -x -p -q -u -v -l -j -g -m -t") ||
            (kg_among(flag, "-F") && !kg_among(value, "1 2 4")) || kg_among(value, "trans"))
            return false;
        own_layout = own_layout || (kg_among(flag, "-f -I -O") && strpbrk(value, "01Gg"));
    }
    for (int i = 0; i < KG_COUNT(sizes); i++)
        if (!kg_words_have(line, sizes[i]))
            return false;
    return own_layout || strchr(line.words[0], '_') || !kg_words_have(line, "-m -t");
}

/* A result is: architecture, compute units (in newer files), config, parameters, perhaps TFLOPS. */
static kg_words config_of_result(kg_words line) {
    int start = 1;
    while (start < line.count && strspn(line.words[start], "0123456789") > 0)
        start++;
    line = kg_words_from(line, start);
    int end = kg_words_first_flag(line);
    while (end + 1 < line.count && line.words[end][0] == '-')
        end += 2;
    line.count = end;
    return line;
}

bool kg_read_rocmlir(kg_reader *reader, kg_words line) {
    const char *architecture = strcasestr(line.words[0], "gfx");
    bool fnuz = architecture && strncasecmp(architecture, "gfx94", 5) == 0;
    if (architecture)
        line = config_of_result(line);
    /* These flags are no other tool's, so what comes before them is a log's prefix. */
    if (kg_words_have(line, "-transA -transB -out_datatype"))
        line = kg_words_from(line, kg_words_first_flag(line));
    int first = kg_words_first_flag(line);
    if (first > 1 || first == line.count || (first && strncasecmp(line.words[0], "conv", 4) != 0))
        return false;

    if (first == 0 && !kg_words_have(line, "-c -H -W -y -x --in_channels --batchsize")) {
        int sizes =
            kg_words_have(line, "-m") + kg_words_have(line, "-n") + kg_words_have(line, "-k");
        return (sizes >= 2 || kg_words_have(line, "-transA -transB -out_datatype")) &&
               kg_reader_check(reader, read_gemm(reader, line, fnuz));
    }
    kg_dialect dialect = architecture ? KG_DIALECT_ROCMLIR : reader->workload->dialect;
    if (dialect == KG_DIALECT_MIOPEN || (dialect == KG_DIALECT_AUTO && !is_rocmlir_conv(line)))
        return false;
    return kg_reader_check(reader, read_conv(reader, line, fnuz));
}
