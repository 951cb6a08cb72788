/* An offset's bits are vector, bank and segment bits. Two elements conflict exactly where they
 * differ by segment bits alone, so a swizzle is a choice of segment that meets no transaction. */
#include "kernels/layout.h"

#include <assert.h>

/* Dead ends are rare and shallow, so a search with more steps than this has no answer. */
enum { SEARCH_BUDGET = 100 };

int kg_layout_conflicts(kg_layout shared, const kg_transaction *transaction) {
    kg_layout words = kg_layout_compose(shared, transaction->touched);
    kg_layout banks = words;
    for (int bit = 0; bit < words.bits; bit++) {
        banks.bases[bit] &= (1U << transaction->row_bits) - 1;
        banks.bases[bit] >>= transaction->word_bits;
        words.bases[bit] >>= transaction->word_bits;
    }
    return 1 << (kg_layout_rank(words) - kg_layout_rank(banks));
}

/* A subspace is kept as a map that sends it, and nothing else, to zero. This adds a vector. */
static void absorb(kg_layout *quotient, uint32_t vector) {
    uint32_t rest = kg_layout_apply(*quotient, vector), pivot = rest & -rest;
    for (int bit = 0; bit < quotient->bits; bit++)
        if (quotient->bases[bit] & pivot)
            quotient->bases[bit] ^= rest;
}

/* The search works in plain offsets, where a candidate is a few bits above the vector. */
typedef struct {
    int bits, vector_bits;
    int count;                             /* of constraints; the first is independence */
    int row_bits[1 + KG_MAX_TRANSACTIONS]; /* each applies to offset bits from here up */
    int budget;
    uint32_t chosen[KG_LAYOUT_BITS];
} search;

typedef struct {
    kg_layout quotients[1 + KG_MAX_TRANSACTIONS];
} taken_spans;

static bool choose(search *state, const taken_spans *taken, int place);

static bool try_basis(search *state, const taken_spans *taken, int place, uint32_t basis) {
    for (int at = 0; at < state->count; at++)
        if (place >= state->row_bits[at] && kg_layout_apply(taken->quotients[at], basis) == 0)
            return false;
    taken_spans next = *taken;
    for (int at = 0; at < state->count; at++)
        absorb(&next.quotients[at], basis);
    state->chosen[place] = basis;
    return state->budget-- > 0 && choose(state, &next, place - 1);
}

/* Tries `basis` with each choice of `more` further bits below `end`, the highest first. */
static bool try_bits(search *state, const taken_spans *taken, int place, uint32_t basis, int more,
                     int end) {
    if (more == 0)
        return try_basis(state, taken, place, basis);
    for (int bit = end - 1; bit >= state->vector_bits && state->budget > 0; bit--)
        if (try_bits(state, taken, place, basis | 1U << bit, more - 1, bit))
            return true;
    return false;
}

/* Chooses offset bits from the top down. Bits that no transaction touches come first, as they
 * keep offsets additive, and so within an instruction's immediate; then XORs of two or three. */
static bool choose(search *state, const taken_spans *taken, int place) {
    bool found = place < state->vector_bits;
    for (int weight = 1; weight <= 3 && !found; weight++)
        found = try_bits(state, taken, place, 0, weight, state->bits);
    return found;
}

kg_layout kg_layout_swizzle(kg_layout plain, int vector_bits, const kg_transaction transactions[],
                            int count) {
    assert(count <= KG_MAX_TRANSACTIONS);
    kg_layout offsets = kg_layout_invert(plain), identity = kg_layout_run(0, plain.bits);
    search state = {.bits = plain.bits, .vector_bits = vector_bits};
    taken_spans taken = {{identity}};
    for (int at = 0; at < count; at++) {
        kg_layout touched = kg_layout_join(kg_layout_run(0, transactions[at].word_bits),
                                           kg_layout_compose(offsets, transactions[at].touched));
        state.row_bits[1 + at] = transactions[at].row_bits;
        taken.quotients[1 + at] = identity;
        for (int bit = 0; bit < touched.bits; bit++)
            absorb(&taken.quotients[1 + at], touched.bases[bit]);
    }
    for (state.count = 1 + count; state.count > 1; state.count--) {
        state.budget = SEARCH_BUDGET;
        if (!choose(&state, &taken, plain.bits - 1))
            continue;
        for (int bit = vector_bits; bit < plain.bits; bit++)
            identity.bases[bit] = state.chosen[bit];
        return kg_layout_invert(kg_layout_compose(plain, identity));
    }
    return offsets;
}
