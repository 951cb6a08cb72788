/* Writes the Hopper kernel's source: constants and layouts in front of the templates. */
#include "core/util.h"
#include "kernels/gpu/device.h"
#include "kernels/gpu/epilogue.h"
#include "kernels/gpu/helpers.h"
#include "kernels/hopper/shape.h"
#include "kernels/prelude.h"

extern const char kg_template_gpu_transfer[], kg_template_gpu_place[], kg_template_hopper_hopper[],
    kg_template_hopper_ring[], kg_template_hopper_operand[], kg_template_hopper_producer[],
    kg_template_hopper_store[], kg_template_hopper_consumer[];

static const char *const ptx_types[KG_DTYPES] = {[KG_F16] = "f16",
                                                 [KG_BF16] = "bf16",
                                                 [KG_I8] = "s8",
                                                 [KG_F8E4M3] = "e4m3",
                                                 [KG_F8E5M2] = "e5m2"};

/* An asm statement must name each of its registers, so the text is written here. */
static void write_wgmma(kg_source *source, const kg_hopper_shape *shape) {
    const kg_view *views = shape->contraction.views;
    bool is_integer = views[KG_A].dtype == KG_I8;
    int n = shape->operands[1].rows, count = n / 2;
    kg_source_macro(source, "WGMMA(sums, a, b, adds)");
    kg_source_print(source,
                    "asm volatile(\"{.reg .pred p; setp.ne.b32 p, %%%d, 0; "
                    "wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s ",
                    count + 2, n, 32 / shape->size, is_integer ? "s32" : "f32",
                    ptx_types[views[KG_A].dtype], ptx_types[views[KG_B].dtype]);
    for (int at = 0; at < count; at++)
        kg_source_print(source, "%s%%%d", at ? ", " : "{", at);
    kg_source_print(source, "}, %%%d, %%%d, p%s", count, count + 1, is_integer ? "" : ", 1, 1");
    if (shape->size == 2)
        kg_source_print(source, ", %d, %d", !shape->operands[0].along_k,
                        !shape->operands[1].along_k);
    kg_source_append(source, ";}\"");
    for (int at = 0; at < count; at++)
        kg_source_print(source, "%s \"+%c\"(sums[%d])", at ? "," : " :", is_integer ? 'r' : 'f',
                        at);
    kg_source_append(source, " : \"l\"(a), \"l\"(b), \"r\"(adds))\n");
}

static void write_operand(kg_source *source, const kg_hopper_shape *shape, int side,
                          int64_t repack_offset) {
    const kg_hopper_operand *operand = &shape->operands[side];
    const char *name = side ? "B" : "A", *rows = side ? "N" : "M";
    kg_source_define(source, operand->along_k, "%s_ALONG_K", name);
    kg_source_define(source, operand->swizzle_bytes, "%s_SWIZZLE", name);
    if (operand->mapped) {
        kg_tensor_map map = operand->map;
        map.offset += repack_offset;
        kg_source_define(source, kg_source_tensor_map(source, &map), "%s_MAP", name);
        kg_source_macro(source, "%s_OUTER(batch)", name);
        for (int axis = 2; axis < map.rank; axis++)
            kg_source_print(source, ", (int)BATCH_DIGIT%d(batch)", operand->batch_digits[axis]);
        kg_source_append(source, "\n");
    } else {
        kg_source_macro(source, "%s_POINTER", name);
        if (operand->repack_axis < 0)
            kg_source_print(source, "args->operands[%s_OPERAND]\n", name);
        else
            kg_source_print(source, "((char *)args->workspace + %lld)\n", (long long)repack_offset);
    }
    kg_source_print(source,
                    "#define OP(name) %s_##name\n#define ROWS(name) %s_##name\n"
                    "#define OP_ROW(bound, i) %s_##bound##%s(i)\n#define TILE_ROWS TILE_%s\n%s"
                    "#undef OP\n#undef ROWS\n#undef OP_ROW\n#undef TILE_ROWS\n",
                    name, rows, name, rows, rows, kg_template_hopper_operand);
}

/* A warp writes its strip as wgmma leaves it, and reads it back in runs along n. A coordinate is
 * row * strip + column. */
static void write_staging(kg_source *source, const kg_target *target,
                          const kg_hopper_shape *shape) {
    int size = shape->stages_rounded ? 2 : 4, strip_bits = kg_log2(shape->strip);
    int bits = strip_bits + kg_log2(KG_WARP_ROWS), run_bits = kg_log2(shape->out_vector);
    int read_bits = (int)kg_min(run_bits, kg_log2(16 / size));
    kg_layout writers = kg_layout_join(kg_layout_run(1, 2), kg_layout_run(strip_bits, 3));
    kg_layout readers = kg_layout_run(run_bits, 5);
    kg_transaction transactions[] = {
        kg_gpu_transaction(target, kg_layout_run(0, 1), writers, size, false),
        kg_gpu_transaction(target, kg_layout_run(0, read_bits), readers, size, true)};
    kg_layout elements =
        kg_layout_swizzle(kg_layout_run(0, bits), (int)kg_max(1, read_bits), transactions, 2);
    kg_layout bytes = kg_layout_compose(kg_layout_run(kg_log2(size), bits), elements);
    kg_layout_define(source, bytes, "STAGE");
    kg_layout_define(source, kg_layout_compose(bytes, writers), "STAGE_THREAD");
    kg_layout_define(source, bytes, "UNSTAGE");
    kg_layout_define(source, kg_layout_compose(bytes, readers), "UNSTAGE_THREAD");
}

static void write_constants(kg_source *source, const int32_t values[],
                            const kg_hopper_shape *shape) {
    const kg_view *views = shape->contraction.views;
    kg_dtype sum = views[KG_A].dtype == KG_I8 ? KG_I32 : KG_F32;
    const struct {
        const char *name;
        int64_t value;
    } constants[] = {
        {"TILE_M", values[KG_HOPPER_TILE_M]},
        {"TILE_N", values[KG_HOPPER_TILE_N]},
        {"CONSUMERS", values[KG_HOPPER_CONSUMERS]},
        {"PING_PONG", values[KG_HOPPER_PING_PONG]},
        {"STAGES", values[KG_HOPPER_STAGES]},
        {"REBALANCE", values[KG_HOPPER_REBALANCE]},
        {"GROUP_M", values[KG_HOPPER_GROUP_M]},
        {"PRODUCER_REGISTERS", shape->producer_registers},
        {"CONSUMER_REGISTERS", shape->consumer_registers},
        {"A_MAPPED", shape->operands[0].mapped},
        {"B_MAPPED", shape->operands[1].mapped},
        {"PROMOTES", shape->promotes},
        {"STRIP", shape->strip},
        {"INPUT_DTYPE", views[KG_A].dtype},
        {"STAGED_DTYPE", shape->stages_rounded ? views[KG_OUT].dtype : sum},
        {"SPLIT", shape->splits > 1},
        {"PERSISTENT", values[KG_HOPPER_PERSISTENT]},
    };
    for (int at = 0; at < KG_COUNT(constants); at++)
        kg_source_define(source, constants[at].value, "%s", constants[at].name);
    kg_source_size(source, shape->split_boxes, "SPLIT_BOXES");
    kg_source_size(source, shape->items, "ITEMS");
    kg_source_size(source, shape->blocks, "BLOCKS");
    if (shape->splits == 1) {
        kg_source_define(source, 1, "SPLITS");
        return;
    }
    kg_source_size(source, shape->splits, "SPLITS");
    kg_source_size(source, kg_source_workspace(source, shape->splits * shape->results * 4),
                   "PARTIALS_OFFSET");
}

static void write_contraction(kg_source *source, const kg_task *task, const int32_t values[],
                              int which) {
    kg_hopper_shape shape;
    kg_hopper_derive(task, which, values, &shape);
    int64_t repack_offsets[2] = {0};
    for (int side = 0; side < 2; side++)
        if (shape.operands[side].repack_axis >= 0)
            repack_offsets[side] =
                kg_gpu_repack(source, task, which, side, shape.operands[side].repack_axis,
                              shape.operands[side].repack_bytes);

    int scope = kg_source_begin_scope(source);
    kg_source_append(source, "namespace SCOPED(contraction) {\n");
    write_constants(source, values, &shape);
    kg_gpu_epilogue(source, task, &shape.contraction, shape.inner, shape.out_vector);
    write_wgmma(source, &shape);
    write_staging(source, &task->target, &shape);
    kg_source_append(source, kg_template_hopper_ring);
    kg_source_append(source, kg_template_gpu_place);
    for (int side = 0; side < 2; side++)
        write_operand(source, &shape, side, repack_offsets[side]);
    kg_source_append(source, kg_template_hopper_producer);
    kg_source_append(source, kg_template_hopper_store);
    kg_source_append(source, kg_template_hopper_consumer);
    kg_gpu_add_launch(source, &task->target, "hopper", scope, shape.blocks, shape.threads,
                      shape.shared_bytes);
    if (shape.splits > 1)
        kg_gpu_reduce(source, &task->target, scope, shape.results / shape.out_vector,
                      shape.out_vector, shape.reduce_ways);
    kg_source_append(source, "}\n");
    kg_source_end_scope(source);
}

void kg_hopper_generate(const kg_task *task, const int32_t values[], kg_source *source) {
    bool wide = false;
    int64_t maps = 0, workspace = 0;
    for (int which = 0; which < task->contraction_count; which++) {
        kg_hopper_shape shape;
        kg_hopper_derive(task, which, values, &shape);
        maps += shape.operands[0].mapped + shape.operands[1].mapped;
        workspace += shape.workspace_bytes;
        /* Indices run past their ends by up to a tile, and k by a box for each split. */
        wide |= kg_needs_wide_offsets(&shape.contraction, 256 + shape.splits * KG_BOX_BYTES) ||
                kg_needs_wide_offsets(&task->contractions[which], 16) ||
                kg_gpu_grid_is_wide(2 * shape.items) || workspace > INT32_MAX / 2;
    }
    kg_gpu_begin(source, &task->target, wide);
    kg_source_define(source, kg_max(maps, 1), "KG_TENSOR_MAPS");
    kg_source_append(source, kg_template_gpu_transfer);
    kg_source_append(source, kg_template_hopper_hopper);
    for (int which = 0; which < task->contraction_count; which++)
        write_contraction(source, task, values, which);
}
