#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[KG_ERROR_SIZE];

/* Formats apart from the message, which may be among the arguments. */
static void replace_message(const char *cause, const char *format, va_list arguments) {
    char text[KG_ERROR_SIZE];
    int length = vsnprintf(text, sizeof text, format, arguments);
    if (cause && length >= 0 && length < KG_ERROR_SIZE)
        snprintf(text + length, sizeof text - length, ": %.*s", KG_ERROR_SIZE - 3, cause);
    memcpy(message, text, strlen(text) + 1);
}

void kg_error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    replace_message(NULL, format, arguments);
    va_end(arguments);
}

void kg_error_set_errno(const char *format, ...) {
    char buffer[128];
    const char *cause = strerror_r(errno, buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    replace_message(cause, format, arguments);
    va_end(arguments);
}

void kg_error_prefix(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    replace_message(message, format, arguments);
    va_end(arguments);
}

const char *kg_error_message(void) {
    return message;
}
