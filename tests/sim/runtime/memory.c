/* Device memory. Pages cost nothing until they are touched. */
#include "tests/sim/runtime/objects.h"

#include <sys/mman.h>

/* Allocations are aligned to 256 bytes and no more. The margins tell an overrun from a wild
 * address. Small ones start with a pattern, since real memory is not zeroed. */
enum { LEAD = 4096 + 256, MARGIN = 64 * 1024, PATTERN_LIMIT = 1 << 20, PATTERN = 0xfd };
enum { BYTES_PER_OPERATION = 256 };

typedef struct {
    sim_object object;
    char *data;
    size_t bytes;
} allocation;

static uint64_t address_of(const allocation *memory) {
    return SIM_GLOBAL | (uint64_t)memory->data;
}

static allocation *near(uint64_t address) {
    for (sim_object *object = sim_objects; object; object = object->hh.next) {
        allocation *memory = (allocation *)object;
        if (object->kind == SIM_MEMORY &&
            address - (address_of(memory) - LEAD) < LEAD + memory->bytes + MARGIN)
            return memory;
    }
    return NULL;
}

bool sim_find_allocation(int device, uint64_t address, uint64_t *begin, uint64_t *end) {
    const allocation *memory = near(address);
    if (!memory || memory->object.device != device)
        return false;
    *begin = address_of(memory);
    *end = *begin + memory->bytes;
    return true;
}

static void release(sim_object *object) {
    allocation *memory = (allocation *)object;
    munmap(memory->data - LEAD, LEAD + memory->bytes + MARGIN);
    sim_devices[object->device].used_bytes -= memory->bytes;
}

sim_status sim_allocate(int device, size_t bytes, uint64_t *address) {
    SIM_LOCK();
    SIM_TRY(sim_check_device(device));
    if (bytes > sim_devices[device].description.memory_bytes - sim_devices[device].used_bytes)
        return SIM_OUT_OF_MEMORY;
    char *mapped = mmap(NULL, LEAD + bytes + MARGIN, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        return SIM_OUT_OF_MEMORY;
    allocation *memory = sim_new_object(SIM_MEMORY, device, sizeof *memory);
    memory->object.release = release;
    memory->data = mapped + LEAD;
    memory->bytes = bytes;
    if (bytes <= PATTERN_LIMIT)
        memset(memory->data, PATTERN, bytes);
    sim_devices[device].used_bytes += bytes;
    *address = address_of(memory);
    return SIM_OK;
}

sim_status sim_free(int device, uint64_t address) {
    SIM_LOCK();
    allocation *memory = near(address);
    if (memory && address == address_of(memory))
        sim_delete_object(&memory->object);
    else if (address)
        return sim_refuse(SIM_INVALID_VALUE, "%#lx is freed, but is no allocation", address);
    return sim_check_device(device);
}

sim_status sim_memory_info(int device, size_t *available, size_t *total) {
    SIM_LOCK();
    SIM_TRY(sim_check_device(device));
    *total = sim_devices[device].description.memory_bytes;
    *available = *total - sim_devices[device].used_bytes;
    return SIM_OK;
}

/* NULL, with an explanation, where the bytes are not on that side. */
static void *resolve(int device, uint64_t address, sim_side side, size_t bytes) {
    if (address && address < SIM_GLOBAL && side != SIM_DEVICE)
        return (void *)address; /* NOLINT(performance-no-int-to-ptr): it came as a pointer */
    const allocation *memory = side == SIM_HOST ? NULL : near(address);
    uint64_t offset = memory ? address - address_of(memory) : 0;
    if (memory && memory->object.device == device && offset <= memory->bytes &&
        bytes <= memory->bytes - offset)
        return memory->data + offset;
    sim_refuse(SIM_INVALID_VALUE, "%zu bytes at %#lx are not memory of %s", bytes, address,
               side == SIM_HOST ? "the host" : "the current device");
    return NULL;
}

sim_status sim_copy(int device, uint64_t to, sim_side to_side, uint64_t from, sim_side from_side,
                    size_t bytes, void *stream) {
    SIM_LOCK();
    SIM_TRY(sim_check_stream(device, stream));
    if (!bytes)
        return SIM_OK;
    void *target = resolve(device, to, to_side, bytes);
    void *source = resolve(device, from, from_side, bytes);
    if (!target || !source)
        return SIM_INVALID_VALUE;
    memmove(target, source, bytes);
    sim_devices[device].operations += 1 + bytes / BYTES_PER_OPERATION;
    return SIM_OK;
}

sim_status sim_fill(int device, uint64_t to, int byte, size_t bytes, void *stream) {
    SIM_LOCK();
    SIM_TRY(sim_check_stream(device, stream));
    if (!bytes)
        return SIM_OK;
    void *target = resolve(device, to, SIM_DEVICE, bytes);
    if (!target)
        return SIM_INVALID_VALUE;
    memset(target, byte, bytes);
    sim_devices[device].operations += 1 + bytes / BYTES_PER_OPERATION;
    return SIM_OK;
}
