/* benchdnn's convolution descriptors: mb32_g1ic3oc32_ih224oh112kh3sh2dh0ph1_iw224ow112kw3sw2. */
#include "tuner/workload/benchdnn.h"
#include "tuner/workload/conv_line.h"

#include "core/util.h"

#include <ctype.h>
#include <string.h>

enum { DEPTH, HEIGHT, WIDTH };
enum { INPUT, OUTPUT, FILTER, STRIDE, PADDING, DILATION, AXIS_KEYS };

/* -1 stands for a key that is absent. */
typedef struct {
    int64_t groups, batch, in_channels, out_channels;
    int64_t axes[KG_MAX_SPATIAL][AXIS_KEYS];
    bool has_axis[KG_MAX_SPATIAL];
} descriptor;

static int64_t *slot_of(descriptor *sizes, const char *key) {
    static const char kinds[] = "iokspd", axes[] = "dhw";
    if (kg_among(key, "g mb"))
        return key[1] ? &sizes->batch : &sizes->groups;
    if (kg_among(key, "ic oc"))
        return key[0] == 'i' ? &sizes->in_channels : &sizes->out_channels;
    if (strlen(key) != 2 || !strchr(kinds, key[0]) || !strchr(axes, key[1]))
        return NULL;
    long axis = strchr(axes, key[1]) - axes;
    sizes->has_axis[axis] = true;
    return &sizes->axes[axis][strchr(kinds, key[0]) - kinds];
}

static kgen_status parse(const char *text, descriptor *sizes) {
    *sizes = (descriptor){.groups = 1, .batch = 2, .in_channels = -1, .out_channels = -1};
    memset(sizes->axes, -1, sizeof sizes->axes);
    for (const char *at = text; *at; at += *at == '_') {
        const char *start = at;
        char key[3] = {0};
        for (int i = 0; i < 2 && isalpha((unsigned char)*at); i++)
            key[i] = (char)tolower((unsigned char)*at++);
        int64_t *slot = slot_of(sizes, key);
        if (!slot || !kg_take_size(&at, slot))
            return kg_fail(KGEN_INVALID, "cannot read the descriptor from \"%s\" on", start);
    }
    if (sizes->in_channels < 0 || sizes->out_channels < 0)
        return kg_fail(KGEN_INVALID, "the descriptor needs both ic and oc");
    sizes->groups = kg_max(sizes->groups, 1);
    return KGEN_OK;
}

/* A transposed axis becomes the ordinary one that leads from its output to its input. */
static kgen_status read_axis(const int64_t keys[AXIS_KEYS], char letter, bool transposed,
                             kg_conv_axis *axis) {
    if (keys[INPUT] < 1 || keys[FILTER] < 1)
        return kg_fail(KGEN_INVALID, "the descriptor needs i%c and k%c", letter, letter);
    if (keys[STRIDE] == 0 || keys[OUTPUT] == 0)
        return kg_fail(KGEN_INVALID, "neither s%c nor o%c may be 0", letter, letter);
    *axis = (kg_conv_axis){.input = keys[INPUT],
                           .filter = keys[FILTER],
                           .stride = kg_max(keys[STRIDE], 1),
                           .dilation = kg_max(keys[DILATION], 0) + 1};
    axis->before = axis->after = kg_max(keys[PADDING], 0);
    int64_t output = keys[transposed ? INPUT : OUTPUT];
    if (transposed)
        axis->input = keys[OUTPUT] < 0 ? kg_conv_axis_spread(axis) : keys[OUTPUT];
    if (axis->input < 1)
        return kg_fail(KGEN_INVALID, "p%c leaves the transposed convolution no output", letter);
    if (output < 0)
        return KGEN_OK;
    if (keys[PADDING] < 0) {
        int64_t covered = kg_size_product(output - 1, axis->stride) + kg_conv_axis_reach(axis);
        axis->before = (covered - axis->input) / 2;
    }
    return kg_conv_axis_fit(axis, output);
}

/* Depth or height alone stands for the axes after it too. */
static kgen_status read_axes(const descriptor *sizes, bool transposed, kg_conv_line *conv) {
    const bool *has = sizes->has_axis;
    int first = has[DEPTH] ? DEPTH : has[HEIGHT] ? HEIGHT : WIDTH;
    bool alone = has[DEPTH] + has[HEIGHT] + has[WIDTH] == 1;
    conv->spatial = KG_MAX_SPATIAL - first;
    for (int axis = first; axis < KG_MAX_SPATIAL; axis++) {
        int source = alone ? first : axis;
        kg_conv_axis *into = &conv->axes[axis - first];
        KG_TRY(read_axis(sizes->axes[source], "dhw"[source], transposed, into));
    }
    return KGEN_OK;
}

/* A transposed convolution's weights have their two kinds of channel exchanged, in each group. */
static kgen_status layout_of(const char *tag, int spatial, bool exchanged,
                             char layout[KG_MAX_RANK]) {
    int order[KG_MAX_RANK];
    KG_TRY(kg_benchdnn_order(tag, 2 + spatial, order));
    if (exchanged)
        *layout++ = 'G';
    for (int i = 0; i < 2 + spatial; i++)
        layout[i] = (exchanged ? "CN012" : "NC012")[order[i]];
    return KGEN_OK;
}

static bool is_any(const char *tag) {
    return !*tag || kg_among(tag, "any undef");
}

kgen_status kg_add_benchdnn_conv(kg_reader *reader, const kg_benchdnn_case *test) {
    descriptor sizes;
    KG_TRY(parse(test->descriptor, &sizes));
    kg_conv_line conv = {.batch = test->batch ? test->batch : sizes.batch,
                         .groups = sizes.groups,
                         .in_channels = sizes.in_channels,
                         .out_channels = sizes.out_channels,
                         .activation = test->activation,
                         .name = test->name};
    KG_TRY(read_axes(&sizes, test->transposed, &conv));

    /* A tensor whose layout is left open follows the source's. */
    char layouts[3][KG_MAX_RANK] = {{0}};
    for (int i = 0; i < 3; i++) {
        int source = is_any(test->tags[i]) ? 0 : i;
        KG_TRY(layout_of(test->tags[source], conv.spatial, test->transposed && source == 1,
                         layouts[i]));
    }
    conv.input_layout = layouts[0];
    conv.filter_layout = layouts[1];
    conv.output_layout = layouts[2];

    if (kg_among(test->direction, "BWD_D"))
        conv.direction = KG_BACKWARD_DATA;
    else if (kg_among(test->direction, "BWD_W BWD_WB"))
        conv.direction = KG_BACKWARD_WEIGHTS;
    else if (*test->direction && !kg_among(test->direction, "FWD_B FWD_D FWD_I"))
        return kg_fail(KGEN_UNSUPPORTED, "--dir=%s is not supported", test->direction);
    conv.bias = conv.direction == KG_FORWARD && (test->bias || kg_among(test->direction, "FWD_B"));
    if (test->beta != 0)
        return kg_fail(KGEN_UNSUPPORTED, "--attr-post-ops: a convolution cannot have a sum");

    int result = conv.direction == KG_FORWARD ? 2 : conv.direction == KG_BACKWARD_DATA ? 0 : 1;
    conv.out_dtype = test->dtypes[result];
    conv.dtype = test->dtypes[(result + 1) % 3];
    if (!kg_among(conv.dtype, test->dtypes[(result + 2) % 3]))
        return kg_fail(KGEN_UNSUPPORTED, "--dt: the two tensors read must have one type");
    if (test->transposed)
        kg_conv_line_exchange(&conv);
    if (test->transposed && conv.direction != KG_BACKWARD_WEIGHTS)
        conv.direction = conv.direction == KG_FORWARD ? KG_BACKWARD_DATA : KG_FORWARD;
    return kg_add_conv_line(reader, &conv, test->count);
}
