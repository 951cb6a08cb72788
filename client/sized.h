/* The public structs, whose first member is the size that the caller was compiled with. */
#ifndef KG_CLIENT_SIZED_H
#define KG_CLIENT_SIZED_H

#include "core/error.h"

#include <stdbool.h>

/* Fills `ours` from a struct of another size, or with defaults from NULL. */
kgen_status kg_sized_convert(const void *given, void *ours, size_t size, const char *type);

/* `given` itself where it has our size, else `spare` filled from it; NULL where it is invalid. */
static inline const void *kg_sized(const void *given, void *spare, size_t size, const char *type) {
    if (__builtin_expect(given && *(const size_t *)given == size, true))
        return given;
    return kg_sized_convert(given, spare, size, type) == KGEN_OK ? spare : NULL;
}

#endif
