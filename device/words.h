/* A short list of strings, such as a command line. All zero is empty. */
#ifndef KG_DEVICE_WORDS_H
#define KG_DEVICE_WORDS_H

#include "core/error.h"

#include <stdbool.h>

typedef struct {
    int count;
    const char *words[256]; /* NULL-terminated */
    size_t used;
    char text[16384];
    bool overflowed; /* a word did not fit and was left out */
} kg_words;

void kg_words_add(kg_words *words, const char *format, ...) KG_PRINTF(2, 3);

/* Adds the pieces of `text`, which may be NULL, that lie between separators. */
void kg_words_split_at(kg_words *words, const char *text, const char *separators);

static inline void kg_words_split(kg_words *words, const char *text) {
    kg_words_split_at(words, text, " ");
}

#endif
