/* Elements of every type as bytes and as numbers, worked out from the formats' definitions. */
#ifndef KG_TUNER_VERIFY_NUMBER_H
#define KG_TUNER_VERIFY_NUMBER_H

#include "core/dtype.h"

#include <stdint.h>

double kg_number_load(kg_dtype dtype, const void *element);

/* Stores the nearest finite value of the type. */
void kg_number_store(kg_dtype dtype, double value, void *element);

/* Loads `count` elements of a result type, `step` apart. An infinity or NaN may come out as a
 * finite value beyond the type's largest. */
void kg_number_load_run(kg_dtype dtype, const void *first, int64_t step, int count, float values[]);

double kg_number_largest(kg_dtype dtype);

/* Rounding a value to the type moves it by no more than epsilon * |value| + least. */
double kg_number_epsilon(kg_dtype dtype);
double kg_number_least(kg_dtype dtype);

/* A byte that, repeated, is a NaN, or for integers a value that no test expects. */
unsigned char kg_number_poison(kg_dtype dtype);

#endif
