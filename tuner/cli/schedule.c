/* Which problems a shard tunes, and in what order. Every node must come to the same split with no
 * word between them, so nothing here depends on the device, the database or the order of lines. */
#include "tuner/cli/cli.h"

#include <stdlib.h>
#include <string.h>

/* A roofline for no device in particular, in the time that moving a byte takes. */
enum { F32_FLOPS_PER_BYTE = 16, LAUNCH_BYTES = 1 << 16 };

typedef struct {
    const kg_workload_entry *entry; /* NULL for a shard's total */
    double cost;
    int shard;
} item;

static double estimate(const kg_problem *problem) {
    double flops_per_byte = F32_FLOPS_PER_BYTE * 4.0 / kg_dtype_size(problem->tensors[KG_A].dtype);
    return kg_problem_flops(problem) / flops_per_byte + kg_problem_bytes(problem) + LAUNCH_BYTES;
}

static int costliest_first(const void *left, const void *right) {
    const item *a = left, *b = right;
    if (a->cost != b->cost)
        return a->cost > b->cost ? -1 : 1;
    return a->entry ? strcmp(a->entry->key, b->entry->key) : b->shard - a->shard;
}

/* Each problem may use up its budget, so shards must get equal numbers as well as like costs:
 * problems are dealt in rounds, the costliest of each to the shard that has least so far. */
static kgen_status deal(item items[], size_t count, int shards) {
    item *totals = calloc((size_t)shards, sizeof *totals);
    if (!totals)
        return kg_fail_memory();
    for (int i = 0; i < shards; i++)
        totals[i].shard = i;
    qsort(items, count, sizeof *items, costliest_first);
    for (size_t i = 0; i < count; i++) {
        size_t turn = i % (size_t)shards;
        if (turn == 0)
            qsort(totals, (size_t)shards, sizeof *totals, costliest_first);
        item *total = &totals[(size_t)shards - 1 - turn];
        items[i].shard = total->shard;
        total->cost += items[i].cost;
    }
    free(totals);
    return KGEN_OK;
}

kgen_status kg_schedule(const kg_workload *whole, int shard, int shards, kg_workload *part) {
    item *items = calloc(whole->count + 1, sizeof *items);
    if (!items)
        return kg_fail_memory();
    for (size_t i = 0; i < whole->count; i++)
        items[i] = (item){&whole->entries[i], estimate(&whole->entries[i].problem), 0};
    kgen_status status = deal(items, whole->count, shards);

    for (size_t i = 0; i < whole->count; i++)
        items[i].cost *= (double)items[i].entry->count;
    qsort(items, whole->count, sizeof *items, costliest_first);
    for (size_t i = 0; i < whole->count && status == KGEN_OK; i++)
        if (items[i].shard == shard)
            status = kg_workload_add(part, &items[i].entry->problem, items[i].entry->count);
    free(items);
    return status;
}
