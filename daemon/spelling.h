/* Remembers what the text of a `get` meant, so that the same text under another id is not parsed.
 * Parsing would otherwise be nine tenths of a lookup. */
#ifndef KG_DAEMON_SPELLING_H
#define KG_DAEMON_SPELLING_H

#include "daemon/get.h"

/* `id` lies within `message`. */
const kg_get *kg_spelling_find(kg_span message, kg_span id);
void kg_spelling_add(kg_span message, kg_span id, const kg_get *get);
void kg_spellings_free(void);

#endif
