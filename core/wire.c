#include "core/wire.h"

#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

int kg_wire_error_code(kgen_status status) {
    return status == KGEN_INVALID ? KG_RPC_INVALID_PARAMS : (int)status;
}

kgen_status kg_wire_error_status(int code) {
    if (code > KGEN_OK && code <= KGEN_SYSTEM)
        return (kgen_status)code;
    if (code == KG_RPC_NO_METHOD)
        return KGEN_UNSUPPORTED;
    bool invalid = code == KG_RPC_INVALID_PARAMS || code == KG_RPC_INVALID_REQUEST ||
                   code == KG_RPC_PARSE_ERROR;
    return invalid ? KGEN_INVALID : KGEN_CONNECTION;
}

kgen_status kg_wire_encode(const void *data, size_t size, char **text) {
    *text = calloc(BASE64_ENCODE_RAW_LENGTH(size) + 1, 1);
    if (!*text)
        return kg_fail_memory();
    base64_encode_raw(*text, size, data);
    return KGEN_OK;
}

kgen_status kg_wire_decode(const char *text, kg_bytes *bytes) {
    size_t length = strlen(text);
    *bytes = (kg_bytes){.data = malloc(BASE64_DECODE_LENGTH(length) + 1)};
    if (!bytes->data)
        return kg_fail_memory();
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (base64_decode_update(&decoder, &bytes->size, bytes->data, length, text) &&
        base64_decode_final(&decoder))
        return KGEN_OK;
    free(bytes->data);
    *bytes = (kg_bytes){0};
    return kg_fail(KGEN_CONNECTION, "the daemon sent code that is not base64");
}
