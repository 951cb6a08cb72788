/* Tools such as `jq -S` reorder a tiling's keys, and it is still the same tiling. */
#include "db/internal.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *text;
    int length;
} field;

static int compare_fields(const void *left, const void *right) {
    const field *a = left, *b = right;
    int order = memcmp(a->text, b->text, (size_t)(a->length < b->length ? a->length : b->length));
    return order ? order : a->length - b->length;
}

/* A tiling is a flat object of plain words with no white space, so commas part its fields. */
static int sorted_fields(const char *text, int length, field fields[KG_DB_MAX_PARAMETERS]) {
    int count = 0;
    for (int start = 1, at = 1; at < length && count < KG_DB_MAX_PARAMETERS; at++) {
        if (text[at] == ',' || at == length - 1) {
            fields[count++] = (field){text + start, at - start};
            start = at + 1;
        }
    }
    qsort(fields, (size_t)count, sizeof *fields, compare_fields);
    return count;
}

int kg_db_compare_tilings(void *unused, int left_length, const void *left, int right_length,
                          const void *right) {
    (void)unused;
    if (left_length == right_length && memcmp(left, right, (size_t)left_length) == 0)
        return 0;
    field a[KG_DB_MAX_PARAMETERS], b[KG_DB_MAX_PARAMETERS];
    int a_count = sorted_fields(left, left_length, a);
    int order = a_count - sorted_fields(right, right_length, b);
    for (int i = 0; order == 0 && i < a_count; i++)
        order = compare_fields(&a[i], &b[i]);
    return order;
}
