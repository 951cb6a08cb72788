#include "kernels/layout.h"

#include "core/util.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

kg_layout kg_layout_run(int first, int bits) {
    kg_layout layout = {0};
    for (int bit = 0; bit < bits; bit++)
        kg_layout_push(&layout, 1U << (first + bit));
    return layout;
}

kg_layout kg_layout_scatter(uint32_t mask) {
    kg_layout layout = {0};
    for (; mask; mask &= mask - 1)
        kg_layout_push(&layout, mask & -mask);
    return layout;
}

kg_layout kg_layout_gather(uint32_t mask) {
    return kg_layout_invert(kg_layout_scatter(mask));
}

void kg_layout_push(kg_layout *layout, uint32_t basis) {
    assert(layout->bits < KG_LAYOUT_BITS);
    layout->bases[layout->bits++] = basis;
}

kg_layout kg_layout_join(kg_layout low, kg_layout high) {
    for (int bit = 0; bit < high.bits; bit++)
        kg_layout_push(&low, high.bases[bit]);
    return low;
}

kg_layout kg_layout_slice(kg_layout layout, int first, int bits) {
    kg_layout slice = {0};
    for (int bit = first; bit < first + bits && bit < layout.bits; bit++)
        kg_layout_push(&slice, layout.bases[bit]);
    return slice;
}

uint32_t kg_layout_apply(kg_layout layout, uint32_t index) {
    uint32_t value = 0;
    for (index &= (1U << layout.bits) - 1; index; index &= index - 1)
        value ^= layout.bases[__builtin_ctz(index)];
    return value;
}

kg_layout kg_layout_compose(kg_layout outer, kg_layout inner) {
    for (int bit = 0; bit < inner.bits; bit++)
        inner.bases[bit] = kg_layout_apply(outer, inner.bases[bit]);
    return inner;
}

uint32_t kg_layout_mask(kg_layout layout) {
    uint32_t mask = 0;
    for (int bit = 0; bit < layout.bits; bit++)
        mask |= layout.bases[bit];
    return mask;
}

/* A layout after Gaussian elimination: values[b] is 0 or has b as its top bit, and indices[b]
 * maps to it. */
typedef struct {
    int rank;
    uint32_t values[KG_LAYOUT_BITS], indices[KG_LAYOUT_BITS];
} echelon;

/* Returns what is left of `value` outside the span, and XORs the index of the rest into `index`. */
static uint32_t reduce(const echelon *form, uint32_t value, uint32_t *index) {
    for (int bit = value ? kg_log2(value) : -1; bit >= 0; bit--) {
        if (value >> bit & 1) {
            value ^= form->values[bit];
            *index ^= form->indices[bit];
        }
    }
    return value;
}

static echelon eliminate(const kg_layout *layout) {
    echelon form = {0};
    for (int bit = 0; bit < layout->bits; bit++) {
        uint32_t index = 1U << bit;
        uint32_t rest = reduce(&form, layout->bases[bit], &index);
        if (rest) {
            form.values[kg_log2(rest)] = rest;
            form.indices[kg_log2(rest)] = index;
            form.rank++;
        }
    }
    return form;
}

int kg_layout_rank(kg_layout layout) {
    return eliminate(&layout).rank;
}

bool kg_layout_reaches(kg_layout layout, uint32_t value) {
    echelon form = eliminate(&layout);
    uint32_t index = 0;
    return reduce(&form, value, &index) == 0;
}

kg_layout kg_layout_invert(kg_layout layout) {
    echelon form = eliminate(&layout);
    kg_layout inverse = {0};
    uint32_t mask = kg_layout_mask(layout);
    for (int bit = 0; mask >> bit; bit++) {
        uint32_t index = 0;
        reduce(&form, 1U << bit, &index);
        kg_layout_push(&inverse, index);
    }
    return inverse;
}

kg_layout kg_layout_sorting(kg_layout layout) {
    kg_layout order = {.bits = layout.bits};
    for (int bit = 0; bit < layout.bits; bit++) {
        int place = 0;
        for (int other = 0; other < layout.bits; other++)
            place += layout.bases[other] < layout.bases[bit] ||
                     (layout.bases[other] == layout.bases[bit] && other < bit);
        order.bases[place] = 1U << bit;
    }
    return order;
}

int kg_layout_vector_bits(kg_layout layout) {
    int bits = 0;
    while (bits < layout.bits && layout.bases[bits] == 1U << bits)
        bits++;
    return bits;
}

int kg_layout_terms(kg_layout layout, kg_layout_term terms[KG_LAYOUT_TERMS]) {
    uint32_t masks[KG_LAYOUT_TERMS] = {0};
    for (int bit = 0; bit < layout.bits; bit++)
        for (uint32_t rest = layout.bases[bit]; rest; rest &= rest - 1)
            masks[KG_LAYOUT_BITS + __builtin_ctz(rest) - bit] |= 1U << bit;
    int count = 0;
    for (int at = 0; at < KG_LAYOUT_TERMS; at++)
        if (masks[at])
            terms[count++] = (kg_layout_term){masks[at], at - KG_LAYOUT_BITS};
    return count;
}

void kg_layout_define(kg_source *source, kg_layout layout, const char *name, ...) {
    char text[64];
    va_list arguments;
    va_start(arguments, name);
    vsnprintf(text, sizeof text, name, arguments);
    va_end(arguments);

    kg_layout_term terms[KG_LAYOUT_TERMS];
    int count = kg_layout_terms(layout, terms);
    kg_source_macro(source, "%s(i)", text);
    kg_source_print(source, "(%s", count ? "" : "0");
    for (int at = 0; at < count; at++)
        kg_source_print(source, "%s((i) & 0x%x) %s %d", at ? " ^ " : "", terms[at].mask,
                        terms[at].shift < 0 ? ">>" : "<<", abs(terms[at].shift));
    kg_source_print(source, ")\n");
    kg_source_define(source, kg_layout_mask(layout), "%s_MASK", text);
}
