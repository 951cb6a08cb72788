/* Every load and store that is not plainly of a local variable comes here. */
#include "tests/sim/machine/machine.h"

#include <dlfcn.h>

enum { RECENT = 4 };

static struct { uint64_t begin, end; } recent[RECENT];
static int oldest;

void sim_forget_allocations(void) {
    for (int i = 0; i < RECENT; i++)
        recent[i].begin = recent[i].end = 0;
}

static void *host_pointer(uint64_t address) {
    return (void *)(address & ~SIM_GLOBAL); /* NOLINT(performance-no-int-to-ptr): its purpose */
}

void *sim_global(uint64_t address, uint64_t bytes) {
    for (int i = 0; i < RECENT; i++)
        if (address >= recent[i].begin && address < recent[i].end &&
            bytes <= recent[i].end - address)
            return host_pointer(address);
    uint64_t begin, end;
    if (!sim_find_allocation(sim.launch->device, address, &begin, &end))
        sim_fault(SIM_ILLEGAL_ADDRESS,
                  "out-of-bounds global access: %lu bytes at %#lx, which is no memory of this "
                  "device",
                  bytes, address);
    if (address < begin || address + bytes > end)
        sim_fault(SIM_ILLEGAL_ADDRESS,
                  "out-of-bounds global access: %lu bytes at offset %ld of an allocation of %lu",
                  bytes, (int64_t)(address - begin), end - begin);
    oldest = (oldest + 1) % RECENT;
    recent[oldest].begin = begin;
    recent[oldest].end = end;
    return host_pointer(address);
}

void sim_check_alignment(uint64_t address, uint64_t bytes) {
    if (address & (bytes - 1))
        sim_fault(sim.launch->model->nvidia ? SIM_MISALIGNED : SIM_ILLEGAL_ADDRESS,
                  "misaligned address %#lx: it must be a multiple of %lu", address, bytes);
}

/* Local variables, parameters and the module's constants live on the host. */
static bool is_private(uint64_t address, uint64_t bytes) {
    if (sim_on_stack(address, bytes) ||
        address - (uint64_t)sim.launch->parameters < SIM_PARAMETER_BYTES)
        return true;
    Dl_info found, module;
    return dladdr(host_pointer(address), &found) && dladdr((void *)sim.launch->entry, &module) &&
           found.dli_fbase == module.dli_fbase;
}

static inline uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

void *sim_access(uint64_t address, uint64_t bytes, sim_origin origin) {
    if (!bytes || (address < SIM_GLOBAL && is_private(address, bytes)))
        return host_pointer(address);
    sim.origin = origin;
    bool shared = address >> 32 == SIM_SHARED >> 32;
    /* AMD's global accesses take any alignment. Elsewhere the compiler splits an access into pieces
     * of the promised alignment, and the promise must hold. */
    uint64_t piece = 16;
    if (shared || sim.launch->model->nvidia) {
        piece = lesser(UINT64_C(1) << origin.log_align, UINT64_C(1) << sim_width(bytes));
        sim_check_alignment(address, piece);
    }
    char *host = shared ? NULL : sim_global(address, bytes);
    sim_traffic *traffic = &sim.lane->wave->traffic;
    for (uint64_t done = 0; done < bytes; done += piece) {
        uint64_t size = lesser(piece, bytes - done);
        sim.counters.operations++;
        if (shared)
            host = (char *)sim_shared_access(address + done, size, origin.store) - done;
        else
            (origin.store ? traffic->global_stores : traffic->global_loads)[sim_width(size)]++;
    }
    return host;
}
