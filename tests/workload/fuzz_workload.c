#include "tuner/workload/workload.h"

#include <stdlib.h>
#include <string.h>

static void ignore(const char *message, void *context) {
    (void)message;
    (void)context;
}

/* Whatever is read must have a key that reads back as itself. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    kg_workload workload = {.report = ignore};
    kg_workload_read_text(&workload, "fuzz", (const char *)data, size);
    size_t count = workload.count, refused = workload.refused;
    for (size_t i = 0; i < count; i++) {
        const char *key = workload.entries[i].key;
        if (kg_workload_read_text(&workload, "key", key, strlen(key)) != KGEN_OK ||
            workload.count != count || workload.refused != refused)
            abort();
    }
    kg_workload_free(&workload);
    return 0;
}
