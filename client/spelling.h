/* Writes a lookup down, field by field: as the words of a cache key, or as a problem's JSON. A
 * descriptor's fields are thus listed once for both. All of it is inlined, so that the key's
 * version compiles to a few stores with no trace of the other. */
#ifndef KG_CLIENT_SPELLING_H
#define KG_CLIENT_SPELLING_H

#include "client/cache.h"

#include <string.h>

#define KG_INLINE static inline __attribute__((always_inline))

typedef struct {
    bool as_json;
    cJSON *json;
    bool failed; /* out of memory */
    uint64_t *words, hash;
    size_t count;
    int fields;
    uint64_t present; /* a bit per optional field, so that defaults take no word */
} kg_spelling;

KG_INLINE void kg_spell_word(kg_spelling *out, uint64_t word) {
    out->words[out->count++] = word;
    out->hash = kg_key_mix(out->hash, word);
}

/* Whether a field is to be written. */
KG_INLINE bool kg_spell_if(kg_spelling *out, bool present) {
    int field = out->fields++;
    if (__builtin_expect(!present, true))
        return false;
    out->present |= UINT64_C(1) << field;
    return true;
}

KG_INLINE void kg_spell_integer(kg_spelling *out, const char *name, int64_t value) {
    if (out->as_json)
        out->failed |= !kg_json_add_integer(out->json, name, value);
    else
        kg_spell_word(out, (uint64_t)value);
}

KG_INLINE void kg_spell_unless_zero(kg_spelling *out, const char *name, int64_t value) {
    if (kg_spell_if(out, value != 0))
        kg_spell_integer(out, name, value);
}

KG_INLINE void kg_spell_flag(kg_spelling *out, const char *name, bool value) {
    if (kg_spell_if(out, value) && out->as_json)
        out->failed |= !cJSON_AddTrueToObject(out->json, name);
}

/* `names` has those of the values from 1 on. Any other value gets a name that the parser refuses.
 */
KG_INLINE void kg_spell_choice(kg_spelling *out, const char *name, unsigned value,
                               const char *const names[]) {
    if (!kg_spell_if(out, value != 0))
        return;
    if (!out->as_json) {
        kg_spell_word(out, value);
        return;
    }
    for (; value > 1 && *names; value--)
        names++;
    out->failed |= !kg_json_add_string(out->json, name, *names ? *names : "?");
}

/* The key must hold `count` by some other field. */
KG_INLINE void kg_spell_array(kg_spelling *out, const char *name, const int64_t *values,
                              int count) {
    if (!kg_spell_if(out, values != NULL))
        return;
    if (out->as_json)
        out->failed |= !kg_json_add_integers(out->json, name, values, count);
    else
        for (int i = 0; i < count; i++)
            kg_spell_word(out, (uint64_t)values[i]);
}

/* For keys only. A device's name is short, and this is quicker than calling strlen. */
KG_INLINE void kg_spell_name(kg_spelling *out, const char *name) {
    uint64_t word = 0;
    for (int i = 0; i < KG_DEVICE_NAME_SIZE && name[i]; i++) {
        word = word << 8 | (unsigned char)name[i];
        if (i % 8 == 7) {
            kg_spell_word(out, word);
            word = 0;
        }
    }
    kg_spell_word(out, word);
}

/* For keys only, as the last field. A long text is stood in for by its digest. */
KG_INLINE void kg_spell_text(kg_spelling *out, const char *text) {
    enum { LONGEST = 6 * KG_KEY_WORDS };
    size_t length = strlen(text);
    kg_hash digest;
    kg_spell_word(out, length);
    if (length > LONGEST) {
        digest = kg_hash_of(text, length);
        text = digest.hex;
        length = strlen(text);
    }
    uint64_t word;
    for (; length >= sizeof word; length -= sizeof word, text += sizeof word) {
        memcpy(&word, text, sizeof word);
        kg_spell_word(out, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (unsigned char)*text++;
    kg_spell_word(out, word);
}

#endif
