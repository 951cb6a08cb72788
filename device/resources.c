#include "device/resources.h"

#include "core/util.h"

#include <stdlib.h>
#include <string.h>

/* A MessagePack unsigned integer of up to 32 bits, or 0. */
static int64_t packed_number(const unsigned char *at, const unsigned char *end) {
    enum { LAST_FIXED = 0x7f, UINT8 = 0xcc, UINT32 = 0xce };
    if (at < end && *at <= LAST_FIXED)
        return *at;
    if (at == end || *at < UINT8 || *at > UINT32)
        return 0;
    int bytes = 1 << (*at - UINT8);
    int64_t number = 0;
    for (int i = 1; i <= bytes && i < end - at; i++)
        number = number << 8 | at[i];
    return number;
}

/* The metadata note is MessagePack, with one map per kernel, and keys occur nowhere else in the
 * file. Looking for them needs no comgr, which a machine with only clang lacks. */
static int64_t greatest_value(const unsigned char *code, size_t size, const char *key) {
    const unsigned char *end = code + size, *at = code;
    size_t length = strlen(key);
    int64_t greatest = 0;
    while ((at = memmem(at, (size_t)(end - at), key, length))) {
        at += length;
        greatest = kg_max(greatest, packed_number(at, end));
    }
    return greatest;
}

kg_resources kg_resources_of_code_object(const void *code, size_t size) {
    /* A spill into a spare accumulator register takes no scratch memory, but still costs. */
    int64_t spilled = 4 * greatest_value(code, size, ".vgpr_spill_count");
    return (kg_resources){
        .registers = greatest_value(code, size, ".vgpr_count"),
        .spill_bytes = kg_max(spilled, greatest_value(code, size, ".private_segment_fixed_size")),
        .static_shared = greatest_value(code, size, ".group_segment_fixed_size")};
}

/* The greatest number that stands before `unit`, as in "Used 128 registers". */
static int64_t greatest_before(const char *log, const char *unit) {
    int64_t greatest = 0;
    for (const char *at = strstr(log, unit); at; at = strstr(at + 1, unit)) {
        const char *digits = at;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        greatest = kg_max(greatest, strtoll(digits, NULL, 10));
    }
    return greatest;
}

kg_resources kg_resources_of_ptxas_log(const char *log) {
    return (kg_resources){.registers = greatest_before(log, " registers"),
                          .spill_bytes = greatest_before(log, " bytes stack frame"),
                          .static_shared = greatest_before(log, " bytes smem")};
}
