#include "tests/tuner/naive.h"

#include "tuner/verify/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const naive *self;
    const kg_tensor *tensors;
    void *const *operands;
    double *sums; /* one per element of the result, in row-major order */
} run;

static bool advance(int rank, const int64_t shape[], int64_t at[]) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++at[axis] < shape[axis])
            return true;
        at[axis] = 0;
    }
    return false;
}

static char *element(const run *r, kg_operand operand, const int64_t at[]) {
    const kg_tensor *tensor = &r->tensors[operand];
    int64_t offset = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        offset += at[axis] * tensor->strides[axis];
    if (r->self->fault == OFFSETS_IN_32_BITS)
        offset = (uint32_t)offset;
    return (char *)r->operands[operand] + offset * kg_dtype_size(tensor->dtype);
}

static double as_type(kg_dtype dtype, double value) {
    uint32_t bits;
    kg_number_store(dtype, value, &bits);
    return kg_number_load(dtype, &bits);
}

static double load(const run *r, kg_operand operand, const int64_t at[]) {
    const char *address = element(r, operand, at);
    kg_dtype dtype = r->tensors[operand].dtype;
    typedef float any_float __attribute__((aligned(1)));
    double value = dtype == KG_F32 ? *(const any_float *)address : kg_number_load(dtype, address);
    return r->self->fault == SHORT_INPUTS ? as_type(KG_F16, value) : value;
}

static void add(const run *r, const int64_t *const at[3]) {
    int64_t place = 0;
    for (int axis = 0; axis < r->tensors[KG_OUT].rank; axis++)
        place = place * r->tensors[KG_OUT].shape[axis] + at[KG_OUT][axis];
    double sum = r->sums[place] + load(r, KG_A, at[KG_A]) * load(r, KG_B, at[KG_B]);
    if (r->self->fault == SHORT_SUMS)
        sum = as_type(KG_F16, sum);
    r->sums[place] = r->tensors[KG_A].dtype == KG_I8 ? sum : (float)sum;
}

static void sum_gemm(const run *r) {
    const kg_tensor *out = &r->tensors[KG_OUT];
    int last = out->rank - 1;
    int64_t depth = r->tensors[KG_A].shape[last] - (r->self->fault == LAST_TERM_DROPPED);
    int64_t at[KG_MAX_RANK] = {0}, a[KG_MAX_RANK], b[KG_MAX_RANK];
    do {
        memcpy(a, at, sizeof at);
        memcpy(b, at, sizeof at);
        for (int64_t k = 0; k < depth; k++) {
            a[last] = b[last - 1] = k;
            add(r, (const int64_t *const[]){at, a, b});
        }
    } while (advance(out->rank, out->shape, at));
}

/* Every direction visits the same triples: each output element with each tap of its filter. */
static void sum_conv(const run *r) {
    const kg_conv *conv = &r->self->problem.conv;
    kg_conv_operands roles = kg_conv_operands_of(conv->direction);
    const kg_tensor *input = &r->tensors[roles.input], *filter = &r->tensors[roles.filter],
                    *output = &r->tensors[roles.output];
    if (kg_tensor_elements(output) == 0 || kg_tensor_elements(filter) == 0)
        return;
    int64_t at[3][KG_MAX_RANK] = {{0}};
    int64_t *x = at[roles.input], *w = at[roles.filter], *y = at[roles.output];
    do {
        w[0] = y[1];
        x[0] = y[0];
        do {
            x[1] = y[1] / (filter->shape[0] / conv->groups) * filter->shape[1] + w[1];
            bool inside = true;
            for (int i = 0; i < conv->spatial; i++) {
                x[i + 2] =
                    y[i + 2] * conv->stride[i] + w[i + 2] * conv->dilation[i] - conv->pad_before[i];
                inside &= x[i + 2] >= 0 && x[i + 2] < input->shape[i + 2];
            }
            if (inside)
                add(r, (const int64_t *const[]){at[0], at[1], at[2]});
        } while (advance(filter->rank - 1, filter->shape + 1, w + 1));
    } while (advance(output->rank, output->shape, y));
}

static double epilogue(const run *r, const int64_t at[], double sum) {
    const kg_problem *problem = &r->self->problem;
    int last = r->tensors[KG_OUT].rank - 1;
    double x = problem->alpha * sum;
    if (r->tensors[KG_SCALE_A].present)
        x *= load(r, KG_SCALE_A, &at[last - 1]);
    if (r->tensors[KG_SCALE_B].present)
        x *= load(r, KG_SCALE_B, &at[last]);
    if (r->tensors[KG_C].present)
        x += problem->beta * load(r, KG_C, at);
    if (r->tensors[KG_BIAS].present)
        x += load(r, KG_BIAS, &at[problem->op == KG_GEMM ? last : 1]);
    double values[] = {x, x > 0 ? x : 0, x * (1 + erf(x / sqrt(2))) / 2,
                       x / (1 + exp(-1.5957691216057308 * (x + 0.044715 * x * x * x))),
                       x / (1 + exp(-x))};
    return values[r->self->fault == OTHER_GELU ? KG_GELU_TANH : problem->activation];
}

static void store_all(const run *r) {
    const kg_problem *problem = &r->self->problem;
    const kg_tensor *out = &r->tensors[KG_OUT];
    naive_fault fault = r->self->fault;
    int64_t at[KG_MAX_RANK] = {0}, from[KG_MAX_RANK] = {0}, place = 0;
    int64_t victim = kg_tensor_elements(out) * 5 / 8 + 3;
    do {
        char *to = element(r, KG_OUT, at);
        if (fault == ONE_ELEMENT_UNWRITTEN && place == victim)
            continue;
        if (fault == RESULT_CLEARED_FIRST)
            memset(to, 0, kg_dtype_size(out->dtype));
        if (problem->op == KG_TRANSPOSE) {
            for (int axis = 0; axis < out->rank; axis++)
                from[problem->perm[axis]] = at[axis];
            memcpy(to, element(r, KG_A, from), kg_dtype_size(out->dtype));
            continue;
        }
        double sum = r->sums[place];
        if (fault == ONE_ELEMENT_OFF && place == victim)
            sum += problem->activation > KG_RELU ? 8 : 1;
        if (fault == TWO_ELEMENTS_SWAPPED && (place | 1) == (victim | 1))
            sum = r->sums[place ^ 1];
        double value = epilogue(r, at, sum);
        if (fault == TRUNCATED_RESULT)
            value *= 1 - 0.99 * kg_number_epsilon(out->dtype);
        kg_number_store(out->dtype, value, to);
    } while (place++, advance(out->rank, out->shape, at));
}

/* Faults that are no part of the arithmetic. They take f32 tensors, whose rows may have gaps. */
static void misbehave(const naive *self, void *const operands[], unsigned char *workspace) {
    const kg_tensor *tensors = self->problem.tensors;
    float *out = operands[KG_OUT], *a = operands[KG_A];
    switch (self->fault) {
    case GAP_READ:
        out[0] += 0 * a[tensors[KG_A].shape[1]];
        break;
    case GAP_WRITTEN:
        out[tensors[KG_OUT].shape[1]] = 0;
        break;
    case WRITTEN_BEFORE:
        out[-1] = 0;
        break;
    case WRITTEN_AFTER:
        out[kg_tensor_span(&tensors[KG_OUT]) + 7] = 0;
        break;
    case WORKSPACE_OVERRUN:
        workspace[NAIVE_WORKSPACE] = 0;
        break;
    case WORKSPACE_TAKEN_AS_ZERO:
        out[0] += workspace[9];
        break;
    case INPUT_WRITTEN:
        a[1] = self->runs == 3 ? 5 : a[1];
        break;
    case VARYING_BITS:
        out[0] = self->runs == 3 ? nextafterf(out[0], 9) : out[0];
        break;
    default:
        memset(workspace, 0, NAIVE_WORKSPACE);
    }
}

kgen_status naive_run(void *const operands[KG_OPERANDS], void *workspace, void *context) {
    naive *self = context;
    self->runs++;
    self->address_bits |= (uintptr_t)operands[KG_A];
    int64_t elements = kg_tensor_elements(&self->problem.tensors[KG_OUT]);
    if (elements == 0)
        return KGEN_OK;
    run r = {self, self->problem.tensors, operands, calloc(elements, sizeof(double))};
    if (!r.sums)
        return kg_fail_memory();
    if (self->problem.op == KG_GEMM)
        sum_gemm(&r);
    else if (self->problem.op == KG_CONV)
        sum_conv(&r);
    store_all(&r);
    misbehave(self, operands, workspace);
    free(r.sums);
    return KGEN_OK;
}
