#include "client/overlap.h"
#include "tests/support/support.h"

#include <string.h>

enum { MEMORY = 4096 };

static kg_tensor random_tensor(uint64_t *seed) {
    static const kg_dtype dtypes[] = {KG_I8, KG_F16, KG_F32};
    kg_tensor tensor = {.present = true,
                        .dtype = dtypes[kg_random_between(seed, 0, 2)],
                        .rank = (int)kg_random_between(seed, 0, 3)};
    for (int axis = 0; axis < tensor.rank; axis++) {
        tensor.shape[axis] = kg_random_between(seed, 0, 4);
        tensor.strides[axis] = kg_random_between(seed, 0, 40);
    }
    return tensor;
}

static void mark_bytes(const kg_tensor *tensor, int axis, int64_t address, bool marks[MEMORY]) {
    int element = kg_dtype_size(tensor->dtype);
    if (axis == tensor->rank)
        memset(marks + address, true, (size_t)element);
    else
        for (int64_t i = 0; i < tensor->shape[axis]; i++)
            mark_bytes(tensor, axis + 1, address + i * tensor->strides[axis] * element, marks);
}

static void agrees_with_marking_every_byte(void **state) {
    (void)state;
    uint64_t seed = 1;
    int overlaps = 0, trials = sweep_length(20000);
    for (int trial = 0; trial < trials; trial++) {
        kg_tensor a = random_tensor(&seed), b = random_tensor(&seed);
        int64_t a_address = kg_random_between(&seed, 1, 60);
        int64_t b_address = kg_random_between(&seed, 1, 60);
        bool in_a[MEMORY] = {0}, in_b[MEMORY] = {0}, shared = false;
        mark_bytes(&a, 0, a_address, in_a);
        mark_bytes(&b, 0, b_address, in_b);
        for (int i = 0; i < MEMORY; i++)
            shared |= in_a[i] & in_b[i];
        assert_int_equal(kg_tensors_overlap(&a, a_address, &b, b_address), shared);
        overlaps += shared;
    }
    assert_in_range(overlaps, trials / 50, trials / 2);
}

static void is_exact_for_large_slices(void **state) {
    (void)state;
    kg_tensor half = {true, KG_F32, 3, {5000, 9000, 4096}, {INT64_C(9000) * 8192, 8192, 1}};
    uintptr_t base = 1 << 20, row = 4 * 8192;
    assert_false(kg_tensors_overlap(&half, base, &half, base + 77 * row + row / 2));
    assert_true(kg_tensors_overlap(&half, base, &half, base + 77 * row + row / 2 - 4));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_marking_every_byte),
                                       cmocka_unit_test(is_exact_for_large_slices)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
