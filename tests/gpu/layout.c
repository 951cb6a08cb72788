/* Properties of the layout algebra, each against a naive way to the same answer. */
#include "kernels/layout.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 300 };

/* One basis in four is zero, as for lanes that hold copies. */
static kg_layout random_layout(uint64_t *seed, int inputs, int outputs) {
    kg_layout layout = {0};
    while (layout.bits < inputs) {
        uint32_t basis = (uint32_t)kg_random(seed) & ((1U << outputs) - 1);
        kg_layout_push(&layout, kg_random(seed) % 4 ? basis : 0);
    }
    return layout;
}

static kg_layout shuffled(uint64_t *seed, kg_layout layout) {
    for (int bit = 1; bit < layout.bits; bit++) {
        int64_t other = kg_random_between(seed, 0, bit);
        uint32_t basis = layout.bases[bit];
        layout.bases[bit] = layout.bases[other];
        layout.bases[other] = basis;
    }
    return layout;
}

static uint32_t apply_terms(kg_layout layout, uint32_t index, int *count) {
    kg_layout_term terms[KG_LAYOUT_TERMS];
    uint32_t value = 0;
    *count = kg_layout_terms(layout, terms);
    for (const kg_layout_term *term = terms; term < terms + *count; term++)
        value ^= term->shift < 0 ? (index & term->mask) >> -term->shift
                                 : (index & term->mask) << term->shift;
    return value;
}

static void maps_are_linear_and_compose(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        kg_layout inner = random_layout(&seed, 9, 11), outer = random_layout(&seed, 11, 20);
        uint32_t x = kg_random(&seed) % 512, y = kg_random(&seed) % 512;
        int count;
        assert_int_equal(kg_layout_apply(inner, x ^ y),
                         kg_layout_apply(inner, x) ^ kg_layout_apply(inner, y));
        assert_int_equal(kg_layout_apply(kg_layout_compose(outer, inner), x),
                         kg_layout_apply(outer, kg_layout_apply(inner, x)));
        assert_int_equal(kg_layout_apply(kg_layout_join(inner, outer), x | y << 9),
                         kg_layout_apply(inner, x) ^ kg_layout_apply(outer, y));
        assert_int_equal(kg_layout_apply(kg_layout_slice(outer, 2, 9), x),
                         kg_layout_apply(outer, x << 2));
        assert_int_equal(apply_terms(outer, x, &count), kg_layout_apply(outer, x));
    }
}

static void inverses_find_the_first_holder(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        kg_layout layout = random_layout(&seed, 1 + round % 8, 1 + round % 7);
        kg_layout inverse = kg_layout_invert(layout);
        bool reached[128] = {0};
        int values = 0;
        for (uint32_t index = 0; index < 1U << layout.bits; index++) {
            uint32_t value = kg_layout_apply(layout, index);
            if (!reached[value]) {
                assert_int_equal(kg_layout_apply(inverse, value), index);
                values++;
            }
            reached[value] = true;
        }
        assert_int_equal(1 << kg_layout_rank(layout), values);
        for (uint32_t value = 0; value < 128; value++)
            assert_int_equal(kg_layout_reaches(layout, value), reached[value]);
    }
}

static void gathers_match_pext_with_one_term_per_run(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        uint32_t mask = kg_random(&seed) & 0xffffff, value = kg_random(&seed) & 0xffffff,
                 packed = 0;
        for (int bit = 0, place = 0; bit < KG_LAYOUT_BITS; bit++)
            if (mask >> bit & 1)
                packed |= (value >> bit & 1) << place++;
        int count;
        assert_int_equal(apply_terms(kg_layout_gather(mask), value, &count), packed);
        assert_int_equal(count, __builtin_popcount(mask & ~(mask << 1)));
        assert_int_equal(kg_layout_apply(kg_layout_scatter(mask), packed), value & mask);
    }
}

static void sorting_brings_the_vector_to_the_front(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t mask = kg_random(&seed) & 0xfff;
        kg_layout layout = shuffled(&seed, kg_layout_scatter(mask));
        kg_layout sorted = kg_layout_compose(layout, kg_layout_sorting(layout));
        assert_int_equal(kg_layout_vector_bits(sorted), __builtin_ctz(~mask));
        assert_int_equal(kg_layout_mask(sorted), mask);
        for (int bit = 1; bit < sorted.bits; bit++)
            assert_true(sorted.bases[bit - 1] < sorted.bases[bit]);
    }
}

/* The most distinct words that any bank is asked for. */
static int count_conflicts(kg_layout shared, const kg_transaction *transaction) {
    static bool seen[1 << 14];
    int words[64] = {0}, most = 0;
    memset(seen, 0, sizeof seen);
    for (uint32_t index = 0; index < 1U << transaction->touched.bits; index++) {
        uint32_t word = kg_layout_apply(shared, kg_layout_apply(transaction->touched, index)) >>
                        transaction->word_bits;
        int bank = (int)(word % (1U << (transaction->row_bits - transaction->word_bits)));
        words[bank] += !seen[word];
        seen[word] = true;
        most = (int)kg_max(most, words[bank]);
    }
    return most;
}

static void swizzles_free_any_writer_and_reader(void **state) {
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < ROUNDS; round++) {
        int word_bits = round % 3, vector_bits = word_bits + (int)kg_random_between(&seed, 0, 2);
        kg_layout plain = shuffled(&seed, kg_layout_run(0, 10 + word_bits));
        kg_layout vector = kg_layout_slice(plain, 0, vector_bits);
        kg_transaction sides[2];
        for (int side = 0; side < 2; side++) {
            int row_bits = word_bits + 5 + (int)(kg_random(&seed) % 2);
            kg_layout lanes = shuffled(&seed, kg_layout_slice(plain, vector_bits, plain.bits));
            lanes.bits = row_bits - vector_bits;
            if (kg_random(&seed) % 4 == 0)
                lanes.bases[0] = 0;
            sides[side] = (kg_transaction){kg_layout_join(vector, lanes), word_bits, row_bits};
            kg_layout unswizzled = kg_layout_invert(plain);
            assert_int_equal(kg_layout_conflicts(unswizzled, &sides[side]),
                             count_conflicts(unswizzled, &sides[side]));
        }
        kg_layout shared = kg_layout_swizzle(plain, vector_bits, sides, 2);
        assert_int_equal(kg_layout_rank(shared), plain.bits);
        assert_int_equal(kg_layout_mask(shared), (1U << plain.bits) - 1);
        assert_int_equal(kg_layout_vector_bits(kg_layout_compose(shared, vector)), vector_bits);
        assert_int_equal(count_conflicts(shared, &sides[0]), 1);
        assert_int_equal(count_conflicts(shared, &sides[1]), 1);
    }
}

static void macros_spell_the_terms(void **state) {
    (void)state;
    kg_source *source = kg_source_open(false);
    kg_kernel kernel;
    kg_layout_define(source, kg_layout_gather(0x33), "PEXT%d", 1);
    assert_ok(kg_source_close(source, &kernel));
    assert_non_null(
        strstr(kernel.source, "#define PEXT1(i) (((i) & 0x30) >> 2 ^ ((i) & 0x3) << 0)\n"));
    assert_non_null(strstr(kernel.source, "#define PEXT1_MASK 15\n"));
    kg_kernel_free(&kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_are_linear_and_compose),
        cmocka_unit_test(inverses_find_the_first_holder),
        cmocka_unit_test(gathers_match_pext_with_one_term_per_run),
        cmocka_unit_test(sorting_brings_the_vector_to_the_front),
        cmocka_unit_test(swizzles_free_any_writer_and_reader),
        cmocka_unit_test(macros_spell_the_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
