#include "tuner/workload/reader.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

kgen_status kg_reader_add(kg_reader *reader, cJSON *json, int64_t count) {
    if (!json)
        return kg_fail_memory();
    kg_problem problem;
    kgen_status status = kg_problem_from_json(json, &problem);
    cJSON_Delete(json);
    if (status != KGEN_OK)
        return status;
    reader->found++;
    reader->fatal = kg_workload_add(reader->workload, &problem, count);
    return reader->fatal;
}

bool kg_reader_check(kg_reader *reader, kgen_status status) {
    if (status == KGEN_NO_MEMORY)
        reader->fatal = status;
    if (status == KGEN_OK || reader->fatal != KGEN_OK)
        return true;

    char message[2 * KG_ERROR_SIZE];
    snprintf(message, sizeof message, "%s:%zu: %s", reader->origin, reader->line,
             kg_error_message());
    /* The cause quotes the file, which must not get to drive the terminal. */
    for (char *at = message; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    kg_workload *workload = reader->workload;
    if (workload->report)
        workload->report(message, workload->context);
    else
        fprintf(stderr, "%s\n", message);
    workload->refused++;
    reader->found++;
    return true;
}

kg_words kg_words_from(kg_words line, int first) {
    return (kg_words){line.count - first, line.words + first};
}

int kg_words_find_program(kg_words line, const char *program) {
    size_t length = strlen(program);
    for (int i = 0; i < line.count; i++) {
        const char *word = line.words[i];
        size_t end = strlen(word);
        if (end > 4 && strcasecmp(word + end - 4, ".exe") == 0)
            end -= 4;
        if (end >= length && strncasecmp(word + end - length, program, length) == 0)
            return i;
    }
    return -1;
}

bool kg_is_flag(const char *word) {
    return word[0] == '-' && word[strspn(word, "-0123456789>")] != '\0';
}

int kg_words_first_flag(kg_words line) {
    int first = 0;
    while (first < line.count && !kg_is_flag(line.words[first]))
        first++;
    return first;
}

bool kg_among(const char *word, const char *names) {
    size_t length = strlen(word);
    bool exact = length == 2 && word[0] == '-';
    while (*names) {
        size_t span = strcspn(names, " ");
        if (span == length && (exact ? strncmp : strncasecmp)(word, names, span) == 0)
            return true;
        names += span + (names[span] == ' ');
    }
    return false;
}

bool kg_words_have(kg_words line, const char *names) {
    for (int i = 0; i < line.count; i++)
        if (kg_among(line.words[i], names))
            return true;
    return false;
}

const char *kg_translate(const kg_spelling table[], const char *word) {
    for (; table->theirs; table++)
        if (kg_among(word, table->theirs))
            return table->ours;
    return NULL;
}

bool kg_take_size(const char **text, int64_t *size) {
    const char *start = *text;
    for (*size = 0; isdigit((unsigned char)**text) && *size <= KG_MAX_ELEMENTS; ++*text)
        *size = *size * 10 + (**text - '0');
    return *text != start && *size <= KG_MAX_ELEMENTS;
}

int64_t kg_size_product(int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product) || product > KG_JSON_MAX_INTEGER)
        return KG_JSON_MAX_INTEGER;
    return product;
}

size_t kg_count_line_ends(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r'));
    return count;
}
