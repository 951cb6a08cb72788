/* Checks a launch's arguments. What is plainly right costs a few comparisons per operand, and
 * anything else is looked at closely, out of line. */
#include "client/overlap.h"
#include "client/program.h"
#include "client/sized.h"

#include <string.h>

static bool ranges_meet(uintptr_t a, size_t a_bytes, uintptr_t b, size_t b_bytes) {
    return a - b < b_bytes || b - a < a_bytes;
}

static bool is_result_in_place(const kg_program *program, size_t i, void *const operands[]) {
    return program->in_place && program->operands[i].role == KG_C && operands[i] == operands[0];
}

KG_COLD static kgen_status examine_operand(const kg_program *program, size_t i,
                                           void *const operands[]) {
    const kg_operand_rule *rule = &program->operands[i];
    const char *name = kg_operand_names[rule->role];
    uintptr_t address = (uintptr_t)operands[i];
    if (rule->bytes == 0)
        return KGEN_OK;
    if (!address)
        return kg_fail(KGEN_INVALID, "operand %zu (%s) is NULL", i, name);
    if (address & rule->misaligned)
        return kg_fail(KGEN_INVALID,
                       "operand %zu (%s) is not aligned to %zu bytes; \"align\" states a problem's "
                       "alignment",
                       i, name, (size_t)rule->misaligned + 1);
    if (kg_tensors_overlap(&program->operands[0].tensor, (uintptr_t)operands[0], &rule->tensor,
                           address))
        return kg_fail(KGEN_INVALID, "the result overlaps operand %zu (%s)%s", i, name,
                       rule->role == KG_C ? ", which it may only be with equal strides" : "");
    return KGEN_OK;
}

static kgen_status place_operands(const kg_program *program, void *const operands[],
                                  kg_arguments *arguments) {
    memset(arguments->operands, 0, sizeof arguments->operands);
    for (size_t i = 0; i < program->operand_count; i++) {
        const kg_operand_rule *rule = &program->operands[i];
        uintptr_t address = (uintptr_t)operands[i];
        bool near_result =
            i > 0 &&
            ranges_meet((uintptr_t)operands[0], program->operands[0].bytes, address, rule->bytes) &&
            !is_result_in_place(program, i, operands);
        if (!address || (address & rule->misaligned) || near_result)
            KG_TRY(examine_operand(program, i, operands));
        arguments->operands[rule->role] = operands[i];
    }
    return KGEN_OK;
}

KG_COLD static kgen_status examine_workspace(const kg_program *program, size_t i,
                                             const void *operand, const void *workspace) {
    kg_tensor bytes = {true, KG_I8, 1, {(int64_t)program->workspace_bytes}, {1}};
    const kg_operand_rule *rule = &program->operands[i];
    if (!kg_tensors_overlap(&rule->tensor, (uintptr_t)operand, &bytes, (uintptr_t)workspace))
        return KGEN_OK;
    return kg_fail(KGEN_INVALID, "the workspace of %zu bytes overlaps operand %zu (%s)",
                   program->workspace_bytes, i, kg_operand_names[rule->role]);
}

static kgen_status check_workspace(const kg_program *program, void *const operands[],
                                   const void *workspace) {
    if (!workspace || (uintptr_t)workspace % KG_WORKSPACE_ALIGN != 0)
        return kg_fail(KGEN_INVALID, "this kernel needs a workspace of %zu bytes, aligned to %d",
                       program->workspace_bytes, KG_WORKSPACE_ALIGN);
    for (size_t i = 0; i < program->operand_count; i++)
        if (ranges_meet((uintptr_t)workspace, program->workspace_bytes, (uintptr_t)operands[i],
                        program->operands[i].bytes))
            KG_TRY(examine_workspace(program, i, operands[i], workspace));
    return KGEN_OK;
}

KG_COLD static kgen_status refuse_count(const kg_program *program, size_t count) {
    char names[64], *end = names;
    for (size_t i = 0; i < program->operand_count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), kg_operand_names[program->operands[i].role]);
    *end = '\0';
    return kg_fail(KGEN_INVALID, "this kernel takes %zu operands (%s), not %zu",
                   program->operand_count, names, count);
}

/* Whether alpha is 1, and whether beta is 0, is compiled into a kernel. */
static kgen_status replace_factors(const kg_program *program, const kgen_launch_options *options,
                                   kg_arguments *arguments) {
    float alpha = options->alpha ? *options->alpha : arguments->alpha;
    float beta = options->beta ? *options->beta : arguments->beta;
    if (arguments->alpha == 1 && alpha != 1)
        return kg_fail(KGEN_INVALID,
                       "this kernel's \"alpha\" is fixed at 1; look up a gemm with another alpha");
    if (arguments->beta == 0 && beta != 0)
        return kg_fail(KGEN_INVALID,
                       "this kernel's \"beta\" is fixed at 0; look up a gemm with another beta");
    if (arguments->beta != 0 && beta == 0)
        return kg_fail(KGEN_INVALID,
                       "this kernel always reads c; look up a gemm whose \"beta\" is 0");
    if (beta != arguments->beta && program->operands[0].tensor.dtype == KG_I32)
        return kg_fail(KGEN_INVALID, "\"beta\" must be 0 or 1 for an i32 result");
    arguments->alpha = alpha;
    arguments->beta = beta;
    return KGEN_OK;
}

static kgen_status apply_options(const kg_program *program, const kgen_launch_options *given,
                                 kg_arguments *arguments, kg_route *route) {
    kgen_launch_options spare;
    const kgen_launch_options *options =
        kg_sized(given, &spare, sizeof spare, "kgen_launch_options");
    if (!options)
        return KGEN_INVALID;
    route->parallel_for = options->parallel_for;
    route->parallel_context = options->parallel_context;
    return replace_factors(program, options, arguments);
}

kgen_status kgen_launch_ex(const kgen_kernel *kernel, void *const operands[], size_t count,
                           void *workspace, void *stream, const kgen_launch_options *options) {
    if (!kernel || !operands)
        return kg_fail(KGEN_INVALID, "\"%s\" is NULL", kernel ? "operands" : "kernel");
    const kgen_kernel *handle = kg_handle_of(kernel);
    const kg_program *program = handle->program;
    if (count != program->operand_count)
        return refuse_count(program, count);

    kg_arguments arguments; /* an initialiser would clear two kilobytes of unused sizes */
    kg_route route = {.stream = stream};
    arguments.workspace = workspace;
    arguments.alpha = handle->alpha;
    arguments.beta = handle->beta;
    KG_TRY(place_operands(program, operands, &arguments));
    if (program->workspace_bytes > 0)
        KG_TRY(check_workspace(program, operands, workspace));
    if (options)
        KG_TRY(apply_options(program, options, &arguments, &route));
    return kg_executable_run(program->executable, &arguments, &route);
}

kgen_status kgen_launch(const kgen_kernel *kernel, void *const operands[], size_t count,
                        void *workspace, void *stream) {
    return kgen_launch_ex(kernel, operands, count, workspace, stream, NULL);
}
