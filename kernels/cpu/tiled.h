/* The tiled solver: its parameters, and what they come to on one contraction. */
#ifndef KG_KERNELS_CPU_TILED_H
#define KG_KERNELS_CPU_TILED_H

#include "kernels/cpu/shape.h"
#include "kernels/solver.h"

/* PARTS to SPLIT_K are in the order that kg_split_of takes. */
enum {
    TILED_SWAP,
    TILED_LANES,
    TILED_ROWS,
    TILED_VECTORS,
    TILED_GROUPED,
    TILED_PACK_A,
    TILED_PACK_B,
    TILED_KEEP_A,
    TILED_BLOCK_M,
    TILED_BLOCK_N,
    TILED_BLOCK_K,
    TILED_UNROLL,
    TILED_PREFETCH,
    TILED_PREFETCH_OUT,
    TILED_PARTS,
    TILED_SPLIT_M,
    TILED_SPLIT_N,
    TILED_SPLIT_K,
    TILED_FETCH_A,
    TILED_FETCH_B,
    TILED_TAIL,
    TILED_PARAMETERS
};

/* The value of TILED_PACK_B with which the first tile to use a panel packs it. */
enum { KG_PACK_IN_TILE = 2 };

typedef struct {
    kg_shape shape;
    kg_split split;
    kg_product product;
    int lanes, group;
    int64_t rows, vectors, columns;
    bool pack_a, pack_b, pack_b_in_tile, keep_a;
    bool indirect;    /* a is read in place through a table of pointers */
    bool exact_edges; /* whether edge tiles are compiled for this very size */
    int64_t edge_rows, edge_columns;
    int64_t tail; /* columns after those of `shape`, or all of them; see templates/tail.h */
    int64_t tail_at, fold;
    int64_t segment; /* the values of k that one of those pointers serves */
    int64_t block_m, block_n, block_k, strip_rows;
    int64_t k_blocks; /* in one job */
} kg_cpu_tiled;

kg_product kg_cpu_tiled_product(const kg_task *task, bool grouped);
int64_t kg_cpu_tiled_registers(kg_product product, int64_t rows, int64_t vectors);
bool kg_cpu_tiled_can_leave_a(const kg_shape *shape, kg_product product);
bool kg_cpu_tiled_can_leave_b(const kg_shape *shape, kg_product product, int lanes);

/* How many columns could be a tail. */
int64_t kg_cpu_tiled_tail(const kg_task *task, const kg_shape *shape, kg_product product,
                          int lanes);
bool kg_cpu_tiled_can_pack_in_tile(const kg_shape *shape, kg_product product);

/* The way in which an operand's next block can be fetched as rows; as in templates/common.h. */
typedef enum { KG_NO_FETCH, KG_FETCH_ALONG_K, KG_FETCH_ACROSS_K } kg_fetch;
kg_fetch kg_fetch_of(const kg_side *side);

/* For a k that is not empty. Blocks are evened out, and an operand that cannot be read in place
 * is packed whatever the values say. */
kg_cpu_tiled kg_cpu_tiled_of(const kg_task *task, const kg_shape *shape, const int32_t values[]);

/* Whether an operand is better gathered with its lanes along k. */
bool kg_packs_along_k(const kg_cpu_tiled *tiled, const kg_side *side);

/* The tiles that cover one job, for one step of k. */
double kg_cpu_tiled_step_cycles(const kg_cpu_tiled *tiled);

double kg_cpu_tiled_cycles(const kg_task *task, const kg_cpu_tiled *tiled, const int32_t values[]);
void kg_cpu_tiled_propose(const kg_task *task, kg_proposals *proposals);

extern const kg_solver kg_cpu_tiled_solver, kg_cpu_dot_solver;

#endif
