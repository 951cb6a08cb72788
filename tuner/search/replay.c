/* kgen-replay: the search on a recorded space, whose table stands in for the device. */
#include "tuner/search/search.h"

#include "core/json.h"
#include "core/util.h"

#include <argp.h>
#include <error.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    long seeds, limit;
} settings;

typedef struct {
    size_t count;
    int parameters;
    kg_configuration *rows;
    double *times; /* 0 for a failure */
    double best;
} table;

static const char blanks[] = " \t\r\n\"";

static kgen_status read_row(char *line, table *t) {
    kg_configuration *row = &t->rows[t->count];
    *row = (kg_configuration){0};
    for (int column = 0; column <= t->parameters; column++) {
        char *field = strsep(&line, ","), *end;
        if (!field || (column == t->parameters && line))
            return kg_fail(KGEN_INVALID, "expected %d columns", t->parameters + 1);
        field += strspn(field, blanks);
        double value = strtod(field, &end);
        bool fits = column == t->parameters
                        ? !(value < 0)
                        : end > field && value == trunc(value) && fabs(value) <= INT32_MAX;
        if (!fits || end[strspn(end, blanks)])
            return kg_fail(KGEN_INVALID, "column %d is not %s", column + 1,
                           column == t->parameters ? "a time" : "an integer");
        if (column < t->parameters)
            row->values[column] = (int32_t)value;
        else
            t->times[t->count] = isfinite(value) ? value : 0;
    }
    if (t->times[t->count] > 0)
        t->best = fmin(t->best, t->times[t->count]);
    t->count++;
    return KGEN_OK;
}

static kgen_status read_line(char *line, table *t) {
    if (t->parameters == 0) { /* the header; a line with no comma is a title */
        for (const char *comma = line; (comma = strchr(comma, ',')); comma++)
            t->parameters++;
        if (t->parameters > KG_SEARCH_PARAMETERS)
            return kg_fail(KGEN_LIMIT, "more than %d parameters", KG_SEARCH_PARAMETERS);
        return KGEN_OK;
    }
    if (!line[strspn(line, blanks)])
        return KGEN_OK;
    if (t->count == 0 || kg_is_power_of_two((int64_t)t->count)) {
        kg_configuration *rows = reallocarray(t->rows, 2 * t->count + 1, sizeof *rows);
        t->rows = rows ? rows : t->rows;
        double *times = reallocarray(t->times, 2 * t->count + 1, sizeof *times);
        t->times = times ? times : t->times;
        if (!rows || !times)
            return kg_fail_memory();
    }
    return read_row(line, t);
}

static kgen_status read_table(FILE *file, table *t) {
    char *line = NULL;
    size_t capacity = 0;
    kgen_status status = KGEN_OK;
    for (long number = 1; status == KGEN_OK && getline(&line, &capacity, file) >= 0; number++)
        if ((status = read_line(line, t)) != KGEN_OK)
            kg_error_prefix("line %ld", number);
    free(line);
    if (status == KGEN_OK && (t->count == 0 || isinf(t->best)))
        return kg_fail(KGEN_INVALID, "no row has a time");
    return status;
}

/* Counts evaluations until one is within 5% of the best; one past the limit where none is. */
static kgen_status replay(const table *t, uint64_t seed, long limit, long *evaluations) {
    kg_search *search;
    KG_TRY(kg_search_create(t->rows, t->count, 0, seed, &search));
    kgen_status status = KGEN_OK;
    for (*evaluations = 1; *evaluations <= limit; ++*evaluations) {
        size_t index;
        if ((status = kg_search_next(search, &index)) != KGEN_OK ||
            (t->times[index] > 0 && t->times[index] <= 1.05 * t->best))
            break;
        kg_search_report(search, index, t->times[index]);
    }
    kg_search_free(search);
    return status;
}

static int rising(const void *left, const void *right) {
    return (int)(*(const long *)left - *(const long *)right);
}

static kgen_status report(const table *t, const settings *s, long counts[]) {
    cJSON *json = cJSON_CreateObject();
    bool complete = kg_json_add_string(json, "space", s->name) &&
                    kg_json_add_integer(json, "configurations", (int64_t)t->count) &&
                    kg_json_add_integer(json, "seeds", s->seeds) &&
                    kg_json_add_integer(json, "limit", s->limit);
    cJSON *each = cJSON_CreateArray();
    for (long seed = 0; seed < s->seeds; seed++)
        complete &= kg_json_add_integer(each, NULL, counts[seed]);
    qsort(counts, s->seeds, sizeof *counts, rising);
    long middle_two = counts[(s->seeds - 1) / 2] + counts[s->seeds / 2];
    complete &= cJSON_AddNumberToObject(json, "median_evaluations", (double)middle_two / 2) != NULL;
    complete &= kg_json_add(json, "evaluations", each);
    char *text;
    KG_TRY(kg_json_finish(kg_json_keep_if(json, complete), &text));
    puts(text);
    free(text);
    return fflush(stdout) == 0 ? KGEN_OK : kg_fail_errno(KGEN_SYSTEM, "cannot write the result");
}

static long read_count(struct argp_state *state, const char *text, long most) {
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > most)
        argp_error(state, "\"%s\" is not a number from 1 to %ld", text, most);
    return value;
}

static error_t read_option(int key, char *text, struct argp_state *state) {
    settings *s = state->input;
    if (key == 's')
        s->seeds = read_count(state, text, 10000);
    else if (key == 'l')
        s->limit = read_count(state, text, 500);
    else if (key == 'n')
        s->name = text;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

int main(int argc, char **argv) {
    static const struct argp_option options[] = {
        {"seeds", 's', "N", 0, "Searches to run (101)", 0},
        {"limit", 'l', "N", 0, "Evaluations after which a search ends (400)", 0},
        {"name", 'n', "TEXT", 0, "What to call the space", 0},
        {0}};
    static const struct argp parser = {
        .options = options,
        .parser = read_option,
        .doc = "Replays the search on the CSV table on standard input: a header, then rows of "
               "integer parameters and a time, which is empty for a failure."};
    settings s = {"-", 101, 400};
    argp_parse(&parser, argc, argv, 0, NULL, &s);
    table t = {.best = INFINITY};
    long *counts = calloc(s.seeds, sizeof *counts);
    kgen_status status = counts ? read_table(stdin, &t) : kg_fail_memory();
    for (long seed = 0; status == KGEN_OK && seed < s.seeds; seed++)
        status = replay(&t, seed, s.limit, &counts[seed]);
    if (status == KGEN_OK)
        status = report(&t, &s, counts);
    if (status != KGEN_OK)
        error(0, 0, "%s: %s", s.name, kg_error_message());
    free(counts);
    free(t.rows);
    free(t.times);
    return status != KGEN_OK;
}
