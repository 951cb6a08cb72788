/* Failures: a function returns a kgen_status and leaves its cause in a per-thread message.
 *
 *     if (m < 0)
 *         return kg_fail(KGEN_INVALID, "\"m\" is negative");
 *     KG_TRY(read_shape(json, &shape));
 */
#ifndef KG_CORE_ERROR_H
#define KG_CORE_ERROR_H

#include <kgen/kgen.h>

#define KG_PRINTF(text, first) __attribute__((format(printf, text, first)))

enum { KG_ERROR_SIZE = 2048 };

/* Set this thread's message and yield `status`. Macros, so that analysers see the result.
 * kg_fail_errno appends ": " and errno's text; kg_fail_within puts "CONTEXT: " in front of the
 * message already there. */
#define kg_fail(status, ...) (kg_error_set(__VA_ARGS__), (status))
#define kg_fail_errno(status, ...) (kg_error_set_errno(__VA_ARGS__), (status))
#define kg_fail_within(status, ...) (kg_error_prefix(__VA_ARGS__), (status))
#define kg_fail_memory() kg_fail(KGEN_NO_MEMORY, "out of memory")

/* Returns a failure to the caller; only for functions that hold nothing to release. */
#define KG_TRY(call)                \
    do {                            \
        kgen_status tried = (call); \
        if (tried != KGEN_OK)       \
            return tried;           \
    } while (0)

void kg_error_set(const char *format, ...) KG_PRINTF(1, 2);
void kg_error_set_errno(const char *format, ...) KG_PRINTF(1, 2);
void kg_error_prefix(const char *format, ...) KG_PRINTF(1, 2);
const char *kg_error_message(void);

#endif
