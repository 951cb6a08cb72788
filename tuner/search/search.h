/* Chooses which configuration to time next. It sees only parameters, features and times.
 *
 *     while (!kg_search_is_done(search)) {
 *         kg_search_next(search, &index);
 *         kg_search_report(search, index, time_of(index));
 *     }
 *
 * Several may be out at once: each is chosen knowing that the others will be measured. */
#ifndef KG_TUNER_SEARCH_SEARCH_H
#define KG_TUNER_SEARCH_SEARCH_H

#include "core/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { KG_SEARCH_PARAMETERS = 24, KG_SEARCH_FEATURES = 2 };

typedef struct {
    int group; /* parameters mean the same only within a group; from 0 */
    int32_t values[KG_SEARCH_PARAMETERS];
    float features[KG_SEARCH_FEATURES]; /* guesses at its speed, where the fastest has 1 */
} kg_configuration;

typedef struct kg_search kg_search;

/* Uses the first `features` of each configuration's. */
kgen_status kg_search_create(const kg_configuration configurations[], size_t count, int features,
                             uint64_t seed, kg_search **search);
void kg_search_free(kg_search *search);

/* Fails with KGEN_NOT_FOUND where none is left to try. */
kgen_status kg_search_next(kg_search *search, size_t *index);

/* Takes one of the caller's choosing; fails with KGEN_NOT_FOUND where it is taken already. */
kgen_status kg_search_take(kg_search *search, size_t index);

/* In any one unit; 0 for a failure. */
void kg_search_report(kg_search *search, size_t index, double time);

/* Whether a further gain is unlikely. */
bool kg_search_is_done(const kg_search *search);

/* The expected speed of each configuration, where the best reported has 1. The search owns them. */
const float *kg_search_expectations(kg_search *search);

#endif
