/* Builtins, fences and asm statements become calls of sim_execute. */
#include "core/util.h"
#include "tests/sim/compiler/retarget.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_OPERANDS = 320 };

typedef struct {
    LLVMTypeRef type;
    LLVMValueRef input; /* or NULL */
    int slot;
} operand;

typedef struct {
    operand operands[MAX_OPERANDS]; /* results first */
    int count, results, slots;
} site;

static int bytes_of(const retarget *job, const operand *of) {
    return (int)LLVMStoreSizeOfType(job->host, of->type);
}

static void add_operand(retarget *job, site *call, LLVMTypeRef type, LLVMValueRef input) {
    if (call->count == MAX_OPERANDS)
        refuse(job, NULL, "an asm statement has too many operands");
    operand *added = &call->operands[call->count++];
    *added = (operand){type, input, call->slots};
    call->slots += (bytes_of(job, added) + 7) / 8;
}

static void add_results(retarget *job, site *call, LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) == LLVMStructTypeKind)
        for (unsigned i = 0; i < LLVMCountStructElementTypes(type); i++)
            add_operand(job, call, LLVMStructGetTypeAtIndex(type, i), NULL);
    else if (LLVMGetTypeKind(type) != LLVMVoidTypeKind)
        add_operand(job, call, type, NULL);
    call->results = call->count;
}

/* An input whose constraint is a number is the first value of that result. */
static void add_inputs(retarget *job, site *call, LLVMValueRef instruction,
                       const char *constraint) {
    for (int i = 0; i < call->results + (int)LLVMGetNumArgOperands(instruction); i++) {
        LLVMValueRef input =
            i < call->results ? NULL : LLVMGetOperand(instruction, i - call->results);
        if (input && isdigit(*constraint))
            call->operands[strtol(constraint, NULL, 10)].input = input;
        else if (input)
            add_operand(job, call, LLVMTypeOf(input), input);
        constraint += strcspn(constraint, ",");
        constraint += *constraint == ',';
    }
}

static void write_operand(retarget *job, FILE *text, const operand *of) {
    fprintf(text, "$%d:%d", of->slot, bytes_of(job, of));
}

/* Constants are written out, since they may be part of a word or an address. */
static void write_statement(retarget *job, FILE *text, const site *call, const char *source) {
    while (*source) {
        if (starts_with(source, "//")) {
            source += strcspn(source, "\n");
        } else if (starts_with(source, "${:uid}")) {
            source += strlen("${:uid}");
        } else if (source[0] == '$' && (source[1] == '(' || source[1] == ')' || source[1] == '|')) {
            fputc(source[1] == '(' ? '{' : source[1] == ')' ? '}' : '|', text);
            source += 2;
        } else if (*source == '$') {
            char *end;
            long number = strtol(source + 1 + (source[1] == '{'), &end, 10);
            source = source[1] == '{' ? end + strcspn(end, "}") + 1 : end;
            const operand *of = &call->operands[kg_min(number, call->count - 1)];
            if (number >= call->results && LLVMIsAConstantInt(of->input))
                fprintf(text, "%llu", LLVMConstIntGetZExtValue(of->input));
            else
                write_operand(job, text, of);
        } else {
            bool ends = *source == '\n' && starts_with(job->arch, "gfx");
            fputc(ends ? ';' : isspace(*source) ? ' ' : *source, text);
            source++;
        }
    }
}

static LLVMValueRef slot_pointer(retarget *job, int slot) {
    LLVMValueRef index = constant(job, slot);
    return LLVMBuildGEP2(job->builder, job->i64, job->frame, &index, 1, "");
}

/* All the sites of a function share one frame. */
static void reserve_frame(retarget *job, LLVMValueRef instruction, int slots) {
    if (slots <= job->frame_slots)
        return;
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
    LLVMPositionBuilderBefore(job->builder,
                              LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(function)));
    LLVMValueRef larger = LLVMBuildAlloca(job->builder, LLVMArrayType2(job->i64, slots), "");
    if (job->frame)
        replace(job->frame, larger);
    job->frame = larger;
    job->frame_slots = slots;
    LLVMPositionBuilderBefore(job->builder, instruction);
}

static void store_input(retarget *job, const operand *of) {
    LLVMValueRef value = of->input;
    unsigned bits = LLVMSizeOfTypeInBits(job->host, of->type);
    if (bits < 64) {
        value = LLVMBuildBitCast(job->builder, value, LLVMIntTypeInContext(job->context, bits), "");
        value = LLVMBuildZExt(job->builder, value, job->i64, "");
    }
    LLVMSetAlignment(LLVMBuildStore(job->builder, value, slot_pointer(job, of->slot)), 8);
}

static void emit(retarget *job, LLVMValueRef instruction, const site *call, const char *text) {
    sim_origin origin = origin_of(job, instruction);
    sim_program program;
    char error[SIM_ERROR_SIZE] = "";
    if (!sim_parse_program(text, job->arch, call->slots, origin, &program, error))
        refuse(job, instruction, "%s", error);
    reserve_frame(job, instruction, program.slots);
    for (int i = 0; i < call->count; i++)
        if (call->operands[i].input)
            store_input(job, &call->operands[i]);
    /* Hints to the scheduler, and empty statements, cost no call. */
    bool idle =
        !program.count || (program.count == 1 && program.instructions->run == sim_do_nothing &&
                           program.instructions->scope == SIM_ONE_LANE);
    if (!idle) {
        fprintf(job->manifest, "site %lu %d %s\n", origin.bits, call->slots, text);
        LLVMValueRef arguments[] = {constant(job, job->sites++), job->frame};
        call_machine(job, "sim_execute", LLVMVoidTypeInContext(job->context), arguments, 2);
    }
    sim_free_program(&program);
    bool several = LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMStructTypeKind;
    LLVMValueRef result = several ? LLVMGetUndef(LLVMTypeOf(instruction)) : NULL;
    for (int i = 0; i < call->results; i++) {
        const operand *of = &call->operands[i];
        LLVMValueRef value =
            LLVMBuildLoad2(job->builder, of->type, slot_pointer(job, of->slot), "");
        LLVMSetAlignment(value, 8);
        result = several ? LLVMBuildInsertValue(job->builder, result, value, i, "") : value;
    }
    replace(instruction, result);
}

static bool releases_to_block(retarget *job, LLVMValueRef fence) {
    static const char *const narrow[] = {"singlethread", "wavefront", "wavefront-one-as"};
    for (int i = 0; i < KG_COUNT(narrow); i++)
        if (LLVMGetAtomicSyncScopeID(fence) ==
            LLVMGetSyncScopeID(job->context, narrow[i], strlen(narrow[i])))
            return false;
    return LLVMGetOrdering(fence) != LLVMAtomicOrderingAcquire;
}

void lower_builtin(retarget *job, LLVMValueRef instruction) {
    const char *name = callee_name(instruction);
    LLVMValueRef statement =
        LLVMIsACallInst(instruction) ? LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)) : NULL;
    bool fence = LLVMIsAFenceInst(instruction);
    if (!statement && !fence && !starts_with(name, "llvm.amdgcn.") &&
        !starts_with(name, "llvm.nvvm.") && strcmp(name, "llvm.trap"))
        return;
    site call = {.slots = SIM_FIRST_SLOT};
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        refuse(job, NULL, "out of memory");
    add_results(job, &call, LLVMTypeOf(instruction));
    if (fence) {
        fputs(releases_to_block(job, instruction) ? "fence.release" : "fence.other", stream);
    } else if (statement) {
        size_t unused;
        add_inputs(job, &call, instruction, LLVMGetInlineAsmConstraintString(statement, &unused));
        write_statement(job, stream, &call, LLVMGetInlineAsmAsmString(statement, &unused));
    } else {
        add_inputs(job, &call, instruction, "");
        fputs(name, stream);
        for (int i = 0; i < call.count; i++) {
            fputs(i ? ", " : " ", stream);
            write_operand(job, stream, &call.operands[i]);
        }
    }
    fclose(stream);
    emit(job, instruction, &call, text);
    free(text);
}
