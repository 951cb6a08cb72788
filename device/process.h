/* Runs a compiler with no shell and no named file. */
#ifndef KG_DEVICE_PROCESS_H
#define KG_DEVICE_PROCESS_H

#include "core/hash.h"
#include "device/words.h"

/* What the program should call its input and output files. */
#define KG_PROCESS_INPUT "/proc/self/fd/0"
#define KG_PROCESS_OUTPUT "/proc/self/fd/1"

/* Runs `command` on `input`, and gives its standard output. A failure has the
 * status KGEN_COMPILE and quotes what it printed. */
kgen_status kg_process_filter(const kg_words *command, const void *input, size_t size,
                              kg_bytes *output);

/* The first line that `program` prints when given `options`. */
kgen_status kg_process_ask(const char *program, const char *options, char *line, size_t size);

/* The part of a compiler's log that is worth quoting: from its first error on. */
const char *kg_log_from_error(const char *log);

#endif
