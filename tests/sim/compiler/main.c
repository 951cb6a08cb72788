/* kgen-sim-retarget ARCH SOURCE BITCODE OBJECT */
#include "tests/sim/compiler/retarget.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_CALL_DEPTH = 1024 };

static const char host_triple[] = "x86_64-pc-linux-gnu";

void refuse(const retarget *job, LLVMValueRef place, const char *format, ...) {
    fprintf(stderr, "%s:%u: error: ", job->source_file, place ? LLVMGetDebugLocLine(place) : 0);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

/* Lines of the built-in headers are passed over. */
sim_origin origin_of(retarget *job, LLVMValueRef instruction) {
    sim_origin origin = {.serial = ++job->serial};
    for (LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction); at && !origin.caller;
         at = LLVMDILocationGetInlinedAt(at)) {
        unsigned length;
        const char *file =
            LLVMDIFileGetFilename(LLVMDIScopeGetFile(LLVMDILocationGetScope(at)), &length);
        if (memmem(file, length, "compiler/templates/", strlen("compiler/templates/")))
            continue;
        if (origin.line)
            origin.caller = LLVMDILocationGetLine(at);
        else
            origin.line = LLVMDILocationGetLine(at);
    }
    return origin;
}

LLVMValueRef call_machine(retarget *job, const char *name, LLVMTypeRef result,
                          LLVMValueRef arguments[], int count) {
    LLVMTypeRef types[3];
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
    LLVMValueRef function = LLVMGetNamedFunction(job->module, name);
    if (!function)
        function = LLVMAddFunction(job->module, name, type);
    return LLVMBuildCall2(job->builder, type, function, arguments, count, "");
}

void replace(LLVMValueRef instruction, LLVMValueRef value) {
    if (value)
        LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

const char *callee_name(LLVMValueRef instruction) {
    size_t length;
    return LLVMIsACallInst(instruction)
               ? LLVMGetValueName2(LLVMGetCalledValue(instruction), &length)
               : "";
}

static void for_each_instruction(retarget *job, void (*step)(retarget *, LLVMValueRef)) {
    for (LLVMValueRef function = LLVMGetFirstFunction(job->module); function;
         function = LLVMGetNextFunction(function)) {
        job->frame = NULL;
        job->frame_slots = 0;
        job->local_bytes = 0;
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
             block = LLVMGetNextBasicBlock(block)) {
            for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at; at = next) {
                next = LLVMGetNextInstruction(at);
                LLVMPositionBuilderBefore(job->builder, at);
                step(job, at);
            }
        }
    }
}

static void run_passes(retarget *job, const char *passes, LLVMTargetMachineRef machine) {
    LLVMErrorRef error =
        LLVMRunPasses(job->module, passes, machine, LLVMCreatePassBuilderOptions());
    if (error)
        refuse(job, NULL, "%s", LLVMGetErrorMessage(error));
}

/* Small functions are inlined and unrolled from the leaves up, where that is cheap. The rest go in
 * one level at a time from the entries down, or a chain of calls would be copied once per link. */
static void inline_calls(retarget *job) {
    run_passes(job,
               "cgscc(inline,function(sroa,instsimplify,simplifycfg,loop(loop-unroll-full),"
               "sroa,early-cse,simplifycfg))",
               NULL);
    for (int depth = 0; mark_calls_for_inlining(job); depth++) {
        if (depth == MAX_CALL_DEPTH)
            refuse(job, NULL, "recursion is not simulated");
        run_passes(job, "always-inline", NULL);
    }
    run_passes(job, "globaldce", NULL);
}

static void read_module(retarget *job, const char *path) {
    LLVMMemoryBufferRef bitcode;
    char *message;
    job->context = LLVMContextCreate();
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &bitcode, &message) ||
        LLVMParseBitcodeInContext2(job->context, bitcode, &job->module))
        refuse(job, NULL, "cannot read %s", path);
    job->builder = LLVMCreateBuilderInContext(job->context);
    job->gpu = LLVMCreateTargetData(LLVMGetDataLayoutStr(job->module));
    job->i8 = LLVMInt8TypeInContext(job->context);
    job->i32 = LLVMInt32TypeInContext(job->context);
    job->i64 = LLVMInt64TypeInContext(job->context);
    job->pointer = LLVMPointerTypeInContext(job->context, 0);
}

static LLVMTargetMachineRef host_machine(retarget *job) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachine(LLVMGetTargetFromName("x86-64"), host_triple, "x86-64-v3", "",
                                LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelDefault);
    job->host = LLVMCreateTargetDataLayout(machine);
    return machine;
}

static void add_manifest(retarget *job, const char *text, size_t length) {
    LLVMValueRef value = LLVMConstStringInContext2(job->context, text, length, false);
    LLVMValueRef global = LLVMAddGlobal(job->module, LLVMTypeOf(value), "sim_manifest");
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
}

/* No pass that merges or narrows accesses runs, so they keep the width that the source gave. */
int main(int count, char **arguments) {
    if (count != 5 || !sim_find_model(arguments[1]))
        return 2;
    retarget job = {.arch = arguments[1], .source_file = arguments[2]};
    char *manifest, *message;
    size_t manifest_length;
    job.manifest = open_memstream(&manifest, &manifest_length);
    if (!job.manifest)
        return 1;
    fprintf(job.manifest, "target %s %s\n", job.arch, job.source_file);
    read_module(&job, arguments[3]);
    LLVMTargetMachineRef machine = host_machine(&job);

    add_entries(&job, static_shared_bytes(&job));
    for_each_instruction(&job, keep_copy_whole);
    inline_calls(&job);
    for_each_instruction(&job, keep_copy_whole); /* inlining copies what is passed by value */
    run_passes(&job, "function(sroa,early-cse,simplifycfg,adce)", NULL);

    LLVMSetModuleDataLayout(job.module, job.host);
    LLVMSetTarget(job.module, host_triple);
    place_shared_variables(&job);
    for_each_instruction(&job, check_access);
    for_each_instruction(&job, fix_layout);
    for_each_instruction(&job, lower_builtin);
    fclose(job.manifest);
    add_manifest(&job, manifest, manifest_length);

    LLVMStripModuleDebugInfo(job.module);
    if (LLVMVerifyModule(job.module, LLVMReturnStatusAction, &message))
        refuse(&job, NULL, "the simulated GPU cannot run this: %s", message);
    run_passes(&job, "function(early-cse)", machine);
    if (LLVMTargetMachineEmitToFile(machine, job.module, arguments[4], LLVMObjectFile, &message))
        refuse(&job, NULL, "%s", message);
    _exit(0); /* taking LLVM apart would cost a tenth of the run */
}
