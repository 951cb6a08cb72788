/* What compiled kernels and the machine agree on.
 *
 * A code object is a shared library for the host. It has `void sim_entry_NAME(void *parameters)`
 * for each kernel, and the text `sim_manifest`, with lines such as:
 *
 *     target gfx942 SOURCE_FILE
 *     kernel NAME MAX_THREADS STATIC_SHARED_BYTES OFFSET:BYTES OFFSET:BYTES
 *     site ORIGIN SLOTS llvm.amdgcn.readfirstlane.i32 $2:4, $3:4
 *
 * A site is a call of a builtin, or an asm statement. Its operands lie in a frame of 8-byte slots,
 * with scalars zero-extended; $2:4 names 4 bytes at slot 2. Results come first. */
#ifndef KG_TESTS_SIM_MACHINE_ABI_H
#define KG_TESTS_SIM_MACHINE_ABI_H

#include <stdint.h>

/* Device addresses lie outside the host's range, so that the host faults on them. A global one is
 * the host's plus SIM_GLOBAL; a shared one is its offset plus SIM_SHARED. */
#define SIM_GLOBAL (UINT64_C(1) << 47)
#define SIM_SHARED (UINT64_C(1) << 48)

enum { SIM_ZERO_SLOT, SIM_SINK_SLOT, SIM_FIRST_SLOT };
enum { SIM_STACK_BYTES = 256 * 1024, SIM_PARAMETER_BYTES = 4096 };

/* Where in the source an access or an instruction is. */
typedef union {
    struct {
        uint64_t store : 1;
        uint64_t log_align : 3; /* the alignment that the source promises, up to 16 bytes */
        uint64_t line : 20;
        uint64_t caller : 20; /* the line from which that one's function was called, or 0 */
        uint64_t serial : 20; /* counts up through the code */
    };
    uint64_t bits;
} sim_origin;

/* Checks a load or a store, and returns where the host has those bytes. */
void *sim_access(uint64_t address, uint64_t bytes, sim_origin origin);

void sim_execute(uint64_t site, uint64_t *frame);

#endif
