#include "core/tensor.h"

#include "core/util.h"

#include <stdlib.h>
#include <string.h>

int64_t kg_tensor_elements(const kg_tensor *tensor) {
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= tensor->shape[axis];
    return elements;
}

int64_t kg_tensor_span(const kg_tensor *tensor) {
    if (kg_tensor_elements(tensor) == 0)
        return 0;
    int64_t span = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        span += (tensor->shape[axis] - 1) * tensor->strides[axis];
    return span;
}

int64_t kg_tensor_bytes(const kg_tensor *tensor) {
    return kg_tensor_span(tensor) * kg_dtype_size(tensor->dtype);
}

kgen_status kg_tensor_check_shape(const kg_tensor *tensor, const char *key) {
    double elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= (double)kg_max(tensor->shape[axis], 1);
    if (elements > (double)KG_MAX_ELEMENTS)
        return kg_fail(KGEN_LIMIT, "\"%s\" would give a tensor more than 2^48 elements", key);
    return KGEN_OK;
}

kgen_status kg_tensor_check_span(const kg_tensor *tensor, const char *key) {
    double span = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        span += (double)kg_max(tensor->shape[axis] - 1, 0) * (double)tensor->strides[axis];
    if (span > (double)KG_MAX_ELEMENTS)
        return kg_fail(KGEN_LIMIT, "\"%s\" span more than 2^48 elements", key);
    return KGEN_OK;
}

/* Looks for a step between two elements that changes no address. */
typedef struct {
    int rank;
    struct {
        int64_t stride, last;
        int64_t inner_reach; /* how far all later axes together can move */
    } axes[KG_MAX_RANK];
    int64_t tries_left;
} overlap_search;

static int by_falling_stride(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a < b) - (a > b);
}

/* Whether the axes from `axis` on can cancel `offset`. Nested strides leave one try per axis. */
static bool can_cancel(overlap_search *search, int axis, int64_t offset, bool moved) {
    if (axis == search->rank)
        return moved && offset == 0;
    int64_t stride = search->axes[axis].stride, last = search->axes[axis].last;
    int64_t reach = search->axes[axis].inner_reach;
    int64_t low = kg_max(moved ? -last : 0, (-reach - offset) / stride);
    int64_t high = kg_min(last, (reach - offset) / stride);
    for (int64_t step = low; step <= high; step++)
        if (--search->tries_left < 0 ||
            can_cancel(search, axis + 1, offset + step * stride, moved || step != 0))
            return true;
    return false;
}

kgen_status kg_tensor_check_distinct(const kg_tensor *tensor, const char *key) {
    if (kg_tensor_elements(tensor) == 0)
        return KGEN_OK;
    overlap_search search = {.tries_left = 100000};
    bool broadcast = false;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] == 1)
            continue;
        broadcast |= tensor->strides[axis] == 0;
        search.axes[search.rank].stride = tensor->strides[axis];
        search.axes[search.rank++].last = tensor->shape[axis] - 1;
    }
    qsort(search.axes, search.rank, sizeof search.axes[0], by_falling_stride);
    for (int axis = search.rank - 1; axis > 0; axis--)
        search.axes[axis - 1].inner_reach =
            search.axes[axis].inner_reach + search.axes[axis].last * search.axes[axis].stride;

    if (!broadcast && !can_cancel(&search, 0, 0, false))
        return KGEN_OK;
    if (search.tries_left < 0)
        return kg_fail(KGEN_LIMIT, "\"%s\" interleave too finely to rule out an overlap", key);
    return kg_fail(KGEN_INVALID, "\"%s\" make the result overlap itself", key);
}

void kg_tensor_pack(kg_tensor *tensor, bool channels_last) {
    int64_t stride = 1;
    if (channels_last) {
        tensor->strides[1] = 1;
        stride = kg_max(tensor->shape[1], 1);
    }
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (channels_last && axis == 1)
            continue;
        tensor->strides[axis] = stride;
        stride *= kg_max(tensor->shape[axis], 1);
    }
}

bool kg_tensor_is_packed(const kg_tensor *tensor, bool channels_last) {
    kg_tensor packed = *tensor;
    kg_tensor_pack(&packed, channels_last);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != packed.strides[axis])
            return kg_tensor_elements(tensor) == 0;
    return true;
}

void kg_tensor_normalise(kg_tensor *tensor) {
    kg_tensor packed = *tensor;
    kg_tensor_pack(&packed, false);
    bool empty = kg_tensor_elements(tensor) == 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (empty || tensor->shape[axis] == 1)
            tensor->strides[axis] = packed.strides[axis];
}

void kg_tensor_remove_axis(kg_tensor *tensor, int axis) {
    size_t later = (size_t)(--tensor->rank - axis) * sizeof(int64_t);
    memmove(tensor->shape + axis, tensor->shape + axis + 1, later);
    memmove(tensor->strides + axis, tensor->strides + axis + 1, later);
    tensor->shape[tensor->rank] = tensor->strides[tensor->rank] = 0;
}

bool kg_tensor_nests(const kg_tensor *tensor, int outer, int inner) {
    return kg_tensor_elements(tensor) == 0 ||
           tensor->strides[outer] == tensor->strides[inner] * tensor->shape[inner];
}

void kg_tensor_merge_axes(kg_tensor *tensor, int outer) {
    tensor->shape[outer + 1] *= tensor->shape[outer];
    kg_tensor_remove_axis(tensor, outer);
}
