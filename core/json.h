/* Strict JSON over cJSON, and typed fields whose errors name the key. */
#ifndef KG_CORE_JSON_H
#define KG_CORE_JSON_H

#include "core/error.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

/* The largest integer that a double, and so cJSON, is sure to have read exactly. */
#define KG_JSON_MAX_INTEGER ((INT64_C(1) << 53) - 1)

/* Parses one value. Refuses what cJSON lets through: trailing text, repeated keys and NULs. */
kgen_status kg_json_parse(const char *text, size_t length, cJSON **json);

/* The same for the first value of a longer text. `used` is its length, or where the fault is. */
kgen_status kg_json_parse_prefix(const char *text, size_t length, cJSON **json, size_t *used);

/* Prints `json` on one line, with every digit of its integers, and deletes it. A NULL `json` is
 * taken as out of memory. */
kgen_status kg_json_finish(cJSON *json, char **text);

/* Fails unless `object` is an object whose keys are all in the NULL-terminated `known`. */
kgen_status kg_json_only(const cJSON *object, const char *const known[]);

/* Fails unless `object` has every key in the NULL-terminated `needed`. */
kgen_status kg_json_require(const cJSON *object, const char *const needed[]);

bool kg_json_has(const cJSON *object, const char *key);

/* Each reader leaves `value` as it is where the key is absent, so it holds the default. */
kgen_status kg_json_bool(const cJSON *object, const char *key, bool *value);
kgen_status kg_json_number(const cJSON *object, const char *key, double *value);
kgen_status kg_json_integer(const cJSON *object, const char *key, int64_t low, int64_t high,
                            int64_t *value);
kgen_status kg_json_string(const cJSON *object, const char *key, const char **value);
/* Copies a string, which must fit in `size` bytes with its NUL. */
kgen_status kg_json_text(const cJSON *object, const char *key, char *value, size_t size);
/* The index of a string in the NULL-terminated `names`, in any letter case. */
kgen_status kg_json_choice(const cJSON *object, const char *key, const char *const names[],
                           int *value);
/* An array of at most `capacity` integers. */
kgen_status kg_json_integers(const cJSON *object, const char *key, int64_t low, int64_t high,
                             int capacity, int64_t values[], int *count);
/* The same for an array already in hand; `key` only names it in errors. */
kgen_status kg_json_array_integers(const cJSON *array, const char *key, int64_t low, int64_t high,
                                   int capacity, int64_t values[], int *count);
/* An array of exactly `count` integers. */
kgen_status kg_json_fixed_integers(const cJSON *object, const char *key, int64_t low, int64_t high,
                                   int count, int64_t values[]);

/* These add to an object, or to an array where `key` is NULL, and return false when out of memory.
 */
bool kg_json_add(cJSON *parent, const char *key, cJSON *item); /* takes `item`, even on failure */
bool kg_json_add_string(cJSON *parent, const char *key, const char *value);
bool kg_json_add_integer(cJSON *parent, const char *key, int64_t value);
bool kg_json_add_integers(cJSON *parent, const char *key, const int64_t values[], int count);

/* Returns `json` if `complete`; else deletes it and returns NULL. Ends a chain of the above. */
cJSON *kg_json_keep_if(cJSON *json, bool complete);

#endif
