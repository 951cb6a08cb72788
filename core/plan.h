/* A launch plan: all that a client needs to run a kernel, with nothing about tilings.
 *
 * Every entry point takes the same arguments, a kg_arguments cut off after the plan's sizes:
 *
 *     CPU   void entry(const struct arguments *args, int part, int parts);
 *     GPU   extern "C" __global__ void entry(struct arguments args);
 *
 * Where a plan has tensor maps, a GPU entry point may take the array of them, as the CUDA driver
 * encodes them, for a second parameter.
 *
 * Launches run in order. The parts of a CPU launch, like a GPU's blocks, may run in any order on
 * any number of threads, so none waits for another. */
#ifndef KG_CORE_PLAN_H
#define KG_CORE_PLAN_H

#include "core/hash.h"
#include "core/problem.h"

enum { KG_MAX_LAUNCHES = 32, KG_MAX_SIZES = 256, KG_WORKSPACE_ALIGN = 256 };
enum { KG_MAX_TENSOR_MAPS = 4, KG_MAX_MAP_RANK = 5, KG_IN_WORKSPACE = KG_OPERANDS };

typedef struct {
    void *operands[KG_OPERANDS]; /* by kg_operand; NULL where absent */
    void *workspace;
    float alpha, beta;
    int64_t sizes[KG_MAX_SIZES];
} kg_arguments;

typedef struct {
    char symbol[48];
    int64_t grid[3]; /* on a CPU, grid[0] is the number of parts */
    int64_t block[3];
    int64_t shared_bytes; /* dynamic shared memory */
} kg_launch;

/* A tensor that TMA copies to shared memory a box at a time, with zeros past its ends. Axes go from
 * the innermost. */
typedef struct {
    int64_t operand; /* a kg_operand, or KG_IN_WORKSPACE */
    int64_t offset;  /* bytes from that pointer */
    int rank;
    int64_t shape[KG_MAX_MAP_RANK], box[KG_MAX_MAP_RANK];
    int64_t strides[KG_MAX_MAP_RANK]; /* in bytes; the first is the size of an element */
    int64_t swizzle_bytes;
} kg_tensor_map;

typedef struct {
    kg_hash code; /* one code object holds every launch; none where there is nothing to do */
    int64_t workspace_bytes;
    int launch_count;
    kg_launch launches[KG_MAX_LAUNCHES];
    int size_count; /* the sizes and strides that a shape-generic kernel takes */
    int64_t sizes[KG_MAX_SIZES];
    int map_count;
    kg_tensor_map maps[KG_MAX_TENSOR_MAPS];
} kg_plan;

cJSON *kg_plan_to_json(const kg_plan *plan);
kgen_status kg_plan_from_json(const cJSON *json, kg_plan *plan);

#endif
