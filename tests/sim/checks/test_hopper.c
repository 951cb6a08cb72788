/* TMA, mbarriers and wgmma. */
#include "tests/sim/checks/product.h"

#include <cuda.h>
#include <string.h>

extern const char sim_template_hopper[], sim_template_wgmma[];

enum { THREADS = 160, SHARED_BYTES = 24 * 1024, K = 61 };

/* CuTe's CLayout_64x16. */
static const cute_layout accumulator = {{4, 8, 4, 2, 2, 2}, {128, 1, 16, 64, 8, 512}};

static lane_table table = {.lanes = 128, .k = K, .types = {"f16", "f16", "f32"}};

static CUresult encode(int which, CUtensorMapDataType type, uint64_t address, uint64_t columns,
                       uint64_t stride, uint32_t box_columns, uint32_t box_rows, int span) {
    CUtensorMap map;
    CUresult result = cuTensorMapEncodeTiled(
        &map, type, 2, (void *)address, /* NOLINT(performance-no-int-to-ptr): a device address */
        (cuuint64_t[]){columns, 128}, (cuuint64_t[]){stride}, (cuuint32_t[]){box_columns, box_rows},
        (cuuint32_t[]){1, 1}, CU_TENSOR_MAP_INTERLEAVE_NONE, kg_log2(span / 16),
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    memcpy(tensor_maps[which], &map, sizeof map);
    return result;
}

/* A is in rows 0 to 63 of one tensor and B in the rest. Where k runs along the rows, TMA has to
 * supply the zeros past K. */
static void *prepare(int span, bool k_major, const char *fault) {
    fill_from_cute(&table, D, &accumulator, 64);
    spread_operands(&table);
    for (int outer = 0; outer < 64; outer++) {
        for (int k = 0; k < 64; k++) {
            int place = k_major ? 64 * outer + k : 64 * k + outer;
            bool present = k < K || k_major;
            put_element(&buffers[1], place, "f16", present ? entry_of(A, outer, k) : 0);
            put_element(&buffers[1], 4096 + place, "f16", entry_of(B, k, outer));
        }
    }
    assert_int_equal(encode(0, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, addresses[1], k_major ? K : 64, 128,
                            span / 2, 64, span),
                     CUDA_SUCCESS);
    assert_int_equal(encode(1, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, addresses[0], 8, 32, 8, 128, 16),
                     CUDA_SUCCESS);
    return compile_probe(sim_template_hopper,
                         "#define SPAN %d\n#define K_MAJOR %d\n#define FAULT %s", span, k_major,
                         fault);
}

static void every_swizzle_and_orientation(void **state) {
    for (int span = 16; span <= 128; span *= 2) {
        for (int k_major = 0; k_major < 2; k_major++) {
            assert_runs(prepare(span, k_major, "NONE"), THREADS, SHARED_BYTES);
            assert_int_equal(count_wrong_results(&table), 0);
            assert_int_equal(sim_take_counters().matrix_instructions, 16);
        }
    }
}

enum { LEADING = 1024, STRIDE = 4096, B_START = 32768 };

/* Where CuTe's canonical layouts for make_gmma_desc put an element, in bytes, before the swizzle.
 * The two offsets differ and leave gaps, so that a reader which mistook them would go wrong. */
static int canonical_place(int span, bool k_major, int size, int row, int k) {
    bool plain = span == 16;
    if (k_major) {
        cute_layout rows = {{8, 8}, {span, STRIDE}};
        cute_layout ks = {{16 / size, 2}, {size, plain ? LEADING : 16}};
        return cute_index(&rows, row) + cute_index(&ks, k);
    }
    cute_layout rows = {{span / size, 8}, {size, plain ? STRIDE : LEADING}};
    cute_layout ks = {{8, 2}, {span, plain ? LEADING : STRIDE}};
    return cute_index(&rows, row) + cute_index(&ks, k);
}

static void check_descriptor(const char *a, const char *b, int span, bool k_major) {
    static lane_table own;
    bool is_integer = *a == 's';
    int size = strstr(a, "16") ? 2 : 1;
    own = (lane_table){.lanes = 128, .k = 32 / size, .types = {a, b, is_integer ? "s32" : "f32"}};
    fill_from_cute(&own, D, &accumulator, 64);
    spread_operands(&own);
    memset(&buffers[1], 0, sizeof buffers[1]);
    for (int row = 0; row < 64; row++) {
        for (int k = 0; k < own.k; k++) {
            int byte = canonical_place(span, k_major, size, row, k);
            byte ^= (byte >> 7) % (span / 16) << 4;
            put_element(&buffers[1], byte / size, a, entry_of(A, row, k));
            put_element(&buffers[1], (B_START + byte) / size, b, entry_of(B, k, row));
        }
    }
    const char *tail = is_integer  ? ""
                       : size == 1 ? ", 1, 1"
                       : k_major   ? ", 1, 1, 0, 0"
                                   : ", 1, 1, 1, 1";
    void *function = compile_probe(
        sim_template_wgmma,
        "#define SHAPE \"m64n16k%d.%s.%s.%s\"\n#define TAIL \"%s\"\n#define MODE %d\n"
        "#define LEADING %d\n#define STRIDE %d\n#define B_START %d",
        own.k, own.types[D], a, b, tail, (4 - kg_log2(span / 16)) % 4, LEADING, STRIDE, B_START);
    assert_runs(function, 128, BUFFER_BYTES);
    assert_int_equal(count_wrong_results(&own), 0);
}

static void descriptors_are_cutes(void **state) {
    for (int span = 16; span <= 128; span *= 2) {
        check_descriptor("f16", "f16", span, true);
        check_descriptor("bf16", "bf16", span, false);
    }
}

static void eight_bit_types(void **state) {
    check_descriptor("s8", "s8", 128, true);
    check_descriptor("e4m3", "e5m2", 128, true);
    check_descriptor("e5m2", "e4m3", 64, true);
}

/* Beside a sum of 2^14 the last place is 2, so only products of 2 or more count. */
static void fp8_sums_keep_13_fraction_bits(void **state) {
    enum { E4M3_ONE = 0x38, E4M3_TWO = 0x40, SUMS = 128 * 8 };
    void *function = compile_probe(
        sim_template_wgmma,
        "#define SHAPE \"m64n16k32.f32.e4m3.e4m3\"\n#define TAIL \", 1, 1\"\n#define MODE 1\n"
        "#define LEADING %d\n#define STRIDE %d\n#define B_START %d",
        LEADING, STRIDE, B_START);
    for (int product = 1; product <= 2; product++) {
        memset(buffers[1].bytes, E4M3_ONE, B_START);
        memset(buffers[1].bytes + B_START, product == 1 ? E4M3_ONE : E4M3_TWO, B_START);
        for (int i = 0; i < SUMS; i++)
            buffers[3].floats[i] = 16384;
        assert_runs(function, 128, BUFFER_BYTES);
        for (int i = 0; i < SUMS; i++)
            assert_int_equal((int)buffers[0].floats[i], product == 1 ? 16384 : 16384 + 64);
    }
}

static void missing_steps(void **state) {
    static const char *const faults[][2] = {
        {"NO_MBARRIER_WAIT", "the mbarrier of a bulk copy"},
        {"TOO_MANY_BYTES", "deadlock: mbarrier.try_wait"},
        {"NO_WGMMA_WAIT", "an asynchronous read by thread"},
        {"NO_PROXY_FENCE", "no fence.proxy.async"},
        {"NO_STORE_WAIT", "bulk store"},
    };
    for (int i = 0; i < KG_COUNT(faults); i++)
        assert_faults(prepare(128, true, faults[i][0]), THREADS, SHARED_BYTES, faults[i][1]);
}

/* CuTe's Swizzle<B, 4, 3> flips B bits from bit 4 up, by those from bit 7 up. wgmma agrees with TMA
 * in the test above, so this pins both. */
static void swizzles_are_cutes(void **state) {
    for (int i = 0; i < BUFFER_BYTES / 4; i++)
        buffers[1].words[i] = 4 * i;
    void *function = compile_probe(
        "struct __align__(64) map { char bytes[128]; };"
        "extern \"C\" __global__ void probe(buffers given, const __grid_constant__ map from) {"
        "  extern __shared__ unsigned shared[];"
        "  asm(\"{.reg .pred p; mbarrier.init.shared.b64 [1024], 1;"
        "      mbarrier.arrive.expect_tx.shared.b64 _, [1024], 1024;"
        "      cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes"
        "          [0], [%0, {0, 0}], [1024];"
        "      mbarrier.try_wait.parity.shared.b64 p, [1024], 0;}\" ::\"l\"(&from));"
        "  for (int i = 0; i < 256; i++) given.out[i] = shared[i]; }",
        " ");
    for (int bits = 0; bits <= 3; bits++) {
        int span = 16 << bits;
        encode(0, CU_TENSOR_MAP_DATA_TYPE_UINT8, addresses[1], span, span, span, 1024 / span, span);
        assert_runs(function, 1, 2048);
        for (int byte = 0; byte < 1024; byte += 4)
            assert_int_equal(buffers[0].words[(byte ^ (byte >> 7) % (1 << bits) << 4) / 4], byte);
    }
}

static void tensor_map_rules(void **state) {
    CUtensorMapDataType type = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    assert_int_equal(encode(0, type, addresses[1], 64, 128, 64, 64, 128), CUDA_SUCCESS);
    assert_int_not_equal(encode(0, type, addresses[1] + 8, 64, 128, 64, 64, 128), CUDA_SUCCESS);
    assert_int_not_equal(encode(0, type, addresses[1], 0, 128, 64, 64, 128), CUDA_SUCCESS);
    assert_int_not_equal(encode(0, type, addresses[1], 64, 136, 64, 64, 128), CUDA_SUCCESS);
    assert_int_not_equal(encode(0, type, addresses[1], 64, 128, 4, 64, 16), CUDA_SUCCESS);
    assert_int_not_equal(encode(0, type, addresses[1], 64, 128, 64, 257, 128), CUDA_SUCCESS);
    assert_int_not_equal(encode(0, type, addresses[1], 64, 128, 64, 64, 64), CUDA_SUCCESS);
}

static int open_context(void **state) {
    CUcontext context;
    return open_simulated_gpu(state) || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
           cuCtxSetCurrent(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_swizzle_and_orientation),
        cmocka_unit_test(descriptors_are_cutes),
        cmocka_unit_test(eight_bit_types),
        cmocka_unit_test(fp8_sums_keep_13_fraction_bits),
        cmocka_unit_test(missing_steps),
        cmocka_unit_test(swizzles_are_cutes),
        cmocka_unit_test(tensor_map_rules),
    };
    return cmocka_run_group_tests(tests, open_context, NULL);
}
