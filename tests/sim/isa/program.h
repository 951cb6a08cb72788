/* Builtins and asm statements, decoded. Both are text in the manner of PTX (see machine/abi.h). */
#ifndef KG_TESTS_SIM_ISA_PROGRAM_H
#define KG_TESTS_SIM_ISA_PROGRAM_H

#include "tests/sim/machine/abi.h"
#include "tests/sim/machine/model.h"

#include <string.h>

enum { SIM_MAX_GROUPS = 16, SIM_ERROR_SIZE = 256 };

typedef enum {
    SIM_ONE_LANE,   /* runs for each lane as it comes */
    SIM_SOME_LANES, /* runs once, for the lanes in wave->active */
    SIM_LIVE_LANES, /* likewise, and every lane that has not exited must come */
    SIM_ALL_LANES,  /* likewise, and the wave must be whole */
} sim_scope;

/* Its value is the slot's plus the constant. */
typedef struct {
    int slot, bytes;
    uint64_t constant;
    bool negated;
} sim_operand;

typedef struct sim_instruction sim_instruction;
typedef void sim_handler(const sim_instruction *op, uint64_t *frame);

struct sim_instruction {
    sim_handler *run; /* NULL for a branch */
    sim_scope scope;
    int variant;
    bool guarded;
    sim_operand guard;
    sim_origin origin;
    /* Commas part the groups; braces and brackets hold several operands in one. */
    sim_operand *operands;
    int group_count, group_start[SIM_MAX_GROUPS + 1];
    int count, bytes; /* of a vector's elements, or as the decoder likes */
    void *detail;     /* the decoder's, from malloc */
    char *name;
    char *word; /* an operand that is no register: a label, "%tid.x" or "vmcnt(0)" */
};

typedef struct {
    sim_instruction *instructions;
    int count;
    int slots; /* of the frame, with the statement's own registers */
} sim_program;

/* A row of an instruction table; a table ends with an empty one. */
typedef struct {
    const char *pattern; /* for fnmatch, with FNM_EXTMATCH */
    sim_handler *run;
    sim_scope scope;
    int groups;  /* the fewest it takes */
    int variant; /* for the handler */
    int since;   /* the first generation that has it; SIM_HOPPER_ONLY for sm_90a */
    bool (*decode)(sim_instruction *op, const sim_model *model); /* optional; false refuses */
} sim_opcode;

enum { SIM_HOPPER_ONLY = -1 };

extern const sim_opcode sim_amd_opcodes[], sim_amd_memory_opcodes[], sim_amd_matrix_opcodes[],
    sim_ptx_opcodes[], sim_ptx_scalar_opcodes[], sim_ptx_matrix_opcodes[], sim_mbarrier_opcodes[],
    sim_tma_opcodes[], sim_wgmma_opcodes[];

/* Operands use the slots below `slots`. Free the program even after a failure. */
bool sim_parse_program(const char *text, const char *arch, int slots, sim_origin origin,
                       sim_program *program, char error[SIM_ERROR_SIZE]);
void sim_free_program(sim_program *program);

/* Finds the instruction in the tables, and fills in what they say. */
bool sim_decode(sim_instruction *op, const char *arch, char error[SIM_ERROR_SIZE]);

/* Whether the instruction's name has this part between its dots. */
bool sim_has_part(const sim_instruction *op, const char *part);

sim_handler sim_do_nothing, sim_trap, sim_sleep;

static inline const sim_operand *sim_operand_at(const sim_instruction *op, int group, int place) {
    return &op->operands[op->group_start[group] + place];
}

static inline int sim_group_size(const sim_instruction *op, int group) {
    return op->group_start[group + 1] - op->group_start[group];
}

static inline uint64_t sim_value(const sim_operand *operand, const uint64_t *frame) {
    return (frame[operand->slot] + operand->constant) ^ operand->negated;
}

static inline uint64_t sim_get(const sim_instruction *op, const uint64_t *frame, int group) {
    return sim_value(sim_operand_at(op, group, 0), frame);
}

/* Where the group's first operand lies. */
static inline uint64_t *sim_place(const sim_instruction *op, uint64_t *frame, int group) {
    return &frame[sim_operand_at(op, group, 0)->slot];
}

static inline float sim_float(uint64_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t sim_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
