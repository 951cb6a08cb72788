/* A strided array. Sizes and strides count elements; no stride is negative. */
#ifndef KG_CORE_TENSOR_H
#define KG_CORE_TENSOR_H

#include "core/dtype.h"
#include "core/error.h"

#include <stdint.h>

enum { KG_MAX_RANK = 8 };

/* The most elements that a tensor may have or span: byte offsets stay far inside 64 bits. */
#define KG_MAX_ELEMENTS (INT64_C(1) << 48)

typedef struct {
    bool present; /* whether the problem has this operand */
    kg_dtype dtype;
    int rank;
    int64_t shape[KG_MAX_RANK];
    int64_t strides[KG_MAX_RANK];
} kg_tensor;

int64_t kg_tensor_elements(const kg_tensor *tensor);

/* Elements from the first to just past the last, gaps included; 0 for an empty tensor. */
int64_t kg_tensor_span(const kg_tensor *tensor);
int64_t kg_tensor_bytes(const kg_tensor *tensor);

/* Fails, naming `key`, where the shape has too many elements. Comes before any call below. */
kgen_status kg_tensor_check_shape(const kg_tensor *tensor, const char *key);

/* Fails, naming `key`, where the strides span too many elements. */
kgen_status kg_tensor_check_span(const kg_tensor *tensor, const char *key);

/* Fails, naming `key`, where two elements share an address. */
kgen_status kg_tensor_check_distinct(const kg_tensor *tensor, const char *key);

/* Sets row-major strides; with `channels_last`, axis 1 is the innermost. */
void kg_tensor_pack(kg_tensor *tensor, bool channels_last);

/* Whether every stride that is ever used is kg_tensor_pack's. */
bool kg_tensor_is_packed(const kg_tensor *tensor, bool channels_last);

/* Gives strides that are never used (axes of one, empty tensors) their row-major values. */
void kg_tensor_normalise(kg_tensor *tensor);

void kg_tensor_remove_axis(kg_tensor *tensor, int axis);

/* Whether one step along `outer` goes just past the end of `inner`, so that the two can merge. */
bool kg_tensor_nests(const kg_tensor *tensor, int outer, int inner);

/* Makes one axis of `outer` and the next. */
void kg_tensor_merge_axes(kg_tensor *tensor, int outer);

#endif
