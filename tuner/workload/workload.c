/* Splits a file into lines, offers each to the readers, and collects the distinct problems. */
#include "tuner/workload/reader.h"

#include "core/util.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum { MAX_LINE_BYTES = 1 << 24 };

struct kg_workload_index {
    size_t position;
    UT_hash_handle hh;
};

/* rocMLIR goes before MIOpen, which takes any convolution line that is left. */
static bool (*const readers[])(kg_reader *, kg_words) = {
    kg_read_blas_bench, kg_read_tunableop, kg_read_rocmlir, kg_read_miopen, kg_read_benchdnn,
};

/* Takes `key` on success. */
static kgen_status append(kg_workload *workload, const kg_problem *problem, char *key,
                          int64_t count) {
    if (workload->count == KG_MAX_WORKLOAD_PROBLEMS)
        return kg_fail(KGEN_LIMIT, "more than %d distinct problems", KG_MAX_WORKLOAD_PROBLEMS);
    if (workload->count == workload->capacity) {
        size_t capacity = 2 * workload->capacity + 16;
        kg_workload_entry *entries = reallocarray(workload->entries, capacity, sizeof *entries);
        if (!entries)
            return kg_fail_memory();
        workload->entries = entries;
        workload->capacity = capacity;
    }
    struct kg_workload_index *item = calloc(1, sizeof *item);
    if (!item)
        return kg_fail_memory();
    item->position = workload->count;
    HASH_ADD_KEYPTR(hh, workload->index, key, strlen(key), item);
    if (!item->hh.tbl) {
        free(item);
        return kg_fail_memory();
    }
    workload->entries[workload->count++] = (kg_workload_entry){*problem, key, count};
    return KGEN_OK;
}

kgen_status kg_workload_add(kg_workload *workload, const kg_problem *problem, int64_t count) {
    char *key;
    KG_TRY(kg_problem_key(problem, &key));
    struct kg_workload_index *item;
    HASH_FIND_STR(workload->index, key, item);
    kgen_status status = KGEN_OK;
    if (item) {
        kg_workload_entry *entry = &workload->entries[item->position];
        entry->count = kg_min(entry->count + count, KG_JSON_MAX_INTEGER);
    } else {
        status = append(workload, problem, key, count);
    }
    if (item || status != KGEN_OK)
        free(key);
    return status;
}

/* White space, and what passes for it: no-break spaces from web pages, and byte order marks, which
 * come in the middle too where files were joined. */
static size_t blank_length(const char *text, size_t length) {
    static const char *const wide[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b", "\xe2\x80\xaf"};
    if (isspace((unsigned char)*text))
        return length > 1 && memcmp(text, "\r\n", 2) == 0 ? 2 : 1;
    for (int i = 0; !isascii(*text) && i < KG_COUNT(wide); i++)
        if (length >= strlen(wide[i]) && memcmp(text, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    return 0;
}

/* A terminal's colour code, which logs keep. */
static size_t colour_length(const char *text, size_t length) {
    if (length < 3 || memcmp(text, "\033[", 2) != 0)
        return 0;
    size_t at = 2;
    while (at < length && (isdigit((unsigned char)text[at]) || text[at] == ';'))
        at++;
    return at < length && isalpha((unsigned char)text[at]) ? at + 1 : 0;
}

/* Copies a line with plain spaces, no colours, and no NUL to hide the rest of it. */
static void copy_plainly(const char *text, size_t length, char *copy) {
    for (size_t at = 0; at < length;) {
        size_t blank = blank_length(text + at, length - at);
        size_t colour = colour_length(text + at, length - at);
        if (colour == 0)
            *copy++ = blank ? ' ' : text[at] ? text[at] : '?';
        at += blank + colour > 0 ? blank + colour : 1;
    }
    *copy = '\0';
}

static char *unquote(char *word) {
    size_t length = strlen(word);
    if (length < 2 || !strchr("'\"", word[0]) || word[length - 1] != word[0])
        return word;
    word[length - 1] = '\0';
    return word + 1;
}

/* A shell's operators, and the bars between the fields of a log or a table. */
static bool separates(const char *word) {
    return word[0] == '|' || word[strspn(word, "12&") == 1] == '>' || kg_among(word, "; & &&");
}

static void offer(kg_reader *reader, kg_words command) {
    for (int i = 0; command.count > 0 && reader->fatal == KGEN_OK && i < KG_COUNT(readers); i++)
        if (readers[i](reader, command))
            return;
}

/* A log's prefix may number things, as in "Epoch #1: MIOpen(HIP): Command ..". */
static bool starts_comment(const char *word, const char *rest, bool in_prefix) {
    return *word == '#' && !(in_prefix && isdigit((unsigned char)word[1]) && rest &&
                             (strstr(rest, "MIOpenDriver") || strstr(rest, "-bench ")));
}

/* Offers each of a line's commands. `words` has room for every word that `text` can hold. */
static void read_commands(kg_reader *reader, char *text, char **words) {
    kg_words command = {0, words};
    bool has_flag = false;
    char *rest;
    for (char *word = strtok_r(text, " ", &rest);
         word && !starts_comment(word, rest, command.count > 0 && !has_flag);
         word = strtok_r(NULL, " ", &rest)) {
        char *last = word + strlen(word) - 1;
        bool is_separator = separates(word), ends = has_flag && (is_separator || *last == ';');
        if (ends && *last == ';')
            *last = '\0';
        if (!is_separator && strcmp(word, "\\") != 0) {
            words[command.count++] = unquote(word);
            has_flag = has_flag || kg_is_flag(words[command.count - 1]);
        }
        /* Whatever comes before the first flag may be a prefix, which the readers look past. */
        if (ends) {
            offer(reader, command);
            command.count = 0;
            has_flag = false;
        }
    }
    offer(reader, command);
}

static void read_line(kg_reader *reader, const char *text, size_t length) {
    if (length > MAX_LINE_BYTES) {
        kg_reader_check(reader, kg_fail(KGEN_LIMIT, "the line is over %d bytes", MAX_LINE_BYTES));
        return;
    }
    char *copy = malloc(length + 1);
    char **words = calloc(length / 2 + 1, sizeof *words);
    if (copy && words) {
        copy_plainly(text, length, copy);
        read_commands(reader, copy, words);
    } else {
        reader->fatal = kg_fail_memory();
    }
    free(words);
    free(copy);
}

/* A line that ends in " \" goes on, as in a shell script. */
static size_t line_length(const char *text, size_t length) {
    for (size_t at = 0; at < length; at++) {
        if (text[at] != '\n' && text[at] != '\r')
            continue;
        if (at < 2 || memcmp(text + at - 2, " \\", 2) != 0 || text[0] == '#')
            return at;
        at += text[at] == '\r' && at + 1 < length && text[at + 1] == '\n';
    }
    return length;
}

kgen_status kg_workload_read_text(kg_workload *workload, const char *origin, const char *text,
                                  size_t length) {
    kg_reader reader = {.workload = workload, .origin = origin};
    size_t line = 1;
    for (size_t at = 0, used; at < length && reader.fatal == KGEN_OK; at += used) {
        reader.line = line;
        used = blank_length(text + at, length - at);
        if (used == 0)
            used = colour_length(text + at, length - at);
        if (used == 0)
            used = kg_read_json(&reader, text + at, length - at);
        if (used == 0) {
            used = line_length(text + at, length - at);
            read_line(&reader, text + at, used);
        }
        line += kg_count_line_ends(text + at, used);
    }
    if (reader.fatal != KGEN_OK)
        return kg_fail_within(reader.fatal, "%s:%zu", origin, reader.line);
    if (reader.found == 0)
        return kg_fail(
            KGEN_INVALID,
            "%s: no problem found; kgen reads UTF-8 text in JSON and in the formats of "
            "MIOpenDriver, rocMLIR, TunableOp, hipblaslt-bench, rocblas-bench and benchdnn",
            origin);
    return KGEN_OK;
}

static kgen_status read_stream(kg_workload *workload, const char *origin, FILE *file) {
    char *text = NULL, block[1 << 16];
    size_t length = 0, count;
    FILE *memory = open_memstream(&text, &length);
    if (!memory)
        return kg_fail_memory();
    kgen_status status = KGEN_OK;
    while (status == KGEN_OK && (count = fread(block, 1, sizeof block, file)) > 0) {
        if (ftell(memory) > KG_MAX_WORKLOAD_BYTES)
            status =
                kg_fail(KGEN_LIMIT, "%s: over 2 GiB; pick its problem lines with grep", origin);
        else if (fwrite(block, 1, count, memory) != count)
            status = kg_fail_memory();
    }
    if (ferror(file))
        status = kg_fail_errno(KGEN_SYSTEM, "cannot read %s", origin);
    if (fclose(memory) != 0 && status == KGEN_OK)
        status = kg_fail_memory();
    if (status == KGEN_OK)
        status = kg_workload_read_text(workload, origin, text, length);
    free(text);
    return status;
}

kgen_status kg_workload_read_file(kg_workload *workload, const char *path) {
    if (strcmp(path, "-") == 0)
        return read_stream(workload, "<stdin>", stdin);
    FILE *file = fopen(path, "re");
    if (!file)
        return kg_fail_errno(KGEN_NOT_FOUND, "cannot open %s", path);
    kgen_status status = read_stream(workload, path, file);
    fclose(file);
    return status;
}

void kg_workload_free(kg_workload *workload) {
    struct kg_workload_index *item = workload->index;
    HASH_CLEAR(hh, workload->index);
    while (item) {
        struct kg_workload_index *next = item->hh.next;
        free(item);
        item = next;
    }
    for (size_t i = 0; i < workload->count; i++)
        free(workload->entries[i].key);
    free(workload->entries);
    workload->entries = NULL;
    workload->count = workload->capacity = workload->refused = 0;
}
