#include "tuner/race.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Less than this is no reason to change the bits that users get. */
static const double incumbent_margin = 0.01;

static int rising(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double kg_median(const double values[], int count) {
    double sorted[KG_MAX_ROUNDS];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, count, sizeof *sorted, rising);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/* The standard deviation, from the median deviation so that outliers do not count. */
static double scatter(const double values[], int count) {
    double middle = kg_median(values, count), deviations[KG_MAX_ROUNDS];
    for (int i = 0; i < count; i++)
        deviations[i] = fabs(values[i] - middle);
    return 1.48 * kg_median(deviations, count);
}

/* How far `runner` is behind `other`, as a log ratio, from the two's times in the same rounds. */
static double lag(const kg_race *race, int runner, int other, double *error) {
    double lags[KG_MAX_ROUNDS];
    for (int round = 0; round < race->rounds; round++)
        lags[round] = log(race->times[runner][round] / race->times[other][round]);
    /* Too few rounds show no scatter, so some is assumed. */
    double spread = fmax(scatter(lags, race->rounds), race->rounds < 3 ? 0.015 : 0);
    *error = 1.25 * spread / sqrt(race->rounds);
    return kg_median(lags, race->rounds);
}

double kg_race_time(const kg_race *race, int runner) {
    return kg_median(race->times[runner], race->rounds);
}

bool kg_race_loses(const kg_race *race, int runner, int other, double margin) {
    double error, behind = lag(race, runner, other, &error);
    return behind > fmax(2 * error, margin);
}

int kg_race_winner(const kg_race *race, int incumbent) {
    int fastest = -1;
    double error;
    for (int runner = 0; runner < race->runners; runner++)
        if (!race->out[runner] && (fastest < 0 || lag(race, runner, fastest, &error) < 0))
            fastest = runner;
    bool stays = incumbent >= 0 && !race->out[incumbent] &&
                 !kg_race_loses(race, incumbent, fastest, incumbent_margin);
    return stays ? incumbent : fastest;
}

bool kg_race_is_erratic(const kg_race *race, int runner) {
    return race->rounds >= 5 &&
           scatter(race->times[runner], race->rounds) > 0.1 * kg_race_time(race, runner);
}
