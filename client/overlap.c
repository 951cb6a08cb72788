/* Counting a's bytes from its first and b's from its last turns a shared byte into a sum of
 * strides, each taken a bounded number of times, that equals the distance between those two. */
#include "client/overlap.h"

#include "core/util.h"

enum { MAX_TERMS = 2 * KG_MAX_RANK + 1, MAX_STEPS = 2000 };

typedef struct {
    int64_t stride, most; /* bytes, and how many times it may be taken */
} term;

typedef struct {
    int count;
    term terms[MAX_TERMS]; /* by falling stride, each stride once */
    int64_t reach;         /* the greatest sum */
    int steps;
} search;

static void add_term(search *sums, int64_t stride, int64_t most) {
    if (stride == 0 || most == 0)
        return;
    sums->reach += stride * most;
    int place = 0;
    while (place < sums->count && sums->terms[place].stride > stride)
        place++;
    if (place < sums->count && sums->terms[place].stride == stride) {
        sums->terms[place].most += most;
        return;
    }
    for (int i = sums->count++; i > place; i--)
        sums->terms[i] = sums->terms[i - 1];
    sums->terms[place] = (term){stride, most};
}

static void add_tensor(search *sums, const kg_tensor *tensor) {
    int element = kg_dtype_size(tensor->dtype);
    add_term(sums, 1, element - 1);
    for (int axis = 0; axis < tensor->rank; axis++)
        add_term(sums, tensor->strides[axis] * element, tensor->shape[axis] - 1);
}

/* Whether the terms from `first` on, whose greatest sum is `reach`, can add up to `wanted`. */
static bool can_sum(search *sums, int first, int64_t reach, int64_t wanted) {
    if (first == sums->count)
        return wanted == 0;
    term next = sums->terms[first];
    int64_t rest = reach - next.stride * next.most;
    int64_t times = kg_min(next.most, wanted / next.stride);
    for (; times >= 0 && wanted - times * next.stride <= rest; times--) {
        if (++sums->steps > MAX_STEPS)
            return false;
        if (can_sum(sums, first + 1, rest, wanted - times * next.stride))
            return true;
    }
    return false;
}

bool kg_tensors_overlap(const kg_tensor *a, uintptr_t a_address, const kg_tensor *b,
                        uintptr_t b_address) {
    if (kg_tensor_elements(a) == 0 || kg_tensor_elements(b) == 0)
        return false;
    search sums = {0};
    add_tensor(&sums, a);
    add_tensor(&sums, b);
    int64_t distance = (int64_t)(b_address + (uintptr_t)kg_tensor_bytes(b) - 1 - a_address);
    return distance >= 0 && can_sum(&sums, 0, sums.reach, distance);
}
