/* Runs test kernels straight on the simulated runtime. Each is `probe(struct buffers)`. */
#ifndef KG_TESTS_SIM_CHECKS_HARNESS_H
#define KG_TESTS_SIM_CHECKS_HARNESS_H

#include "tests/sim/runtime/runtime.h"
#include "tests/sim/sim.h"
#include "tests/support/support.h"

enum { BUFFER_BYTES = 64 * 1024, BUFFERS = 4 };

/* The host's copies, which go to the device before a run and come back after it. */
extern union buffer {
    uint8_t bytes[BUFFER_BYTES];
    uint16_t halves[BUFFER_BYTES / 2];
    uint32_t words[BUFFER_BYTES / 4];
    float floats[BUFFER_BYTES / 4];
} buffers[BUFFERS];
extern uint64_t addresses[BUFFERS];

extern const sim_model *model;

/* A cmocka group's set-up. */
int open_simulated_gpu(void **state);

/* Compiles the text of `format` in front of a template. NULL, with compile_log, on failure. */
void *compile_probe(const char *template, const char *format, ...) KG_PRINTF(2, 3);
extern char compile_log[4096];

/* Runs one block, with the two tensor maps after the buffers if the kernel takes them. */
sim_status run_probe(void *function, int threads, int shared_bytes);
extern char tensor_maps[2][128];

void assert_runs(void *function, int threads, int shared_bytes);
void assert_faults(void *function, int threads, int shared_bytes, const char *words);

/* Stores a small integer, from -4 to 4, as a type named as in PTX or "f32". */
void put_element(void *elements, int index, const char *type, int value);

#endif
