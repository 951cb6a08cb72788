/* Turns the LLVM IR that clang's GPU front end makes into code for the host (see machine/abi.h). */
#ifndef KG_TESTS_SIM_COMPILER_RETARGET_H
#define KG_TESTS_SIM_COMPILER_RETARGET_H

#include "tests/sim/isa/program.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <stdio.h>

enum { SHARED_SPACE = 3 };

typedef struct {
    const char *arch, *source_file;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTargetDataRef gpu, host;
    LLVMTypeRef i8, i32, i64, pointer;
    FILE *manifest;
    int serial, sites;
    /* Of the function in hand. */
    LLVMValueRef frame;
    int frame_slots;
    uint64_t local_bytes;
} retarget;

/* Prints a compile error and exits. `place` is an instruction, or NULL. */
_Noreturn void refuse(const retarget *job, LLVMValueRef place, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

sim_origin origin_of(retarget *job, LLVMValueRef instruction);

/* Calls a function of the machine. */
LLVMValueRef call_machine(retarget *job, const char *name, LLVMTypeRef result,
                          LLVMValueRef arguments[], int count);

void replace(LLVMValueRef instruction, LLVMValueRef value);

/* The called function's name, or "". */
const char *callee_name(LLVMValueRef instruction);

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline LLVMValueRef constant(const retarget *job, uint64_t value) {
    return LLVMConstInt(job->i64, value, false);
}

/* Gives each kernel its entry, and makes every other function internal. */
void add_entries(retarget *job, uint64_t static_shared);

/* Returns whether the entries call any function of the module. */
bool mark_calls_for_inlining(retarget *job);

/* Gives shared variables their addresses; returns the bytes of the static ones. */
uint64_t static_shared_bytes(retarget *job);
void place_shared_variables(retarget *job);

/* Steps on one instruction, with the builder before it. Each may erase it. */
void keep_copy_whole(retarget *job, LLVMValueRef instruction);
void fix_layout(retarget *job, LLVMValueRef instruction);
void check_access(retarget *job, LLVMValueRef instruction);
void lower_builtin(retarget *job, LLVMValueRef instruction);

#endif
