#include "client/python/native/array.h"

static const char *const dtype_names[] = {
    [KGEN_DEFAULT_DTYPE] = "",
    [KGEN_F32] = "float32",
    [KGEN_F16] = "float16",
    [KGEN_BF16] = "bfloat16",
    [KGEN_I8] = "int8",
    [KGEN_F8E4M3] = "float8_e4m3fn",
    [KGEN_F8E5M2] = "float8_e5m2",
    [KGEN_F8E4M3FNUZ] = "float8_e4m3fnuz",
    [KGEN_F8E5M2FNUZ] = "float8_e5m2fnuz",
    [KGEN_I32] = "int32",
};

kgen_dtype dtype_named(const char *name) {
    for (int dtype = KGEN_F32; dtype <= KGEN_I32; dtype++)
        if (strcmp(name, dtype_names[dtype]) == 0)
            return dtype;
    return KGEN_DEFAULT_DTYPE;
}

const char *dtype_name(kgen_dtype dtype) {
    return dtype_names[dtype];
}

bool array_view(PyObject *object, const char *name, array *view) {
    if (!object || object == Py_None)
        return true;
    if (is_numpy_array(object))
        view->library = &numpy_arrays;
    else if (is_torch_tensor(object))
        view->library = &torch_tensors;
    else
        return FAIL(PyExc_TypeError, "%s must be a NumPy array or a PyTorch tensor, not %s", name,
                    Py_TYPE(object)->tp_name);
    return view->library->view(object, view);
}

/* Takes the reference to `object`, which is NULL after a failure. */
static bool adopt(const array_library *library, PyObject *object, array *view) {
    if (!object)
        return false;
    Py_CLEAR(view->object);
    view->library = library;
    bool viewed = library->view(object, view);
    Py_DECREF(object);
    return viewed;
}

bool array_pack(array *vector) {
    if (!vector->object || vector->rank != 1 || vector->shape[0] <= 1 || vector->strides[0] == 1)
        return true;
    return adopt(vector->library, vector->library->packed_copy(vector), vector);
}

bool array_check_dtype(const array *view, const char *name, kgen_dtype dtype) {
    if (view->object && view->dtype != dtype)
        return FAIL(PyExc_TypeError, "%s must be %s", name, dtype_name(dtype));
    return true;
}

bool array_result(const array *like, kgen_dtype dtype, int rank, const int64_t shape[],
                  bool channels_last, array *out) {
    if (!out->object)
        return adopt(like->library, like->library->empty(like, dtype, rank, shape, channels_last),
                     out);
    if (out->is_copy)
        return FAIL(PyExc_ValueError, "out must be aligned, with no negative stride");
    if (out->rank == rank && memcmp(out->shape, shape, rank * sizeof *shape) == 0)
        return true;
    PyObject *wanted = integers_as_tuple(shape, rank);
    if (wanted)
        PyErr_Format(PyExc_ValueError, "out must have the shape %R", wanted);
    Py_XDECREF(wanted);
    return false;
}

bool read_integers(PyObject *sequence, const char *name, int count, int64_t values[]) {
    if (!PySequence_Check(sequence))
        return FAIL(PyExc_TypeError, "%s must be a sequence of integers", name);
    if (PySequence_Size(sequence) != count)
        return FAIL(PyExc_ValueError, "%s needs %d entries", name, count);
    for (int i = 0; i < count; i++) {
        PyObject *item = PySequence_GetItem(sequence, i);
        values[i] = item ? PyLong_AsLongLong(item) : -1;
        Py_XDECREF(item);
        if (values[i] == -1 && PyErr_Occurred())
            return false;
    }
    return true;
}

PyObject *integers_as_tuple(const int64_t values[], int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}
