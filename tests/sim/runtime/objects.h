/* The runtime's own state. */
#ifndef KG_TESTS_SIM_RUNTIME_OBJECTS_H
#define KG_TESTS_SIM_RUNTIME_OBJECTS_H

#include "tests/sim/machine/machine.h"
#include "tests/sim/runtime/runtime.h"

#include <uthash.h>

typedef struct {
    sim_description description;
    size_t used_bytes;
    int64_t operations;
    sim_status fault;
} sim_device;

/* The start of everything that has a handle. */
typedef struct sim_object {
    void *handle; /* its own address */
    sim_kind kind;
    int device;
    void (*release)(struct sim_object *object); /* optional */
    UT_hash_handle hh;
} sim_object;

typedef struct {
    sim_object object;
    const struct sim_module *module;
    char name[256];
    void (*entry)(void *parameters);
    sim_limits limits;
    int parameter_count;
    struct {
        int offset, bytes;
    } parameters[64];
} sim_function_record;

typedef struct sim_module {
    sim_object object;
    int file;
    void *library;
    char source_file[512];
    sim_program *sites;
    int site_count, site_capacity;
} sim_module;

extern sim_device sim_devices[SIM_MAX_DEVICES];
extern sim_object *sim_objects;

/* Holds the runtime's lock to the end of the scope. */
#define SIM_LOCK() __attribute__((cleanup(sim_unlock), unused)) int lock_ = sim_lock()
int sim_lock(void);
void sim_unlock(const int *unused);

/* Fails where the device does not exist, or has faulted. */
sim_status sim_check_device(int device);

/* Zeroed; aborts when out of memory. */
void *sim_new_object(sim_kind kind, int device, size_t bytes);
void sim_delete_object(sim_object *object);

/* NULL unless the handle is a live one of this kind. */
void *sim_object_of(sim_kind kind, void *handle);

/* Fails unless the stream is the device's, and not being captured. */
sim_status sim_check_stream(int device, void *stream);

#endif
