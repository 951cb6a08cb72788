/* What the stand-ins for HIP and the CUDA driver share. Work is done when it is queued; a fault is
 * kept for the calls that follow. `device` is the caller's ordinal. */
#ifndef KG_TESTS_SIM_RUNTIME_RUNTIME_H
#define KG_TESTS_SIM_RUNTIME_RUNTIME_H

#include "tests/sim/machine/model.h"
#include "tests/sim/machine/status.h"

#include <stddef.h>

enum { SIM_MAX_DEVICES = 16 };

typedef struct {
    const sim_model *model;
    int physical; /* its number where all are visible */
    char name[64];
    char uuid[16];
    char bus_id[16];
    size_t memory_bytes;
} sim_description;

/* Only the vendor of the simulated target finds devices. Calling again is harmless. */
sim_status sim_initialise(bool nvidia, int *device_count);
sim_status sim_describe(int device, sim_description *description);
sim_status sim_synchronise(int device);

/* Frees all that the device has, and clears its fault. */
sim_status sim_reset(int device);

sim_status sim_allocate(int device, size_t bytes, uint64_t *address);
sim_status sim_free(int device, uint64_t address);
sim_status sim_memory_info(int device, size_t *available, size_t *total);

typedef enum { SIM_HOST, SIM_DEVICE, SIM_EITHER } sim_side;

sim_status sim_copy(int device, uint64_t to, sim_side to_side, uint64_t from, sim_side from_side,
                    size_t bytes, void *stream);
sim_status sim_fill(int device, uint64_t to, int byte, size_t bytes, void *stream);

typedef enum { SIM_MEMORY, SIM_MODULE, SIM_FUNCTION, SIM_STREAM, SIM_EVENT, SIM_GRAPH } sim_kind;

/* For streams and events. */
sim_status sim_create(int device, sim_kind kind, void **handle);
sim_status sim_destroy(sim_kind kind, void *handle);

sim_status sim_wait_for_stream(int device, void *stream);
sim_status sim_record(int device, void *event, void *stream);
sim_status sim_wait_for_event(void *event);
sim_status sim_elapsed(void *start, void *stop, float *milliseconds);

sim_status sim_load(int device, const void *image, void **module);
sim_status sim_find_function(void *module, const char *name, void **function);

typedef struct {
    int max_threads, static_shared, max_dynamic_shared;
} sim_limits;

sim_status sim_function_limits(void *function, sim_limits *limits);
sim_status sim_allow_shared(void *function, int bytes);
sim_status sim_queue_launch(int device, void *function, const unsigned grid[3],
                            const unsigned block[3], unsigned shared_bytes, void *stream,
                            void **parameters);

/* A graph holds launches only. */
sim_status sim_begin_capture(void *stream);
sim_status sim_end_capture(void *stream, void **graph);
sim_status sim_copy_graph(void *graph, void **copy);
sim_status sim_launch_graph(int device, void *graph, void *stream);

/* NULL for an unknown one. */
const char *sim_status_text(int status);

/* Explains a refused call on standard error, and returns the status. */
sim_status sim_refuse(sim_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define SIM_TRY(call)                 \
    do {                              \
        sim_status failure_ = (call); \
        if (failure_)                 \
            return (int)failure_;     \
    } while (0)

#endif
