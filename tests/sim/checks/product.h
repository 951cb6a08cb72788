/* Checks a matrix instruction against a table of which lane holds which entry. */
#ifndef KG_TESTS_SIM_CHECKS_PRODUCT_H
#define KG_TESTS_SIM_CHECKS_PRODUCT_H

#include "tests/sim/checks/harness.h"

enum { A, B, D };

typedef struct {
    int lanes, k;
    int counts[3]; /* elements in a lane */
    struct {
        int row, column;
    } entries[3][128][32];
    const char *types[3]; /* as for put_element */
} lane_table;

/* A layout of CuTe's: the index is the sum of digit times stride, the first digit varying fastest.
 * A size of 0 ends it. */
typedef struct {
    int sizes[7], strides[7];
} cute_layout;

int cute_index(const cute_layout *layout, int position);

/* Takes a layout from (lane, element) to the column-major index in a matrix with `rows` rows. */
void fill_from_cute(lane_table *table, int role, const cute_layout *layout, int rows);

/* The entry of the random A, B or C that all checks use. */
int entry_of(int role, int row, int column);

/* Fills the buffers a, b and c by the table. */
void spread_operands(const lane_table *table);

/* How many elements of the buffer `out` are not where the table has A B + C. */
int count_wrong_results(const lane_table *table);

#endif
