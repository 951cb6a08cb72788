/* What each operation adds to a problem's JSON, and the pieces that they share. */
#ifndef KG_CORE_PROBLEM_OP_H
#define KG_CORE_PROBLEM_OP_H

#include "core/problem.h"

#define KG_COMMON_KEYS "op", "dtype", "align", "name"
#define KG_EPILOGUE_KEYS "out_dtype", "bias", "activation"

typedef struct {
    /* Finds the common keys read, and the dtype in tensors[KG_A]. */
    kgen_status (*read)(const cJSON *json, kg_problem *problem);
    bool (*write)(const kg_problem *problem, cJSON *json);
    double (*flops)(const kg_problem *problem);
} kg_problem_op;

extern const kg_problem_op kg_gemm_op, kg_conv_op, kg_transpose_op;

/* Makes a tensor whose shape is set present, with the strides under `key` or else packed ones.
 * `shape_key` is blamed for a shape that is too large. */
kgen_status kg_read_strides(const cJSON *json, const char *key, const char *shape_key,
                            bool channels_last, kg_tensor *tensor);
bool kg_write_strides(cJSON *json, const char *key, const kg_tensor *tensor);

/* Reads KG_EPILOGUE_KEYS; a bias has `channels` elements. */
kgen_status kg_read_epilogue(const cJSON *json, int64_t channels, kg_problem *problem);
bool kg_write_epilogue(const kg_problem *problem, cJSON *json);

#endif
