#include "daemon/daemon.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

kg_settings kg_daemon_settings;
kg_counters kg_daemon_counters;
atomic_bool kg_daemon_stopping;

void kg_log(int priority, const char *format, ...) {
    char line[2 * KG_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    if (getenv("JOURNAL_STREAM"))
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "kgend: %s\n", line);
}

_Noreturn void kg_out_of_memory(void) {
    kg_log(LOG_CRIT, "out of memory");
    _Exit(EXIT_FAILURE);
}

void *kg_allocate(size_t size) {
    void *memory = malloc(size); /* glibc's calloc passes its per-thread cache by */
    if (!memory)
        kg_out_of_memory();
    explicit_bzero(memory, size);
    return memory;
}

char *kg_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        kg_out_of_memory();
    return text;
}
