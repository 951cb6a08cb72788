/* Expected improvement under a Gaussian process of speeds. */
#include "tuner/search/search.h"

#include "core/util.h"
#include "tuner/search/gp.h"

#include <math.h>
#include <stdlib.h>

enum {
    FIRST_FIT = 12,
    LAST_FIT = 160,
    SHORTEST_LULL = 40, /* reports without a gain, before which the search goes on */
    LONGEST_LULL = 160
};

static const double real_gain = 1.01, negligible_gain = 1e-3;

struct kg_search {
    kg_points points;
    kg_gp gp;
    uint64_t random;
    bool *taken;
    double times[KG_GP_CAPACITY]; /* in the order taken; NaN until reported */
    double best;
    int reported, last_gain, next_fit;
    double likely_gain; /* of the latest choice */
};

static float *new_column(kg_points *points) {
    return points->coordinates + points->columns++ * points->count;
}

/* Drops the newest column where it tells nothing apart. */
static void keep_if_varied(kg_points *points) {
    const float *column = points->coordinates + (points->columns - 1) * points->count;
    for (size_t i = 1; i < points->count; i++)
        if (column[i] != column[0])
            return;
    points->columns--;
}

/* Sizes act by their ratios, so each parameter goes on a log scale, from 0 to 1 in each group. */
static void add_parameter(kg_points *points, const kg_configuration all[], int parameter,
                          int groups) {
    float *column = new_column(points);
    for (int group = 0; group < groups; group++) {
        double low = INFINITY, high = -INFINITY;
        for (size_t i = 0; i < points->count; i++)
            if (all[i].group == group) {
                low = fmin(low, all[i].values[parameter]);
                high = fmax(high, all[i].values[parameter]);
            }
        double shift = low < 1 ? 1 - low : 0, range = log((high + shift) / (low + shift));
        for (size_t i = 0; i < points->count; i++)
            if (all[i].group == group)
                column[i] =
                    high > low
                        ? (float)(log((all[i].values[parameter] + shift) / (low + shift)) / range)
                        : 0;
    }
    keep_if_varied(points);
}

/* Hardware favours powers of two, which no smooth function of the value shows. */
static void add_roundness(kg_points *points, const kg_configuration all[], int parameter) {
    float *column = new_column(points), size = (float)0.5;
    for (size_t i = 0; i < points->count; i++)
        column[i] =
            all[i].values[parameter] < 1 || kg_is_power_of_two(all[i].values[parameter]) ? size : 0;
    keep_if_varied(points);
}

static kgen_status make_points(kg_points *points, const kg_configuration all[], size_t count,
                               int features) {
    _Static_assert(2 * KG_SEARCH_PARAMETERS + KG_SEARCH_FEATURES <= KG_GP_COLUMNS, "columns fit");
    *points = (kg_points){.count = count,
                          .trends = features,
                          .coordinates = calloc(count * KG_GP_COLUMNS, sizeof(float)),
                          .groups = calloc(count, sizeof(int))};
    if (!points->coordinates || !points->groups)
        return kg_fail_memory();
    int groups = 0, parameters = 0;
    for (size_t i = 0; i < count; i++) {
        points->groups[i] = all[i].group;
        groups = (int)kg_max(groups, all[i].group + 1);
        for (int parameter = parameters; parameter < KG_SEARCH_PARAMETERS; parameter++)
            if (all[i].values[parameter] != 0)
                parameters = parameter + 1;
    }
    for (int parameter = 0; parameter < parameters; parameter++) {
        add_parameter(points, all, parameter, groups);
        add_roundness(points, all, parameter);
    }
    for (int feature = 0; feature < features; feature++) {
        float *column = new_column(points);
        for (size_t i = 0; i < count; i++)
            column[i] = all[i].features[feature];
    }
    return KGEN_OK;
}

kgen_status kg_search_create(const kg_configuration configurations[], size_t count, int features,
                             uint64_t seed, kg_search **search) {
    kg_search *made = calloc(1, sizeof *made);
    if (!made)
        return kg_fail_memory();
    made->random = seed;
    made->best = made->likely_gain = INFINITY;
    made->next_fit = FIRST_FIT;
    made->taken = calloc(count, sizeof(bool));
    kgen_status status = made->taken ? make_points(&made->points, configurations, count, features)
                                     : kg_fail_memory();
    if (status == KGEN_OK)
        status = kg_gp_init(&made->gp, &made->points);
    if (status == KGEN_OK)
        *search = made;
    else
        kg_search_free(made);
    return status;
}

void kg_search_free(kg_search *search) {
    if (!search)
        return;
    kg_gp_free(&search->gp);
    free(search->points.coordinates);
    free(search->points.groups);
    free(search->taken);
    free(search);
}

static bool is_exhausted(const kg_search *search) {
    return search->gp.added == kg_min((int64_t)search->points.count, KG_GP_CAPACITY);
}

kgen_status kg_search_take(kg_search *search, size_t index) {
    if (search->taken[index] || is_exhausted(search))
        return kg_fail(KGEN_NOT_FOUND, "the configuration has been tried");
    KG_TRY(kg_gp_add(&search->gp, index));
    search->times[search->gp.added - 1] = NAN;
    search->taken[index] = true;
    return KGEN_OK;
}

void kg_search_report(kg_search *search, size_t index, double time) {
    for (int place = 0; place < search->gp.added; place++)
        if (search->gp.order[place] == index)
            search->times[place] = time;
    search->reported++;
    if (time > 0 && time * real_gain < search->best)
        search->last_gain = search->reported;
    if (time > 0)
        search->best = fmin(search->best, time);
}

/* Speeds, unlike times, make little of how bad the bad ones are. */
static void list_speeds(const kg_search *search, double speeds[]) {
    for (int place = 0; place < search->gp.added; place++) {
        double time = search->times[place];
        speeds[place] = isnan(time) ? NAN : time > 0 ? search->best / time : 0;
    }
}

const float *kg_search_expectations(kg_search *search) {
    double speeds[KG_GP_CAPACITY];
    list_speeds(search, speeds);
    kg_gp_update_mean(&search->gp, speeds);
    return search->gp.mean;
}

static kgen_status refit_if_due(kg_search *search) {
    if (search->reported < search->next_fit || search->next_fit > LAST_FIT)
        return KGEN_OK;
    search->next_fit = search->reported * 4 / 3;
    double speeds[KG_GP_CAPACITY];
    list_speeds(search, speeds);
    return kg_gp_fit(&search->gp, speeds);
}

static double expected_gain(double mean, double deviation) {
    double z = (mean - 1) / deviation;
    return deviation * (z * 0.5 * erfc(-z * M_SQRT1_2) + exp(-z * z / 2) / sqrt(2 * M_PI));
}

static size_t most_promising(kg_search *search) {
    const float *means = kg_search_expectations(search), *variances = search->gp.variance;
    size_t count = search->points.count, first = kg_random(&search->random) % count, best = first;
    double scale = search->gp.scale * 1;
    search->likely_gain = -1;
    float best_mean = -INFINITY, best_variance = -INFINITY;
    for (size_t step = 0; step < count; step++) {
        size_t i = first + step < count ? first + step : first + step - count;
        /* The gain rises with both, which rules most points out cheaply. */
        if (search->taken[i] || (means[i] <= best_mean && variances[i] <= best_variance))
            continue;
        double gain = expected_gain(means[i], scale * sqrt(fmax(variances[i], 1e-6)));
        if (gain > search->likely_gain) {
            search->likely_gain = gain;
            best_mean = means[i];
            best_variance = variances[i];
            best = i;
        }
    }
    return best;
}

/* A random one; where there are features, the best by them of many draws. */
static size_t opening_move(kg_search *search) {
    const kg_points *points = &search->points;
    size_t best = 0;
    float best_guess = -INFINITY;
    for (int draw = 0; draw < (points->trends ? 64 : 1); draw++) {
        size_t i = kg_random(&search->random) % points->count;
        while (search->taken[i])
            i = (i + 1) % points->count;
        float guess = 0;
        for (int column = points->columns - points->trends; column < points->columns; column++)
            guess += points->coordinates[column * points->count + i];
        if (draw == 0 || guess > best_guess) {
            best_guess = guess;
            best = i;
        }
    }
    return best;
}

kgen_status kg_search_next(kg_search *search, size_t *index) {
    if (is_exhausted(search))
        return kg_fail(KGEN_NOT_FOUND, "no configuration is left to try");
    KG_TRY(refit_if_due(search));
    bool opening = search->gp.added < 6 || isinf(search->best);
    *index = opening ? opening_move(search) : most_promising(search);
    return kg_search_take(search, *index);
}

bool kg_search_is_done(const kg_search *search) {
    int lull = search->reported - search->last_gain;
    return is_exhausted(search) || lull >= LONGEST_LULL ||
           (lull >= SHORTEST_LULL && search->likely_gain < negligible_gain);
}
