/* Problems and tilings for the tests of the tiled GPU kernel. */
#ifndef KG_TESTS_GPU_TILINGS_H
#define KG_TESTS_GPU_TILINGS_H

#include "kernels/kernels.h"
#include "tests/support/support.h"

enum { ALL_INPUT_TYPES = (1 << KG_I32) - 1 };

/* The targets with matrix instructions, NULL-terminated. */
extern const char *const matrix_targets[];

kg_target target_of(const char *arch);
kg_task task_on(const char *arch, kg_problem problem);
void assert_legal_launches(const kg_target *target, const kg_plan *plan);

/* The tiled solver's part of the space, which must not be empty. */
kg_space tiled_space(const kg_task *task);

/* How many rounds a sweep has: `usual`, or KGEN_SWEEP. KGEN_SEED moves its seed. */
int sweep_rounds(int usual);
uint64_t sweep_seed(const char *target);

/* The tiled solver's best estimate, with any parameters in `changes` (JSON, with ' for ") set. */
kg_tiling best_tiled(const kg_task *task, const char *changes);

/* A tiling of the space with some parameters drawn afresh, as an import might bring. It fits. */
kg_tiling random_tiled(const kg_task *task, uint64_t *seed);

#endif
