/* The parts of tuning that are arithmetic only: the search, the race and resizing. */
#include "tests/support/support.h"
#include "tuner/likeness.h"
#include "tuner/race.h"
#include "tuner/resize.h"
#include "tuner/search/search.h"

#include <math.h>
#include <string.h>

enum { SIDE = 7, POINTS = SIDE * SIDE * SIDE * SIDE };

static kg_configuration grid[POINTS];

/* One best point, a parameter that hardly matters, and a face on which everything fails. */
static double time_of(size_t index) {
    const int32_t *v = grid[index].values;
    return v[0] == 64 ? 0
                      : 1 + 0.3 * fabs(log2(v[0] * v[1] / 128.0)) + 0.2 * fabs(log2(v[1] / 8.0)) +
                            0.1 * fabs(log2(v[2] / 2.0)) + 0.001 * log2(v[3]);
}

static void make_grid(void) {
    uint64_t seed = 3;
    for (int i = 0; i < POINTS; i++) {
        for (int parameter = 0, rest = i; parameter < 4; parameter++, rest /= SIDE)
            grid[i].values[parameter] = 1 << rest % SIDE;
        double time = time_of(i), error = (double)kg_random_between(&seed, 80, 100) / 100;
        grid[i].features[0] = (float)(time > 0 ? error / time : 0.5);
    }
}

/* In batches, as the tuner does; returns how many it took to come within 5%. */
static int run_search(int features, int batch, uint64_t seed, int *total) {
    kg_search *search;
    assert_ok(kg_search_create(grid, POINTS, features, seed, &search));
    bool seen[POINTS] = {false};
    int found = 0;
    for (*total = 0; !kg_search_is_done(search);) {
        size_t out[8];
        for (int i = 0; i < batch; i++) {
            assert_ok(kg_search_next(search, &out[i]));
            assert_false(seen[out[i]]);
            seen[out[i]] = true;
        }
        for (int i = 0; i < batch; i++) {
            double time = time_of(out[i]);
            kg_search_report(search, out[i], time);
            ++*total;
            found = !found && time > 0 && time < 1.05 ? *total : found;
        }
    }
    kg_search_free(search);
    return found;
}

/* Chance would take about 300. */
static void the_search_finds_the_best_and_stops(void **state) {
    (void)state;
    make_grid();
    int sums[2] = {0}, total;
    for (uint64_t seed = 0; seed < 6; seed++)
        for (int features = 0; features < 2; features++) {
            int found = run_search(features, seed % 2 ? 4 : 1, seed, &total);
            assert_in_range(found, 1, 90);
            assert_in_range(total, found, 250);
            sums[features] += found;
        }
    assert_true(sums[1] < sums[0]);
}

static void a_small_space_is_tried_whole(void **state) {
    (void)state;
    kg_configuration same[20] = {[7] = {.group = 1}};
    kg_search *search;
    size_t index;
    assert_ok(kg_search_create(same, KG_COUNT(same), 2, 0, &search));
    for (int i = 0; i < KG_COUNT(same); i++) {
        assert_false(kg_search_is_done(search));
        assert_ok(kg_search_next(search, &index));
        kg_search_report(search, index, i % 2);
    }
    assert_true(kg_search_is_done(search));
    assert_fails(kg_search_next(search, &index), KGEN_NOT_FOUND, "");
    kg_search_free(search);
}

/* The machine drifts by half over the race, and now and then stalls. */
static kg_race noisy_race(uint64_t *seed, double challenger) {
    kg_race race = {.runners = 2, .rounds = KG_MAX_ROUNDS};
    for (int round = 0; round < race.rounds; round++)
        for (int runner = 0; runner < 2; runner++)
            race.times[runner][round] = (runner ? challenger : 1) * (1 + round / 40.0) *
                                        (double)kg_random_between(seed, 980, 1020) *
                                        (kg_random(seed) % 12 ? 1 : 3);
    return race;
}

static void an_incumbent_loses_only_beyond_the_noise(void **state) {
    (void)state;
    uint64_t seed = 1;
    int unseated = 0;
    for (int i = 0; i < 200; i++) {
        kg_race level = noisy_race(&seed, 1), behind = noisy_race(&seed, 0.94);
        unseated += kg_race_winner(&level, 0);
        assert_int_equal(kg_race_winner(&behind, 0), 1);
        behind.out[1] = true;
        assert_int_equal(kg_race_winner(&behind, 1), 0);
    }
    assert_in_range(unseated, 0, 10);
}

static void resizing_keeps_a_problem_in_its_family(void **state) {
    (void)state;
    uint64_t seed = 1;
    int kept = 0;
    for (int i = 0; i < 600; i++) {
        kg_problem problem = random_problem(&seed, i % 3, 1 << KG_F16), resized;
        kg_sizes sizes = kg_sizes_of(&problem);
        for (int j = 0; j < sizes.count; j++)
            sizes.values[j] += sizes.values[j] > 1 ? kg_random_between(&seed, 0, 9) : 0;
        if (kg_resize(&problem, &sizes, KG_OPERANDS, &resized) != KGEN_OK)
            continue;
        char before[KG_FAMILY_SIZE], after[KG_FAMILY_SIZE];
        kg_family_name(&problem, before);
        kg_family_name(&resized, after);
        kg_sizes found = kg_sizes_of(&resized);
        kept += strcmp(before, after) == 0 &&
                memcmp(found.values, sizes.values, sizes.count * sizeof(int64_t)) == 0;
    }
    /* Axes that overlap or interleave can merge, or part, at other sizes. */
    assert_in_range(kept, 570, 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_search_finds_the_best_and_stops),
        cmocka_unit_test(a_small_space_is_tried_whole),
        cmocka_unit_test(an_incumbent_loses_only_beyond_the_noise),
        cmocka_unit_test(resizing_keeps_a_problem_in_its_family),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
