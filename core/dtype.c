#include "core/dtype.h"

#include <stddef.h>

#define INPUT_NAMES "f32", "f16", "bf16", "i8", "f8e4m3", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz"

const char *const kg_dtype_names[] = {INPUT_NAMES, "i32", NULL};
const char *const kg_input_dtype_names[] = {INPUT_NAMES, NULL};

int kg_dtype_size(kg_dtype dtype) {
    if (dtype == KG_F32 || dtype == KG_I32)
        return 4;
    return dtype == KG_F16 || dtype == KG_BF16 ? 2 : 1;
}

bool kg_dtype_is_fp8(kg_dtype dtype) {
    return dtype >= KG_F8E4M3 && dtype <= KG_F8E5M2FNUZ;
}

bool kg_dtype_is_integer(kg_dtype dtype) {
    return dtype == KG_I8 || dtype == KG_I32;
}
