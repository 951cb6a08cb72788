/* kgen.conv and its two gradients. */
#include "client/python/native/call.h"

enum { MAX_SPATIAL = 3 };

typedef struct {
    kgen_direction direction;
    PyObject *result_shape; /* of a gradient */
    PyObject *stride, *padding, *dilation, *channels_last;
    long long groups;
} conv_arguments;

typedef struct {
    int64_t stride[MAX_SPATIAL], dilation[MAX_SPATIAL], padding[2 * MAX_SPATIAL];
} window;

/* Reads `count` integers, or one for all. */
static bool read_each(PyObject *object, const char *name, int64_t usual, int count,
                      int64_t values[]) {
    if (object && PySequence_Check(object))
        return read_integers(object, name, count, values);
    int64_t value = object ? PyLong_AsLongLong(object) : usual;
    for (int i = 0; i < count; i++)
        values[i] = value;
    return value != -1 || !PyErr_Occurred();
}

static bool read_padding(PyObject *object, int spatial, int64_t sides[]) {
    if (!object || !PySequence_Check(object))
        return read_each(object, "padding", 0, 2 * spatial, sides);
    if (PyUnicode_Check(object) || PySequence_Size(object) != spatial)
        return FAIL(PyExc_ValueError, "padding needs an integer or a pair for each of %d axes",
                    spatial);
    bool read = true;
    for (int axis = 0; read && axis < spatial; axis++) {
        PyObject *pair = PySequence_GetItem(object, axis);
        read = pair && read_each(pair, "a padding pair", 0, 2, sides + 2 * axis);
        Py_XDECREF(pair);
    }
    return read;
}

static bool find_output_shape(const kgen_conv *conv, int64_t output[]) {
    output[0] = conv->input[0];
    output[1] = conv->filter[0];
    for (int axis = 0; axis < conv->spatial_rank; axis++) {
        __int128 room = (__int128)conv->input[2 + axis] + conv->padding[2 * axis] +
                        conv->padding[2 * axis + 1] - 1 -
                        ((__int128)conv->filter[2 + axis] - 1) * conv->dilation[axis];
        if (conv->stride[axis] < 1 || conv->dilation[axis] < 1 || conv->groups < 1)
            return FAIL(PyExc_ValueError, "stride, dilation and groups must be positive");
        if (room < 0 || room >= INT64_MAX)
            return FAIL(PyExc_ValueError, "the filter does not fit the padded input on axis %d",
                        2 + axis);
        output[2 + axis] = (int64_t)room / conv->stride[axis] + 1;
    }
    return true;
}

static bool is_channels_last(const array *view) {
    return view->shape[1] > 1 && view->strides[1] == 1 && view->strides[view->rank - 1] > 1;
}

static bool make_result(call *self, const conv_arguments *given, const int64_t shape[],
                        kgen_dtype dtype) {
    array *operands = self->operands, *bias = &operands[BIAS];
    int channels_last = given->channels_last && given->channels_last != Py_None
                            ? PyObject_IsTrue(given->channels_last)
                            : is_channels_last(&operands[A]) || is_channels_last(&operands[B]);
    if (bias->object && (bias->rank != 1 || bias->shape[0] != shape[1]))
        return FAIL(PyExc_ValueError, "bias must be a vector of %lld", (long long)shape[1]);
    return channels_last >= 0 && array_pack(bias) &&
           array_result(&operands[A], dtype, operands[A].rank, shape, channels_last,
                        &operands[OUT]);
}

static kgen_status look_up(kgen_client *client, const void *problem,
                           const kgen_get_options *options, kgen_kernel **kernel) {
    return kgen_get_conv(client, problem, options, kernel);
}

static bool convolve(call *self, void *context) {
    /* Which operand is the forward input, filter and output. */
    static const int places[][3] = {[KGEN_FORWARD] = {A, B, OUT},
                                    [KGEN_BACKWARD_DATA] = {OUT, B, A},
                                    [KGEN_BACKWARD_WEIGHTS] = {A, OUT, B}};
    const conv_arguments *given = context;
    const char *const *names = self->arguments->names;
    const int *place = places[given->direction];
    array *operands = self->operands;
    int rank = operands[A].rank, spatial = rank - 2;
    if (spatial < 1 || spatial > MAX_SPATIAL || operands[B].rank != rank)
        return FAIL(PyExc_ValueError, "%s and %s must both have 3, 4 or 5 axes", names[A],
                    names[B]);

    window steps;
    int64_t result[ARRAY_MAX_RANK], output[ARRAY_MAX_RANK];
    const int64_t *shapes[] = {[OUT] = given->result_shape ? result : output,
                               [A] = operands[A].shape,
                               [B] = operands[B].shape};
    kgen_conv conv = {.size = sizeof conv,
                      .dtype = operands[A].dtype,
                      .direction = given->direction,
                      .spatial_rank = spatial,
                      .input = shapes[place[0]],
                      .filter = shapes[place[1]],
                      .stride = steps.stride,
                      .dilation = steps.dilation,
                      .padding = steps.padding,
                      .input_strides = operands[place[0]].strides,
                      .filter_strides = operands[place[1]].strides,
                      .output_strides = operands[place[2]].strides,
                      .groups = given->groups,
                      .bias = operands[BIAS].object != NULL};
    if (!call_epilogue(self, &conv.out_dtype, &conv.activation) ||
        !array_check_dtype(&operands[B], names[B], conv.dtype) ||
        !read_each(given->stride, "stride", 1, spatial, steps.stride) ||
        !read_each(given->dilation, "dilation", 1, spatial, steps.dilation) ||
        !read_padding(given->padding, spatial, steps.padding) ||
        (given->result_shape && !read_integers(given->result_shape, "the shape", rank, result)) ||
        !find_output_shape(&conv, output))
        return false;
    if (memcmp(shapes[place[2]], output, rank * sizeof *output) != 0)
        return FAIL(PyExc_ValueError, "gradient does not have the shape of the forward output");
    if (!make_result(self, given, shapes[OUT], conv.out_dtype))
        return false;
    conv.align = call_alignment(self);
    return call_launch(self, look_up, &conv);
}

#define WINDOW_KEYWORDS \
    "stride", "padding", "dilation", "groups", "channels_last", "out_dtype", "out", "wait", NULL
#define WINDOW_FORMAT "$OOOLOOOp"
#define WINDOW_VALUES(conv, arguments)                                                        \
    &(conv).stride, &(conv).padding, &(conv).dilation, &(conv).groups, &(conv).channels_last, \
        &(arguments).out_dtype, &(arguments).given[OUT], &(arguments).wait

PyObject *python_conv(PyObject *module, PyObject *positional, PyObject *keywords) {
    (void)module;
    static const char *const names[OPERANDS] = {"out", "input", "filter", "bias"};
    static char *order[] = {"input", "filter", "bias", "activation", WINDOW_KEYWORDS};
    call_arguments arguments = {.function = "conv", .names = names};
    conv_arguments conv = {KGEN_FORWARD, .groups = 1};
    if (!PyArg_ParseTupleAndKeywords(positional, keywords, "OO|Oz" WINDOW_FORMAT ":conv", order,
                                     &arguments.given[A], &arguments.given[B],
                                     &arguments.given[BIAS], &arguments.activation_name,
                                     WINDOW_VALUES(conv, arguments)))
        return NULL;
    return call_run(&arguments, convolve, &conv, positional, keywords);
}

PyObject *python_conv_backward_data(PyObject *module, PyObject *positional, PyObject *keywords) {
    (void)module;
    static const char *const names[OPERANDS] = {"out", "gradient", "filter", "bias"};
    static char *order[] = {"gradient", "filter",     "input_shape",
                            "bias",     "activation", WINDOW_KEYWORDS};
    call_arguments arguments = {.function = "conv_backward_data", .names = names};
    conv_arguments conv = {KGEN_BACKWARD_DATA, .groups = 1};
    if (!PyArg_ParseTupleAndKeywords(
            positional, keywords, "OOO|Oz" WINDOW_FORMAT ":conv_backward_data", order,
            &arguments.given[A], &arguments.given[B], &conv.result_shape, &arguments.given[BIAS],
            &arguments.activation_name, WINDOW_VALUES(conv, arguments)))
        return NULL;
    return call_run(&arguments, convolve, &conv, positional, keywords);
}

PyObject *python_conv_backward_weights(PyObject *module, PyObject *positional, PyObject *keywords) {
    (void)module;
    static const char *const names[OPERANDS] = {"out", "input", "gradient"};
    static char *order[] = {"input", "gradient", "filter_shape", WINDOW_KEYWORDS};
    call_arguments arguments = {.function = "conv_backward_weights", .names = names};
    conv_arguments conv = {KGEN_BACKWARD_WEIGHTS, .groups = 1};
    if (!PyArg_ParseTupleAndKeywords(positional, keywords,
                                     "OOO|" WINDOW_FORMAT ":conv_backward_weights", order,
                                     &arguments.given[A], &arguments.given[B], &conv.result_shape,
                                     WINDOW_VALUES(conv, arguments)))
        return NULL;
    return call_run(&arguments, convolve, &conv, positional, keywords);
}
