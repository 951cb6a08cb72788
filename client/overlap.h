/* Whether two strided tensors share a byte. Blocks of one matrix interleave without doing so. */
#ifndef KG_CLIENT_OVERLAP_H
#define KG_CLIENT_OVERLAP_H

#include "core/tensor.h"

/* True only where a shared byte is found. The search is exact for slices of one array, and gives
 * up after a few microseconds on strides that have nothing in common. */
bool kg_tensors_overlap(const kg_tensor *a, uintptr_t a_address, const kg_tensor *b,
                        uintptr_t b_address);

#endif
