#include "daemon/request.h"

#include "core/wire.h"

#include <ctype.h>
#include <string.h>

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

kg_span kg_span_trim(kg_span span) {
    if (span.length >= 3 && memcmp(span.text, "\xef\xbb\xbf", 3) == 0)
        span = (kg_span){span.text + 3, span.length - 3};
    while (span.length > 0 && is_blank(span.text[0]))
        span = (kg_span){span.text + 1, span.length - 1};
    while (span.length > 0 && is_blank(span.text[span.length - 1]))
        span.length--;
    return span;
}

/* Takes from `rest` the text before the first `separator` that is in no string and no bracket. */
static kg_span take_until(kg_span *rest, char separator) {
    size_t at = 0;
    bool quoted = false;
    for (long depth = 0; at < rest->length; at++) {
        char c = rest->text[at];
        if (quoted && c == '\\' && at + 1 < rest->length)
            at++;
        else if (c == '"')
            quoted = !quoted;
        else if (!quoted && c == separator && depth == 0)
            break;
        else if (!quoted)
            depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    kg_span taken = {rest->text, at};
    at += at < rest->length;
    *rest = (kg_span){rest->text + at, rest->length - at};
    return kg_span_trim(taken);
}

/* What lies between the first and the last character, which are brackets. */
static kg_span inside(kg_span span) {
    return kg_span_trim((kg_span){span.text + 1, span.length >= 2 ? span.length - 2 : 0});
}

static bool is_plain(kg_span id) {
    if (id.length == 0 || id.length > KG_MAX_ID)
        return false;
    bool quoted = id.length >= 2 && id.text[0] == '"' && id.text[id.length - 1] == '"';
    for (size_t at = quoted; at < id.length - quoted; at++) {
        char c = id.text[at];
        if (quoted ? c < ' ' || c > '~' || c == '"' || c == '\\' : !isdigit((unsigned char)c))
            return false;
    }
    return quoted || (id.length <= 32 && (id.text[0] != '0' || id.length == 1));
}

bool kg_request_find_plain_id(kg_span message, kg_span *id) {
    if (message.length < 2 || message.text[0] != '{')
        return false;
    for (kg_span rest = inside(message); rest.length > 0;) {
        kg_span key = take_until(&rest, ':');
        *id = take_until(&rest, ',');
        if (key.length == 4 && memcmp(key.text, "\"id\"", 4) == 0)
            return is_plain(*id);
    }
    return false;
}

/* Whether the text is JSON at all, though kg_json_parse may refuse it. */
static bool is_json(kg_span span) {
    const char *end = NULL;
    cJSON *json = cJSON_ParseWithLengthOpts(span.text, span.length, &end, false);
    cJSON_Delete(json);
    return json && end == span.text + span.length;
}

int kg_request_split(kg_span line, kg_span messages[KG_MAX_BATCH], int *count) {
    *count = 0;
    if (!is_json(line))
        return kg_fail(KG_RPC_PARSE_ERROR, "the batch is invalid or unfinished JSON");
    for (kg_span rest = inside(line); rest.length > 0;) {
        if (*count == KG_MAX_BATCH)
            return kg_fail(KGEN_LIMIT, "a batch holds at most %d requests", KG_MAX_BATCH);
        messages[(*count)++] = take_until(&rest, ',');
    }
    return *count ? 0 : kg_fail(KG_RPC_INVALID_REQUEST, "the batch is empty");
}

/* cJSON would round a long number, so the id is taken from the text. */
static int read_id(kg_span message, kg_request *request) {
    kg_span rest = inside(message);
    for (const cJSON *item = request->json->child; item; item = item->next) {
        take_until(&rest, ':');
        kg_span value = take_until(&rest, ',');
        if (strcmp(item->string, "id") != 0)
            continue;
        if (!cJSON_IsString(item) && !cJSON_IsNumber(item) && !cJSON_IsNull(item))
            return kg_fail(KG_RPC_INVALID_REQUEST, "\"id\" must be a string, a number or null");
        if (value.length > KG_MAX_ID)
            return kg_fail(KGEN_LIMIT, "\"id\" is longer than %d bytes", KG_MAX_ID);
        request->id = value;
        break;
    }
    return 0;
}

int kg_request_read(kg_span message, kg_request *request) {
    *request = (kg_request){0};
    if (kg_json_parse(message.text, message.length, &request->json) != KGEN_OK) {
        if (!is_json(message))
            return KG_RPC_PARSE_ERROR;
        kg_span id;
        if (kg_request_find_plain_id(message, &id))
            request->id = id;
        return KG_RPC_INVALID_REQUEST;
    }
    const cJSON *json = request->json;
    if (message.text[0] != '{') /* cJSON passes over any control character, and read_id does not */
        return kg_fail(KG_RPC_INVALID_REQUEST, "a request must be a JSON object");
    int code = read_id(message, request);
    if (code != 0)
        return code;
    const char *version = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "jsonrpc"));
    request->method = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "method"));
    const cJSON *params = cJSON_GetObjectItemCaseSensitive(json, "params");
    if (!version || strcmp(version, "2.0") != 0)
        return kg_fail(KG_RPC_INVALID_REQUEST, "\"jsonrpc\" must be \"2.0\"");
    if (!request->method)
        return kg_fail(KG_RPC_INVALID_REQUEST, "\"method\" must be a string");
    if (params && !cJSON_IsObject(params) && !cJSON_IsArray(params) && !cJSON_IsNull(params))
        return kg_fail(KG_RPC_INVALID_REQUEST, "\"params\" must be an object");
    request->params = params && params->child ? params : NULL;
    return 0;
}

kgen_status kg_get_params_read(const cJSON *params, kg_get_params *get) {
    static const char *const known[] = {"problem", "device",          "wait", "threads", "cold",
                                        "notify",  "runtime_version", "uses", "isa",     NULL};
    *get = (kg_get_params){.uses = 1};
    if (!params)
        return kg_fail(KGEN_INVALID, "\"problem\" is missing");
    KG_TRY(kg_json_only(params, known));
    KG_TRY(kg_json_require(params, (const char *[]){"problem", NULL}));
    if (!cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(params, "device")))
        KG_TRY(kg_json_string(params, "device", &get->device));
    KG_TRY(kg_json_string(params, "isa", &get->isa));
    KG_TRY(kg_json_bool(params, "wait", &get->wait));
    KG_TRY(kg_json_bool(params, "cold", &get->cold));
    KG_TRY(kg_json_bool(params, "notify", &get->notify));
    KG_TRY(kg_json_integer(params, "threads", 0, KG_MAX_THREADS, &get->threads));
    KG_TRY(kg_json_integer(params, "runtime_version", 0, INT32_MAX, &get->runtime_version));
    KG_TRY(kg_json_integer(params, "uses", 1, INT64_MAX, &get->uses));
    const cJSON *problem = cJSON_GetObjectItemCaseSensitive(params, "problem");
    if (!cJSON_IsObject(problem))
        return kg_fail(KGEN_INVALID, "\"problem\" must be a JSON object");
    return kg_problem_from_json(problem, &get->problem);
}
