#include "client/sized.h"

#include <string.h>

enum { LARGEST_STRUCT = 1024 };

kgen_status kg_sized_convert(const void *given, void *ours, size_t size, const char *type) {
    memset(ours, 0, size);
    if (!given)
        return KGEN_OK;
    size_t theirs = *(const size_t *)given;
    if (theirs < sizeof theirs || theirs > LARGEST_STRUCT)
        return kg_fail(KGEN_INVALID, "\"size\" is %zu: set it to sizeof(%s)", theirs, type);
    for (size_t i = size; i < theirs; i++)
        if (((const char *)given)[i] != 0)
            return kg_fail(KGEN_INVALID, "this %s uses a member newer than libkgen-client %s", type,
                           KGEN_VERSION);
    memcpy(ours, given, theirs < size ? theirs : size);
    return KGEN_OK;
}
