#include "kernels/source.h"

#include "core/util.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char kg_template_arguments[];

/* Not a stdio stream: generating is on the path of every first answer, where stdio is too slow. */
typedef struct {
    char *text; /* not terminated */
    size_t length, capacity;
} text_buffer;

/* The first line. Its value is known last, so it has a fixed width and is written again. */
#define COUNT_LINE "#define KG_SIZE_COUNT %-3d\n"

struct kg_source {
    text_buffer body;
    text_buffer undefines; /* for the open scope */
    bool in_scope;
    int scopes;
    bool generic, long_sizes;
    kgen_status status;
    kg_kernel kernel;
    kg_launch spare; /* handed out once the plan is full */
};

/* Makes room for `more` bytes and a NUL. */
static bool reserve(kg_source *source, text_buffer *buffer, size_t more) {
    if (buffer->length + more < buffer->capacity)
        return true;
    size_t capacity = 2 * (buffer->length + more) + 4096;
    char *text = realloc(buffer->text, capacity);
    if (!text) {
        kg_source_fail(source, kg_fail_memory());
        return false;
    }
    buffer->text = text;
    buffer->capacity = capacity;
    return true;
}

static void append(kg_source *source, text_buffer *buffer, const char *text, size_t length) {
    if (length == 0 || !reserve(source, buffer, length))
        return;
    memcpy(buffer->text + buffer->length, text, length);
    buffer->length += length;
}

static void print(kg_source *source, const char *format, va_list arguments) {
    text_buffer *body = &source->body;
    for (size_t length = 0; reserve(source, body, length);) {
        va_list copy;
        va_copy(copy, arguments);
        size_t room = body->capacity - body->length;
        length = (size_t)vsnprintf(body->text + body->length, room, format, copy);
        va_end(copy);
        if (length < room) {
            body->length += length;
            return;
        }
    }
}

kg_source *kg_source_open(bool generic) {
    kg_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    source->generic = generic;
    kg_source_print(source, COUNT_LINE, 0);
    kg_source_append(source, kg_template_arguments);
    return source;
}

kgen_status kg_source_close(kg_source *source, kg_kernel *kernel) {
    kg_source_end_scope(source);
    kgen_status status = source->status;
    if (status == KGEN_OK) {
        char line[64];
        int length = snprintf(line, sizeof line, COUNT_LINE, source->kernel.plan.size_count);
        memcpy(source->body.text, line, length);
        source->body.text[source->body.length] = '\0';
        *kernel = source->kernel;
        kernel->source = source->body.text;
    } else {
        free(source->body.text);
    }
    free(source->undefines.text);
    free(source);
    return status;
}

void kg_source_fail(kg_source *source, kgen_status status) {
    if (source->status == KGEN_OK)
        source->status = status;
}

void kg_source_append(kg_source *source, const char *text) {
    append(source, &source->body, text, strlen(text));
}

void kg_source_print(kg_source *source, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print(source, format, arguments);
    va_end(arguments);
}

static void begin_macro(kg_source *source, const char *format, va_list arguments) {
    kg_source_append(source, "#define ");
    size_t start = source->body.length;
    if (strchr(format, '%'))
        print(source, format, arguments);
    else
        kg_source_append(source, format);
    kg_source_append(source, " ");
    if (source->in_scope && source->status == KGEN_OK) {
        const char *name = source->body.text + start;
        append(source, &source->undefines, "#undef ", strlen("#undef "));
        size_t length = 0;
        while (name[length] != '(' && name[length] != ' ')
            length++;
        append(source, &source->undefines, name, length);
        append(source, &source->undefines, "\n", 1);
    }
}

static void write_constant(kg_source *source, int64_t value) {
    if (value < 0)
        kg_source_print(source, "(%" PRId64 ")", value);
    else if (value < 10)
        append(source, &source->body, &"0123456789"[value], 1);
    else
        kg_source_print(source, "%" PRId64, value);
}

void kg_source_macro(kg_source *source, const char *name, ...) {
    va_list arguments;
    va_start(arguments, name);
    begin_macro(source, name, arguments);
    va_end(arguments);
}

void kg_source_define(kg_source *source, int64_t value, const char *name, ...) {
    va_list arguments;
    va_start(arguments, name);
    begin_macro(source, name, arguments);
    va_end(arguments);
    write_constant(source, value);
    kg_source_append(source, "\n");
}

void kg_source_size(kg_source *source, int64_t value, const char *name, ...) {
    va_list arguments;
    va_start(arguments, name);
    begin_macro(source, name, arguments);
    va_end(arguments);
    kg_source_size_term(source, value);
    kg_source_append(source, "\n");
}

void kg_source_use_long_sizes(kg_source *source) {
    source->long_sizes = true;
}

void kg_source_size_term(kg_source *source, int64_t value) {
    kg_plan *plan = &source->kernel.plan;
    if (!source->generic) {
        if (source->long_sizes && llabs(value) > INT16_MAX)
            kg_source_print(source, "(%" PRId64 "LL)", value);
        else
            write_constant(source, value);
    } else if (plan->size_count == KG_MAX_SIZES || llabs(value) > KG_JSON_MAX_INTEGER) {
        kg_source_fail(source, kg_fail(KGEN_UNSUPPORTED, "the sizes do not fit a generic kernel"));
    } else {
        kg_source_print(source, "KG_SIZE(%d)", plan->size_count);
        plan->sizes[plan->size_count++] = value;
    }
}

int kg_source_begin_scope(kg_source *source) {
    kg_source_end_scope(source);
    source->in_scope = true;
    /* Two steps, so that the name may itself be a macro. */
    kg_source_macro(source, "KG_IN_SCOPE(name)");
    kg_source_print(source, "name##_%d\n", source->scopes);
    kg_source_macro(source, "SCOPED(name)");
    kg_source_append(source, "KG_IN_SCOPE(name)\n");
    return source->scopes++;
}

void kg_source_end_scope(kg_source *source) {
    append(source, &source->body, source->undefines.text, source->undefines.length);
    source->undefines.length = 0;
    source->in_scope = false;
}

void kg_source_option(kg_source *source, const char *options) {
    char *all = source->kernel.options;
    size_t length = strlen(all), room = sizeof source->kernel.options - length;
    if (*options &&
        (size_t)snprintf(all + length, room, "%s%s", length ? " " : "", options) >= room)
        kg_source_fail(source, kg_fail(KGEN_LIMIT, "the compiler options are too long"));
}

kg_launch *kg_source_launch(kg_source *source, const char *symbol, ...) {
    kg_plan *plan = &source->kernel.plan;
    kg_launch *launch = &source->spare;
    if (plan->launch_count < KG_MAX_LAUNCHES)
        launch = &plan->launches[plan->launch_count++];
    else
        kg_source_fail(source, kg_fail(KGEN_LIMIT, "the plan has too many launches"));
    *launch = (kg_launch){.grid = {1, 1, 1}, .block = {1, 1, 1}};
    va_list arguments;
    va_start(arguments, symbol);
    vsnprintf(launch->symbol, sizeof launch->symbol, symbol, arguments);
    va_end(arguments);
    return launch;
}

int kg_source_tensor_map(kg_source *source, const kg_tensor_map *map) {
    kg_plan *plan = &source->kernel.plan;
    if (plan->map_count == KG_MAX_TENSOR_MAPS) {
        kg_source_fail(source, kg_fail(KGEN_LIMIT, "the plan has too many tensor maps"));
        return 0;
    }
    plan->maps[plan->map_count] = *map;
    return plan->map_count++;
}

int64_t kg_source_workspace(kg_source *source, int64_t bytes) {
    int64_t offset = source->kernel.plan.workspace_bytes;
    source->kernel.plan.workspace_bytes += kg_round_up(bytes, KG_WORKSPACE_ALIGN);
    return offset;
}
