/* The generator. It is pure: it compiles nothing and touches no device.
 *
 *     kg_task_init(&task, &problem, &target, false);
 *     kg_space_build(&task, &space);                            every tiling, the likeliest first
 *     kg_generate(&task, &space.candidates[0].tiling, &kernel);   source and launch plan
 */
#ifndef KG_KERNELS_KERNELS_H
#define KG_KERNELS_KERNELS_H

#include "core/plan.h"
#include "core/target.h"
#include "kernels/contraction.h"

enum { KG_MAX_PARAMETERS = 24 };

/* A digest of this folder. Times compare only within one generator version. */
extern const char kg_generator_version[];

/* A problem on a target. */
typedef struct {
    kg_problem problem;
    kg_target target;
    /* Sizes and strides become launch arguments. Whatever else the kernel relies on (alignment,
     * divisibility, index width) shows in its source, so two problems share a generic kernel
     * exactly when they generate the same source. */
    bool generic;
    int contraction_count; /* 0 for a transpose or an empty result */
    kg_contraction contractions[KG_MAX_CONTRACTIONS];
} kg_task;

typedef struct kg_solver kg_solver;

/* A solver and the values of its parameters. Unused values are 0, so tilings compare as bytes. */
typedef struct {
    const kg_solver *solver;
    int32_t values[KG_MAX_PARAMETERS];
} kg_tiling;

typedef struct {
    kg_tiling tiling;
    double estimate_us; /* the cost model's time */
} kg_candidate;

typedef struct {
    size_t count;
    kg_candidate *candidates;
} kg_space;

typedef struct {
    char *source;      /* NULL where the result is empty and the plan has no launch */
    char options[160]; /* compiler options that the source needs, separated by spaces */
    kg_plan plan;      /* all but the code's hash */
} kg_kernel;

/* A typical device of an architecture, for generating with none at hand. */
kgen_status kg_target_named(const char *arch, kg_target *target);

void kg_task_init(kg_task *task, const kg_problem *problem, const kg_target *target, bool generic);

/* Every tiling that fits, by rising estimate. Fails as unsupported where there is none. */
kgen_status kg_space_build(const kg_task *task, kg_space *space);
void kg_space_free(kg_space *space);

/* Whether a tiling, from anywhere, is legal for the task. */
bool kg_tiling_fits(const kg_task *task, const kg_tiling *tiling);

/* The cost model's time for a tiling that fits. */
double kg_tiling_estimate(const kg_task *task, const kg_tiling *tiling);

int kg_tiling_parameter_count(const kg_tiling *tiling);

/* {"kernel": SOLVER, PARAMETER: VALUE, ...}: the "config" that users and the database see. */
cJSON *kg_tiling_to_json(const kg_tiling *tiling);

/* A parameter left out takes its default. One that this version lacks is passed over, so that
 * a tiling outlives an upgrade. */
kgen_status kg_tiling_from_json(const cJSON *json, kg_tiling *tiling);

kgen_status kg_generate(const kg_task *task, const kg_tiling *tiling, kg_kernel *kernel);
void kg_kernel_free(kg_kernel *kernel);

#endif
