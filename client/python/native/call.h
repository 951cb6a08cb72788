/* One call from Python: its operands, and the lookup and launch that every operation shares. */
#ifndef KG_PYTHON_CALL_H
#define KG_PYTHON_CALL_H

#include "client/python/native/array.h"

/* In launch order. */
enum { OUT, A, B, BIAS, C, SCALE_A, SCALE_B, OPERANDS };

typedef struct {
    const char *function;
    const char *const *names;    /* of the operands, for errors */
    PyObject *given[OPERANDS];   /* borrowed; NULL or None where absent */
    const char *activation_name; /* NULL for none */
    PyObject *out_dtype;
    int wait;
} call_arguments;

typedef struct {
    const call_arguments *arguments;
    array operands[OPERANDS];
    const float *alpha, *beta; /* for the launch, or NULL */
} call;

/* Views the operands and runs `operation` on them, or passes the call to kgen._autograd where one
 * needs a gradient. Returns the result. */
PyObject *call_run(const call_arguments *arguments, bool (*operation)(call *, void *),
                   void *context, PyObject *positional, PyObject *keywords);

/* Checks the types of a GEMM or convolution, and works out its result's type and activation. */
bool call_epilogue(const call *self, kgen_dtype *out_dtype, kgen_activation *activation);

/* The alignment that every operand has, up to kgen's default. */
int call_alignment(const call *self);

typedef kgen_status (*call_lookup)(kgen_client *client, const void *problem,
                                   const kgen_get_options *options, kgen_kernel **kernel);

bool call_launch(call *self, call_lookup lookup, const void *problem);

/* kgen.Error. */
extern PyObject *call_error;

bool call_init(void);

PyObject *python_matmul(PyObject *module, PyObject *positional, PyObject *keywords);
PyObject *python_conv(PyObject *module, PyObject *positional, PyObject *keywords);
PyObject *python_conv_backward_data(PyObject *module, PyObject *positional, PyObject *keywords);
PyObject *python_conv_backward_weights(PyObject *module, PyObject *positional, PyObject *keywords);
PyObject *python_transpose(PyObject *module, PyObject *positional, PyObject *keywords);

#endif
