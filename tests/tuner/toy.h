/* A solver for tests of the tuner, which takes the place of all others: a packed f32 GEMM in plain
 * loops, whose parameters make it slow or faulty at will. */
#ifndef KG_TESTS_TUNER_TOY_H
#define KG_TESTS_TUNER_TOY_H

#include <stdbool.h>

typedef enum { SOUND, WRONG, CRASHES, HANGS, UNCOMPILABLE, WRONG_ON_EDGES, TOY_FAULTS } toy_fault;

typedef struct {
    unsigned faults; /* one bit per toy_fault; the model prefers the faulty tilings */
    int paces;       /* the model likes pace 1 best, but each further one is four times as fast */
    int twins;       /* values of a parameter that changes nothing */
    bool never_generic;
    bool knows_evenness; /* its generic source says whether k is even */
} toy_settings;

extern toy_settings toy;

#endif
