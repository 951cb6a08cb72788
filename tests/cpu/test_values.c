/* Conversions and activations on every 16-bit and 8-bit value, infinities and NaNs included. Each
 * goes through a GEMM that multiplies a row by one. Also such values in a convolution. */
#include "core/util.h"
#include "device/compile.h"
#include "kernels/cpu/winograd.h"
#include "tests/cpu/emulate.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1 << 16 };

static const char *const levels[] = {"portable", "avx2"};
static kg_device *device;
static _Alignas(64) uint16_t halves[COUNT];
static _Alignas(64) float inputs[COUNT], results[COUNT];

static void run_tiling(const kg_task *task, const kg_tiling *tiling, const kg_route *route,
                       void *const operands[KG_OPERANDS]) {
    kg_kernel kernel;
    kg_bytes code;
    kg_module *module;
    kg_executable *executable;
    assert_ok(kg_generate(task, tiling, &kernel));
    assert_ok(kg_compile(&task->target, kernel.source, kernel.options, &code, NULL));
    assert_ok(kg_module_load(device, code.data, code.size, &module));
    assert_ok(kg_executable_create(device, module, &kernel.plan, &executable));
    void *workspace = aligned_alloc(KG_WORKSPACE_ALIGN, kernel.plan.workspace_bytes);
    kg_arguments arguments = {.workspace = workspace, .alpha = 1};
    memcpy(arguments.operands, operands, sizeof arguments.operands);
    assert_ok(kg_executable_run(executable, &arguments, route));
    free(workspace);
    kg_executable_free(executable);
    kg_module_unload(module);
    free(code.data);
    kg_kernel_free(&kernel);
}

/* Runs the model's first choice, or else that among one solver's tilings. */
static void run(const char *arch, kg_problem problem, const kg_solver *solver,
                void *const operands[KG_OPERANDS]) {
    static kg_task task;
    kg_target target = emulate_level(device, arch, 1, "cc");
    kg_space space;
    kg_task_init(&task, &problem, &target, false);
    assert_ok(kg_space_build(&task, &space));
    size_t choice = 0;
    while (solver && space.candidates[choice].tiling.solver != solver)
        assert_true(++choice < space.count);
    run_tiling(&task, &space.candidates[choice].tiling, &(kg_route){0}, operands);
    kg_space_free(&space);
}

static void multiply_row(const char *arch, const char *keys, const void *one, void *row,
                         void *out) {
    run(arch, problem_of("{'op':'gemm','m':1,'n':%d,'k':1,'align':1,%s}", COUNT, keys), NULL,
        (void *[KG_OPERANDS]){out, (void *)one, row});
}

typedef struct {
    const char *keys;
    int width, fraction, bias;
    int infinity, first_nan; /* magnitudes; where both are past the last, -0 is the NaN */
} format;

static const format formats[] = {
    {"'dtype':'f16','out_dtype':'f32'", 16, 10, 15, 0x7c00, 0x7c01},
    {"'dtype':'bf16','out_dtype':'f32'", 16, 7, 127, 0x7f80, 0x7f81},
    {"'dtype':'f8e4m3'", 8, 3, 7, 0x80, 0x7f},
    {"'dtype':'f8e5m2'", 8, 2, 15, 0x7c, 0x7d},
    {"'dtype':'f8e4m3fnuz'", 8, 3, 8, 0x80, 0x80},
    {"'dtype':'f8e5m2fnuz'", 8, 2, 16, 0x80, 0x80},
};

static double value_of(const format *type, int bits) {
    int sign = 1 << (type->width - 1), magnitude = bits & (sign - 1);
    int exponent = magnitude >> type->fraction, fraction = magnitude % (1 << type->fraction);
    if (magnitude >= type->first_nan || (type->first_nan == sign && bits == sign))
        return NAN;
    double size = magnitude == type->infinity
                      ? INFINITY
                      : ldexp(fraction + (exponent ? 1 << type->fraction : 0),
                              (exponent ? exponent : 1) - type->bias - type->fraction);
    return bits & sign ? -size : size;
}

static void assert_near(double found, double wanted, double tolerance, int place) {
    if (isnan(wanted) ? !isnan(found) : found != wanted && !(fabs(found - wanted) <= tolerance))
        fail_because("element %d is %.9g, not %.9g", place, found, wanted);
}

static void every_short_float_is_read_exactly(void **state) {
    (void)state;
    for (int i = 0; i < KG_COUNT(formats) + 1; i++) {
        /* Only f16 has an instruction of its own. */
        const format *type = &formats[i % KG_COUNT(formats)];
        uint16_t one = (uint16_t)(type->bias << type->fraction);
        for (int bits = 0; bits < COUNT; bits++)
            if (type->width == 8)
                ((uint8_t *)halves)[bits] = (uint8_t)bits;
            else
                halves[bits] = (uint16_t)bits;
        multiply_row(levels[i > 0], type->keys, &one, halves, results);
        for (int bits = 0; bits < 1 << type->width; bits++)
            assert_near(results[bits], value_of(type, bits), 0, bits);
    }
}

/* Halfway between neighbours, and just above and below that. */
static void results_round_to_nearest_even(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        const format *type = &formats[i / 2];
        for (int j = 0; j < COUNT; j++) {
            int below = j & 0x7fff, side = j >> 15 ? j % 3 - 1 : 0;
            double step = value_of(type, below) - value_of(type, below - 1);
            double above = below + 1 == type->infinity ? value_of(type, below) + step
                                                       : value_of(type, below + 1);
            float half = (float)((value_of(type, below) + above) / 2);
            inputs[j] = side ? nextafterf(half, (float)side * INFINITY) : half;
        }
        multiply_row(levels[i % 2],
                     i / 2 ? "'dtype':'f32','out_dtype':'bf16'" : "'dtype':'f32','out_dtype':'f16'",
                     &(float){1}, inputs, halves);
        for (int j = 0; j < COUNT; j++) {
            int below = j & 0x7fff, side = j >> 15 ? j % 3 - 1 : 0;
            double wanted = value_of(type, below + (side ? side > 0 : below % 2));
            assert_near(value_of(type, halves[j]), isnan(inputs[j]) ? NAN : wanted, 0, j);
        }
    }
}

static double activated(kg_activation activation, double x) {
    double gate = activation == KG_SILU ? x : sqrt(8 / M_PI) * (x + 0.044715 * x * x * x);
    if (isnan(x) || isinf(x) || activation == KG_RELU)
        return x < 0 ? 0 : x;
    return activation == KG_GELU ? x * erfc(-x / M_SQRT2) / 2 : x / (1 + exp(-gate));
}

static void activations_hold_over_the_whole_range(void **state) {
    (void)state;
    for (int bits = 0; bits < COUNT; bits++)
        inputs[bits] = (float)value_of(&formats[1], bits);
    for (kg_activation activation = KG_RELU; activation <= KG_SILU; activation++) {
        char keys[64];
        snprintf(keys, sizeof keys, "'dtype':'f32','activation':'%s'",
                 kg_activation_names[activation]);
        multiply_row("avx2", keys, &(float){1}, inputs, results);
        for (int i = 0; i < COUNT; i++) {
            double wanted = activated(activation, inputs[i]);
            double size = fmax(fabs(wanted), fminf(fabsf(inputs[i]), 1));
            assert_near(results[i], wanted, 6e-7 * size + 1e-44, i);
        }
    }
}

static int open_device(void **state) {
    (void)state;
    return kg_device_open("cpu", 1, &device);
}

/* Adds each product of an unpadded convolution to the tensor that its direction computes. */
static void convolve_plainly(const kg_problem *problem, float *const operands[KG_OPERANDS],
                             double sums[]) {
    kg_conv_operands roles = kg_conv_operands_of(problem->conv.direction);
    const kg_tensor *input = &problem->tensors[roles.input],
                    *filter = &problem->tensors[roles.filter],
                    *output = &problem->tensors[roles.output];
    int64_t taps = kg_tensor_elements(filter), pixels = output->shape[2] * output->shape[3];
    for (int64_t i = 0; i < taps * pixels; i++) {
        int64_t tap[4], pixel[4] = {0, 0, i / taps / output->shape[3], i / taps % output->shape[3]};
        int64_t at[KG_OPERANDS] = {0};
        for (int64_t axis = 3, rest = i % taps; axis >= 0; rest /= filter->shape[axis--])
            tap[axis] = rest % filter->shape[axis];
        at[roles.input] = tap[1] * input->strides[1];
        at[roles.output] = tap[0] * output->strides[1];
        for (int axis = 0; axis < 4; axis++)
            at[roles.filter] += tap[axis] * filter->strides[axis];
        for (int axis = 2; axis < 4; axis++) {
            at[roles.input] +=
                (pixel[axis] * problem->conv.stride[axis - 2] + tap[axis]) * input->strides[axis];
            at[roles.output] += pixel[axis] * output->strides[axis];
        }
        sums[at[KG_OUT]] += (double)operands[KG_A][at[KG_A]] * operands[KG_B][at[KG_B]];
    }
}

/* Whole numbers, so that sums are exact, and a few that are not finite. Backward data pads what it
 * reads with zeros, so its filter stays finite. */
static void check_strays(const char *arch, const kg_problem *problem, uint64_t *seed) {
    static const float strays[] = {INFINITY, -INFINITY, NAN};
    static double sums[COUNT];
    float *operands[KG_OPERANDS] = {results, inputs, inputs + COUNT / 2};
    kg_direction direction = problem->conv.direction;
    for (int i = 0; i < COUNT; i++) {
        inputs[i] = (float)kg_random_between(seed, -3, 3);
        sums[i] = 0;
    }
    for (int i = 0; i < 6; i++) {
        kg_operand operand = i > 0 || direction == KG_BACKWARD_DATA ? KG_A : KG_B;
        int64_t last = kg_tensor_elements(&problem->tensors[operand]) - 1;
        /* The last pixel is one that no window may read, or only a patch's output too many. */
        operands[operand][i == 1 ? last : kg_random_between(seed, 0, last)] = strays[i % 3];
    }
    convolve_plainly(problem, operands, sums);
    run(arch, *problem,
        direction == KG_BACKWARD_WEIGHTS ? &kg_cpu_winograd_weights_solver
                                         : &kg_cpu_winograd_solver,
        (void *const *)operands);
    for (int i = 0; i < kg_tensor_elements(&problem->tensors[KG_OUT]); i++)
        assert_near(results[i], sums[i], 0, i);
}

static void winograd_gives_a_plain_sums_infinities_and_nans(void **state) {
    (void)state;
    static const struct {
        int taps, stride;
        const char *direction;
    } cases[] = {{3, 1, "forward"},          {5, 2, "forward"},         {3, 2, "forward"},
                 {3, 1, "backward_data"},    {5, 1, "backward_data"},   {3, 1, "backward_weights"},
                 {3, 2, "backward_weights"}, {5, 1, "backward_weights"}};
    uint64_t seed = 4;
    for (int i = 0; i < sweep_length(KG_COUNT(cases)); i++) {
        int row = i % KG_COUNT(cases), taps = cases[row].taps, stride = cases[row].stride;
        int64_t sizes[4];
        for (int j = 0; j < KG_COUNT(sizes); j++)
            sizes[j] = kg_random_between(&seed, 16, j < 2 ? 35 : 23);
        kg_problem problem =
            problem_of("{'op':'conv','dtype':'f32','input':[1,%ld,%ld,%ld],'filter':[%ld,%ld,%d,%d]"
                       ",'stride':[%d,%d],'direction':'%s','layout':'%s'}",
                       sizes[0], sizes[2], sizes[3], sizes[1], sizes[0], taps, taps, stride, stride,
                       cases[row].direction, i % 3 ? "nchw" : "nhwc");
        check_strays(levels[i % 2], &problem, &seed);
    }
}

/* Two neighbours overflow when a transform adds them, though no product or sum does. */
static void winograd_keeps_large_sums_finite(void **state) {
    (void)state;
    enum { CHANNELS = 16, SIDE = 8, OUTPUTS = CHANNELS * (SIDE - 2) * (SIDE - 2) };
    for (int i = 0; i < COUNT; i++)
        inputs[i] = i < COUNT / 2 ? 0x1p127F : 0x1p-127F * 4;
    run("portable",
        problem_of("{'op':'conv','dtype':'f32','input':[1,%d,%d,%d],'filter':[%d,%d,3,3]}",
                   CHANNELS, SIDE, SIDE, CHANNELS, CHANNELS),
        &kg_cpu_winograd_solver, (void *[KG_OPERANDS]){results, inputs, inputs + COUNT / 2});
    for (int i = 0; i < OUTPUTS; i++)
        assert_near(results[i], 4 * CHANNELS * 9, 0, i);
}

static void run_parts_in_order(void *backwards, void (*task)(void *closure, size_t part),
                               void *closure, size_t parts) {
    for (size_t i = 0; i < parts; i++)
        task(closure, *(bool *)backwards ? parts - 1 - i : i);
}

/* The second part's vector of filters overlaps the first's, and only the first does plain sums. */
static void winograd_gives_the_same_bits_whichever_part_is_last(void **state) {
    (void)state;
    static kg_task task;
    uint64_t seed = 5;
    for (int i = 0; i < COUNT; i++)
        inputs[i] = (float)kg_random_between(&seed, -999, 999) / 997;
    inputs[COUNT / 2] = INFINITY;
    kg_target target = emulate_level(device, "portable", 2, "cc");
    kg_tiling tiling;
    cJSON *config = cJSON_Parse(
        "{\"kernel\":\"cpu_winograd\",\"rows\":2,\"vectors\":4,\"parts\":2,\"split_n\":2}");
    assert_ok(kg_tiling_from_json(config, &tiling));
    cJSON_Delete(config);
    for (int i = 0; i < 4; i++) {
        bool backwards = i % 2;
        kg_problem problem = problem_of(
            "{'op':'conv','dtype':'f32','input':[1,16,8,8],'filter':[18,16,3,3],'layout':'%s'}",
            i / 2 ? "nhwc" : "nchw");
        kg_task_init(&task, &problem, &target, false);
        run_tiling(&task, &tiling, &(kg_route){NULL, run_parts_in_order, &backwards},
                   (void *[KG_OPERANDS]){results + (backwards ? COUNT / 2 : 0), inputs,
                                         inputs + COUNT / 2});
        if (backwards)
            assert_memory_equal(results, results + COUNT / 2,
                                kg_tensor_bytes(&problem.tensors[KG_OUT]));
    }
}

static int close_device(void **state) {
    (void)state;
    kg_device_close(device);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_float_is_read_exactly),
        cmocka_unit_test(results_round_to_nearest_even),
        cmocka_unit_test(activations_hold_over_the_whole_range),
        cmocka_unit_test(winograd_gives_a_plain_sums_infinities_and_nans),
        cmocka_unit_test(winograd_keeps_large_sums_finite),
        cmocka_unit_test(winograd_gives_the_same_bits_whichever_part_is_last),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
