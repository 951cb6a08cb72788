/* What a test can ask of the simulated GPU, beyond the vendors' calls. Link kg_sim. */
#ifndef KG_TESTS_SIM_SIM_H
#define KG_TESTS_SIM_SIM_H

#include <stdint.h>

enum { SIM_WIDTHS = 5 };

typedef struct {
    /* One per lane, by the base-2 logarithm of the bytes moved: [4] counts 128-bit accesses. */
    int64_t global_loads[SIM_WIDTHS];
    int64_t global_stores[SIM_WIDTHS];
    int64_t shared_loads[SIM_WIDTHS];
    int64_t shared_stores[SIM_WIDTHS];
    int64_t tensor_copies;  /* TMA loads and stores */
    int64_t bank_conflicts; /* passes over the banks, beyond one per phase */
} sim_traffic;

typedef struct {
    int64_t launches;
    int64_t operations;          /* what events count */
    int64_t matrix_instructions; /* one per wave */
    sim_traffic all;
    sim_traffic main_loop; /* between the first and the last matrix instruction of each wave */
} sim_counters;

/* The sums over this process's launches since the last call. */
sim_counters sim_take_counters(void);

/* The report of the last fault, or "". */
const char *sim_last_fault(void);

/* After a fault a device fails every call, as hardware does. This revives every device, with its
 * memory and modules. */
void sim_clear_faults(void);

#endif
