/* Conversions and activations on every 16-bit and 8-bit value, infinities and NaNs included. Each
 * goes through a GEMM that multiplies a row by one. Also how far a NaN spreads in a convolution. */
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

/* Runs the model's first choice, or else that among one solver's tilings. */
static void run(const char *arch, kg_problem problem, const kg_solver *solver,
                void *const operands[KG_OPERANDS]) {
    static kg_task task;
    kg_target target = emulate_level(device, arch, 1, "cc");
    kg_space space;
    kg_kernel kernel;
    kg_bytes code;
    kg_module *module;
    kg_executable *executable;
    kg_task_init(&task, &problem, &target, false);
    assert_ok(kg_space_build(&task, &space));
    size_t choice = 0;
    while (solver && space.candidates[choice].tiling.solver != solver)
        assert_true(++choice < space.count);
    assert_ok(kg_generate(&task, &space.candidates[choice].tiling, &kernel));
    assert_ok(kg_compile(&target, kernel.source, kernel.options, &code, NULL));
    assert_ok(kg_module_load(device, code.data, code.size, &module));
    assert_ok(kg_executable_create(device, module, &kernel.plan, &executable));
    void *workspace = aligned_alloc(KG_WORKSPACE_ALIGN, kernel.plan.workspace_bytes);
    assert_ok(kg_executable_launch(executable, operands, 1, 0, workspace, NULL));
    free(workspace);
    kg_executable_free(executable);
    kg_module_unload(module);
    free(code.data);
    kg_kernel_free(&kernel);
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

static void winograd_keeps_a_nan_to_its_windows(void **state) {
    (void)state;
    enum { CHANNELS = 16, SIDE = 20, ROW = 9, COLUMN = 10 };
    static const struct { int taps, stride; } filters[] = {{3, 1}, {5, 1}, {3, 2}, {5, 2}};
    float *weights = inputs + COUNT / 2;
    for (int i = 0; i < COUNT; i++)
        inputs[i] = 1;
    inputs[ROW * SIDE + COLUMN] = NAN;
    for (int i = 0; i < KG_COUNT(filters); i++) {
        int taps = filters[i].taps, stride = filters[i].stride, side = (SIDE - taps) / stride + 1;
        run("portable",
            problem_of("{'op':'conv','dtype':'f32','input':[1,%d,%d,%d],'filter':[%d,%d,%d,%d],'"
                       "stride':[%d,%d]}",
                       CHANNELS, SIDE, SIDE, CHANNELS, CHANNELS, taps, taps, stride, stride),
            &kg_cpu_winograd_solver, (void *[KG_OPERANDS]){results, inputs, weights});
        for (int place = 0; place < CHANNELS * side * side; place++) {
            int down = ROW - place / side % side * stride, across = COLUMN - place % side * stride;
            bool reads_it = down >= 0 && down < taps && across >= 0 && across < taps;
            assert_near(results[place], reads_it ? NAN : (double)(CHANNELS * taps * taps), 0,
                        place);
        }
    }
}

static void winograd_leaves_out_pixels_that_no_window_reads(void **state) {
    (void)state;
    enum { CHANNELS = 16, SIDE = 12, OUTPUTS = 5 };
    for (int i = 0; i < COUNT; i++)
        inputs[i] =
            i < COUNT / 2 && (i % SIDE == SIDE - 1 || i / SIDE % SIDE == SIDE - 1) ? NAN : 1;
    run("portable",
        problem_of("{'op':'conv','dtype':'f32','input':[1,%d,%d,%d],'filter':[%d,%d,3,3],'stride':["
                   "2,2],'direction':'backward_weights'}",
                   CHANNELS, SIDE, SIDE, CHANNELS, CHANNELS),
        &kg_cpu_winograd_weights_solver,
        (void *[KG_OPERANDS]){results, inputs, inputs + COUNT / 2});
    for (int place = 0; place < CHANNELS * CHANNELS * 9; place++)
        assert_near(results[place], OUTPUTS * OUTPUTS, 0, place);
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
        cmocka_unit_test(winograd_keeps_a_nan_to_its_windows),
        cmocka_unit_test(winograd_leaves_out_pixels_that_no_window_reads),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
