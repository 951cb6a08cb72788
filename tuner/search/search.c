/* Expected improvement under a Gaussian process of speeds. */
#include "tuner/search/search.h"

#include "core/util.h"
#include "tuner/search/gp.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* What is modelled is a power of the speed, which makes much of the differences among good
     * configurations and little of how bad the bad ones are. */
    MERIT_POWER = 3,
    OPENING_MOVES = 3,
    FIRST_FIT = 8,
    LAST_FIT = 160,
    SHORTEST_LULL = 40, /* reports without a gain, before which the search goes on */
    LONGEST_LULL = 160
};

static const double real_gain = 1.01, negligible_gain = MERIT_POWER * 1e-3;

/* The share of the model's doubt that counts: trials are few, so it pays to be a little greedy. */
static const double boldness = 0.8;

struct kg_search {
    kg_points points;
    kg_gp gp;
    uint64_t random;
    bool *taken;
    float *doubts;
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

/* Hardware favours powers of two, which no smooth function of the value shows. It starts as a
 * lesser difference than a parameter's whole range. */
static void add_roundness(kg_points *points, const kg_configuration all[], int parameter) {
    float *column = new_column(points);
    for (size_t i = 0; i < points->count; i++)
        column[i] =
            all[i].values[parameter] < 1 || kg_is_power_of_two(all[i].values[parameter]) ? 0.3F : 0;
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
    made->doubts = calloc(count, sizeof(float));
    kgen_status status = made->taken && made->doubts
                             ? make_points(&made->points, configurations, count, features)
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
    free(search->doubts);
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

static void list_speeds(const kg_search *search, int power, double speeds[]) {
    for (int place = 0; place < search->gp.added; place++) {
        double time = search->times[place];
        speeds[place] = isnan(time) ? NAN : time > 0 ? pow(search->best / time, power) : 0;
    }
}

static const float *predict(kg_search *search, int power) {
    double speeds[KG_GP_CAPACITY];
    list_speeds(search, power, speeds);
    kg_gp_update_mean(&search->gp, speeds);
    return search->gp.mean;
}

const float *kg_search_expectations(kg_search *search) {
    return predict(search, 1);
}

static kgen_status refit_if_due(kg_search *search) {
    if (search->reported < search->next_fit || search->next_fit > LAST_FIT)
        return KGEN_OK;
    search->next_fit = search->reported * 4 / 3;
    double merits[KG_GP_CAPACITY];
    list_speeds(search, MERIT_POWER, merits);
    return kg_gp_fit(&search->gp, merits);
}

static double expected_gain(double mean, double deviation) {
    double z = (mean - 1) / deviation;
    return deviation * (z * 0.5 * erfc(-z * M_SQRT1_2) + exp(-z * z / 2) / sqrt(2 * M_PI));
}

/* A cheap bound that rules most points out: below the best, the gain is under
 * 0.4 * deviation * exp(-z^2 / 2), and exp(x) is over (1 + x / 8)^8. */
static bool cannot_gain(double mean, double deviation, double gain) {
    double z = (mean - 1) / deviation, root = 1 + z * z / 16, square = root * root;
    return z < 0 && 0.4 * deviation < gain * square * square * square * square;
}

/* Effects on speed multiply, so where speed is expected to be low the doubt is smaller too. Every
 * other choice ignores that, or a lone peak among slow neighbours would be found late. */
static void estimate_doubts(kg_search *search) {
    const float *speeds = search->gp.added % 2 ? kg_search_expectations(search) : NULL;
    const float *variances = search->gp.variance;
    for (size_t i = 0; i < search->points.count; i++) {
        float speed = !speeds || speeds[i] > 1 ? 1 : speeds[i] < 0.1F ? 0.1F : speeds[i];
        search->doubts[i] = speed * sqrtf(variances[i] > 1e-6F ? variances[i] : 1e-6F);
    }
}

static size_t most_promising(kg_search *search) {
    estimate_doubts(search);
    const float *merits = predict(search, MERIT_POWER), *doubts = search->doubts;
    size_t count = search->points.count, first = kg_random(&search->random) % count, best = first;
    search->likely_gain = -1;
    for (size_t step = 0; step < count; step++) {
        size_t i = first + step < count ? first + step : first + step - count;
        double deviation = boldness * search->gp.scale * doubts[i];
        if (search->taken[i] || cannot_gain(merits[i], deviation, search->likely_gain))
            continue;
        double gain = expected_gain(merits[i], deviation);
        if (gain > search->likely_gain) {
            search->likely_gain = gain;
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
    bool opening = search->gp.added < OPENING_MOVES || isinf(search->best);
    *index = opening ? opening_move(search) : most_promising(search);
    return kg_search_take(search, *index);
}

bool kg_search_is_done(const kg_search *search) {
    int lull = search->reported - search->last_gain;
    return is_exhausted(search) || lull >= LONGEST_LULL ||
           (lull >= SHORTEST_LULL && search->likely_gain < negligible_gain);
}
