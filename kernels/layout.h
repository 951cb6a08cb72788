/* Layouts: linear maps over GF(2) from the bits of an index to the bits of another.
 *
 * A layout lists the image of each input bit, and maps an index to the XOR of the images of its
 * set bits. Take a 4x4 tile whose coordinate is row * 4 + column:
 *
 *     {1, 2, 4, 8}    the identity: row-major
 *     {4, 8, 1, 2}    the transpose
 *     {1, 2, 5, 10}   a swizzle: the column is XORed with the row
 *     {4, 8, 0, 0}    sixteen lanes that hold the first column, each element four times
 *
 * A tile held by threads is two layouts, of the register and of the thread, whose results are
 * XORed. A tile in shared memory is a layout from the coordinate to the element's offset. */
#ifndef KG_KERNELS_LAYOUT_H
#define KG_KERNELS_LAYOUT_H

#include "kernels/source.h"

enum { KG_LAYOUT_BITS = 24, KG_LAYOUT_TERMS = 2 * KG_LAYOUT_BITS, KG_MAX_TRANSACTIONS = 4 };

/* Inputs and outputs have at most KG_LAYOUT_BITS bits. */
typedef struct {
    int bits;
    uint32_t bases[KG_LAYOUT_BITS];
} kg_layout;

/* Bit i goes to bit first + i. */
kg_layout kg_layout_run(int first, int bits);

/* Spreads an index over the set bits of `mask`, like pdep; and collects them again, like pext. */
kg_layout kg_layout_scatter(uint32_t mask);
kg_layout kg_layout_gather(uint32_t mask);

/* Adds an input bit above the others. */
void kg_layout_push(kg_layout *layout, uint32_t basis);

/* The inputs of `low`, then those of `high`. */
kg_layout kg_layout_join(kg_layout low, kg_layout high);

/* Inputs first to first + bits - 1, as far as the layout has them. */
kg_layout kg_layout_slice(kg_layout layout, int first, int bits);

/* Input bits that the layout lacks are ignored. */
uint32_t kg_layout_apply(kg_layout layout, uint32_t index);

/* x -> outer(inner(x)). */
kg_layout kg_layout_compose(kg_layout outer, kg_layout inner);

/* Every output bit that some input sets. */
uint32_t kg_layout_mask(kg_layout layout);

int kg_layout_rank(kg_layout layout);

/* Whether some index maps to `value`. */
bool kg_layout_reaches(kg_layout layout, uint32_t value);

/* Maps each value that the layout reaches to an index that holds it: the least, if several do. */
kg_layout kg_layout_invert(kg_layout layout);

/* The permutation p of input bits for which the bases of compose(layout, p) rise. */
kg_layout kg_layout_sorting(kg_layout layout);

/* How many leading input bits go to the output bit of the same place: log2 of the vector width. */
int kg_layout_vector_bits(kg_layout layout);

/* (index & mask) << shift, or >> -shift. */
typedef struct {
    uint32_t mask;
    int shift;
} kg_layout_term;

/* Terms whose XOR is the layout, one for each distance that bits move, so a gather takes one mask
 * and shift per run of set bits. Returns how many. */
int kg_layout_terms(kg_layout layout, kg_layout_term terms[KG_LAYOUT_TERMS]);

/* Defines the macro NAME(i), and NAME_MASK as kg_layout_mask. */
void kg_layout_define(kg_source *source, kg_layout layout, const char *name, ...) KG_PRINTF(3, 4);

/* What shared memory serves in one cycle, unless banks conflict. */
typedef struct {
    kg_layout touched; /* spans the coordinates: a lane's vector, and the lanes served together */
    int word_bits;     /* log2 of the elements in one bank's word */
    int row_bits;      /* log2 of the elements in one word of every bank */
} kg_transaction;

/* The cycles that a transaction takes: 1 where it is free of conflicts. */
int kg_layout_conflicts(kg_layout shared, const kg_transaction *transaction);

/* A shared-memory layout, from coordinate to offset. `plain` is a one-to-one map the other way,
 * whose first `vector_bits` inputs stay in place. Transactions are freed of conflicts as far as
 * they can be, the earlier ones first. Any two can be, if each touches no more than one word per
 * bank once it is widened to whole vectors. */
kg_layout kg_layout_swizzle(kg_layout plain, int vector_bits, const kg_transaction transactions[],
                            int count);

#endif
