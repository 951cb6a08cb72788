#include "client/python/native/call.h"

/* A docstring that opens with the signature and "--" gives inspect.signature its answer. */
#define FUNCTION(name, parameters, summary)                                              \
    {                                                                                    \
#name, (PyCFunction)(void (*)(void))python_##name, METH_VARARGS | METH_KEYWORDS, \
            #name "(" parameters "out=None, wait=False)\n--\n\n" summary                 \
    }

#define WINDOW "*, stride=1, padding=0, dilation=1, groups=1, channels_last=None, out_dtype=None, "

static PyMethodDef functions[] = {
    FUNCTION(matmul,
             "a, b, bias=None, activation=None, *, c=None, alpha=1.0, beta=1.0, scale_a=None, "
             "scale_b=None, out_dtype=None, ",
             "activation(alpha * a @ b + beta * c + bias), broadcast as in numpy.matmul."),
    FUNCTION(conv, "input, filter, bias=None, activation=None, " WINDOW,
             "Convolves [n, c, spatial..] with [k, c / groups, spatial..]."),
    FUNCTION(conv_backward_data,
             "gradient, filter, input_shape, bias=None, activation=None, " WINDOW,
             "The gradient of conv's input, which is also a transposed convolution."),
    FUNCTION(conv_backward_weights, "input, gradient, filter_shape, " WINDOW,
             "The gradient of conv's filter."),
    FUNCTION(transpose, "a, perm=None, *, ", "A packed copy of numpy.transpose(a, perm)."),
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kgen._native",
                                        .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = numpy_arrays_init() && call_init() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Error", call_error) < 0 ||
                   PyModule_AddStringConstant(module, "version", kgen_version()) < 0))
        Py_CLEAR(module);
    return module;
}
