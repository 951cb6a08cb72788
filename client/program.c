#include "client/program.h"

#include "core/util.h"

#include <stdlib.h>
#include <string.h>

static void write_rules(const kg_target *target, const kg_problem *problem, kg_program *program) {
    const kg_tensor *out = &problem->tensors[KG_OUT], *c = &problem->tensors[KG_C];
    bool idle = kg_tensor_elements(out) == 0;
    for (kg_operand role = KG_OUT; role < KG_OPERANDS; role++) {
        const kg_tensor *tensor = &problem->tensors[role];
        if (tensor->present)
            program->operands[program->operand_count++] = (kg_operand_rule){
                .role = role,
                .misaligned = (uintptr_t)kg_target_alignment(target, problem->align,
                                                             kg_dtype_size(tensor->dtype)) -
                              1,
                .bytes = idle ? 0 : (size_t)kg_tensor_bytes(tensor),
                .tensor = *tensor};
    }
    program->in_place =
        c->present && memcmp(c->strides, out->strides, out->rank * sizeof(int64_t)) == 0;
}

kgen_status kg_program_create(kg_device *device, kg_module *module, const kg_problem *problem,
                              kg_answer *answer, kg_program **program) {
    size_t operands = 0;
    for (int role = 0; role < KG_OPERANDS; role++)
        operands += problem->tensors[role].present;
    kg_program *made = malloc(sizeof *made + operands * sizeof(kg_operand_rule));
    if (!made)
        return kg_fail_memory();
    *made = (kg_program){.handle = {made, problem->alpha, problem->beta, false},
                         .tuned = answer->tuned,
                         .settled = answer->tuned && !answer->provisional,
                         .workspace_bytes = (size_t)answer->plan.workspace_bytes,
                         .time_us = answer->time_us,
                         .config = answer->config,
                         .module = module};
    answer->config = NULL;
    write_rules(kg_device_target(device), problem, made);
    kgen_status status = kg_executable_create(device, module, &answer->plan, &made->executable);
    if (status == KGEN_OK)
        *program = made;
    else
        kg_program_free(made);
    return status;
}

void kg_program_free(kg_program *program) {
    while (program) {
        kg_program *replaced = program->replaced;
        kg_executable_free(program->executable);
        free(program->config);
        free(program);
        program = replaced;
    }
}

bool kg_programs_match(const kg_program *a, const kg_program *b) {
    return a->module == b->module && a->tuned == b->tuned && a->settled == b->settled &&
           strcmp(a->config, b->config) == 0;
}

kgen_status kg_handle_allocate(kgen_kernel handle, kgen_kernel **kernel) {
    kgen_kernel *copy = malloc(sizeof handle);
    if (!copy) {
        if (handle.owns_program)
            kg_program_free(handle.program);
        return kg_fail_memory();
    }
    *copy = handle;
    *kernel = (kgen_kernel *)((char *)copy + 1);
    return KGEN_OK;
}

void kgen_release(kgen_kernel *kernel) {
    if (!kg_handle_is_allocated(kernel))
        return;
    kgen_kernel *handle = (kgen_kernel *)kg_handle_of(kernel);
    if (handle->owns_program)
        kg_program_free(handle->program);
    free(handle);
}

static const kg_program *program_of(const kgen_kernel *kernel) {
    static const kg_program none = {.config = "{}"};
    return kernel ? kg_handle_of(kernel)->program : &none;
}

size_t kgen_workspace_size(const kgen_kernel *kernel) {
    return program_of(kernel)->workspace_bytes;
}

size_t kgen_operand_count(const kgen_kernel *kernel) {
    return program_of(kernel)->operand_count;
}

int kgen_is_tuned(const kgen_kernel *kernel) {
    return program_of(kernel)->tuned;
}

const char *kgen_config(const kgen_kernel *kernel) {
    return program_of(kernel)->config;
}

double kgen_time_us(const kgen_kernel *kernel) {
    return program_of(kernel)->time_us;
}
