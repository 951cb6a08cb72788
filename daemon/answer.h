/* Answers to `get`, ready to send, and the cache of them. */
#ifndef KG_DAEMON_ANSWER_H
#define KG_DAEMON_ANSWER_H

#include "daemon/devices.h"

typedef struct {
    kg_id id;
    bool tuned;
    bool unfinished;  /* tuned, but with something left to time again */
    uint64_t edition; /* kg_edition_of */
    size_t bytes;
    UT_hash_handle hh;
    char text[];
} kg_answer;

/* Differs between two tuned winners with different tilings, and is 0 for an untuned one. */
uint64_t kg_edition_of(const kg_winner *winner);

/* On any thread. The caller frees it. */
kg_answer *kg_answer_create(const kg_subject *subject, const kg_winner *winner, bool unfinished);

const kg_answer *kg_cache_find(const kg_id *id);

/* Takes `answer`. Where the cache has one for the subject already, it keeps and returns that. */
const kg_answer *kg_cache_add(kg_answer *answer);

/* NULL forgets them all. */
void kg_cache_forget(const kg_id *id);
void kg_cache_forget_code(const kg_hash *code);

#endif
