/* Kernels and shared variables. */
#include "core/util.h"
#include "tests/sim/compiler/retarget.h"

#include <stdlib.h>

enum { MAX_PARAMETERS = 64, RESERVED_PARAMETER_BYTES = 128 };

static unsigned attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

static LLVMAttributeRef attribute_of(LLVMValueRef function, int place, const char *name) {
    return attribute_kind(name)
               ? LLVMGetEnumAttributeAtIndex(function, place, attribute_kind(name))
               : LLVMGetStringAttributeAtIndex(function, place, name, strlen(name));
}

static long max_threads(LLVMValueRef kernel) {
    LLVMAttributeRef limit = attribute_of(kernel, -1, "amdgpu-flat-work-group-size");
    if (!limit)
        limit = attribute_of(kernel, -1, "nvvm.maxntid");
    if (!limit)
        return 1024;
    unsigned length;
    const char *text = LLVMGetStringAttributeValue(limit, &length), *comma = strchr(text, ',');
    return strtol(comma ? comma + 1 : text, NULL, 10);
}

/* Takes the parameter from the launch's buffer, at the next free offset. */
static LLVMValueRef pass_parameter(retarget *job, LLVMValueRef kernel, int index,
                                   LLVMValueRef buffer, int64_t *offset) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(kernel, index));
    LLVMAttributeRef pointee = attribute_of(kernel, index + 1, "byval");
    if (!pointee)
        pointee = attribute_of(kernel, index + 1, "byref");
    LLVMTypeRef stored = pointee ? LLVMGetTypeAttributeValue(pointee) : type;
    LLVMAttributeRef align = pointee ? attribute_of(kernel, index + 1, "align") : NULL;
    *offset = kg_round_up(*offset, align ? LLVMGetEnumAttributeValue(align)
                                         : LLVMABIAlignmentOfType(job->gpu, stored));
    LLVMValueRef step = constant(job, *offset);
    LLVMValueRef place = LLVMBuildGEP2(job->builder, job->i8, buffer, &step, 1, "");
    fprintf(job->manifest, " %ld:%llu", *offset, LLVMABISizeOfType(job->gpu, stored));
    *offset += (int64_t)LLVMABISizeOfType(job->gpu, stored);
    if (*offset > SIM_PARAMETER_BYTES - RESERVED_PARAMETER_BYTES)
        refuse(job, NULL, "a kernel's parameters take too many bytes");
    if (attribute_of(kernel, index + 1, "nvvm.grid_constant"))
        LLVMRemoveEnumAttributeAtIndex(kernel, index + 1, attribute_kind("byval"));
    return pointee ? LLVMBuildPointerCast(job->builder, place, type, "")
                   : LLVMBuildLoad2(job->builder, type, place, "");
}

static void add_entry(retarget *job, LLVMValueRef kernel, uint64_t static_shared) {
    size_t length;
    const char *name = LLVMGetValueName2(kernel, &length);
    char entry_name[512];
    snprintf(entry_name, sizeof entry_name, "sim_entry_%s", name);
    LLVMValueRef entry = LLVMAddFunction(
        job->module, entry_name,
        LLVMFunctionType(LLVMVoidTypeInContext(job->context), &job->pointer, 1, false));
    LLVMPositionBuilderAtEnd(job->builder, LLVMAppendBasicBlockInContext(job->context, entry, ""));
    fprintf(job->manifest, "kernel %s %ld %lu", name, max_threads(kernel), static_shared);
    int count = (int)LLVMCountParams(kernel);
    if (count > MAX_PARAMETERS)
        refuse(job, NULL, "%s has too many parameters", name);
    LLVMValueRef arguments[MAX_PARAMETERS];
    int64_t offset = 0;
    for (int i = 0; i < count; i++)
        arguments[i] = pass_parameter(job, kernel, i, LLVMGetParam(entry, 0), &offset);
    fputc('\n', job->manifest);
    LLVMSetFunctionCallConv(kernel, LLVMCCallConv);
    LLVMBuildCall2(job->builder, LLVMGlobalGetValueType(kernel), kernel, arguments, count, "");
    LLVMBuildRetVoid(job->builder);
}

void add_entries(retarget *job, uint64_t static_shared) {
    LLVMValueRef used = LLVMGetNamedGlobal(job->module, "llvm.compiler.used");
    if (used)
        LLVMDeleteGlobal(used);
    for (LLVMValueRef function = LLVMGetLastFunction(job->module); function;
         function = LLVMGetPreviousFunction(function)) {
        if (LLVMIsDeclaration(function)) {
            LLVMSetVisibility(function, LLVMDefaultVisibility);
            continue;
        }
        unsigned convention = LLVMGetFunctionCallConv(function);
        if (convention == LLVMAMDGPUKERNELCallConv || convention == LLVMPTXKernelCallConv)
            add_entry(job, function, static_shared);
        LLVMSetLinkage(function, LLVMInternalLinkage);
        LLVMRemoveEnumAttributeAtIndex(function, -1, attribute_kind("optnone"));
        LLVMRemoveEnumAttributeAtIndex(function, -1, attribute_kind("noinline"));
        LLVMRemoveEnumAttributeAtIndex(function, -1, attribute_kind("alwaysinline"));
    }
}

static bool mark_calls_in(retarget *job, LLVMBasicBlockRef block) {
    bool any = false;
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at)) {
        LLVMValueRef callee = LLVMIsACallInst(at) ? LLVMIsAFunction(LLVMGetCalledValue(at)) : NULL;
        if (callee && !LLVMIsDeclaration(callee)) {
            LLVMAddCallSiteAttribute(
                at, -1, LLVMCreateEnumAttribute(job->context, attribute_kind("alwaysinline"), 0));
            any = true;
        }
    }
    return any;
}

bool mark_calls_for_inlining(retarget *job) {
    bool any = false;
    for (LLVMValueRef function = LLVMGetFirstFunction(job->module); function;
         function = LLVMGetNextFunction(function))
        if (LLVMGetLinkage(function) != LLVMInternalLinkage)
            for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
                 block = LLVMGetNextBasicBlock(block))
                any |= mark_calls_in(job, block);
    return any;
}

/* Static variables come first, those of all kernels together. */
static uint64_t lay_out_shared(retarget *job, bool dynamic, int64_t offset, bool place) {
    for (LLVMValueRef global = LLVMGetFirstGlobal(job->module), next; global; global = next) {
        next = LLVMGetNextGlobal(global);
        if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)) != SHARED_SPACE ||
            LLVMIsDeclaration(global) != dynamic)
            continue;
        offset = kg_round_up(offset, kg_max(LLVMGetAlignment(global), 16));
        if (place)
            LLVMReplaceAllUsesWith(
                global, LLVMConstIntToPtr(constant(job, SIM_SHARED + offset), LLVMTypeOf(global)));
        if (!dynamic)
            offset += (int64_t)LLVMABISizeOfType(job->gpu, LLVMGlobalGetValueType(global));
        if (place)
            LLVMDeleteGlobal(global);
    }
    return offset;
}

uint64_t static_shared_bytes(retarget *job) {
    return lay_out_shared(job, true, lay_out_shared(job, false, 0, false), false);
}

void place_shared_variables(retarget *job) {
    lay_out_shared(job, true, lay_out_shared(job, false, 0, true), true);
}
