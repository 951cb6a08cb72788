/* Element types. */
#ifndef KG_CORE_DTYPE_H
#define KG_CORE_DTYPE_H

#include <stdbool.h>

typedef enum {
    KG_F32,
    KG_F16,
    KG_BF16,
    KG_I8,
    KG_F8E4M3,
    KG_F8E5M2,
    KG_F8E4M3FNUZ,
    KG_F8E5M2FNUZ,
    KG_I32, /* only as the result of i8 */
    KG_DTYPES
} kg_dtype;

/* By kg_dtype, NULL-terminated: all types, and those that an input can have. */
extern const char *const kg_dtype_names[], *const kg_input_dtype_names[];

int kg_dtype_size(kg_dtype dtype);
bool kg_dtype_is_fp8(kg_dtype dtype);
bool kg_dtype_is_integer(kg_dtype dtype);

#endif
