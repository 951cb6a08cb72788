/* The flags of another tool's command line. The first failure sticks, so a reader asks for every
 * value and looks at `status` once. getopt is of no use here: it has global state, and it takes
 * an unknown flag for the known one that it abbreviates. */
#ifndef KG_TUNER_WORKLOAD_FLAGS_H
#define KG_TUNER_WORKLOAD_FLAGS_H

#include "tuner/workload/reader.h"

enum { KG_MAX_FLAGS = 64 };

/* A switch takes a value only where one follows, and is "" otherwise. */
typedef enum { KG_VALUED, KG_SWITCH } kg_flag_kind;

/* Tables end with a NULL row. */
typedef struct {
    const char *names;    /* every spelling, separated by spaces */
    const char *fallback; /* the value where the flag is absent, or NULL */
    kg_flag_kind kind;
} kg_flag;

typedef struct {
    const kg_flag *table;
    const char *given[KG_MAX_FLAGS]; /* by row; the last value counts */
    const char *spelled[KG_MAX_FLAGS];
    kgen_status status;
} kg_flags;

/* Fails on a flag that the table lacks. Splits --flag=value words in place. */
kgen_status kg_flags_parse(kg_flags *flags, const kg_flag table[], kg_words line);

/* `name` is any spelling of a flag in the table. */
bool kg_flags_given(const kg_flags *flags, const char *name);
const char *kg_flags_text(const kg_flags *flags, const char *name);

/* These fail where there is neither a value nor a fallback. */
int64_t kg_flags_size(kg_flags *flags, const char *name, int64_t least);
double kg_flags_number(kg_flags *flags, const char *name);
const char *kg_flags_choice(kg_flags *flags, const char *name, const kg_spelling choices[]);

/* Fails as unsupported where the flag is given with a value outside the space-separated list. */
void kg_flags_allow(kg_flags *flags, const char *name, const char *values);

#endif
