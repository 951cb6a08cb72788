/* kgen.transpose, which moves bits and so takes elements of any type. */
#include "client/python/native/call.h"

static bool read_perm(PyObject *object, int rank, int64_t perm[]) {
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = rank - 1 - axis;
    if (object != Py_None && !read_integers(object, "perm", rank, perm))
        return false;
    for (int axis = 0; axis < rank; axis++) {
        if (perm[axis] < -rank || perm[axis] >= rank)
            return FAIL(PyExc_ValueError, "perm names axis %lld of %d", (long long)perm[axis],
                        rank);
        perm[axis] += perm[axis] < 0 ? rank : 0;
    }
    return true;
}

/* Turns each element into a last axis of `pieces`. */
static void split_elements(array *view, int pieces) {
    for (int axis = 0; axis < view->rank; axis++)
        view->strides[axis] *= pieces;
    view->shape[view->rank] = pieces;
    view->strides[view->rank++] = 1;
}

static kgen_status look_up(kgen_client *client, const void *problem,
                           const kgen_get_options *options, kgen_kernel **kernel) {
    return kgen_get_transpose(client, problem, options, kernel);
}

static bool same_element_type(const array *a, const array *out) {
    PyObject *first = PyObject_GetAttrString(a->object, "dtype");
    PyObject *second = first ? PyObject_GetAttrString(out->object, "dtype") : NULL;
    int same = second ? PyObject_RichCompareBool(first, second, Py_EQ) : -1;
    Py_XDECREF(first);
    Py_XDECREF(second);
    return same > 0 || (same == 0 && FAIL(PyExc_TypeError, "out must have the type of a"));
}

static bool permute(call *self, void *context) {
    static const kgen_dtype of_size[] = {[1] = KGEN_I8, [2] = KGEN_F16, [4] = KGEN_F32};
    array *a = &self->operands[A], *out = &self->operands[OUT];
    int64_t perm[ARRAY_MAX_RANK], shape[ARRAY_MAX_RANK];
    if (!read_perm(context, a->rank, perm) || (out->object && !same_element_type(a, out)))
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        shape[axis] = a->shape[perm[axis]];
    if (!array_result(a, a->dtype, a->rank, shape, false, out))
        return false;

    int piece_size = a->item_size < 4 ? a->item_size : 4;
    if (piece_size < a->item_size) {
        if (a->rank == ARRAY_MAX_RANK)
            return FAIL(PyExc_ValueError, "elements this wide allow at most %d axes", a->rank - 1);
        perm[a->rank] = a->rank;
        split_elements(a, a->item_size / piece_size);
        split_elements(out, a->item_size / piece_size);
    }
    kgen_transpose transpose = {
        sizeof transpose, of_size[piece_size], a->rank, a->shape, perm, a->strides,
        out->strides,     call_alignment(self)};
    return call_launch(self, look_up, &transpose);
}

PyObject *python_transpose(PyObject *module, PyObject *positional, PyObject *keywords) {
    (void)module;
    static const char *const names[OPERANDS] = {"out", "a"};
    static char *order[] = {"a", "perm", "out", "wait", NULL};
    call_arguments arguments = {.function = "transpose", .names = names};
    PyObject *perm = Py_None;
    if (!PyArg_ParseTupleAndKeywords(positional, keywords, "O|O$Op:transpose", order,
                                     &arguments.given[A], &perm, &arguments.given[OUT],
                                     &arguments.wait))
        return NULL;
    return call_run(&arguments, permute, perm, positional, keywords);
}
