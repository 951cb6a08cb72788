#include "daemon/answer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A frozen daemon's cache is what keeps its answers the same when the database changes. */
enum { CACHE_BYTES = 12 << 20, FROZEN_CACHE_BYTES = 512 << 20, EDITION_DIGITS = 15 };
enum { FRAME_BYTES = 128 }; /* an answer's text, but for its config and plan */

static kg_answer *cache; /* the oldest first */
static size_t cached_bytes;

uint64_t kg_edition_of(const kg_winner *winner) {
    if (!winner->tuned)
        return 0;
    kg_hash hash = kg_hash_of(winner->config, strlen(winner->config));
    hash.hex[EDITION_DIGITS] = '\0';
    return strtoull(hash.hex, NULL, 16) + 1;
}

kg_answer *kg_answer_create(const kg_subject *subject, const kg_winner *winner, bool unfinished) {
    size_t size = strlen(winner->config) + strlen(winner->plan) + FRAME_BYTES;
    kg_answer *answer = kg_allocate(sizeof *answer + size);
    *answer = (kg_answer){.id = subject->id,
                          .tuned = winner->tuned,
                          .unfinished = winner->tuned && unfinished,
                          .edition = kg_edition_of(winner),
                          .bytes = sizeof *answer + size};
    snprintf(answer->text, size,
             "{\"tuned\":%s,\"config\":%s,\"plan\":%s,\"time_us\":%.6g,\"provisional\":%s,"
             "\"key\":\"%s\"}",
             winner->tuned ? "true" : "false", winner->config, winner->plan, winner->time_us,
             winner->provisional ? "true" : "false", subject->id.hex);
    return answer;
}

static kg_answer *find(const kg_id *id) {
    kg_answer *answer;
    HASH_FIND(hh, cache, id, sizeof *id, answer);
    return answer;
}

const kg_answer *kg_cache_find(const kg_id *id) {
    return find(id);
}

static void drop(kg_answer *answer) {
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it misses that deleting the head moves it
    HASH_DEL(cache, answer);
    cached_bytes -= answer->bytes;
    free(answer);
}

const kg_answer *kg_cache_add(kg_answer *answer) {
    const kg_answer *present = find(&answer->id);
    if (present) {
        free(answer);
        return present;
    }
    size_t limit = kg_daemon_settings.frozen ? FROZEN_CACHE_BYTES : CACHE_BYTES;
    while (cache && cached_bytes + answer->bytes > limit)
        drop(cache);
    HASH_ADD(hh, cache, id, sizeof answer->id, answer);
    cached_bytes += answer->bytes;
    return answer;
}

void kg_cache_forget(const kg_id *id) {
    kg_answer *answer = id ? find(id) : NULL;
    if (answer)
        drop(answer);
    while (!id && cache)
        drop(cache);
}

void kg_cache_forget_code(const kg_hash *code) {
    kg_answer *answer, *next;
    HASH_ITER(hh, cache, answer, next) {
        if (strstr(answer->text, code->hex))
            drop(answer);
    }
}
