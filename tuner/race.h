/* The final of a tuning: a few kernels timed in turn, round after round, so that whatever drifts
 * (clocks, heat, other work) touches them all alike. This part is arithmetic only. */
#ifndef KG_TUNER_RACE_H
#define KG_TUNER_RACE_H

#include <stdbool.h>

enum { KG_MAX_RUNNERS = 10, KG_MAX_ROUNDS = 21 };

typedef struct {
    int runners, rounds;
    double times[KG_MAX_RUNNERS][KG_MAX_ROUNDS];
    bool out[KG_MAX_RUNNERS]; /* failed: its times mean nothing */
} kg_race;

/* A runner's median time. */
double kg_race_time(const kg_race *race, int runner);

/* Whether `runner` is slower than `other` by more than the noise, and by more than `margin`. */
bool kg_race_loses(const kg_race *race, int runner, int other, double margin);

/* The fastest, except that `incumbent` (-1: none) stays unless it loses. -1 where all are out. */
int kg_race_winner(const kg_race *race, int incumbent);

/* Whether a runner's times scatter as they do on a shared device. */
bool kg_race_is_erratic(const kg_race *race, int runner);

/* Of 1 to KG_MAX_ROUNDS values. */
double kg_median(const double values[], int count);

#endif
