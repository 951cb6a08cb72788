#include "kernels/source.h"

#include "core/util.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char kg_template_arguments[];

typedef struct {
    FILE *stream;
    char *text;
    size_t length;
} text_buffer;

struct kg_source {
    text_buffer body;
    text_buffer undefines; /* open only inside a scope */
    int scopes;
    bool generic;
    kgen_status status;
    kg_kernel kernel;
    kg_launch spare; /* handed out once the plan is full */
};

static bool open_buffer(text_buffer *buffer) {
    buffer->stream = open_memstream(&buffer->text, &buffer->length);
    return buffer->stream != NULL;
}

/* Returns the text, or NULL if any write failed. */
static char *close_buffer(text_buffer *buffer) {
    bool failed = ferror(buffer->stream);
    failed |= fclose(buffer->stream) != 0;
    char *text = buffer->text;
    *buffer = (text_buffer){0};
    if (!failed)
        return text;
    free(text);
    return NULL;
}

kg_source *kg_source_open(bool generic) {
    kg_source *source = calloc(1, sizeof *source);
    if (!source || !open_buffer(&source->body)) {
        free(source);
        return NULL;
    }
    source->generic = generic;
    return source;
}

kgen_status kg_source_close(kg_source *source, kg_kernel *kernel) {
    kg_source_end_scope(source);
    char *body = close_buffer(&source->body);
    kgen_status status = source->status;
    if (status == KGEN_OK) {
        *kernel = source->kernel;
        if (!body || asprintf(&kernel->source, "#define KG_SIZE_COUNT %d\n%s\n%s",
                              kernel->plan.size_count, kg_template_arguments, body) < 0) {
            kernel->source = NULL;
            status = kg_fail_memory();
        }
    }
    free(body);
    free(source);
    return status;
}

void kg_source_fail(kg_source *source, kgen_status status) {
    if (source->status == KGEN_OK)
        source->status = status;
}

void kg_source_append(kg_source *source, const char *text) {
    fputs(text, source->body.stream);
}

void kg_source_print(kg_source *source, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(source->body.stream, format, arguments);
    va_end(arguments);
}

static void begin_macro(kg_source *source, const char *format, va_list arguments) {
    char name[128];
    vsnprintf(name, sizeof name, format, arguments);
    kg_source_append(source, "#define ");
    kg_source_append(source, name);
    kg_source_append(source, " ");
    if (source->undefines.stream)
        fprintf(source->undefines.stream, "#undef %.*s\n", (int)strcspn(name, "("), name);
}

static void write_constant(kg_source *source, int64_t value) {
    if (value < 0)
        kg_source_print(source, "(%" PRId64 ")", value);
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

void kg_source_size_term(kg_source *source, int64_t value) {
    kg_plan *plan = &source->kernel.plan;
    if (!source->generic) {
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
    if (!open_buffer(&source->undefines))
        kg_source_fail(source, kg_fail_memory());
    /* Two steps, so that the name may itself be a macro. */
    kg_source_macro(source, "KG_IN_SCOPE(name)");
    kg_source_print(source, "name##_%d\n", source->scopes);
    kg_source_macro(source, "SCOPED(name)");
    kg_source_append(source, "KG_IN_SCOPE(name)\n");
    return source->scopes++;
}

void kg_source_end_scope(kg_source *source) {
    if (!source->undefines.stream)
        return;
    char *undefines = close_buffer(&source->undefines);
    if (undefines)
        kg_source_append(source, undefines);
    else
        kg_source_fail(source, kg_fail_memory());
    free(undefines);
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

int64_t kg_source_workspace(kg_source *source, int64_t bytes) {
    int64_t offset = source->kernel.plan.workspace_bytes;
    source->kernel.plan.workspace_bytes += kg_round_up(bytes, KG_WORKSPACE_ALIGN);
    return offset;
}
