#include "client/cache.h"

#include "client/lock.h"
#include "core/util.h"

#include <stdlib.h>
#include <string.h>

static kg_entry *add_entry(kg_cache *cache, const kg_key *key, kg_program *program,
                           unsigned topic) {
    size_t key_bytes = key->count * sizeof(uint64_t);
    kg_entry *entry = cache->size < KG_CACHE_CAPACITY ? calloc(1, sizeof *entry + key_bytes) : NULL;
    if (!entry)
        return NULL;
    _Atomic(kg_entry *) *bucket = &cache->buckets[kg_key_bucket(key)];
    entry->next = *bucket;
    entry->program = program;
    entry->topic = topic;
    entry->count = key->count;
    memcpy(entry->words, key->words, key_bytes);
    *bucket = entry;
    cache->size++;
    return entry;
}

/* Two threads' answers may arrive out of order, and a tuned program never gives way to a first
 * answer. */
static void replace_program(kg_entry *entry, kg_program *program) {
    kg_program *current = entry->program;
    if (current->settled || (current->tuned && !program->tuned) ||
        kg_programs_match(current, program)) {
        kg_program_free(program);
        return;
    }
    program->replaced = current;
    entry->program = program;
}

kg_entry *kg_cache_store(kg_cache *cache, const kg_key *key, kg_program *program, unsigned topic) {
    kg_lock();
    kg_entry *entry = kg_cache_find(cache, key);
    if (entry)
        replace_program(entry, program);
    else
        entry = add_entry(cache, key, program, topic);
    kg_unlock();
    return entry;
}

void kg_cache_clear(kg_cache *cache) {
    for (int i = 0; i < KG_COUNT(cache->buckets) && cache->size > 0; i++)
        for (kg_entry *entry = cache->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            kg_program_free(entry->program);
            free(entry);
            cache->size--;
        }
}
