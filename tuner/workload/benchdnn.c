/* oneDNN's benchdnn: options, each a list of values, that hold for the descriptors after them.
 *
 *     --dt=f32,bf16 --dir=FWD_D ic3ih224oc64oh112kh7sh2ph3n"resnet:conv1*3" */
#include "tuner/workload/benchdnn.h"

#include "core/util.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TYPES, DIRECTION, STAG, WTAG, DTAG, BATCH, BIAS_TYPE, BIAS_MASK, POST_OPS, OPTIONS };
enum { MAX_COMBINATIONS = 1024 };
_Static_assert((int)OPTIONS <= KG_BENCHDNN_OPTIONS, "the reader's state holds every option");

static const char *const option_names[OPTIONS] = {
    "--dt --cfg",
    "--dir",
    "--stag",
    "--wtag",
    "--dtag",
    "--mb",
    "--bia-dt --bia_dt",
    "--bia_mask --bia-mask",
    "--attr-post-ops",
};

static const char steering[] =
    "--mode --mode-modifier --engine --verbose --skip-impl --impl --alg "
    "--max-ms-per-prb --fix-times-per-prb --repeats-per-prb --perf-template --cold-cache "
    "--allow-enum-tags-only --fast-ref --canonical --attr-scratchpad --attr-fpmath "
    "--attr-deterministic --runtime_dims_masks --mem-check --memory-kind";

static const char drivers[] = "--conv --deconv --matmul";

static const char other_drivers[] =
    "--pool --bnorm --lnorm --gnorm --lrn --eltwise --softmax --rnn "
    "--binary --concat --sum --reduction --resampling --prelu "
    "--shuffle --reorder";

static const kg_spelling types[] = {
    {"f32", "f32"}, {"f16", "f16"},        {"bf16", "bf16"},      {"s8", "i8"},
    {"s32", "i32"}, {"f8_e4m3", "f8e4m3"}, {"f8_e5m2", "f8e5m2"}, {0},
};

kgen_status kg_benchdnn_order(const char *tag, int rank, int order[KG_MAX_RANK]) {
    static const kg_spelling aliases[] = {
        {"any undef ncw nchw ncdhw oiw oihw oidhw goiw goihw goidhw", "abx"},
        {"nwc nhwc ndhwc owi ohwi odhwi gowi gohwi godhwi", "axb"},
        {"wio hwio dhwio", "xba"},
        {0},
    };
    const char *alias = *tag ? kg_translate(aliases, tag) : "abx";
    int count = 0;
    unsigned seen = 0;
    bool valid = true;
    for (const char *at = alias ? alias : tag; valid && *at; at++) {
        int first = *at == 'x' ? 2 : *at - 'a', last = *at == 'x' ? rank - 1 : first;
        for (int axis = first; valid && axis <= last; axis++) {
            valid = axis >= 0 && axis < rank && !(seen & 1U << axis);
            if (valid) {
                seen |= 1U << axis;
                order[count++] = axis;
            }
        }
    }
    if (valid && count == rank)
        return KGEN_OK;
    return kg_fail(KGEN_UNSUPPORTED, "the tag %s is not a plain order of %d axes", tag, rank);
}

/* "f16", or "bf16:bf16:f32". */
static kgen_status read_types(char *text, kg_benchdnn_case *test) {
    const char *name = "f32";
    for (int i = 0; i < 3; i++) {
        if (text && *text)
            name = strsep(&text, ":");
        test->dtypes[i] = kg_translate(types, name);
        if (!test->dtypes[i])
            return kg_fail(KGEN_UNSUPPORTED, "--dt: the type %s is not supported", name);
    }
    return text && *text ? kg_fail(KGEN_INVALID, "--dt has more than three types") : KGEN_OK;
}

/* The scale of "sum" or "sum:0.5", and 0 for anything else. */
static double scale_of_sum(const char *name) {
    if (strncasecmp(name, "sum:", 4) != 0)
        return kg_among(name, "sum");
    char *end;
    double scale = strtod(name + 4, &end);
    return *end || !isfinite(scale) ? 0 : scale;
}

/* Our epilogue is a sum, then an activation. */
static kgen_status read_post_ops(char *text, kg_benchdnn_case *test) {
    static const kg_spelling activations[] = {{"relu relu:0", "relu"},
                                              {"gelu_erf", "gelu"},
                                              {"gelu_tanh", "gelu_tanh"},
                                              {"swish:1 swish:1.0", "silu"},
                                              {0}};
    while (text && *text) {
        const char *name = strsep(&text, "+"), *activation = kg_translate(activations, name);
        double scale = test->beta == 0 ? scale_of_sum(name) : 0;
        if (test->activation || !(activation || scale != 0))
            return kg_fail(KGEN_UNSUPPORTED, "--attr-post-ops: %s is not supported there", name);
        test->beta += scale;
        test->activation = activation;
    }
    return KGEN_OK;
}

static kgen_status add_case(kg_reader *reader, char values[][KG_BENCHDNN_VALUE_SIZE],
                            kg_benchdnn_case test) {
    for (int i = 0; i < 3; i++)
        test.tags[i] = values[STAG + i];
    test.direction = values[DIRECTION];
    const char *batch = values[BATCH];
    if (*batch && (!kg_take_size(&batch, &test.batch) || *batch))
        return kg_fail(KGEN_INVALID, "--mb=%s is not a size", values[BATCH]);
    KG_TRY(read_types(values[TYPES], &test));
    KG_TRY(read_post_ops(values[POST_OPS], &test));
    test.bias = *values[BIAS_TYPE] && !kg_among(values[BIAS_TYPE], "undef");
    const char *bias_dtype = kg_translate(types, values[BIAS_TYPE]);
    if (test.bias && !(bias_dtype && kg_among(bias_dtype, test.dtypes[2])))
        return kg_fail(KGEN_UNSUPPORTED, "--bia-dt=%s differs from the result's type",
                       values[BIAS_TYPE]);
    if (!isdigit((unsigned char)test.descriptor[0]))
        return kg_add_benchdnn_conv(reader, &test);

    /* Our bias runs along n alone, which is the mask's last bit. */
    int64_t along_n = 1, mask = 2;
    for (const char *at = test.descriptor; *at && *at != ':' && along_n < 1 << KG_MAX_RANK; at++)
        along_n <<= *at == 'x';
    const char *given = values[BIAS_MASK];
    if (test.bias && ((*given && !kg_take_size(&given, &mask)) || mask != along_n))
        return kg_fail(KGEN_UNSUPPORTED, "--bia_mask: only a bias along n is supported");
    return kg_add_benchdnn_matmul(reader, &test);
}

/* Copies one of the comma-separated values, and returns how many there are. */
static int pick(const char *list, int position, char value[KG_BENCHDNN_VALUE_SIZE]) {
    int count = 1;
    for (const char *at = list; *at; at++)
        count += *at == ',';
    for (position %= count; position > 0; position--)
        list += strcspn(list, ",") + 1;
    snprintf(value, KG_BENCHDNN_VALUE_SIZE, "%.*s", (int)strcspn(list, ","), list);
    return count;
}

/* Cuts n"name*3" off the descriptor. A shell may have taken the quotes. */
static void read_name(char *descriptor, kg_benchdnn_case *test) {
    char *name = strpbrk(descriptor, "nN");
    if (!name)
        return;
    name[name > descriptor && name[-1] == '_' ? -1 : 0] = '\0';
    name += 1 + (name[1] == '"');
    name[strcspn(name, "\"")] = '\0';
    test->name = name;
    char *star = strrchr(name, '*');
    const char *digits = star ? star + 1 : "";
    int64_t count;
    if (star && kg_take_size(&digits, &count) && *digits == '\0' && count > 0) {
        test->count = count;
        *star = '\0';
    }
}

static kgen_status read_descriptor(kg_reader *reader, char *descriptor) {
    const kg_benchdnn_state *state = &reader->benchdnn;
    if (*state->unknown)
        return kg_fail(KGEN_UNSUPPORTED,
                       "the option %s is not supported, and may change the problem",
                       state->unknown);
    kg_benchdnn_case test = {.descriptor = descriptor, .count = 1, .transposed = state->transposed};
    read_name(descriptor, &test);
    char values[OPTIONS][KG_BENCHDNN_VALUE_SIZE];
    int64_t combinations = 1;
    for (int i = 0; i < OPTIONS; i++)
        combinations = kg_size_product(combinations, pick(state->values[i], 0, values[i]));
    if (combinations > MAX_COMBINATIONS)
        return kg_fail(KGEN_LIMIT, "the options have over %d combinations", MAX_COMBINATIONS);

    /* One unsupported value in a list does not cost the others. */
    for (int combination = 0; combination < combinations; combination++) {
        for (int i = 0, rest = combination; i < OPTIONS; i++)
            rest /= pick(state->values[i], rest, values[i]);
        kg_reader_check(reader, add_case(reader, values, test));
        KG_TRY(reader->fatal);
    }
    return KGEN_OK;
}

static kgen_status read_option(kg_benchdnn_state *state, char *word) {
    char *value = word;
    const char *name = strsep(&value, "=");
    if (kg_among(name, "--batch"))
        return kg_fail(KGEN_UNSUPPORTED, "--batch is not followed; give kgen the file %s itself",
                       value ? value : "");
    if (kg_among(name, "--reset"))
        *state = (kg_benchdnn_state){.other_driver = state->other_driver,
                                     .transposed = state->transposed};
    if (kg_among(name, drivers) || kg_among(name, other_drivers))
        *state = (kg_benchdnn_state){.other_driver = kg_among(name, other_drivers),
                                     .transposed = kg_among(name, "--deconv")};
    if (name[1] == 'v' || kg_among(name, "--reset") || kg_among(name, drivers) ||
        kg_among(name, steering) || state->other_driver)
        return KGEN_OK;
    for (int i = 0; i < OPTIONS; i++) {
        if (value && strlen(value) < KG_BENCHDNN_VALUE_SIZE && kg_among(name, option_names[i])) {
            snprintf(state->values[i], KG_BENCHDNN_VALUE_SIZE, "%s", value);
            return KGEN_OK;
        }
    }
    /* An empty value puts an option back to its default. */
    if (!value || *value)
        snprintf(state->unknown, sizeof state->unknown, "%s", name);
    return KGEN_OK;
}

static bool is_option(const char *word) {
    return word[0] == '-' && ((word[1] == '-' && isalpha((unsigned char)word[2])) ||
                              (word[1] == 'v' && isdigit((unsigned char)word[2])));
}

/* Broken ones count, so that they are reported. */
static bool is_matmul_descriptor(const char *word) {
    const char *colon = strchr(word, ':');
    if (!colon || colon[1] == '\0' || strcspn(word, "xX") > (size_t)(colon - word))
        return false;
    return word + strspn(word, "0123456789xX") == colon ||
           (*word != '0' && isdigit((unsigned char)colon[1]) && strpbrk(colon, "xX"));
}

static bool is_conv_descriptor(const char *word) {
    size_t key = strcspn(word, "0123456789");
    char first[3] = {0};
    if (key > 2 || word[key] == '\0')
        return false;
    memcpy(first, word, key);
    return kg_among(first, "g mb ic oc id ih iw od oh ow kd kh kw sd sh sw pd ph pw dd dh dw") &&
           (strcasestr(word + key, "ic") || strcasestr(word + key, "oc") ||
            strcasestr(word + key, "ih") || strcasestr(word + key, "iw"));
}

static bool is_descriptor(const char *word) {
    return isdigit((unsigned char)word[0]) ? is_matmul_descriptor(word) : is_conv_descriptor(word);
}

/* Skips a label, as in "conv1: ic3ih224..". */
static kg_words after_label(kg_words line) {
    bool labelled = line.count > 1 && line.words[0][0] && !is_option(line.words[0]) &&
                    strchr(":]", line.words[0][strlen(line.words[0]) - 1]) &&
                    is_descriptor(line.words[line.count - 1]);
    return kg_words_from(line, labelled);
}

bool kg_read_benchdnn(kg_reader *reader, kg_words line) {
    /* A whole command, or the REPRO line that stands for one, starts from the defaults. */
    int program = (int)kg_max(kg_words_find_program(line, "benchdnn"),
                              kg_words_find_program(line, "__REPRO:"));
    line = after_label(kg_words_from(line, program + 1));
    if (line.count == 0 || !(is_option(line.words[0]) || is_descriptor(line.words[0])))
        return false;
    bool has_descriptor = false, has_prose = false;
    for (int i = 0; i < line.count; i++) {
        has_descriptor = has_descriptor || is_descriptor(line.words[i]);
        has_prose = has_prose || !(is_option(line.words[i]) || is_descriptor(line.words[i]));
    }
    if (has_prose && !has_descriptor)
        return false;

    kg_benchdnn_state *state = &reader->benchdnn;
    if (program >= 0)
        *state = (kg_benchdnn_state){0};
    for (int i = 0; i < line.count && reader->fatal == KGEN_OK; i++) {
        char *word = line.words[i];
        if (is_option(word))
            kg_reader_check(reader, read_option(state, word));
        else if (!is_descriptor(word) && !state->other_driver)
            kg_reader_check(reader, kg_fail(KGEN_INVALID, "\"%s\" is not a descriptor", word));
        else if (!state->other_driver)
            kg_reader_check(reader, read_descriptor(reader, word));
    }
    if (program >= 0)
        *state = (kg_benchdnn_state){0};
    return true;
}
