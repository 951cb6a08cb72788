/* kgen's own JSON: objects, alone or in arrays, over any number of lines. Arrays are walked here,
 * one element at a time, so that each fault has its own line and costs one problem. */
#include "tuner/workload/reader.h"

#include "core/util.h"

#include <string.h>

typedef struct {
    const char *at, *end;
    kg_reader *reader;
} cursor;

static void advance(cursor *text, size_t length) {
    text->reader->line += kg_count_line_ends(text->at, length);
    text->at += length;
}

static size_t span_of(const cursor *text, const char *set, bool inside) {
    const char *at = text->at;
    while (at < text->end && (*at && strchr(set, *at)) == inside)
        at++;
    return (size_t)(at - text->at);
}

/* The rest of the line, but not so much of it that a long one would be scanned again and again. */
static size_t nearby(cursor text) {
    text.end = text.at + kg_min(text.end - text.at, 1024);
    return span_of(&text, "\r\n", false);
}

/* Moves to the next thing that is not white space, and returns it. */
static char peek(cursor *text) {
    advance(text, span_of(text, " \t\r\n", true));
    return text->at < text->end ? *text->at : '\0';
}

/* Programs log JSON of their own, which is none of our business. */
static bool looks_like_problem(const cJSON *json) {
    for (const cJSON *item = json->child; item; item = item->next)
        if (item->string && kg_among(item->string, "op m n k filter perm problem"))
            return true;
    return false;
}

/* Takes `json`. What kgen-tune prints holds its problem under "problem", and reads back in. */
static kgen_status add(kg_reader *reader, cJSON *json) {
    if (!cJSON_IsObject(cJSON_GetObjectItemCaseSensitive(json, "problem")) ||
        kg_json_has(json, "op"))
        return kg_reader_add(reader, json, 1);
    int64_t count = 1;
    kgen_status status = kg_json_integer(json, "count", 1, KG_JSON_MAX_INTEGER, &count);
    if (status == KGEN_OK)
        status = kg_reader_add(reader, cJSON_DetachItemFromObject(json, "problem"), count);
    cJSON_Delete(json);
    return status;
}

/* After a syntax error, which may be a lost brace, only the value's first line is given up, and in
 * an array only as far as a closing brace. Returns whether that leaves the array readable. */
static bool give_up(cursor *text, kgen_status status, size_t used, bool in_array) {
    kg_reader *reader = text->reader;
    size_t lost = span_of(text, in_array ? "\r\n}" : "\r\n", false);
    bool closed = text->at + lost < text->end && text->at[lost] == '}';
    bool one_line = closed || (lost > 3 && !strchr("{[,:", text->at[lost - 1]));
    size_t further = one_line ? 0 : kg_count_line_ends(text->at, used);
    reader->line += further;
    kg_reader_check(reader, status);
    reader->line -= further;
    advance(text, lost + closed);
    return closed;
}

static bool read_value(cursor *text, bool in_array) {
    kg_reader *reader = text->reader;
    cJSON *json;
    size_t used = 0;
    kgen_status status =
        kg_json_parse_prefix(text->at, (size_t)(text->end - text->at), &json, &used);
    if (status != KGEN_OK)
        return give_up(text, status, used, in_array);
    if (in_array || looks_like_problem(json))
        kg_reader_check(reader, add(reader, json));
    else
        cJSON_Delete(json);
    advance(text, used);
    return true;
}

static void read_array(cursor *text) {
    advance(text, 1);
    while (peek(text) != ']' && text->at < text->end && text->reader->fatal == KGEN_OK) {
        if (!read_value(text, true))
            return;
        if (peek(text) == ',')
            advance(text, 1);
    }
    if (text->at < text->end)
        advance(text, 1);
    else
        kg_reader_check(text->reader, kg_fail(KGEN_INVALID, "the array has no closing ]"));
}

/* Log lines open with brackets too: "[INFO]", "{'loss': 0.3}". */
static bool opens_object(cursor text) {
    if (text.at == text.end || *text.at != '{')
        return false;
    text.at++;
    text.at += span_of(&text, " \t\r\n", true);
    size_t line = nearby(text);
    return line == 0 || *text.at == '"' || memmem(text.at, line, "'op'", 4) ||
           memmem(text.at, line, "op:", 3) || memmem(text.at, line, "\"op\"", 4);
}

/* How far it is to a problem that follows a log's prefix on this line; 0 where there is none. */
static size_t prefix_length(cursor text) {
    static const char *const starts[] = {"{\"op\":", "{\"name\":"};
    size_t line = nearby(text);
    if (*text.at == '#' || *text.at == '/' || *text.at == '"')
        return 0;
    const char *brace = memchr(text.at, '{', line);
    for (int i = 0; brace && i < KG_COUNT(starts); i++) {
        size_t rest = line - (size_t)(brace - text.at);
        if (rest > strlen(starts[i]) && memcmp(brace, starts[i], strlen(starts[i])) == 0 &&
            memmem(brace, rest, "\"dtype\"", 7))
            return (size_t)(brace - text.at);
    }
    return 0;
}

size_t kg_read_json(kg_reader *reader, const char *text, size_t length) {
    cursor whole = {text, text + length, reader};
    cursor inside = {text + 1, whole.end, reader};
    inside.at += span_of(&inside, " \t\r\n", true);
    if (*text == '[' && opens_object(inside))
        read_array(&whole);
    else if (*text == ',' && opens_object(inside))
        return 1;
    else if (opens_object(whole))
        read_value(&whole, false);
    else
        return prefix_length(whole);
    return (size_t)(whole.at - text);
}
