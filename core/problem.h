/* A problem, validated and in canonical form. JSON is the only way to make one.
 *
 *     op                  out          a                  b
 *     gemm                [batch..,m,n] [batch..,m,k]     [batch..,k,n]
 *     conv forward        output       input              filter
 *     conv backward_data  input        output (gradient)  filter
 *     conv backward_weights  filter    input              output (gradient)
 *     transpose           permuted a   a
 *
 *     out = activation(alpha * scale_a[m] * scale_b[n] * sum + beta * c + bias)
 *
 * Canonical form never changes which bytes are read or written: it drops batch and transpose axes
 * of one, merges those that are adjacent in every tensor, resets unused strides, and takes the
 * least trailing padding. */
#ifndef KG_CORE_PROBLEM_H
#define KG_CORE_PROBLEM_H

#include "core/json.h"
#include "core/tensor.h"

enum { KG_MAX_SPATIAL = 3, KG_NAME_SIZE = 128 };

typedef enum { KG_GEMM, KG_CONV, KG_TRANSPOSE } kg_op;
typedef enum { KG_FORWARD, KG_BACKWARD_DATA, KG_BACKWARD_WEIGHTS } kg_direction;
typedef enum { KG_NO_ACTIVATION, KG_RELU, KG_GELU, KG_GELU_TANH, KG_SILU } kg_activation;

/* In the order in which a caller passes those that are present. */
typedef enum { KG_OUT, KG_A, KG_B, KG_BIAS, KG_C, KG_SCALE_A, KG_SCALE_B, KG_OPERANDS } kg_operand;

/* Indexed by the enums above, NULL-terminated. */
extern const char *const kg_op_names[], *const kg_direction_names[], *const kg_activation_names[],
                                                                         *const kg_operand_names[];

typedef struct {
    kg_direction direction;
    int spatial; /* how many spatial axes */
    int64_t groups;
    int64_t stride[KG_MAX_SPATIAL], dilation[KG_MAX_SPATIAL];
    int64_t pad_before[KG_MAX_SPATIAL], pad_after[KG_MAX_SPATIAL];
} kg_conv;

typedef struct {
    kg_op op;
    char name[KG_NAME_SIZE]; /* a label, cut to fit; never part of a key or of generated source */
    int align;               /* bytes; every pointer is aligned to this; see kg_target_alignment */
    /* bias is a packed vector. A scale is an f32 scalar (rank 0) or packed vector (rank 1).
     * c is present exactly where beta is not 0. */
    kg_tensor tensors[KG_OPERANDS];
    float alpha, beta;
    kg_activation activation;
    kg_conv conv;
    int perm[KG_MAX_RANK]; /* transpose: axis i of out is axis perm[i] of a */
} kg_problem;

kgen_status kg_problem_from_json(const cJSON *json, kg_problem *problem);
kgen_status kg_problem_parse(const char *text, kg_problem *problem);

/* The canonical object, with no name and no key at its default. NULL when out of memory. */
cJSON *kg_problem_to_json(const kg_problem *problem);

/* The canonical text with alpha as 1 or 2 and beta as 0 or 1, since their values are launch
 * arguments. It parses as a problem. The caller frees it. */
kgen_status kg_problem_key(const kg_problem *problem, char **key);

/* Multiplications and additions, padding taps included; 0 for a transpose. */
double kg_problem_flops(const kg_problem *problem);

/* The bytes that must move: each distinct element of each operand, once. */
double kg_problem_bytes(const kg_problem *problem);

/* Which operand holds each of a convolution's forward tensors. */
typedef struct {
    kg_operand input, filter, output;
} kg_conv_operands;

kg_conv_operands kg_conv_operands_of(kg_direction direction);

#endif
