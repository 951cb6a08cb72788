/* A NumPy array or a PyTorch tensor, as kgen sees it. Functions that return bool set a Python
 * exception on false. */
#ifndef KG_PYTHON_ARRAY_H
#define KG_PYTHON_ARRAY_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <kgen/kgen.h>
#include <stdbool.h>

enum { ARRAY_MAX_RANK = 8 };

#define FAIL(exception, ...) (PyErr_Format(exception, __VA_ARGS__), false)

typedef struct array_library array_library;

typedef struct {
    PyObject *object; /* owned; NULL for an operand that was not given */
    const array_library *library;
    void *data;
    kgen_dtype dtype; /* KGEN_DEFAULT_DTYPE for a type that kgen can only move */
    int item_size;
    int rank;
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    char device[16];
    bool is_copy; /* kgen could not address the original */
    bool needs_gradient;
} array;

/* Where a launch runs. */
typedef struct {
    int threads;
    void *stream;
    kgen_parallel_for parallel_for;
} array_route;

struct array_library {
    bool (*view)(PyObject *object, array *view);
    /* A new array beside `like`, with its type unless `dtype` names another. */
    PyObject *(*empty)(const array *like, kgen_dtype dtype, int rank, const int64_t shape[],
                       bool channels_last);
    PyObject *(*packed_copy)(const array *original);
    bool (*route)(const array *result, array_route *route);
};

extern const array_library numpy_arrays, torch_tensors;

bool numpy_arrays_init(void);
bool is_numpy_array(PyObject *object);
bool is_torch_tensor(PyObject *object);

/* The names that NumPy and PyTorch share, such as "bfloat16". */
kgen_dtype dtype_named(const char *name);
const char *dtype_name(kgen_dtype dtype);

/* Views an argument. None and NULL leave `view` absent. */
bool array_view(PyObject *object, const char *name, array *view);

/* Makes a vector contiguous, copying it if it is not. */
bool array_pack(array *vector);

/* Checks that `out` can hold a result beside `like`, or creates it where it is absent. */
bool array_result(const array *like, kgen_dtype dtype, int rank, const int64_t shape[],
                  bool channels_last, array *out);

/* Fails unless the array is absent or has this type. */
bool array_check_dtype(const array *view, const char *name, kgen_dtype dtype);

/* Reads `count` integers from a sequence of that length. */
bool read_integers(PyObject *sequence, const char *name, int count, int64_t values[]);
PyObject *integers_as_tuple(const int64_t values[], int count);

#endif
