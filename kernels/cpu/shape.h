/* What the CPU solvers need to know of a contraction, cheap enough to work out for each tiling. */
#ifndef KG_KERNELS_CPU_SHAPE_H
#define KG_KERNELS_CPU_SHAPE_H

#include "kernels/cpu/isa.h"

enum { KG_LINE_BYTES = 64 };

/* How one view moves along one index, with neighbouring axes merged where that view allows. */
typedef struct {
    int axes;
    int64_t step, extent; /* of the innermost axis */
    bool bounded;         /* whether a bound changes along that axis */
    int64_t straight;     /* how many values are evenly spaced in memory, whatever the bounds */
    int64_t longest;      /* the greatest extent of an axis */
} kg_walk;

typedef struct {
    kg_operand view;
    kg_dtype dtype;
    bool has_bounds;
    kg_walk x, k; /* x is m for a, and n for b */
} kg_side;

static inline bool kg_is_matrix(const kg_side *side) {
    return !side->has_bounds && side->x.axes <= 1 && side->k.axes <= 1;
}

/* Where few values of k lie between bounds, as in a convolution of three channels, a row is read
 * in straight runs that cross them. This gives how many those are, or 0 for any other operand. */
static inline int64_t kg_edge_piece(const kg_side *side) {
    const kg_walk *k = &side->k;
    int64_t piece = k->bounded ? 1 : k->extent;
    bool crosses = side->has_bounds && k->step == 1 && k->straight > piece;
    return crosses && k->straight >= 5 && k->straight * kg_dtype_size(side->dtype) <= 512 ? piece
                                                                                          : 0;
}

/* Vectors lie along n. With `swap`, that is the contraction's m. */
typedef struct {
    const kg_contraction *contraction;
    bool swap;
    int64_t batch, m, n, k;
    kg_side a, b;
    kg_walk out; /* along n */
} kg_shape;

kg_shape kg_shape_of(const kg_contraction *contraction, bool swap);

/* The contraction with the most work; the tilings that are proposed suit this one. */
const kg_contraction *kg_main_contraction(const kg_task *task);

/* The bytes that a, b and out hold. */
double kg_footprint(const kg_shape *shape);

/* The same as in templates/products.h. */
typedef enum { KG_FLOATS, KG_INTEGERS, KG_INT_PAIRS, KG_BYTE_QUADS, KG_BF16_PAIRS } kg_product;

/* How many values of k share a 32-bit word. */
int kg_product_group(kg_product product);

/* Rounds words up to an odd number of lines: rows so far apart keep out of each other's cache sets.
 */
int64_t kg_odd_lines(int64_t words);

/* The least multiple of `unit` that covers `length` in as few blocks as `wanted` does. */
int64_t kg_even_block(int64_t length, int64_t wanted, int64_t unit);

/* How the work is cut into jobs, and the jobs dealt to parts. */
typedef struct {
    int64_t share[KG_INDICES];  /* one job's length along m, n and k */
    int64_t pieces[KG_INDICES]; /* how many shares each index has */
    int64_t jobs, parts;
} kg_split;

/* `wanted` holds the parts, then the pieces of m, n and k. Shares are multiples of `units`. */
kg_split kg_split_of(const kg_shape *shape, const int32_t wanted[KG_INDICES],
                     const int64_t units[KG_INDICES]);

enum { KG_MAX_SPLITS = 12, KG_MAX_SCRATCH_BYTES = 64 << 20 };

/* The values of `wanted` worth trying, given the tile's size; returns how many. */
int kg_list_splits(const kg_task *task, const kg_shape *shape, int64_t rows, int64_t columns,
                   int32_t splits[KG_MAX_SPLITS][KG_INDICES]);

/* The workspace for the sums of all slices of k; 0 where there is one slice. */
double kg_partial_bytes(const kg_shape *shape, const kg_split *split);

/* Starting the parts, and adding up the slices of k. */
double kg_split_cycles(const kg_task *task, const kg_shape *shape, const kg_split *split);

/* Cycles per vector of results, on top of a plain store. */
double kg_finish_cycles(const kg_task *task, const kg_shape *shape, int lanes);

#endif
