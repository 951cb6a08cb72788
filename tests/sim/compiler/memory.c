/* Loads, stores and the layout of data. */
#include "core/util.h"
#include "tests/sim/compiler/retarget.h"

static unsigned space_of(LLVMValueRef pointer) {
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

static LLVMValueRef step_bytes(retarget *job, LLVMValueRef pointer, LLVMValueRef bytes) {
    return LLVMBuildGEP2(job->builder, job->i8, pointer, &bytes, 1, "");
}

static int64_t argument_alignment(LLVMValueRef call, int index) {
    LLVMAttributeRef align = LLVMGetCallSiteEnumAttribute(
        call, index + 1, LLVMGetEnumAttributeKindForName("align", strlen("align")));
    return align ? (int64_t)LLVMGetEnumAttributeValue(align) : 1;
}

/* A small struct is copied with memcpy, which would be split by member. A GPU's compiler moves it
 * in pieces as wide as its alignment. */
void keep_copy_whole(retarget *job, LLVMValueRef instruction) {
    if (!starts_with(callee_name(instruction), "llvm.memcpy") ||
        !LLVMIsAConstantInt(LLVMGetOperand(instruction, 2)))
        return;
    int64_t bytes = LLVMConstIntGetSExtValue(LLVMGetOperand(instruction, 2));
    int64_t to_align = argument_alignment(instruction, 0);
    int64_t from_align = argument_alignment(instruction, 1);
    int64_t piece = kg_gcd(kg_gcd(kg_max(to_align, from_align), 16), bytes);
    if (bytes > 4 * piece)
        return;
    LLVMTypeRef type = piece > 4 ? LLVMVectorType(job->i32, piece / 4)
                                 : LLVMIntTypeInContext(job->context, 8 * piece);
    for (int64_t done = 0; done < bytes; done += piece) {
        LLVMValueRef to = step_bytes(job, LLVMGetOperand(instruction, 0), constant(job, done));
        LLVMValueRef from = step_bytes(job, LLVMGetOperand(instruction, 1), constant(job, done));
        LLVMValueRef value = LLVMBuildLoad2(job->builder, type, from, "");
        LLVMSetAlignment(value, kg_min(piece, from_align));
        LLVMSetAlignment(LLVMBuildStore(job->builder, value, to), kg_min(piece, to_align));
    }
    replace(instruction, NULL);
}

/* The only argument left after inlining is the buffer of parameters. */
static bool is_private(LLVMValueRef pointer) {
    while (LLVMIsAGetElementPtrInst(pointer) || LLVMIsAAddrSpaceCastInst(pointer) ||
           (LLVMIsAConstantExpr(pointer) && LLVMGetConstOpcode(pointer) != LLVMIntToPtr))
        pointer = LLVMGetOperand(pointer, 0);
    return LLVMIsAAllocaInst(pointer) || LLVMIsAArgument(pointer) || LLVMIsAGlobalVariable(pointer);
}

/* Only the low half of a pointer into the shared space counts. */
static LLVMValueRef generic_address(retarget *job, LLVMValueRef pointer) {
    if (space_of(pointer) != SHARED_SPACE)
        return LLVMBuildPtrToInt(job->builder, pointer, job->i64, "");
    LLVMValueRef offset = LLVMBuildPtrToInt(job->builder, pointer, job->i32, "");
    return LLVMBuildOr(job->builder, LLVMBuildZExt(job->builder, offset, job->i64, ""),
                       constant(job, SIM_SHARED), "");
}

static LLVMValueRef checked(retarget *job, LLVMValueRef instruction, int operand,
                            LLVMValueRef bytes, int64_t align, bool store) {
    LLVMValueRef pointer = LLVMGetOperand(instruction, operand);
    if (is_private(pointer))
        return LLVMBuildPointerCast(job->builder, pointer, job->pointer, "");
    sim_origin origin = origin_of(job, instruction);
    origin.store = store;
    origin.log_align = kg_log2(kg_min(align, 16));
    LLVMValueRef arguments[] = {generic_address(job, pointer), bytes, constant(job, origin.bits)};
    return call_machine(job, "sim_access", job->pointer, arguments, 3);
}

static void check_block_access(retarget *job, LLVMValueRef call, bool fills) {
    LLVMValueRef bytes = LLVMBuildZExt(job->builder, LLVMGetOperand(call, 2), job->i64, "");
    LLVMValueRef from = fills ? LLVMGetOperand(call, 1)
                              : checked(job, call, 1, bytes, argument_alignment(call, 1), false);
    LLVMValueRef to = checked(job, call, 0, bytes, argument_alignment(call, 0), true);
    if (fills)
        LLVMBuildMemSet(job->builder, to, from, bytes, 1);
    else
        LLVMBuildMemMove(job->builder, to, 1, from, 1, bytes);
    replace(call, NULL);
}

void check_access(retarget *job, LLVMValueRef instruction) {
    if (LLVMIsAMemIntrinsic(instruction)) {
        check_block_access(job, instruction, LLVMIsAMemSetInst(instruction));
        return;
    }
    bool load = LLVMIsALoadInst(instruction), store = LLVMIsAStoreInst(instruction);
    if (!load && !store && !LLVMIsAAtomicRMWInst(instruction) &&
        !LLVMIsAAtomicCmpXchgInst(instruction))
        return;
    LLVMTypeRef type = LLVMTypeOf(load ? instruction : LLVMGetOperand(instruction, !store));
    LLVMValueRef bytes = constant(job, LLVMStoreSizeOfType(job->gpu, type));
    LLVMSetOperand(instruction, store,
                   checked(job, instruction, store, bytes, LLVMGetAlignment(instruction), !load));
    if (load || store) {
        LLVMSetOrdering(instruction, LLVMAtomicOrderingNotAtomic);
        LLVMSetAtomicSyncScopeID(instruction, LLVMGetSyncScopeID(job->context, "", 0));
        LLVMSetAlignment(instruction, 1);
    }
}

static void fix_variable(retarget *job, LLVMValueRef variable) {
    uint64_t bytes = LLVMABISizeOfType(job->gpu, LLVMGetAllocatedType(variable));
    job->local_bytes += bytes;
    if (job->local_bytes > SIM_STACK_BYTES / 2 || !LLVMIsAConstantInt(LLVMGetOperand(variable, 0)))
        refuse(job, variable, "the local variables are too large for the simulated GPU");
    LLVMValueRef made = LLVMBuildAlloca(job->builder, LLVMArrayType2(job->i8, bytes), "");
    LLVMSetAlignment(made, LLVMGetAlignment(variable));
    replace(variable, LLVMBuildPointerCast(job->builder, made, LLVMTypeOf(variable), ""));
}

static void fix_element_pointer(retarget *job, LLVMValueRef instruction) {
    LLVMTypeRef type = LLVMGetGEPSourceElementType(instruction);
    if (LLVMABISizeOfType(job->gpu, type) == LLVMABISizeOfType(job->host, type) &&
        !LLVMGetNumContainedTypes(type))
        return;
    LLVMValueRef pointer = LLVMGetOperand(instruction, 0);
    for (int i = 1; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef index = LLVMGetOperand(instruction, i), bytes;
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            bytes =
                constant(job, LLVMOffsetOfElement(job->gpu, type, LLVMConstIntGetZExtValue(index)));
            type = LLVMStructGetTypeAtIndex(type, LLVMConstIntGetZExtValue(index));
        } else {
            type = i > 1 ? LLVMGetElementType(type) : type;
            bytes = LLVMBuildMul(job->builder, LLVMBuildSExt(job->builder, index, job->i64, ""),
                                 constant(job, LLVMABISizeOfType(job->gpu, type)), "");
        }
        if (!LLVMIsNull(bytes))
            pointer = step_bytes(job, pointer, bytes);
    }
    replace(instruction, pointer);
}

static bool is_short_pointer(retarget *job, LLVMValueRef value) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind &&
           LLVMStoreSizeOfType(job->gpu, LLVMTypeOf(value)) == 4;
}

/* A GPU does not trap on division by zero. */
static void guard_divisor(retarget *job, LLVMValueRef division) {
    LLVMValueRef divisor = LLVMGetOperand(division, 1);
    LLVMValueRef zero = LLVMBuildIsNull(job->builder, divisor, "");
    LLVMValueRef one = LLVMBuildZExt(job->builder, zero, LLVMTypeOf(divisor), "");
    LLVMSetOperand(division, 1, LLVMBuildOr(job->builder, divisor, one, ""));
}

/* On AMD some pointers are not 8 bytes long, so sizes and offsets are spelled out as on the GPU. */
void fix_layout(retarget *job, LLVMValueRef instruction) {
    LLVMBuilderRef builder = job->builder;
    LLVMTypeRef type = LLVMTypeOf(instruction);
    LLVMValueRef first = LLVMGetNumOperands(instruction) ? LLVMGetOperand(instruction, 0) : NULL;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMAlloca)
        fix_variable(job, instruction);
    else if (opcode == LLVMGetElementPtr)
        fix_element_pointer(job, instruction);
    else if (opcode == LLVMAddrSpaceCast && space_of(first) == SHARED_SPACE)
        replace(instruction, LLVMBuildIntToPtr(builder, generic_address(job, first), type, ""));
    else if (opcode == LLVMLoad && is_short_pointer(job, instruction))
        replace(instruction,
                LLVMBuildIntToPtr(builder, LLVMBuildLoad2(builder, job->i32, first, ""), type, ""));
    else if (opcode == LLVMStore && is_short_pointer(job, first))
        LLVMSetOperand(instruction, 0, LLVMBuildPtrToInt(builder, first, job->i32, ""));
    else if (opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem)
        guard_divisor(job, instruction);
    else if (starts_with(callee_name(instruction), "llvm.lifetime"))
        replace(instruction, NULL);
}
