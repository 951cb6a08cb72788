/* The export format. Each line stands alone, so exports can be joined, split and sorted. */
#include "core/problem.h"
#include "core/target.h"
#include "db/internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { EXPORT_VERSION = 1, MAX_LINE = 1 << 16, MAX_TOOLCHAIN = 256, MAX_WORD = 48 };

#define MAX_TIME_US 1e12

/* cJSON's own printing may lose the last bit, and a result would then beat its own copy. */
static bool add_time(cJSON *line, const char *key, double time) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", time);
    if (strtod(text, NULL) != time)
        snprintf(text, sizeof text, "%.17g", time);
    return cJSON_AddRawToObject(line, key, text);
}

kgen_status kg_record_write(const kg_winner *result, void *stream) {
    cJSON *line = cJSON_CreateObject();
    bool complete = kg_json_add_integer(line, "version", EXPORT_VERSION) &&
                    kg_json_add_string(line, "device", result->key.device) &&
                    cJSON_AddRawToObject(line, "problem", result->key.problem) &&
                    cJSON_AddBoolToObject(line, "cold", result->key.cold) &&
                    kg_json_add_string(line, "toolchain", result->toolchain) &&
                    cJSON_AddRawToObject(line, "config", result->config) &&
                    add_time(line, "time_us", result->time_us) &&
                    add_time(line, "first_us", result->first_us) &&
                    cJSON_AddBoolToObject(line, "provisional", result->provisional);
    char *text;
    KG_TRY(kg_json_finish(kg_json_keep_if(line, complete), &text));
    bool written = fprintf(stream, "%s\n", text) >= 0;
    kgen_status status = written ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot write the export");
    free(text);
    return status;
}

static kgen_status check_label(const char *key, const char *text, size_t size) {
    size_t length = strlen(text);
    if (length == 0 || length >= size)
        return kg_fail(KGEN_INVALID, "\"%s\" must have 1 to %zu bytes", key, size - 1);
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return kg_fail(KGEN_INVALID, "\"%s\" holds a control character", key);
    return KGEN_OK;
}

static kgen_status check_time(const char *key, double time) {
    if (time >= 0 && time <= MAX_TIME_US)
        return KGEN_OK;
    return kg_fail(KGEN_INVALID, "\"%s\" must be from 0 to %g", key, MAX_TIME_US);
}

static bool is_word(const char *text) {
    size_t length = 0;
    while (text &&
           (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-'))
        length++;
    return length > 0 && length <= MAX_WORD && !text[length];
}

/* Only the form: whether a tiling is legal is settled where it is built. */
static kgen_status check_config(const cJSON *config) {
    if (!cJSON_IsObject(config) || cJSON_GetArraySize(config) > KG_DB_MAX_PARAMETERS ||
        !cJSON_IsString(cJSON_GetObjectItemCaseSensitive(config, "kernel")))
        return kg_fail(KGEN_INVALID,
                       "\"config\" must be an object with a \"kernel\" and at most %d keys",
                       KG_DB_MAX_PARAMETERS);
    for (const cJSON *item = config->child; item; item = item->next) {
        bool integer = cJSON_IsNumber(item) && item->valuedouble == item->valueint;
        if (!is_word(item->string))
            return kg_fail(KGEN_INVALID, "\"config\" has a key that is not a plain word");
        if (!integer && !cJSON_IsBool(item) && !is_word(cJSON_GetStringValue(item)))
            return kg_fail(KGEN_INVALID, "\"%s\" in \"config\" is not an integer or a plain word",
                           item->string);
    }
    return KGEN_OK;
}

static kgen_status admit(kg_winner result, const cJSON *problem_json, const cJSON *config,
                         kg_winner_visitor visit, void *context) {
    kg_problem problem;
    KG_TRY(check_label("device", result.key.device, KG_MODEL_SIZE));
    KG_TRY(check_label("toolchain", result.toolchain, MAX_TOOLCHAIN));
    KG_TRY(check_time("time_us", result.time_us));
    KG_TRY(check_time("first_us", result.first_us));
    KG_TRY(check_config(config));
    if (kg_problem_from_json(problem_json, &problem) != KGEN_OK)
        return kg_fail_within(KGEN_INVALID, "\"problem\"");
    char *key;
    KG_TRY(kg_problem_key(&problem, &key));
    char *config_text;
    kgen_status status = kg_json_finish(cJSON_Duplicate(config, true), &config_text);
    result.key.problem = key;
    result.config = config_text;
    if (status == KGEN_OK)
        status = visit(&result, context);
    free(config_text);
    free(key);
    return status;
}

kgen_status kg_record_check(const kg_winner *result, kg_winner_visitor visit, void *context) {
    cJSON *problem = NULL, *config = NULL;
    kgen_status status = kg_json_parse(result->key.problem, strlen(result->key.problem), &problem);
    if (status == KGEN_OK)
        status = kg_json_parse(result->config, strlen(result->config), &config);
    if (status == KGEN_OK)
        status = admit(*result, problem, config, visit, context);
    cJSON_Delete(problem);
    cJSON_Delete(config);
    return status;
}

static kgen_status read_object(const cJSON *line, kg_winner_visitor visit, void *context) {
    static const char *const known[] = {"version",     "device", "problem", "cold",
                                        "toolchain",   "config", "time_us", "first_us",
                                        "provisional", NULL};
    static const char *const needed[] = {"version", "device",  "problem", "toolchain",
                                         "config",  "time_us", NULL};
    if (!cJSON_IsObject(line))
        return kg_fail(KGEN_INVALID, "a line of an export must be a JSON object");
    int64_t version = EXPORT_VERSION;
    KG_TRY(kg_json_integer(line, "version", 1, INT_MAX, &version));
    if (version > EXPORT_VERSION)
        return kg_fail(KGEN_UNSUPPORTED, "export version %lld is newer than this kgen's %d",
                       (long long)version, EXPORT_VERSION);
    KG_TRY(kg_json_require(line, needed));
    KG_TRY(kg_json_only(line, known));
    kg_winner result = {.key.device = "", .toolchain = "", .tuned = true};
    KG_TRY(kg_json_string(line, "device", &result.key.device));
    KG_TRY(kg_json_bool(line, "cold", &result.key.cold));
    KG_TRY(kg_json_string(line, "toolchain", &result.toolchain));
    KG_TRY(kg_json_number(line, "time_us", &result.time_us));
    KG_TRY(kg_json_number(line, "first_us", &result.first_us));
    KG_TRY(kg_json_bool(line, "provisional", &result.provisional));
    return admit(result, cJSON_GetObjectItemCaseSensitive(line, "problem"),
                 cJSON_GetObjectItemCaseSensitive(line, "config"), visit, context);
}

/* Joined files put a byte order mark, or a second object, anywhere on a line. */
static const char *skip_blanks(const char *text) {
    for (;; text += 3) {
        text += strspn(text, " \t\r");
        if (strncmp(text, "\xef\xbb\xbf", 3) != 0)
            return text;
    }
}

static kgen_status read_objects(const char *text, kg_winner_visitor visit, void *context) {
    while (*text) {
        cJSON *object;
        size_t used;
        KG_TRY(kg_json_parse_prefix(text, strlen(text), &object, &used));
        kgen_status status = read_object(object, visit, context);
        cJSON_Delete(object);
        KG_TRY(status);
        text = skip_blanks(text + used);
    }
    return KGEN_OK;
}

static kgen_status next_line(FILE *in, char line[MAX_LINE]) {
    size_t length = 0;
    for (int c; (c = getc_unlocked(in)) != EOF && c != '\n';) {
        if (c == '\0')
            return kg_fail(KGEN_INVALID, "not UTF-8 text; a database is imported by its name");
        if (length == MAX_LINE - 1)
            return kg_fail(KGEN_LIMIT, "the line is over the limit of %d bytes", MAX_LINE - 1);
        line[length++] = (char)c;
    }
    line[length] = '\0';
    return ferror(in) ? kg_fail_errno(KGEN_SYSTEM, "cannot read") : KGEN_OK;
}

kgen_status kg_record_read_all(FILE *in, const char *name, kg_winner_visitor visit, void *context) {
    char line[MAX_LINE];
    long title = 0;
    bool any = false;
    for (long number = 1; !feof(in); number++) {
        kgen_status status = next_line(in, line);
        const char *text = status == KGEN_OK ? skip_blanks(line) : "";
        if (*text && *text != '#') {
            if (!any && !title && !strpbrk(text, "{}")) {
                title = number;
                continue;
            }
            status = read_objects(text, visit, context);
            any = true;
        }
        if (status != KGEN_OK)
            return kg_fail_within(status, "%s:%ld", name, number);
    }
    return title && !any ? kg_fail(KGEN_INVALID, "%s:%ld: not a kgen export", name, title)
                         : KGEN_OK;
}
