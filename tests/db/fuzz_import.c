/* Whatever the importer accepts must export as a line that reads back the same. */
#include "db/internal.h"

#include <stdlib.h>
#include <string.h>

static kgen_status read_text(const void *data, size_t size, char **exported) {
    size_t length;
    FILE *in = fmemopen((void *)data, size, "r"), *out = open_memstream(exported, &length);
    if (!in || !out)
        abort();
    kgen_status status = kg_record_read_all(in, "input", kg_record_write, out);
    fclose(in);
    fclose(out);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *first, *second;
    read_text(data, size, &first);
    if (read_text(first, strlen(first), &second) != KGEN_OK || strcmp(first, second) != 0)
        abort();
    free(first);
    free(second);
    return 0;
}
