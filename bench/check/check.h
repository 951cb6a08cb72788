/* kgen-check: is kgen right on this device? Cases are numbered, so any one can be run again. */
#ifndef KG_BENCH_CHECK_CHECK_H
#define KG_BENCH_CHECK_CHECK_H

#include "device/device.h"
#include "tuner/workload/workload.h"

typedef struct {
    const kg_workload *workload;
    const char *device_name;
    uint64_t seed;
    kg_device *device;
    kgen_client *client; /* opened at first use */
} kg_checker;

/* What a case is, filled in before anything runs so that it outlives a crash. */
typedef struct {
    char config[1024]; /* the tiling's JSON, or "" */
    bool generic;
} kg_case;

static inline const kg_problem *kg_case_problem(const kg_workload *workload, int64_t number) {
    return &workload->entries[(size_t)number % workload->count].problem;
}

/* Asks the daemon for the problem through the client library, and verifies what it launches. */
kgen_status kg_check_served(kg_checker *checker, int64_t number, kg_case *about);

/* Builds and verifies a random tiling. Each pass over the problems takes the next solver. */
kgen_status kg_check_tiling(kg_checker *checker, int64_t number, kg_case *about);

#endif
