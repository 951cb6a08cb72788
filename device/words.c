#include "device/words.h"

#include "core/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void kg_words_add(kg_words *words, const char *format, ...) {
    char *word = words->text + words->used;
    size_t room = sizeof words->text - words->used;
    va_list values;
    va_start(values, format);
    size_t length = (size_t)vsnprintf(word, room, format, values);
    va_end(values);
    if (length >= room || words->count + 1 >= KG_COUNT(words->words)) {
        words->overflowed = true;
        return;
    }
    words->words[words->count++] = word;
    words->used += length + 1;
}

void kg_words_split_at(kg_words *words, const char *text, const char *separators) {
    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        kg_words_add(words, "%.*s", (int)length, text);
        text += length;
    }
}
