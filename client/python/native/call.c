#include "client/python/native/call.h"

#include <pthread.h>

enum { WORKSPACE_ALIGN = 256, DEFAULT_ALIGN = 16 };

/* A wait for tuning stops this often, so that Ctrl-C is heard. */
#define WAIT_SLICE_SECONDS 0.5

PyObject *call_error;

/* Never closed: captured graphs may hold its code until the process ends. */
static kgen_client *client;

/* A thread's CPU workspace stays allocated, and so warm in cache. */
static pthread_key_t workspace_key;
static _Thread_local size_t workspace_capacity;

bool call_init(void) {
    call_error = PyErr_NewExceptionWithDoc(
        "kgen.Error", "The daemon, the compiler or the device failed.", PyExc_RuntimeError, NULL);
    if (pthread_key_create(&workspace_key, free) != 0)
        return FAIL(PyExc_OSError, "no thread-local storage is left");
    return call_error != NULL;
}

static bool check_status(kgen_status status) {
    switch (status) {
    case KGEN_OK:
        return true;
    case KGEN_INVALID:
    case KGEN_LIMIT:
        return FAIL(PyExc_ValueError, "%s", kgen_last_error());
    case KGEN_NO_MEMORY:
        return FAIL(PyExc_MemoryError, "%s", kgen_last_error());
    default:
        return FAIL(call_error, "%s", kgen_last_error());
    }
}

static bool view_operands(call *self) {
    const call_arguments *arguments = self->arguments;
    for (int i = 0; i < OPERANDS; i++)
        if (!array_view(arguments->given[i], arguments->names[i], &self->operands[i]))
            return false;
    const array *first = &self->operands[A];
    for (int i = A; i <= B; i++)
        if (arguments->given[i] && !self->operands[i].object)
            return FAIL(PyExc_TypeError, "%s cannot be None", arguments->names[i]);
    for (int i = 0; i < OPERANDS; i++) {
        const array *operand = &self->operands[i];
        if (operand->object && operand->library != first->library)
            return FAIL(PyExc_TypeError, "%s and %s mix NumPy with PyTorch", arguments->names[A],
                        arguments->names[i]);
        if (operand->object && strcmp(operand->device, first->device) != 0)
            return FAIL(PyExc_ValueError, "%s is on %s, but %s is on %s", arguments->names[A],
                        first->device, arguments->names[i], operand->device);
    }
    return true;
}

static bool needs_gradient(const call *self) {
    for (int i = 0; i < OPERANDS; i++)
        if (self->operands[i].object && self->operands[i].needs_gradient)
            return true;
    return false;
}

static PyObject *run_with_autograd(const char *name, PyObject *positional, PyObject *keywords) {
    PyObject *module = PyImport_ImportModule("kgen._autograd");
    PyObject *result = module ? PyObject_CallMethod(module, "run", "sOO", name, positional,
                                                    keywords ? keywords : Py_None)
                              : NULL;
    Py_XDECREF(module);
    return result;
}

PyObject *call_run(const call_arguments *arguments, bool (*operation)(call *, void *),
                   void *context, PyObject *positional, PyObject *keywords) {
    call self = {.arguments = arguments};
    PyObject *result = NULL;
    if (view_operands(&self)) {
        if (needs_gradient(&self))
            result = run_with_autograd(arguments->function, positional, keywords);
        else if (operation(&self, context))
            result = Py_NewRef(self.operands[OUT].object);
    }
    for (int i = 0; i < OPERANDS; i++)
        Py_XDECREF(self.operands[i].object);
    return result;
}

static bool read_activation(const char *name, kgen_activation *activation) {
    static const char *const names[] = {"none", "relu", "gelu", "gelu_tanh", "silu"};
    for (*activation = KGEN_NO_ACTIVATION; *activation <= KGEN_SILU; ++*activation)
        if (!name || strcmp(name, names[*activation]) == 0)
            return true;
    return FAIL(PyExc_ValueError, "activation must be relu, gelu, gelu_tanh or silu, not '%s'",
                name);
}

/* Takes a name, or a type of either library, each of which ends its own spelling with the name. */
static bool read_dtype(PyObject *object, kgen_dtype *dtype) {
    PyObject *text =
        PyType_Check(object) ? PyObject_GetAttrString(object, "__name__") : PyObject_Str(object);
    const char *name = text ? PyUnicode_AsUTF8(text) : NULL;
    const char *dot = name ? strrchr(name, '.') : NULL;
    *dtype = name ? dtype_named(dot ? dot + 1 : name) : KGEN_DEFAULT_DTYPE;
    Py_XDECREF(text);
    return *dtype || (name && FAIL(PyExc_TypeError, "out_dtype cannot be %R", object));
}

static bool is_fp8(kgen_dtype dtype) {
    return dtype >= KGEN_F8E4M3 && dtype <= KGEN_F8E5M2FNUZ;
}

bool call_epilogue(const call *self, kgen_dtype *out_dtype, kgen_activation *activation) {
    const call_arguments *arguments = self->arguments;
    const array *operands = self->operands;
    kgen_dtype dtype = operands[A].dtype;
    if (dtype == KGEN_DEFAULT_DTYPE || dtype == KGEN_I32)
        return FAIL(PyExc_TypeError, "%s must be float32, float16, bfloat16, int8 or an fp8 kind",
                    arguments->names[A]);
    if (!(is_fp8(dtype) && is_fp8(operands[B].dtype)) &&
        !array_check_dtype(&operands[B], arguments->names[B], dtype))
        return false;

    *out_dtype = dtype == KGEN_I8 ? KGEN_I32 : is_fp8(dtype) ? KGEN_F32 : dtype;
    if (arguments->out_dtype && arguments->out_dtype != Py_None) {
        if (!read_dtype(arguments->out_dtype, out_dtype))
            return false;
    } else if (operands[OUT].object && operands[OUT].dtype != KGEN_DEFAULT_DTYPE) {
        *out_dtype = operands[OUT].dtype;
    }
    return array_check_dtype(&operands[OUT], "out", *out_dtype) &&
           array_check_dtype(&operands[BIAS], "bias", *out_dtype) &&
           array_check_dtype(&operands[C], "c", *out_dtype) &&
           read_activation(arguments->activation_name, activation);
}

int call_alignment(const call *self) {
    uintptr_t bits = DEFAULT_ALIGN;
    for (int i = 0; i < OPERANDS; i++)
        if (self->operands[i].object)
            bits |= (uintptr_t)self->operands[i].data;
    return (int)(bits & -bits);
}

static bool find_kernel(const call *self, int threads, call_lookup lookup, const void *problem,
                        kgen_kernel **kernel) {
    kgen_get_options options = {sizeof options, self->operands[A].device, .threads = threads};
    if (self->arguments->wait) {
        options.flags = KGEN_WAIT_TUNED;
        options.timeout_seconds = WAIT_SLICE_SECONDS;
    }
    if (!client && !check_status(kgen_open(NULL, &client)))
        return false;
    for (;;) {
        PyThreadState *thread = PyEval_SaveThread();
        kgen_status status = lookup(client, problem, &options, kernel);
        PyEval_RestoreThread(thread);
        if (status != KGEN_TIMEOUT || !self->arguments->wait)
            return check_status(status);
        if (PyErr_CheckSignals() != 0)
            return false;
    }
}

static bool thread_workspace(size_t bytes, void **workspace) {
    *workspace = pthread_getspecific(workspace_key);
    if (bytes <= workspace_capacity)
        return true;
    free(*workspace);
    *workspace = aligned_alloc(WORKSPACE_ALIGN, bytes);
    workspace_capacity = *workspace ? bytes : 0;
    pthread_setspecific(workspace_key, *workspace);
    return *workspace || FAIL(PyExc_MemoryError, "no room for %zu bytes of workspace", bytes);
}

/* A GPU's comes from the array library, whose allocator keeps it until the stream is past it. */
static bool find_workspace(const array *result, size_t bytes, array *workspace) {
    if (bytes == 0)
        return true;
    if (strcmp(result->device, "cpu") == 0)
        return thread_workspace(bytes, &workspace->data);
    return array_result(result, KGEN_I8, 1, (int64_t[]){(int64_t)bytes}, false, workspace);
}

static bool launch_kernel(const call *self, const kgen_kernel *kernel, const array_route *route,
                          void *workspace) {
    void *pointers[OPERANDS];
    size_t count = 0;
    for (int i = 0; i < OPERANDS; i++)
        if (self->operands[i].object)
            pointers[count++] = self->operands[i].data;
    kgen_launch_options options = {sizeof options, self->alpha, self->beta, route->parallel_for,
                                   NULL};
    PyThreadState *thread = PyEval_SaveThread();
    kgen_status status =
        kgen_launch_ex(kernel, pointers, count, workspace, route->stream, &options);
    PyEval_RestoreThread(thread);
    return check_status(status);
}

bool call_launch(call *self, call_lookup lookup, const void *problem) {
    const array *result = &self->operands[OUT];
    array_route route;
    kgen_kernel *kernel;
    if (!result->library->route(result, &route) ||
        !find_kernel(self, route.threads, lookup, problem, &kernel))
        return false;
    array workspace = {0};
    bool launched = find_workspace(result, kgen_workspace_size(kernel), &workspace) &&
                    launch_kernel(self, kernel, &route, workspace.data);
    Py_XDECREF(workspace.object);
    kgen_release(kernel);
    return launched;
}
