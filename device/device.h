/* A device as a client needs it: open, load and launch. Every call may come from any thread. */
#ifndef KG_DEVICE_DEVICE_H
#define KG_DEVICE_DEVICE_H

#include "core/plan.h"
#include "core/target.h"

typedef struct kg_device kg_device;
typedef struct kg_module kg_module;
typedef struct kg_executable kg_executable;

/* `name` is "cpu", "hip:N", "cuda:N", either with a UUID for N, or NULL for the first GPU and else
 * the CPU. `threads` is for the CPU; 0 means KGEN_THREADS, or else every CPU the process may use.
 */
kgen_status kg_device_open(const char *name, int threads, kg_device **device);
void kg_device_close(kg_device *device);
const kg_target *kg_device_target(const kg_device *device);

/* Whether two opened devices are one GPU, or the CPU with equally many threads. */
bool kg_device_is_same(const kg_device *a, const kg_device *b);

/* The name that means this device in every process: "cpu", or the backend and the UUID. */
void kg_device_stable_name(const kg_target *target, char name[KG_DEVICE_NAME_SIZE]);

kgen_status kg_module_load(kg_device *device, const void *code, size_t size, kg_module **module);
void kg_module_unload(kg_module *module);

/* Resolves a plan's symbols. `module`, NULL for a plan with no launch, must outlive the result. */
kgen_status kg_executable_create(kg_device *device, kg_module *module, const kg_plan *plan,
                                 kg_executable **executable);
void kg_executable_free(kg_executable *executable);

/* Runs the plan on a CPU, or queues it on `stream`. Allocates nothing and never synchronises. */
kgen_status kg_executable_launch(const kg_executable *executable, void *const operands[KG_OPERANDS],
                                 float alpha, float beta, void *workspace, void *stream);

/* Where launches go. */
typedef struct {
    void *stream;                   /* a GPU's */
    kgen_parallel_for parallel_for; /* a CPU's; NULL for the device's own threads */
    void *parallel_context;
} kg_route;

/* kg_executable_launch for a caller that has filled in all of `arguments` but the sizes. */
kgen_status kg_executable_run(const kg_executable *executable, kg_arguments *arguments,
                              const kg_route *route);

#endif
