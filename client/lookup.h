/* Finds a kernel: in the cache, or else at the daemon. */
#ifndef KG_CLIENT_LOOKUP_H
#define KG_CLIENT_LOOKUP_H

#include "client/client.h"

typedef struct {
    kg_key key;
    const kgen_get_options *options;
    /* Reads the problem from `source`. Only a lookup that goes to the daemon needs it. */
    kgen_status (*read)(int kind, const void *source, kg_problem *problem);
    int kind;
    const void *source;
} kg_lookup;

/* For a key whose `entry` is NULL, or has a program that is not settled. */
kgen_status kg_lookup_unsettled(kgen_client *client, const kg_lookup *lookup, kg_entry *entry,
                                kgen_kernel **kernel);

static inline kgen_status kg_lookup_kernel(kgen_client *client, const kg_lookup *lookup,
                                           kgen_kernel **kernel) {
    kg_entry *entry = kg_cache_find(&client->cache, &lookup->key);
    kg_program *program =
        entry ? atomic_load_explicit(&entry->program, memory_order_acquire) : NULL;
    if (!program || !program->settled)
        return kg_lookup_unsettled(client, lookup, entry, kernel);
    *kernel = &program->handle;
    return KGEN_OK;
}

#endif
