/* A loaded answer of the daemon, and the handles that callers hold to it. */
#ifndef KG_CLIENT_PROGRAM_H
#define KG_CLIENT_PROGRAM_H

#include "device/device.h"

/* Keeps what is rare out of the way of lookups and launches. */
#define KG_COLD __attribute__((cold, noinline))

typedef struct kg_program kg_program;

/* Most lookups return a program's own handle, which lasts until kgen_close, so that neither they
 * nor kgen_release write to shared memory. The others allocate one, and set the pointer's lowest
 * bit to say so; kgen_release can then tell the two apart even after kgen_close. */
struct kgen_kernel {
    kg_program *program;
    float alpha, beta;
    bool owns_program;
};

static inline bool kg_handle_is_allocated(const kgen_kernel *kernel) {
    return (uintptr_t)kernel & 1;
}

static inline const kgen_kernel *kg_handle_of(const kgen_kernel *kernel) {
    return (const kgen_kernel *)((const char *)kernel - kg_handle_is_allocated(kernel));
}

/* What a launch checks of one operand. */
typedef struct {
    kg_operand role;
    uintptr_t misaligned; /* the address bits that must be clear */
    size_t bytes;         /* from first to last; 0 where it is never touched */
    kg_tensor tensor;
} kg_operand_rule;

/* The result of a get. */
typedef struct {
    kg_plan plan;
    bool tuned, provisional;
    double time_us;
    char *config;
    unsigned topic; /* see kg_link_topic */
} kg_answer;

/* Never changes once made. */
struct kg_program {
    kgen_kernel handle;
    bool tuned;
    bool settled;  /* nothing better is to come */
    bool in_place; /* the result may be c */
    kg_executable *executable;
    size_t workspace_bytes;
    size_t operand_count;
    double time_us;
    char *config;
    const kg_module *module;
    kg_program *replaced; /* the one before it in the cache, which callers may still hold */
    kg_operand_rule operands[];
};

/* Takes the answer's config. */
kgen_status kg_program_create(kg_device *device, kg_module *module, const kg_problem *problem,
                              kg_answer *answer, kg_program **program);

/* Also frees those that it replaced. */
void kg_program_free(kg_program *program);

bool kg_programs_match(const kg_program *a, const kg_program *b);

/* An allocated copy of `handle`. On failure a program that it would own is freed. */
kgen_status kg_handle_allocate(kgen_kernel handle, kgen_kernel **kernel);

#endif
