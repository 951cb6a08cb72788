#include "kernels/gpu/device.h"

#include "core/util.h"

extern const char kg_template_gpu_device[], kg_template_gpu_numbers[];

/* Blocks along an axis. HIP counts threads along each in 32 bits, and a block has up to 2^10.
 * The figure depends on the target alone, so that a generic kernel can rely on it. */
static int64_t fold_limit(const kg_target *target, int axis) {
    return INT64_C(1) << kg_log2(kg_max(1, kg_min(target->max_grid[axis], INT64_C(1) << 21)));
}

void kg_gpu_begin(kg_source *source, const kg_target *target, bool wide) {
    const kg_gpu_arch *arch = kg_gpu_arch_of(target);
    kg_source_define(source, target->backend == KG_HIP, "KG_AMD");
    kg_source_define(source, arch->generation, "KG_GENERATION");
    kg_source_define(source, target->wave_size, "KG_WAVE");
    kg_source_define(source, arch->buffer_format, "KG_BUFFER_FORMAT");
    kg_source_define(source, fold_limit(target, 0), "KG_FOLD_X");
    kg_source_define(source, fold_limit(target, 1), "KG_FOLD_Y");
    kg_source_print(source, "typedef %s kg_int;\n", wide ? "long long" : "int");
    kg_source_append(source, kg_template_gpu_device);
    kg_source_append(source, kg_template_gpu_numbers);
}

bool kg_gpu_fold(const kg_target *target, int64_t blocks, int64_t threads, kg_launch *launch) {
    launch->block[0] = threads;
    for (int axis = 0; axis < 3; axis++) {
        launch->grid[axis] = kg_min(blocks, fold_limit(target, axis));
        blocks = kg_ceil_div(blocks, fold_limit(target, axis));
    }
    return blocks == 1 && threads <= target->max_block_threads;
}

bool kg_gpu_grid_is_wide(int64_t blocks) {
    /* Folding at most doubles the count. */
    return blocks > INT32_MAX / 2;
}
