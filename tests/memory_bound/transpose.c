/* Transposes are right on the device named by the first argument. */
#include "tests/memory_bound/harness.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const dtypes[] = {"i8", "f16", "f32"};

static void hard_cases(void **state) {
    (void)state;
    static kg_problem cases[MOST_CASES];
    int count = read_cases("hard.jsonl", cases, MOST_CASES), found = 0;
    for (int i = 0; i < count; i++) {
        if (cases[i].op != KG_TRANSPOSE)
            continue;
        found++;
        check_first(&cases[i], "", false);
        if (is_our_share(i))
            check_first(&cases[i], "", true);
    }
    assert_true(found >= 3);
}

/* Each way in which a short axis shares its vectors, with rows that are aligned and not. */
static void short_axes(void **state) {
    (void)state;
    static const int channels[] = {2, 3, 5, 6, 12};
    uint64_t seed = target_seed();
    for (int i = 0; i < 2 * KG_COUNT(channels) * KG_COUNT(dtypes); i++) {
        int narrow = channels[i / 2 % KG_COUNT(channels)],
            wide = kg_random(&seed) % 2 ? 4608 : 4321;
        kg_problem problem = problem_of(
            "{'op':'transpose','dtype':'%s','shape':[2,%d,%d],'perm':[0,2,1]}",
            dtypes[i / 2 / KG_COUNT(channels)], i % 2 ? narrow : wide, i % 2 ? wide : narrow);
        if (is_our_share(i))
            check_first(&problem, "transpose", i % 7 == 0);
    }
}

static void strided_and_shared_axes(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'shape':[],'perm':[]",
        "'shape':[70001],'perm':[0]",
        "'shape':[70,90,3],'perm':[1,0,2]",
        "'shape':[70,90,2],'perm':[1,0,2]",
        "'shape':[5,7,333],'perm':[1,0,2],'align':4",
        "'shape':[130,150],'perm':[1,0],'a_strides':[0,1]",
        "'shape':[130,150],'perm':[1,0],'a_strides':[0,0]",
        "'shape':[130,150],'perm':[1,0],'a_strides':[303,2],'out_strides':[400,3]",
        "'shape':[500,3],'perm':[1,0],'a_strides':[4,1]",
        "'shape':[256,384],'perm':[1,0],'align':4",
        "'shape':[2,3,2,3,4,3,2,5],'perm':[7,5,6,0,3,1,4,2]",
    };
    for (int i = 0; i < KG_COUNT(shapes); i++) {
        kg_problem problem = problem_of("{'op':'transpose','dtype':'%s',%s}",
                                        dtypes[(target_seed() / 8 + i) % 3], shapes[i]);
        if (is_our_share(i))
            check_first(&problem, "", false);
    }
}

static void offsets_past_32_bits(void **state) {
    (void)state;
    static const char *const shapes[] = {
        "'shape':[40,70],'perm':[1,0],'a_strides':[%" PRId64 ",1]",
        "'shape':[70,40],'perm':[1,0],'out_strides':[%" PRId64 ",1]",
        "'shape':[40,3,64],'perm':[1,0,2],'a_strides':[%" PRId64 ",64,1]",
    };
    for (int i = 0; i < 2 * KG_COUNT(shapes); i++) {
        char shape[200];
        snprintf(shape, sizeof shape, shapes[i / 2], (INT64_C(1) << (26 + i % 2)) + 16);
        kg_problem problem = problem_of("{'op':'transpose','dtype':'i8',%s}", shape);
        if (is_our_share(i))
            check_first(&problem, i < 4 ? "transpose" : "", i % 3 == 0);
    }
}

static void random_problems_and_tilings(void **state) {
    (void)state;
    uint64_t seed = target_seed();
    for (int left = sweep_length(on_cpu() ? 60 : 10); left > 0;) {
        kg_problem problem = random_problem(&seed, KG_TRANSPOSE, EVERY_DTYPE);
        left -= check_random(&problem, left % 4 ? "transpose" : "", &seed);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_cases),
        cmocka_unit_test(short_axes),
        cmocka_unit_test(strided_and_shared_axes),
        cmocka_unit_test(offsets_past_32_bits),
        cmocka_unit_test(random_problems_and_tilings),
    };
    if (!open_test_device(argc, argv))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    close_test_device();
    return failed;
}
