/* Lookups as the caller spelled them, and their programs.
 *
 * Readers take no lock and write nothing, which uthash cannot offer: entries are only ever put at
 * the head of a chain, and the table never moves. */
#ifndef KG_CLIENT_CACHE_H
#define KG_CLIENT_CACHE_H

#include "client/program.h"

#include <stdatomic.h>

enum { KG_KEY_WORDS = 128, KG_CACHE_BUCKET_BITS = 16, KG_CACHE_CAPACITY = 1 << 17 };

typedef struct {
    uint64_t hash;
    size_t count;
    const uint64_t *words;
} kg_key;

typedef struct kg_entry {
    struct kg_entry *next;
    _Atomic(kg_program *) program;
    /* For a program that is not settled; see lookup.c. */
    unsigned topic;
    _Atomic uint64_t asked_news, uses, uses_reported;
    _Atomic int64_t asked_at;
    atomic_uint asked_by; /* the kg_fork_generation of a thread that is asking, or 0 */
    size_t count;
    uint64_t words[];
} kg_entry;

/* All zero is empty. */
typedef struct {
    size_t size;
    _Atomic(kg_entry *) buckets[1 << KG_CACHE_BUCKET_BITS];
} kg_cache;

/* Only the rotation waits for the word before, so hashing costs two cycles a word. */
static inline uint64_t kg_key_mix(uint64_t hash, uint64_t word) {
    return (hash << 23 | hash >> 41) + word * 0x9e3779b97f4a7c15U;
}

static inline size_t kg_key_bucket(const kg_key *key) {
    return (key->hash * 0xbf58476d1ce4e5b9U) >> (64 - KG_CACHE_BUCKET_BITS);
}

static inline bool kg_entry_has_key(const kg_entry *entry, const kg_key *key) {
    if (entry->count != key->count)
        return false;
    for (size_t i = 0; i < key->count; i++) /* memcmp's wide loads would wait for fresh stores */
        if (entry->words[i] != key->words[i])
            return false;
    return true;
}

static inline kg_entry *kg_cache_find(kg_cache *cache, const kg_key *key) {
    kg_entry *entry =
        atomic_load_explicit(&cache->buckets[kg_key_bucket(key)], memory_order_acquire);
    while (entry && !kg_entry_has_key(entry, key))
        entry = entry->next;
    return entry;
}

/* Takes `program`, and makes it the key's unless the one there is as good. Returns NULL, leaving
 * the program with the caller, where the cache is full. */
kg_entry *kg_cache_store(kg_cache *cache, const kg_key *key, kg_program *program, unsigned topic);

void kg_cache_clear(kg_cache *cache);

#endif
