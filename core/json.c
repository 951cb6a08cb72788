#include "core/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Bounds the pairwise search for repeats. */
enum { MAX_KEYS = 256 };

static kgen_status check_keys(const cJSON *value) {
    int count = 0;
    for (const cJSON *item = value->child; item; item = item->next) {
        KG_TRY(check_keys(item));
        if (!cJSON_IsObject(value))
            continue;
        if (++count > MAX_KEYS)
            return kg_fail(KGEN_LIMIT, "an object has more than %d keys", MAX_KEYS);
        for (const cJSON *earlier = value->child; earlier != item; earlier = earlier->next)
            if (strcmp(earlier->string, item->string) == 0)
                return kg_fail(KGEN_INVALID, "\"%.64s\" is given twice", item->string);
    }
    return KGEN_OK;
}

/* cJSON would cut a string short at either form. */
static bool holds_nul(const char *text, size_t length) {
    for (size_t at = 0; at < length; at++) {
        if (text[at] == '\0')
            return true;
        if (text[at] == '\\' && ++at + 5 <= length && memcmp(text + at, "u0000", 5) == 0)
            return true;
    }
    return false;
}

static kgen_status fail_near(const char *what, const char *text, size_t length, size_t at) {
    int shown = 0;
    while (shown < 24 && at + shown < length && text[at + shown] >= ' ' && text[at + shown] <= '~')
        shown++;
    return kg_fail(KGEN_INVALID, "%s at byte %zu%s%.*s", what, at + 1, shown ? ": " : "", shown,
                   text + at);
}

kgen_status kg_json_parse_prefix(const char *text, size_t length, cJSON **json, size_t *used) {
    const char *end = text;
    *json = cJSON_ParseWithLengthOpts(text, length, &end, false);
    *used = (size_t)(end - text);
    if (!*json)
        return fail_near("invalid or unfinished JSON", text, length, *used);

    kgen_status status = holds_nul(text, *used)
                             ? kg_fail(KGEN_INVALID, "the JSON holds a NUL character")
                             : check_keys(*json);
    if (status != KGEN_OK) {
        cJSON_Delete(*json);
        *json = NULL;
    }
    return status;
}

kgen_status kg_json_parse(const char *text, size_t length, cJSON **json) {
    size_t at;
    KG_TRY(kg_json_parse_prefix(text, length, json, &at));
    while (at < length && text[at] && strchr(" \t\r\n", text[at]))
        at++;
    if (at == length)
        return KGEN_OK;
    cJSON_Delete(*json);
    *json = NULL;
    return fail_near("text after the JSON value", text, length, at);
}

/* cJSON prints a number through %g and sscanf, which is slow and rounds past 15 digits. */
static bool spell_integers(cJSON *value) {
    if (value->type & cJSON_IsReference) /* belongs to another tree */
        return true;
    for (cJSON *item = value->child; item; item = item->next)
        if (!spell_integers(item))
            return false;
    double number = value->valuedouble;
    if (!cJSON_IsNumber(value) || number != floor(number) || fabs(number) > 0x1p62)
        return true;
    enum { DIGITS = 24 };
    value->valuestring = cJSON_malloc(DIGITS);
    value->type = (value->type & ~cJSON_Number) | cJSON_Raw;
    return value->valuestring &&
           snprintf(value->valuestring, DIGITS, "%" PRId64, (int64_t)number) > 0;
}

kgen_status kg_json_finish(cJSON *json, char **text) {
    *text = json && spell_integers(json) ? cJSON_PrintUnformatted(json) : NULL;
    cJSON_Delete(json);
    return *text ? KGEN_OK : kg_fail_memory();
}

static kgen_status fail_among(const char *const names[]) {
    char list[KG_ERROR_SIZE / 2] = "";
    size_t length = 0;
    for (int i = 0; names[i] && length < sizeof list; i++)
        length += snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "", names[i]);
    return kg_fail(KGEN_INVALID, "%s (expected %s)", kg_error_message(), *list ? list : "none");
}

static kgen_status require_object(const cJSON *json) {
    return cJSON_IsObject(json) ? KGEN_OK : kg_fail(KGEN_INVALID, "expected a JSON object");
}

kgen_status kg_json_only(const cJSON *object, const char *const known[]) {
    KG_TRY(require_object(object));
    for (const cJSON *item = object->child; item; item = item->next) {
        int i = 0;
        while (known[i] && strcmp(known[i], item->string) != 0)
            i++;
        if (!known[i]) {
            kg_error_set("unknown key \"%.64s\"", item->string);
            return fail_among(known);
        }
    }
    return KGEN_OK;
}

kgen_status kg_json_require(const cJSON *object, const char *const needed[]) {
    KG_TRY(require_object(object));
    for (int i = 0; needed[i]; i++)
        if (!kg_json_has(object, needed[i]))
            return kg_fail(KGEN_INVALID, "\"%s\" is missing", needed[i]);
    return KGEN_OK;
}

bool kg_json_has(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key) != NULL;
}

kgen_status kg_json_bool(const cJSON *object, const char *key, bool *value) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    if (!item)
        return KGEN_OK;
    if (!cJSON_IsBool(item))
        return kg_fail(KGEN_INVALID, "\"%s\" must be true or false", key);
    *value = cJSON_IsTrue(item);
    return KGEN_OK;
}

kgen_status kg_json_number(const cJSON *object, const char *key, double *value) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    if (!item)
        return KGEN_OK;
    if (!cJSON_IsNumber(item) || !isfinite(item->valuedouble))
        return kg_fail(KGEN_INVALID, "\"%s\" must be a finite number", key);
    *value = item->valuedouble;
    return KGEN_OK;
}

static kgen_status read_integer(const cJSON *item, const char *key, int64_t low, int64_t high,
                                int64_t *value) {
    double number = item->valuedouble;
    if (!cJSON_IsNumber(item) || number != floor(number))
        return kg_fail(KGEN_INVALID, "\"%s\" takes only whole numbers", key);
    low = low < -KG_JSON_MAX_INTEGER ? -KG_JSON_MAX_INTEGER : low;
    high = high > KG_JSON_MAX_INTEGER ? KG_JSON_MAX_INTEGER : high;
    if (number < (double)low || number > (double)high)
        return kg_fail(KGEN_INVALID, "\"%s\" must be from %" PRId64 " to %" PRId64 ", not %.16g",
                       key, low, high, number);
    *value = (int64_t)number;
    return KGEN_OK;
}

kgen_status kg_json_integer(const cJSON *object, const char *key, int64_t low, int64_t high,
                            int64_t *value) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    return item ? read_integer(item, key, low, high, value) : KGEN_OK;
}

kgen_status kg_json_string(const cJSON *object, const char *key, const char **value) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, key);
    if (!item)
        return KGEN_OK;
    if (!cJSON_IsString(item))
        return kg_fail(KGEN_INVALID, "\"%s\" must be a string", key);
    *value = item->valuestring;
    return KGEN_OK;
}

kgen_status kg_json_text(const cJSON *object, const char *key, char *value, size_t size) {
    const char *text = NULL;
    KG_TRY(kg_json_string(object, key, &text));
    if (!text)
        return KGEN_OK;
    if (strlen(text) >= size)
        return kg_fail(KGEN_LIMIT, "\"%s\" is longer than %zu bytes", key, size - 1);
    memcpy(value, text, strlen(text) + 1);
    return KGEN_OK;
}

kgen_status kg_json_choice(const cJSON *object, const char *key, const char *const names[],
                           int *value) {
    const char *text = NULL;
    KG_TRY(kg_json_string(object, key, &text));
    if (!text)
        return KGEN_OK;
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(names[i], text) == 0) {
            *value = i;
            return KGEN_OK;
        }
    }
    kg_error_set("\"%s\" cannot be \"%.64s\"", key, text);
    return fail_among(names);
}

kgen_status kg_json_array_integers(const cJSON *array, const char *key, int64_t low, int64_t high,
                                   int capacity, int64_t values[], int *count) {
    if (!cJSON_IsArray(array))
        return kg_fail(KGEN_INVALID, "\"%s\" must be an array of whole numbers", key);
    *count = 0;
    for (const cJSON *item = array->child; item; item = item->next) {
        if (*count == capacity)
            return kg_fail(KGEN_INVALID, "\"%s\" has more than %d entries", key, capacity);
        KG_TRY(read_integer(item, key, low, high, &values[(*count)++]));
    }
    return KGEN_OK;
}

kgen_status kg_json_integers(const cJSON *object, const char *key, int64_t low, int64_t high,
                             int capacity, int64_t values[], int *count) {
    const cJSON *array = cJSON_GetObjectItemCaseSensitive(object, key);
    return array ? kg_json_array_integers(array, key, low, high, capacity, values, count) : KGEN_OK;
}

kgen_status kg_json_fixed_integers(const cJSON *object, const char *key, int64_t low, int64_t high,
                                   int count, int64_t values[]) {
    int found = count;
    KG_TRY(kg_json_integers(object, key, low, high, count, values, &found));
    if (found != count)
        return kg_fail(KGEN_INVALID, "\"%s\" needs %d entries, not %d", key, count, found);
    return KGEN_OK;
}

bool kg_json_add(cJSON *parent, const char *key, cJSON *item) {
    bool added =
        key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item);
    if (!added)
        cJSON_Delete(item);
    return added;
}

bool kg_json_add_string(cJSON *parent, const char *key, const char *value) {
    return kg_json_add(parent, key, cJSON_CreateString(value));
}

bool kg_json_add_integer(cJSON *parent, const char *key, int64_t value) {
    return kg_json_add(parent, key, cJSON_CreateNumber((double)value));
}

bool kg_json_add_integers(cJSON *parent, const char *key, const int64_t values[], int count) {
    cJSON *array = cJSON_CreateArray();
    bool complete = kg_json_add(parent, key, array);
    for (int i = 0; complete && i < count; i++)
        complete = kg_json_add_integer(array, NULL, values[i]);
    return complete;
}

cJSON *kg_json_keep_if(cJSON *json, bool complete) {
    if (complete)
        return json;
    cJSON_Delete(json);
    return NULL;
}
