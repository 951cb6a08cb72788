#include "tests/sim/machine/machine.h"

#include <fnmatch.h>
#include <stdio.h>

static const sim_opcode *const amd_tables[] = {sim_amd_opcodes, sim_amd_memory_opcodes,
                                               sim_amd_matrix_opcodes, NULL};
static const sim_opcode *const nvidia_tables[] = {sim_mbarrier_opcodes,
                                                  sim_tma_opcodes,
                                                  sim_wgmma_opcodes,
                                                  sim_ptx_matrix_opcodes,
                                                  sim_ptx_opcodes,
                                                  sim_ptx_scalar_opcodes,
                                                  NULL};

static const sim_opcode *find_opcode(const char *name, const sim_model *model) {
    for (const sim_opcode *const *table = model->nvidia ? nvidia_tables : amd_tables; *table;
         table++)
        for (const sim_opcode *row = *table; row->pattern; row++)
            if (fnmatch(row->pattern, name, FNM_EXTMATCH) == 0)
                return row;
    return NULL;
}

static const char *apply_opcode(sim_instruction *op, const char *arch) {
    const sim_model *model = sim_find_model(arch);
    const sim_opcode *row = find_opcode(op->name, model);
    if (!row)
        return "is unknown to the simulated GPU";
    if (row->since == SIM_HOPPER_ONLY ? strcmp(arch, "sm_90a") : model->generation < row->since)
        return "does not exist on this target";
    op->run = row->run;
    op->scope = row->scope;
    op->variant = row->variant;
    if (op->group_count < row->groups)
        return "lacks operands";
    if (row->decode && !row->decode(op, model))
        return "has a form that this target, or the simulated GPU, lacks";
    /* A decoder that understands the word says so by emptying it. */
    if (op->run && op->word && *op->word)
        return "has an unknown operand";
    return NULL;
}

bool sim_decode(sim_instruction *op, const char *arch, char error[SIM_ERROR_SIZE]) {
    const char *problem = apply_opcode(op, arch);
    if (problem)
        snprintf(error, SIM_ERROR_SIZE, "'%.150s' %s", op->name, problem);
    return !problem;
}

bool sim_has_part(const sim_instruction *op, const char *part) {
    size_t length = strlen(part);
    for (const char *dot = op->name; (dot = strchr(dot, '.')); dot++)
        if (strncmp(dot + 1, part, length) == 0 && strchr(".:", dot[1 + length]))
            return true;
    return false;
}

void sim_execute(uint64_t site, uint64_t *frame) {
    const sim_program *program = &sim.launch->sites[site];
    frame[SIM_ZERO_SLOT] = 0;
    for (int next = 0; next < program->count;) {
        const sim_instruction *op = &program->instructions[next++];
        if (op->guarded && !sim_value(&op->guard, frame))
            continue;
        sim.counters.operations++;
        sim.origin = op->origin;
        if (op->scope != SIM_ONE_LANE)
            sim_converge(op, frame);
        else if (op->run)
            op->run(op, frame);
        else
            next = op->variant;
    }
}

void sim_do_nothing(const sim_instruction *op, uint64_t *frame) {}

void sim_trap(const sim_instruction *op, uint64_t *frame) {
    sim_fault(SIM_LAUNCH_FAILED, "the kernel trapped");
}

void sim_sleep(const sim_instruction *op, uint64_t *frame) {
    sim_pause();
}
