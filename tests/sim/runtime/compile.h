/* What the stand-ins for hipRTC and NVRTC share. */
#ifndef KG_TESTS_SIM_RUNTIME_COMPILE_H
#define KG_TESTS_SIM_RUNTIME_COMPILE_H

#include <stdbool.h>
#include <stddef.h>

/* Both number these alike. */
typedef enum {
    SIM_COMPILED = 0,
    SIM_COMPILE_OUT_OF_MEMORY = 1,
    SIM_INVALID_INPUT = 3,
    SIM_INVALID_PROGRAM = 4,
    SIM_INVALID_OPTION = 5,
    SIM_COMPILE_FAILED = 6,
} sim_compile_status;

typedef struct sim_compilation sim_compilation;
typedef enum { SIM_CODE, SIM_LOG } sim_output;

/* Headers are not simulated. */
sim_compile_status sim_create_compilation(const char *source, int header_count,
                                          sim_compilation **compilation);
sim_compile_status sim_destroy_compilation(sim_compilation **compilation);
sim_compile_status sim_compile(sim_compilation *compilation, bool nvidia, int option_count,
                               const char *const options[]);

/* Either of `data` and `size` may be NULL. */
sim_compile_status sim_compile_output(const sim_compilation *compilation, sim_output which,
                                      char *data, size_t *size);
const char *sim_compile_status_text(int status);

#endif
