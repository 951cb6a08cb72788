/* kgen.matmul: NumPy's rules for vectors and broadcasting, turned into strides. */
#include "client/python/native/call.h"

typedef struct {
    float alpha, beta;
} factors;

/* The result's axes with m and n always there; a vector operand's is left out of the array. */
typedef struct {
    int rank;
    int64_t shape[ARRAY_MAX_RANK];
    bool has_m, has_n;
} product_shape;

static void insert_unit_axis(array *view, int place) {
    for (int axis = view->rank++; axis > place; axis--) {
        view->shape[axis] = view->shape[axis - 1];
        view->strides[axis] = view->strides[axis - 1];
    }
    view->shape[place] = 1;
    view->strides[place] = 0;
}

static int64_t size_from_end(const array *view, int place) {
    return place < view->rank ? view->shape[view->rank - 1 - place] : 1;
}

static bool find_shape(array *a, array *b, product_shape *product) {
    if (a->rank == 0 || b->rank == 0)
        return FAIL(PyExc_ValueError, "a and b need at least one axis");
    product->has_m = a->rank > 1;
    product->has_n = b->rank > 1;
    if (!product->has_m)
        insert_unit_axis(a, 0);
    if (!product->has_n)
        insert_unit_axis(b, 1);
    if (size_from_end(a, 0) != size_from_end(b, 1))
        return FAIL(PyExc_ValueError, "a has %lld columns, but b has %lld rows",
                    (long long)size_from_end(a, 0), (long long)size_from_end(b, 1));

    int rank = product->rank = a->rank > b->rank ? a->rank : b->rank;
    product->shape[rank - 1] = size_from_end(b, 0);
    product->shape[rank - 2] = size_from_end(a, 1);
    for (int place = 2; place < rank; place++) {
        int64_t of_a = size_from_end(a, place), of_b = size_from_end(b, place);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return FAIL(PyExc_ValueError, "batch sizes %lld and %lld do not broadcast",
                        (long long)of_a, (long long)of_b);
        product->shape[rank - 1 - place] = of_a == 1 ? of_b : of_a;
    }
    return true;
}

/* Gives an array the product's rank, with a stride of 0 wherever it broadcasts. */
static void widen(array *view, int rank) {
    while (view->rank < rank)
        insert_unit_axis(view, 0);
    for (int axis = 0; axis < rank; axis++)
        if (view->shape[axis] == 1)
            view->strides[axis] = 0;
}

/* The same for one that is shaped like the result, or broadcasts to it. */
static bool widen_like_result(array *view, const char *name, const product_shape *product) {
    int rank = product->rank - !product->has_m - !product->has_n;
    bool broadcasts = view->rank <= rank;
    if (broadcasts) {
        widen(view, rank);
        if (!product->has_m)
            insert_unit_axis(view, product->rank - 2);
        if (!product->has_n)
            insert_unit_axis(view, product->rank - 1);
    }
    for (int axis = 0; broadcasts && axis < product->rank; axis++)
        broadcasts = view->shape[axis] == 1 || view->shape[axis] == product->shape[axis];
    return broadcasts || FAIL(PyExc_ValueError, "%s does not broadcast to the result", name);
}

static bool make_result(array *operands, const product_shape *product, kgen_dtype dtype) {
    int64_t shape[ARRAY_MAX_RANK];
    int rank = 0;
    for (int axis = 0; axis < product->rank; axis++)
        if (axis < product->rank - 2 ||
            (axis == product->rank - 2 ? product->has_m : product->has_n))
            shape[rank++] = product->shape[axis];
    return array_result(&operands[A], dtype, rank, shape, false, &operands[OUT]) &&
           widen_like_result(&operands[OUT], "out", product);
}

/* A bias that is not one value per column is added as c. */
static bool place_addends(array *operands, const product_shape *product, factors *scalars) {
    array *bias = &operands[BIAS], *c = &operands[C];
    const char *name = "c";
    if (scalars->beta == 0)
        Py_CLEAR(c->object);
    if (bias->object && !(product->has_n && bias->rank == 1 &&
                          bias->shape[0] == product->shape[product->rank - 1])) {
        if (c->object)
            return FAIL(PyExc_ValueError, "beside c, bias must have one value per column");
        *c = *bias;
        bias->object = NULL;
        scalars->beta = 1;
        name = "bias";
    }
    if (!c->object)
        scalars->beta = 0;
    return array_pack(bias) && (!c->object || widen_like_result(c, name, product));
}

static bool read_scale(array *scale, const char *name, int64_t length, kgen_scale *kind) {
    if (!scale->object)
        return true;
    int64_t count = scale->rank ? scale->shape[0] : 1;
    if (scale->rank > 1 || (count != 1 && count != length))
        return FAIL(PyExc_ValueError, "%s must be one value or a vector of %lld", name,
                    (long long)length);
    *kind = count == 1 ? KGEN_SCALE_TENSOR : KGEN_SCALE_VECTOR;
    return array_check_dtype(scale, name, KGEN_F32) && array_pack(scale);
}

static kgen_status look_up(kgen_client *client, const void *problem,
                           const kgen_get_options *options, kgen_kernel **kernel) {
    return kgen_get_gemm(client, problem, options, kernel);
}

static bool multiply(call *self, void *context) {
    factors *scalars = context;
    array *operands = self->operands;
    product_shape product;
    kgen_gemm gemm = {
        .size = sizeof gemm, .dtype = operands[A].dtype, .b_dtype = operands[B].dtype};
    if (!call_epilogue(self, &gemm.out_dtype, &gemm.activation) ||
        !find_shape(&operands[A], &operands[B], &product) ||
        !place_addends(operands, &product, scalars) ||
        !make_result(operands, &product, gemm.out_dtype))
        return false;
    widen(&operands[A], product.rank);
    widen(&operands[B], product.rank);

    gemm.batch_rank = product.rank - 2;
    gemm.batch = product.shape;
    gemm.m = product.shape[product.rank - 2];
    gemm.n = product.shape[product.rank - 1];
    gemm.k = size_from_end(&operands[A], 0);
    gemm.a_strides = operands[A].strides;
    gemm.b_strides = operands[B].strides;
    gemm.c_strides = operands[C].object ? operands[C].strides : NULL;
    gemm.out_strides = operands[OUT].strides;
    gemm.alpha = self->alpha = &scalars->alpha;
    gemm.beta = self->beta = &scalars->beta;
    gemm.bias = operands[BIAS].object != NULL;
    if (!read_scale(&operands[SCALE_A], "scale_a", gemm.m, &gemm.scale_a) ||
        !read_scale(&operands[SCALE_B], "scale_b", gemm.n, &gemm.scale_b))
        return false;
    gemm.align = call_alignment(self);
    return call_launch(self, look_up, &gemm);
}

PyObject *python_matmul(PyObject *module, PyObject *positional, PyObject *keywords) {
    (void)module;
    static const char *const names[OPERANDS] = {"out", "a", "b", "bias", "c", "scale_a", "scale_b"};
    static char *order[] = {"a",     "b",    "bias",    "activation", "c",
                            "alpha", "beta", "scale_a", "scale_b",    "out_dtype",
                            "out",   "wait", NULL};
    call_arguments arguments = {.function = "matmul", .names = names};
    PyObject **given = arguments.given;
    factors scalars = {1, 1};
    if (!PyArg_ParseTupleAndKeywords(
            positional, keywords, "OO|Oz$OffOOOOp:matmul", order, &given[A], &given[B],
            &given[BIAS], &arguments.activation_name, &given[C], &scalars.alpha, &scalars.beta,
            &given[SCALE_A], &given[SCALE_B], &arguments.out_dtype, &given[OUT], &arguments.wait))
        return NULL;
    return call_run(&arguments, multiply, &scalars, positional, keywords);
}
