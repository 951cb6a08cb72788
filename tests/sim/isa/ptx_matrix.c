/* mma.sync, ldmatrix and stmatrix. */
#include "tests/sim/isa/matrix.h"

#include <stdlib.h>

/* Four lanes share a row of A or D, or a column of B. Registers of A go down, then along k. */
sim_entry sim_mma_layout(const sim_matrix *shape, sim_role role, int lane, int element) {
    int quad = lane / 4, member = lane % 4;
    if (role == SIM_D)
        return (sim_entry){quad + element / 2 % 2 * 8, element / 4 * 8 + member * 2 + element % 2};
    int packed = 4 / sim_type_bytes(shape->types[role]);
    int word = element / packed, along = member * packed + element % packed;
    if (role == SIM_A)
        return (sim_entry){quad + word % 2 * 8, word / 2 * 4 * packed + along};
    return (sim_entry){quad, word * 4 * packed + along};
}

static bool parse_type(const char **name, sim_type *type) {
    static const char *const names[] = {
        [SIM_F16] = ".f16", [SIM_BF16] = ".bf16", [SIM_S8] = ".s8",
        [SIM_U8] = ".u8",   [SIM_E4M3] = ".e4m3", [SIM_E5M2] = ".e5m2"};
    for (*type = SIM_F16; *type <= SIM_E5M2; ++*type) {
        if (strncmp(*name, names[*type], strlen(names[*type])) == 0) {
            *name += strlen(names[*type]);
            return true;
        }
    }
    return false;
}

bool sim_parse_ptx_shape(const sim_instruction *op, sim_matrix *shape) {
    char *rest = strstr(op->name, ".aligned.m") + strlen(".aligned.m");
    *shape = (sim_matrix){.lanes = 32};
    shape->m = (int)strtol(rest, &rest, 10);
    shape->n = (int)strtol(rest + 1, &rest, 10);
    shape->k = (int)strtol(rest + 1, &rest, 10);
    const char *types = strstr(rest, "32.") + 2;
    bool integer = types[-3] == 's';
    if (!parse_type(&types, &shape->types[SIM_A]) || !parse_type(&types, &shape->types[SIM_B]))
        return false;
    shape->counts[SIM_A] = 16 * shape->k / 32;
    shape->counts[SIM_D] = 16 * shape->n / 32;
    for (sim_role role = SIM_A; role <= SIM_B; role++) {
        sim_type type = shape->types[role];
        if (integer != (type == SIM_S8 || type == SIM_U8) ||
            (type <= SIM_BF16 && type != shape->types[!role]))
            return false;
    }
    return sim_group_size(op, 0) == shape->counts[SIM_D];
}

static bool decode_mma(sim_instruction *op, const sim_model *model) {
    sim_matrix shape;
    if (!sim_parse_ptx_shape(op, &shape))
        return false;
    sim_type type = shape.types[SIM_A];
    int k_bytes = shape.k * sim_type_bytes(type);
    int since = type >= SIM_E4M3 ? 89 : type == SIM_F16 && shape.k == 8 ? 75 : 80;
    if (model->generation < since || (k_bytes != 16 && k_bytes != 32) ||
        sim_group_size(op, 1) != k_bytes / 8 || sim_group_size(op, 2) != k_bytes / 16 ||
        sim_group_size(op, 3) != 4)
        return false;
    shape.counts[SIM_B] = shape.k / 4;
    op->detail = sim_create_matrix(&shape, sim_mma_layout);
    return op->detail;
}

static void mma(const sim_instruction *op, uint64_t *frame) {
    const sim_matrix *shape = op->detail;
    float a[16 * 32], b[32 * 8];
    sim_gather(op, 1, SIM_A, shape->types[SIM_A], a);
    sim_gather(op, 2, SIM_B, shape->types[SIM_B], b);
    sim_multiply(op, a, b, 3);
}

enum { STORES = 1, TRANSPOSES = 2 };

static bool decode_move(sim_instruction *op, const sim_model *model) {
    op->count = sim_has_part(op, "x4") ? 4 : sim_has_part(op, "x2") ? 2 : 1;
    op->variant |= sim_has_part(op, "trans") ? TRANSPOSES : 0;
    return sim_group_size(op, op->variant & STORES) == op->count;
}

/* Eight lanes give the rows of each 8 x 8 matrix, and every lane holds two of its elements. */
static void move_matrices(const sim_instruction *op, uint64_t *frame) {
    sim_wave *wave = sim.lane->wave;
    bool store = op->variant & STORES, transposes = op->variant & TRANSPOSES;
    for (int matrix = 0; matrix < op->count; matrix++) {
        uint16_t *rows[8];
        for (int row = 0; row < 8; row++) {
            uint32_t offset = sim_get(op, sim_select(wave, matrix * 8 + row), !store);
            sim_check_alignment(offset, 16);
            rows[row] = sim_shared_access(offset, 16, store);
        }
        int slot = sim_operand_at(op, store, matrix)->slot;
        for (int lane = 0; lane < 32; lane++) {
            int quad = lane / 4, pair = lane % 4 * 2;
            uint16_t *low = transposes ? &rows[pair][quad] : &rows[quad][pair];
            uint16_t *high = transposes ? &rows[pair + 1][quad] : low + 1;
            uint64_t *word = &wave->lanes[lane].frame[slot];
            if (store) {
                *low = *word;
                *high = *word >> 16;
            } else {
                *word = *low | (uint32_t)*high << 16;
            }
        }
    }
}

#define MATRICES ".sync.aligned+(.m8n8|.x[124]|.trans|.shared|.shared::cta).b16"

const sim_opcode sim_ptx_matrix_opcodes[] = {
    {"mma.sync.aligned.m16n8k*.row.col.[fs]32.*.[fs]32", mma, SIM_ALL_LANES, 4,
     .decode = decode_mma},
    {"ldmatrix" MATRICES, move_matrices, SIM_ALL_LANES, 2, 0, 75, decode_move},
    {"stmatrix" MATRICES, move_matrices, SIM_ALL_LANES, 2, STORES, 90, decode_move},
    {0},
};
