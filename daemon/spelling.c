#include "daemon/spelling.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LENGTH = 2048, MAX_BYTES = 8 << 20 };

typedef struct {
    kg_get get;
    size_t bytes;
    UT_hash_handle hh;
    char text[];
} spelling;

static spelling *spellings; /* the oldest first */
static size_t total_bytes;

/* The message with a newline, which no message holds, for its id. 0 where it is too long. */
static size_t without_id(kg_span message, kg_span id, char text[MAX_LENGTH]) {
    size_t before = (size_t)(id.text - message.text), after = message.length - before - id.length;
    if (before + 1 + after > MAX_LENGTH)
        return 0;
    memcpy(text, message.text, before);
    text[before] = '\n';
    memcpy(text + before + 1, id.text + id.length, after);
    return before + 1 + after;
}

const kg_get *kg_spelling_find(kg_span message, kg_span id) {
    char text[MAX_LENGTH];
    size_t length = without_id(message, id, text);
    spelling *found;
    HASH_FIND(hh, spellings, text, length, found);
    return found ? &found->get : NULL;
}

static void drop_oldest(void) {
    spelling *oldest = spellings;
    HASH_DEL(spellings, oldest);
    total_bytes -= oldest->bytes;
    kg_subject_release(oldest->get.subject);
    free(oldest);
}

void kg_spelling_add(kg_span message, kg_span id, const kg_get *get) {
    char text[MAX_LENGTH];
    size_t length = without_id(message, id, text);
    if (length == 0)
        return;
    spelling *added = kg_allocate(sizeof *added + length);
    *added = (spelling){.get = *get, .bytes = sizeof *added + length + get->subject->bytes};
    memcpy(added->text, text, length);
    kg_subject_hold(get->subject);
    while (spellings && total_bytes + added->bytes > MAX_BYTES)
        drop_oldest();
    HASH_ADD_KEYPTR(hh, spellings, added->text, length, added);
    total_bytes += added->bytes;
}

void kg_spellings_free(void) {
    while (spellings)
        drop_oldest();
}
