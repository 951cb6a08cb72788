/* Tensors are reached through kgen._tensors, so that one build suits every PyTorch version. */
#include "client/python/native/array.h"

#include <dlfcn.h>
#include <stdatomic.h>

static struct {
    PyObject *type, *describe, *empty, *route;
    void (*openmp_parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
} torch;

/* A second pool beside PyTorch's would spin against it, so kernels run on its OpenMP threads. */
static void find_openmp(PyObject *glue) {
    PyObject *path = PyObject_GetAttrString(glue, "LIBRARY");
    void *library = path ? dlopen(PyUnicode_AsUTF8(path), RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library)
        *(void **)&torch.openmp_parallel = dlsym(library, "GOMP_parallel");
    Py_XDECREF(path);
}

bool is_torch_tensor(PyObject *object) {
    if (!torch.type && PyDict_GetItemString(PyImport_GetModuleDict(), "torch")) {
        PyObject *glue = PyImport_ImportModule("kgen._tensors");
        if (!glue)
            return false;
        torch.describe = PyObject_GetAttrString(glue, "describe");
        torch.empty = PyObject_GetAttrString(glue, "empty");
        torch.route = PyObject_GetAttrString(glue, "route");
        find_openmp(glue);
        torch.type = PyObject_GetAttrString(glue, "Tensor");
        Py_DECREF(glue);
    }
    return torch.type && PyObject_TypeCheck(object, (PyTypeObject *)torch.type);
}

static bool read_description(PyObject *description, array *view) {
    PyObject *tensor, *data, *shape, *strides;
    const char *dtype, *device;
    int is_copy, needs_gradient;
    if (!PyArg_ParseTuple(description, "OpOsiOOsp", &tensor, &is_copy, &data, &dtype,
                          &view->item_size, &shape, &strides, &device, &needs_gradient))
        return false;
    view->rank = (int)PyTuple_Size(shape);
    if (view->rank > ARRAY_MAX_RANK)
        return FAIL(PyExc_ValueError, "kgen takes at most %d axes", ARRAY_MAX_RANK);
    view->object = Py_NewRef(tensor);
    view->data = PyLong_AsVoidPtr(data);
    view->dtype = dtype_named(dtype);
    view->is_copy = is_copy;
    view->needs_gradient = needs_gradient;
    *stpncpy(view->device, device, sizeof view->device - 1) = '\0';
    return read_integers(shape, "shape", view->rank, view->shape) &&
           read_integers(strides, "strides", view->rank, view->strides);
}

static bool view_tensor(PyObject *object, array *view) {
    PyObject *description = PyObject_CallOneArg(torch.describe, object);
    bool viewed = description && read_description(description, view);
    Py_XDECREF(description);
    return viewed;
}

static PyObject *empty_tensor(const array *like, kgen_dtype dtype, int rank, const int64_t shape[],
                              bool channels_last) {
    return PyObject_CallFunction(torch.empty, "ONzi", like->object, integers_as_tuple(shape, rank),
                                 dtype == like->dtype ? NULL : dtype_name(dtype), channels_last);
}

static PyObject *packed_copy(const array *original) {
    return PyObject_CallMethod(original->object, "contiguous", NULL);
}

typedef struct {
    void (*task)(void *closure, size_t part);
    void *closure;
    size_t parts;
    atomic_size_t next;
} shared_parts;

static void take_parts(void *data) {
    shared_parts *shared = data;
    for (size_t part; (part = atomic_fetch_add(&shared->next, 1)) < shared->parts;)
        shared->task(shared->closure, part);
}

static void run_on_openmp(void *context, void (*task)(void *, size_t), void *closure,
                          size_t parts) {
    (void)context;
    torch.openmp_parallel(take_parts, &(shared_parts){task, closure, parts, 0}, 0, 0);
}

static bool route_tensor(const array *result, array_route *route) {
    PyObject *stream, *answer = PyObject_CallOneArg(torch.route, result->object);
    bool routed = answer && PyArg_ParseTuple(answer, "iO", &route->threads, &stream);
    if (routed) {
        route->stream = PyLong_AsVoidPtr(stream);
        route->parallel_for = torch.openmp_parallel ? run_on_openmp : NULL;
    }
    Py_XDECREF(answer);
    return routed;
}

const array_library torch_tensors = {view_tensor, empty_tensor, packed_copy, route_tensor};
