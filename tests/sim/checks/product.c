#include "tests/sim/checks/product.h"

#include <string.h>

int cute_index(const cute_layout *layout, int position) {
    int index = 0;
    for (int i = 0; layout->sizes[i]; position /= layout->sizes[i++])
        index += position % layout->sizes[i] * layout->strides[i];
    return index;
}

/* CuTe has B as n by k. */
void fill_from_cute(lane_table *table, int role, const cute_layout *layout, int rows) {
    int size = 1;
    for (int i = 0; layout->sizes[i]; i++)
        size *= layout->sizes[i];
    table->counts[role] = size / table->lanes;
    for (int position = 0; position < size; position++) {
        int index = cute_index(layout, position);
        int lane = position % table->lanes, element = position / table->lanes;
        table->entries[role][lane][element].row = role == B ? index / rows : index % rows;
        table->entries[role][lane][element].column = role == B ? index % rows : index / rows;
    }
}

int entry_of(int role, int row, int column) {
    uint64_t seed = role << 20 | row << 10 | column;
    return (int)kg_random_between(&seed, -4, 4);
}

void spread_operands(const lane_table *table) {
    for (int role = A; role <= D; role++)
        for (int lane = 0; lane < table->lanes; lane++)
            for (int i = 0; i < table->counts[role]; i++)
                put_element(&buffers[1 + role], lane * table->counts[role] + i, table->types[role],
                            entry_of(role, table->entries[role][lane][i].row,
                                     table->entries[role][lane][i].column));
}

int count_wrong_results(const lane_table *table) {
    int wrong = 0;
    assert_true(table->counts[D] > 0);
    for (int lane = 0; lane < table->lanes; lane++) {
        for (int i = 0; i < table->counts[D]; i++) {
            int row = table->entries[D][lane][i].row, column = table->entries[D][lane][i].column;
            int sum = entry_of(D, row, column), place = lane * table->counts[D] + i;
            for (int k = 0; k < table->k; k++)
                sum += entry_of(A, row, k) * entry_of(B, k, column);
            wrong += strcmp(table->types[D], "f32") == 0 ? buffers[0].floats[place] != sum
                                                         : (int)buffers[0].words[place] != sum;
        }
    }
    return wrong;
}
