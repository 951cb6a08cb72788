/* A solver is one kernel template with its parameters, limits and cost model. */
#ifndef KG_KERNELS_SOLVER_H
#define KG_KERNELS_SOLVER_H

#include "kernels/kernels.h"
#include "kernels/source.h"

typedef struct {
    const char *name;
    int32_t low, high; /* both included; checked before `fits` is asked */
    int32_t fallback;  /* for a stored tiling that predates the parameter */
} kg_parameter;

typedef struct kg_proposals kg_proposals;

struct kg_solver {
    const char *name;
    const kg_parameter *parameters;
    int parameter_count;
    /* Whether this kind of problem and device is the solver's. Never asked of an empty result. */
    bool (*applies)(const kg_task *task);
    /* Calls kg_propose once for each tiling worth trying: some thousands at most. */
    void (*propose)(const kg_task *task, kg_proposals *proposals);
    /* Whether the values give a correct kernel within the device's limits. Imported tilings come
     * here too, so it assumes nothing that `propose` happens to ensure. */
    bool (*fits)(const kg_task *task, const int32_t values[]);
    /* Microseconds, comparable between the solvers of one device. */
    double (*estimate)(const kg_task *task, const int32_t values[]);
    /* Writes the source and adds the launches. */
    void (*generate)(const kg_task *task, const int32_t values[], kg_source *source);
};

/* Adds a tiling to the space if it fits. */
void kg_propose(kg_proposals *proposals, const int32_t values[]);

/* The values to try for one parameter; KG_CHOICES(1, 2, 4) lists constants. */
typedef struct {
    int count;
    int32_t values[32];
} kg_choices;

#define KG_CHOICES(...) \
    ((kg_choices){sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t), {__VA_ARGS__}})

/* Appends a value, unless it is there already or the list is full. */
void kg_choices_add(kg_choices *choices, int64_t value);

/* Proposes every combination of one list per parameter; an empty list means the fallback. */
void kg_propose_product(kg_proposals *proposals, const kg_choices choices[]);

/* Each folder's solvers, NULL-terminated. */
extern const kg_solver *const kg_cpu_solvers[],
    *const kg_gpu_solvers[], *const kg_hopper_solvers[], *const kg_direct_solvers[],
                                                             *const kg_transpose_solvers[];

/* Every solver in turn, from 0; NULL after the last. */
const kg_solver *kg_solver_at(int position);

/* The only solver for an empty result: no source and no launch. */
extern const kg_solver kg_empty_solver;

bool kg_solver_applies(const kg_solver *solver, const kg_task *task);

/* Whether each value is within its parameter's range. */
bool kg_values_in_range(const kg_solver *solver, const int32_t values[]);

/* Fill `target` and return true where the architecture is in their table. */
bool kg_cpu_target_named(const char *arch, kg_target *target);
bool kg_gpu_target_named(const char *arch, kg_target *target);

#endif
