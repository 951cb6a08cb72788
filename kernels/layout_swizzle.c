/* An offset's bits are vector, bank and segment bits. Two elements conflict exactly where they
 * differ by segment bits alone, so a swizzle is a choice of segment that meets no transaction. */
#include "kernels/layout.h"

/* Dead ends are rare and shallow, so a search that takes longer than this has no answer. */
enum { SEARCH_BUDGET = 4000 };

typedef struct {
    kg_layout plain;
    int vector_bits;
    const kg_transaction *transactions;
    int count;
    int budget;
} search;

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

/* Whether `basis` can be the offset bit below those in `chosen`. */
static bool is_free(const search *state, kg_layout chosen, uint32_t basis) {
    int place = state->plain.bits - 1 - chosen.bits;
    for (int at = 0; at < state->count; at++) {
        const kg_transaction *transaction = &state->transactions[at];
        if (place < transaction->row_bits)
            continue;
        kg_layout word = kg_layout_slice(state->plain, 0, transaction->word_bits);
        kg_layout taken = kg_layout_join(kg_layout_join(word, transaction->touched), chosen);
        if (kg_layout_reaches(taken, basis))
            return false;
    }
    return !kg_layout_reaches(chosen, basis);
}

/* Chooses offset bits from the top down. Bits that no transaction touches come first, as they
 * keep offsets additive, and so within an instruction's immediate; then XORs of two or three. */
static bool choose(search *state, kg_layout *chosen) {
    int free_bits = state->plain.bits - state->vector_bits;
    if (chosen->bits == free_bits)
        return true;
    for (int weight = 1; weight <= 3; weight++) {
        for (uint32_t pick = (1U << free_bits) - 1; pick > 0; pick--) {
            if (__builtin_popcount(pick) != weight)
                continue;
            if (state->budget-- <= 0)
                return false;
            uint32_t basis = kg_layout_apply(state->plain, pick << state->vector_bits);
            if (!is_free(state, *chosen, basis))
                continue;
            kg_layout_push(chosen, basis);
            if (choose(state, chosen))
                return true;
            chosen->bits--;
        }
    }
    return false;
}

kg_layout kg_layout_swizzle(kg_layout plain, int vector_bits, const kg_transaction transactions[],
                            int count) {
    for (; count > 0; count--) {
        search state = {plain, vector_bits, transactions, count, SEARCH_BUDGET};
        kg_layout chosen = {0};
        if (!choose(&state, &chosen))
            continue;
        kg_layout coordinates = kg_layout_slice(plain, 0, vector_bits);
        while (chosen.bits > 0)
            kg_layout_push(&coordinates, chosen.bases[--chosen.bits]);
        return kg_layout_invert(coordinates);
    }
    return kg_layout_invert(plain);
}
