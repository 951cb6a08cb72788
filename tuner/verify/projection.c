#include "tuner/verify/projection.h"

#include "core/util.h"
#include "tuner/verify/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The lanes of a product, and the two that a check puts in place of a and b. */
enum { SUMS, PATTERN, FACTORS, ROW = KG_A, COLUMN = KG_B };

/* Sums up to this are recovered, which keeps any error below the modulus. */
enum { LARGEST_SUM = 1 << 14 };

/* A tensor whose columns are summed away. */
typedef struct {
    kg_tensor full;               /* a convolution's has a last axis for the groups */
    int column;                   /* which axis */
    int64_t strides[KG_MAX_RANK]; /* of `sums`; 0 along the columns */
    int64_t count;
    uint16_t *sums;
} projected;

struct kg_projection {
    const kg_inputs *inputs;
    double unit; /* a product, times alpha */
    uint16_t *weights;
    projected out;
    uint16_t *found;
};

static bool is_held(kg_dtype dtype, double value) {
    uint32_t element;
    kg_number_store(dtype, value, &element);
    return kg_number_load(dtype, &element) == value;
}

/* The signed power of two that brings `factor` to between `unit` and twice that. */
static double gain(double factor, double unit) {
    return factor == 0 ? INFINITY : copysign(ldexp(unit, -ilogb(factor)), factor);
}

bool kg_projection_draws(const kg_problem *problem, kg_draw draws[KG_OPERANDS]) {
    /* Every activation leaves 0 alone, and all but leaves alone what is 8 or more. */
    kg_draw_kind kind = problem->activation == KG_NO_ACTIVATION ? KG_DRAW_SIGNS : KG_DRAW_ONES;
    double unit = problem->activation > KG_RELU ? 8 : 1;
    /* Sparse enough that nearly all sums are within the limit: by their mean or by 6 sigma. */
    const kg_tensor *tensors = problem->tensors;
    double limit = 0.25 / fmax(kg_number_epsilon(tensors[KG_OUT].dtype), 0.25 / LARGEST_SUM);
    double terms = kind == KG_DRAW_ONES ? limit / 3 : limit * limit / 36;
    double density = fmin(sqrt(terms / (double)kg_max(kg_reference_depth(problem), 1)), 2.0 / 3);

    draws[KG_A] = (kg_draw){kind, gain(problem->alpha, unit), density};
    draws[KG_B] = (kg_draw){kind, 1, density};
    draws[KG_C] = (kg_draw){kind, gain(problem->beta, unit), 2.0 / 3};
    draws[KG_BIAS] = (kg_draw){kind, unit, 2.0 / 3};
    draws[KG_SCALE_A] = draws[KG_SCALE_B] = (kg_draw){KG_DRAW_SCALES, 1, 1};
    return is_held(tensors[KG_A].dtype, draws[KG_A].size) &&
           (!tensors[KG_C].present || is_held(tensors[KG_C].dtype, draws[KG_C].size));
}

/* An operand, with a convolution's groups split off its channels as a last axis. */
static kg_tensor with_groups(const kg_problem *problem, kg_operand operand) {
    kg_tensor tensor = problem->tensors[operand];
    if (problem->op == KG_CONV) {
        int axis = operand == kg_conv_operands_of(problem->conv.direction).filter ? 0 : 1;
        tensor.shape[axis] /= problem->conv.groups;
        tensor.shape[tensor.rank] = problem->conv.groups;
        tensor.strides[tensor.rank++] = tensor.shape[axis] * tensor.strides[axis];
    }
    return tensor;
}

static int column_axis(const kg_problem *problem, kg_operand operand) {
    if (problem->op == KG_GEMM)
        return problem->tensors[operand].rank - 1;
    bool is_filter = operand == kg_conv_operands_of(problem->conv.direction).filter;
    return is_filter && problem->conv.direction != KG_BACKWARD_DATA ? 0 : 1;
}

/* The sums keep the tensor's order in memory, so that runs have a step of 1 in both. */
static kgen_status make_projected(const kg_problem *problem, kg_operand operand, projected *made) {
    *made = (projected){with_groups(problem, operand), column_axis(problem, operand), {0}, 1, NULL};
    const kg_tensor *full = &made->full;
    for (int axis = 0; axis < full->rank; axis++) {
        if (axis == made->column)
            continue;
        made->count *= full->shape[axis];
        made->strides[axis] = 1;
        for (int inner = 0; inner < full->rank; inner++) {
            int64_t order = full->strides[inner] - full->strides[axis];
            if (inner != made->column && (order < 0 || (order == 0 && inner > axis)))
                made->strides[axis] *= full->shape[inner];
        }
    }
    made->sums = calloc(made->count + 1, sizeof(uint16_t));
    return made->sums ? KGEN_OK : kg_fail_memory();
}

static void accumulate_run(uint16_t *restrict sums, int64_t sums_step, const uint16_t *restrict x,
                           const uint16_t *restrict y, int64_t y_step, int count) {
    if (sums_step == 0) {
        uint16_t sum = *sums;
        for (int i = 0; i < count; i++)
            sum += (unsigned)x[i] * y[i * y_step];
        *sums = sum;
    } else if (y_step == 0) {
        for (int i = 0; i < count; i++)
            sums[i * sums_step] += (unsigned)x[i] * y[0];
    } else {
        for (int i = 0; i < count; i++)
            sums[i * sums_step] += (unsigned)x[i] * y[i * y_step];
    }
}

static void accumulate(kg_nest nest, uint16_t *sums, const kg_pattern *pattern,
                       const uint16_t *factors) {
    uint16_t scratch[KG_RUN];
    for (kg_run run = kg_nest_first(&nest, PATTERN); run.count; kg_nest_next(&nest, &run))
        accumulate_run(sums + run.offsets[SUMS], run.steps[SUMS],
                       kg_pattern_run(pattern, pattern->signs, 2, &run, PATTERN, scratch),
                       factors + run.offsets[FACTORS], run.steps[FACTORS], run.count);
}

static void add_loop(kg_nest *nest, int64_t extent, int64_t sums, int64_t pattern,
                     int64_t factors) {
    *kg_nest_add(nest, 0) = (kg_loop){extent, {sums, pattern, factors}};
}

static kg_nest gemm_nest(const kg_tensor *a, const projected *b, const projected *out) {
    kg_nest nest = {0};
    int row = a->rank - 2, depth = a->rank - 1;
    for (int axis = 0; axis <= row; axis++)
        add_loop(&nest, a->shape[axis], out->strides[axis], a->strides[axis],
                 axis < row ? b->strides[axis] : 0);
    add_loop(&nest, a->shape[depth], 0, a->strides[depth], b->strides[row]);
    return nest;
}

/* A convolution's tensors, by the lane that each is in. */
typedef struct {
    const kg_conv *conv;
    int input, filter, output;
    const int64_t *shapes[3], *strides[3];
    uint16_t *sums;
    const kg_pattern *pattern;
    const uint16_t *factors;
} conv_product;

/* For each tap, the places whose pixel is inside the input make a box. */
static void accumulate_taps(const conv_product *p, const kg_nest *outer, int axis) {
    if (axis >= 2 + kg_min(p->conv->spatial, KG_MAX_SPATIAL)) {
        accumulate(*outer, p->sums, p->pattern, p->factors);
        return;
    }
    int64_t stride = p->conv->stride[axis - 2];
    for (int64_t tap = 0; tap < p->shapes[p->filter][axis]; tap++) {
        int64_t shift = tap * p->conv->dilation[axis - 2] - p->conv->pad_before[axis - 2];
        int64_t first = kg_ceil_div(kg_max(-shift, 0), stride);
        int64_t end = kg_min(kg_ceil_div(kg_max(p->shapes[p->input][axis] - shift, 0), stride),
                             p->shapes[p->output][axis]);
        if (first >= end)
            continue;
        kg_nest nest = *outer;
        kg_loop *places = kg_nest_add(&nest, end - first);
        places->steps[p->input] = end - first > 1 ? stride * p->strides[p->input][axis] : 0;
        places->steps[p->output] = p->strides[p->output][axis];
        nest.bases[p->input] += (first * stride + shift) * p->strides[p->input][axis];
        nest.bases[p->output] += first * p->strides[p->output][axis];
        nest.bases[p->filter] += tap * p->strides[p->filter][axis];
        accumulate_taps(p, &nest, axis + 1);
    }
}

/* Adds the loop over an axis that two of the tensors share, unless it is the columns. */
static void join(const conv_product *p, kg_nest *nest, int first, int first_axis, int second,
                 int second_axis) {
    if (first != PATTERN && second != PATTERN)
        return;
    kg_loop *loop = kg_nest_add(nest, p->shapes[first][first_axis]);
    loop->steps[first] = p->strides[first][first_axis];
    loop->steps[second] = p->strides[second][second_axis];
}

static void accumulate_conv(const kg_inputs *inputs, const kg_tensor *a, const projected *b,
                            projected *out) {
    _Static_assert(SUMS == (int)KG_OUT && PATTERN == (int)KG_A && FACTORS == (int)KG_B,
                   "an operand's lane is its number");
    kg_conv_operands roles = kg_conv_operands_of(inputs->problem.conv.direction);
    conv_product p = {.conv = &inputs->problem.conv,
                      .input = roles.input,
                      .filter = roles.filter,
                      .output = roles.output,
                      .shapes = {out->full.shape, a->shape, b->full.shape},
                      .strides = {out->strides, a->strides, b->strides},
                      .sums = out->sums,
                      .pattern = &inputs->patterns[KG_A],
                      .factors = b->sums};
    kg_nest nest = {0};
    int group = a->rank - 1;
    add_loop(&nest, a->shape[group], out->strides[group], a->strides[group], b->strides[group]);
    join(&p, &nest, p.input, 0, p.output, 0);
    join(&p, &nest, p.input, 1, p.filter, 1);
    join(&p, &nest, p.filter, 0, p.output, 1);
    accumulate_taps(&p, &nest, 2);
}

static kgen_status project_inputs(kg_projection *projection) {
    const kg_inputs *inputs = projection->inputs;
    projected b;
    KG_TRY(make_projected(&inputs->problem, KG_B, &b));
    kg_nest nest = {0};
    for (int axis = 0; axis < b.full.rank; axis++)
        add_loop(&nest, b.full.shape[axis], b.strides[axis], b.full.strides[axis],
                 axis == b.column);
    accumulate(nest, b.sums, &inputs->patterns[KG_B], projection->weights);

    kg_tensor a = with_groups(&inputs->problem, KG_A);
    if (inputs->problem.op == KG_GEMM)
        accumulate(gemm_nest(&a, &b, &projection->out), projection->out.sums,
                   &inputs->patterns[KG_A], b.sums);
    else
        accumulate_conv(inputs, &a, &b, &projection->out);
    free(b.sums);
    return KGEN_OK;
}

static kgen_status prepare(kg_projection *projection) {
    const kg_problem *problem = &projection->inputs->problem;
    kg_draw draws[KG_OPERANDS];
    kg_projection_draws(problem, draws);
    projection->unit = problem->alpha * draws[KG_A].size;
    KG_TRY(make_projected(problem, KG_OUT, &projection->out));
    int64_t columns = projection->out.full.shape[projection->out.column];
    projection->weights = calloc(columns + 1, sizeof(uint16_t));
    projection->found = calloc(projection->out.count + 1, sizeof(uint16_t));
    if (!projection->weights || !projection->found)
        return kg_fail_memory();
    uint64_t state = 0;
    for (int64_t column = 0; column < columns; column++)
        projection->weights[column] = (uint16_t)kg_random(&state) | 1;
    return project_inputs(projection);
}

kgen_status kg_projection_create(const kg_inputs *inputs, kg_projection **projection) {
    kg_projection *made = calloc(1, sizeof *made);
    if (!made)
        return kg_fail_memory();
    made->inputs = inputs;
    kgen_status status = prepare(made);
    if (status == KGEN_OK)
        *projection = made;
    else
        kg_projection_free(made);
    return status;
}

void kg_projection_free(kg_projection *projection) {
    if (!projection)
        return;
    free(projection->weights);
    free(projection->out.sums);
    free(projection->found);
    free(projection);
}

/* Walks the result with its row, its column and the operands of its epilogue. */
static kg_nest result_nest(const kg_projection *projection) {
    const kg_problem *problem = &projection->inputs->problem;
    const projected *out = &projection->out;
    kg_nest nest = kg_nest_of(&out->full);
    for (int axis = 0; axis < nest.count; axis++) {
        nest.loops[axis].steps[ROW] = out->strides[axis];
        nest.loops[axis].steps[KG_C] = problem->tensors[KG_C].strides[axis];
    }
    int bias_axis = kg_reference_bias_axis(problem), last = nest.count - 1;
    nest.loops[out->column].steps[COLUMN] = 1;
    nest.loops[bias_axis].steps[KG_BIAS] = 1;
    if (problem->op == KG_CONV) {
        nest.loops[last].steps[KG_BIAS] = out->full.shape[bias_axis];
    } else {
        nest.loops[last - 1].steps[KG_SCALE_A] = problem->tensors[KG_SCALE_A].rank;
        nest.loops[last].steps[KG_SCALE_B] = problem->tensors[KG_SCALE_B].rank;
    }
    return nest;
}

/* Each element of a run is its sum times `steps`, plus `shifts`. */
static void load_epilogue(const kg_projection *projection, const kg_run *run, float steps[],
                          float shifts[]) {
    const kg_inputs *inputs = projection->inputs;
    float scratch[KG_RUN];
    const int count = run->count;
    for (int i = 0; i < count; i++) {
        steps[i] = (float)projection->unit;
        shifts[i] = 0;
    }
    for (int operand = KG_BIAS; operand < KG_OPERANDS; operand++) {
        if (!inputs->problem.tensors[operand].present)
            continue;
        const kg_pattern *pattern = &inputs->patterns[operand];
        const float *values = kg_pattern_run(pattern, pattern->values, 4, run, operand, scratch);
        float weight = operand == KG_C ? inputs->problem.beta : 1;
        for (int i = 0; i < count; i++)
            if (operand >= KG_SCALE_A)
                steps[i] *= values[i];
            else
                shifts[i] += weight * values[i];
    }
}

/* Undoes the epilogue. An element is doubtful unless rounding explains all that is left over,
 * and is too fine to hide a neighbouring sum. Returns whether any is. */
static bool recover_sums(const kg_projection *projection, const kg_buffer *out, const kg_run *run,
                         uint16_t sums[], int doubtful[]) {
    float found[KG_RUN], steps[KG_RUN], shifts[KG_RUN];
    kg_number_load_run(out->tensor.dtype, kg_buffer_element(out, run->offsets[KG_OUT]),
                       run->steps[KG_OUT], run->count, found);
    load_epilogue(projection, run, steps, shifts);
    float epsilon = (float)kg_number_epsilon(out->tensor.dtype) + 0x1p-20F;
    float largest = (float)kg_number_largest(out->tensor.dtype);
    float activation = projection->inputs->problem.activation > KG_RELU ? 0.004F : 0;
    int any = 0;
    for (int i = 0; i < run->count; i++) {
        /* Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits. */
        float shifted = (found[i] - shifts[i]) / steps[i] + 0x1.8p23F, sum = shifted - 0x1.8p23F;
        float slack = epsilon * (fabsf(found[i]) + fabsf(shifts[i])) + activation;
        int sure = (fabsf(found[i] - shifts[i] - sum * steps[i]) <= slack) &
                   (slack <= 0.4F * steps[i]) & (fabsf(sum) <= LARGEST_SUM) &
                   (fabsf(found[i]) < largest);
        uint32_t bits;
        memcpy(&bits, &shifted, sizeof bits);
        sums[i] = (uint16_t)bits;
        doubtful[i] = !sure;
        any |= !sure;
    }
    return any;
}

/* Compares one element with the reference, and gives its true sum. */
static kgen_status settle(const kg_projection *projection, const kg_buffer *out, int64_t offset,
                          uint16_t *sum) {
    const kg_inputs *inputs = projection->inputs;
    int64_t coordinates[KG_MAX_RANK];
    kg_reference_locate(&out->tensor, offset, coordinates);
    kg_expected expected = kg_reference_element(inputs, coordinates);
    *sum = (uint16_t)llrint(expected.sum * inputs->problem.alpha / projection->unit);
    return kg_reference_compare(&out->tensor, &expected, kg_buffer_element(out, offset));
}

/* Finds what is wrong in a row whose projection is off. */
static kgen_status blame(const kg_projection *projection, const kg_buffer *out, int64_t row) {
    const projected *rows = &projection->out;
    int64_t first = 0;
    for (int axis = 0; axis < rows->full.rank; axis++)
        if (axis != rows->column)
            first += row / rows->strides[axis] % rows->full.shape[axis] * rows->full.strides[axis];
    uint16_t sum;
    for (int64_t column = 0; column < rows->full.shape[rows->column]; column++)
        KG_TRY(settle(projection, out, first + column * rows->full.strides[rows->column], &sum));
    return kg_fail(KGEN_WRONG_RESULT, "a sum is off in the row at offset %lld of the result",
                   (long long)first);
}

kgen_status kg_projection_check(kg_projection *projection, const kg_buffer *out) {
    memset(projection->found, 0, projection->out.count * sizeof(uint16_t));
    uint16_t sums[KG_RUN];
    int doubtful[KG_RUN];
    kg_nest nest = result_nest(projection);
    for (kg_run run = kg_nest_first(&nest, KG_OUT); run.count; kg_nest_next(&nest, &run)) {
        bool any = recover_sums(projection, out, &run, sums, doubtful);
        for (int i = 0; any && i < run.count; i++)
            if (doubtful[i])
                KG_TRY(
                    settle(projection, out, run.offsets[KG_OUT] + i * run.steps[KG_OUT], &sums[i]));
        accumulate_run(projection->found + run.offsets[ROW], run.steps[ROW], sums,
                       projection->weights + run.offsets[COLUMN], run.steps[COLUMN], run.count);
    }
    for (int64_t row = 0; row < projection->out.count; row++)
        if (projection->found[row] != projection->out.sums[row])
            return blame(projection, out, row);
    return KGEN_OK;
}
