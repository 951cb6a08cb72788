#include "client/python/native/array.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

static const int type_numbers[KGEN_I32 + 1] = {[KGEN_F32] = NPY_FLOAT32,
                                               [KGEN_F16] = NPY_FLOAT16,
                                               [KGEN_I8] = NPY_INT8,
                                               [KGEN_I32] = NPY_INT32};

bool numpy_arrays_init(void) {
    return PyArray_ImportNumPyAPI() == 0;
}

bool is_numpy_array(PyObject *object) {
    return PyArray_Check(object);
}

/* bfloat16 and the fp8 kinds come from ml_dtypes, and are known only by name. */
static kgen_dtype dtype_of(PyArrayObject *source) {
    for (int dtype = KGEN_F32; dtype <= KGEN_I32; dtype++)
        if (type_numbers[dtype] && type_numbers[dtype] == PyArray_TYPE(source))
            return dtype;
    const char *name = strrchr(PyArray_DESCR(source)->typeobj->tp_name, '.');
    return name ? dtype_named(name + 1) : KGEN_DEFAULT_DTYPE;
}

static bool is_addressable(PyArrayObject *source) {
    npy_intp size = PyArray_ITEMSIZE(source);
    bool addressable = PyArray_ISNOTSWAPPED(source) && PyArray_ISALIGNED(source);
    for (int axis = 0; axis < PyArray_NDIM(source); axis++) {
        npy_intp stride = PyArray_STRIDE(source, axis);
        addressable &=
            PyArray_DIM(source, axis) <= 1 || (stride >= 0 && (stride & (size - 1)) == 0);
    }
    return addressable;
}

static PyObject *native_copy(PyArrayObject *source) {
    PyArray_Descr *type = PyArray_DescrNewByteorder(PyArray_DESCR(source), NPY_NATIVE);
    return type ? PyArray_FromArray(source, type, NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY) : NULL;
}

static bool view_array(PyObject *object, array *view) {
    PyArrayObject *source = (PyArrayObject *)object;
    npy_intp size = PyArray_ITEMSIZE(source);
    if (PyDataType_REFCHK(PyArray_DESCR(source)) || size < 1 || size > 16 || (size & (size - 1)))
        return FAIL(PyExc_TypeError, "kgen cannot take arrays of %R", PyArray_DESCR(source));
    if (PyArray_NDIM(source) > ARRAY_MAX_RANK)
        return FAIL(PyExc_ValueError, "kgen takes at most %d axes", ARRAY_MAX_RANK);
    view->is_copy = !is_addressable(source);
    view->object = view->is_copy ? native_copy(source) : Py_NewRef(object);
    if (!view->object)
        return false;

    source = (PyArrayObject *)view->object;
    view->data = PyArray_DATA(source);
    view->dtype = dtype_of(source);
    view->item_size = (int)size;
    view->rank = PyArray_NDIM(source);
    for (int axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = PyArray_DIM(source, axis);
        view->strides[axis] =
            view->shape[axis] > 1 ? PyArray_STRIDE(source, axis) >> __builtin_ctzl(size) : 0;
    }
    memcpy(view->device, "cpu", sizeof "cpu");
    view->needs_gradient = false;
    return true;
}

static PyArray_Descr *result_type(const array *like, kgen_dtype dtype) {
    PyArray_Descr *type = NULL;
    if (dtype == like->dtype)
        return (PyArray_Descr *)Py_NewRef(PyArray_DESCR((PyArrayObject *)like->object));
    if (type_numbers[dtype])
        return PyArray_DescrFromType(type_numbers[dtype]);
    PyObject *name = PyUnicode_FromString(dtype_name(dtype));
    if (name)
        PyArray_DescrConverter(name, &type);
    Py_XDECREF(name);
    return type;
}

static PyObject *empty_array(const array *like, kgen_dtype dtype, int rank, const int64_t shape[],
                             bool channels_last) {
    npy_intp stored[ARRAY_MAX_RANK], order[ARRAY_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = !channels_last || axis == 0 ? axis : axis == 1 ? rank - 1 : axis - 1;
        stored[order[axis]] = shape[axis];
    }
    PyArray_Descr *type = result_type(like, dtype);
    PyObject *result =
        type ? PyArray_NewFromDescr(&PyArray_Type, type, rank, stored, NULL, NULL, 0, NULL) : NULL;
    if (result && channels_last)
        Py_SETREF(result, PyArray_Transpose((PyArrayObject *)result, &(PyArray_Dims){order, rank}));
    return result;
}

static PyObject *packed_copy(const array *original) {
    return native_copy((PyArrayObject *)original->object);
}

static bool route_array(const array *result, array_route *route) {
    *route = (array_route){0};
    return PyArray_FailUnlessWriteable((PyArrayObject *)result->object, "out") == 0;
}

const array_library numpy_arrays = {view_array, empty_array, packed_copy, route_array};
