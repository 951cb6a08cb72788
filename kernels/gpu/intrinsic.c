#include "kernels/gpu/intrinsic.h"

#include "core/util.h"

/* clang-format off */
#define MFMA(name) .call = "mfma_" name "(a, b, c, 0, 0, 0)", .kinds = {"fp8", "bf8"}
#define MFMA_MIXED(shape) \
    .call = "mfma_scale_f32_" shape "_f8f6f4(a, b, c, %s, %s, 0, 0, 0, 0)", .kinds = {"0", "1"}
#define WMMA(name) .call = "wmma_f32_16x16x16_" name "(a, b, c)", .kinds = {"fp8", "bf8"}
#define WMMA_SIGNED(name) .call = "wmma_i32_16x16x16_" name "(true, a, true, b, c, false)"
#define MMA(shape, types) .call = "mma.sync.aligned." shape ".row.col." types, .kinds = {"e4m3", "e5m2"}

/* The first match wins, so longer instructions come before the ones that they replace. */
static const kg_intrinsic intrinsics[] = {
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_F16, 16, 16, 32, 4, "_Float16", MFMA("f32_16x16x32_f16")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_F16, 32, 32, 16, 4, "_Float16", MFMA("f32_32x32x16_f16")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_BF16, 16, 16, 32, 4, "__bf16", MFMA("f32_16x16x32_bf16")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_BF16, 32, 32, 16, 4, "__bf16", MFMA("f32_32x32x16_bf16")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_I8, 16, 16, 64, 8, "int", MFMA("i32_16x16x64_i8")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_I8, 32, 32, 32, 8, "int", MFMA("i32_32x32x32_i8")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_F8E4M3, 16, 16, 128, 8, "int", MFMA_MIXED("16x16x128")},
    {KG_MFMA_CDNA4, KG_FORM_MFMA, KG_F8E4M3, 32, 32, 64, 8, "int", MFMA_MIXED("32x32x64")},
    {KG_MFMA_FNUZ, KG_FORM_MFMA, KG_F8E4M3FNUZ, 16, 16, 32, 8, "long", MFMA("f32_16x16x32_%s_%s")},
    {KG_MFMA_FNUZ, KG_FORM_MFMA, KG_F8E4M3FNUZ, 32, 32, 16, 8, "long", MFMA("f32_32x32x16_%s_%s")},
    {KG_MFMA_CDNA3, KG_FORM_MFMA, KG_I8, 16, 16, 32, 8, "long", MFMA("i32_16x16x32_i8")},
    {KG_MFMA_CDNA3, KG_FORM_MFMA, KG_I8, 32, 32, 16, 8, "long", MFMA("i32_32x32x16_i8")},
    {KG_MFMA_I8, KG_FORM_MFMA, KG_I8, 16, 16, 16, 4, "int", MFMA("i32_16x16x16i8")},
    {KG_MFMA_I8, KG_FORM_MFMA, KG_I8, 32, 32, 8, 4, "int", MFMA("i32_32x32x8i8")},
    {KG_MFMA_BF16, KG_FORM_MFMA, KG_BF16, 16, 16, 16, 4, "short", MFMA("f32_16x16x16bf16_1k")},
    {KG_MFMA_BF16, KG_FORM_MFMA, KG_BF16, 32, 32, 8, 4, "short", MFMA("f32_32x32x8bf16_1k")},
    {KG_MFMA_CDNA1, KG_FORM_MFMA, KG_BF16, 16, 16, 8, 2, "short", MFMA("f32_16x16x8bf16")},
    {KG_MFMA_CDNA1, KG_FORM_MFMA, KG_BF16, 32, 32, 4, 2, "short", MFMA("f32_32x32x4bf16")},
    {KG_MFMA, KG_FORM_MFMA, KG_F16, 16, 16, 16, 4, "_Float16", MFMA("f32_16x16x16f16")},
    {KG_MFMA, KG_FORM_MFMA, KG_F16, 32, 32, 8, 4, "_Float16", MFMA("f32_32x32x8f16")},
    {KG_MFMA, KG_FORM_MFMA, KG_F32, 16, 16, 4, 0, "float", MFMA("f32_16x16x4f32")},
    {KG_MFMA, KG_FORM_MFMA, KG_F32, 32, 32, 2, 0, "float", MFMA("f32_32x32x2f32")},

    {KG_WMMA_RDNA3, KG_FORM_RDNA3, KG_F16, 16, 16, 16, 4, "_Float16", WMMA("f16_w32")},
    {KG_WMMA_RDNA3, KG_FORM_RDNA3, KG_BF16, 16, 16, 16, 4, "short", WMMA("bf16_w32")},
    {KG_WMMA_RDNA3, KG_FORM_RDNA3, KG_I8, 16, 16, 16, 4, "int", WMMA_SIGNED("iu8_w32")},
    {KG_WMMA_RDNA4, KG_FORM_RDNA4, KG_F16, 16, 16, 16, 4, "_Float16", WMMA("f16_w32_gfx12")},
    {KG_WMMA_RDNA4, KG_FORM_RDNA4, KG_BF16, 16, 16, 16, 4, "short", WMMA("bf16_w32_gfx12")},
    {KG_WMMA_RDNA4, KG_FORM_RDNA4, KG_I8, 16, 16, 16, 8, "int", WMMA_SIGNED("iu8_w32_gfx12")},
    {KG_WMMA_RDNA4, KG_FORM_RDNA4, KG_F8E4M3, 16, 16, 16, 8, "int", WMMA("%s_%s_w32_gfx12")},

    {KG_MMA, KG_FORM_MMA, KG_F16, 16, 8, 16, 4, "int", MMA("m16n8k16", "f32.f16.f16.f32")},
    {KG_MMA, KG_FORM_MMA, KG_BF16, 16, 8, 16, 4, "int", MMA("m16n8k16", "f32.bf16.bf16.f32")},
    {KG_MMA, KG_FORM_MMA, KG_I8, 16, 8, 32, 8, "int", MMA("m16n8k32", "s32.s8.s8.s32")},
    {KG_MMA_FP8, KG_FORM_MMA, KG_F8E4M3, 16, 8, 32, 6, "int", MMA("m16n8k32", "f32.%s.%s.f32")},
};
/* clang-format on */

static const kg_intrinsic fma_32 = {.form = KG_FORM_FMA, .m = 4, .n = 8, .k = 1};
static const kg_intrinsic fma_64 = {.form = KG_FORM_FMA, .m = 8, .n = 8, .k = 1};

static kg_dtype listed_as(kg_dtype dtype) {
    return dtype == KG_F8E5M2 ? KG_F8E4M3 : dtype == KG_F8E5M2FNUZ ? KG_F8E4M3FNUZ : dtype;
}

const kg_intrinsic *kg_intrinsic_find(const kg_target *target, kg_dtype a, kg_dtype b, int m) {
    if (m == 0)
        return target->wave_size == 64 ? &fma_64 : target->wave_size == 32 ? &fma_32 : NULL;
    unsigned families = kg_gpu_arch_of(target)->families;
    for (const kg_intrinsic *entry = intrinsics; entry < intrinsics + KG_COUNT(intrinsics); entry++)
        if (entry->families & families && entry->m == m && entry->dtype == listed_as(a) &&
            entry->dtype == listed_as(b))
            return entry;
    return NULL;
}

static kg_layout rows(int first, int bits) {
    return kg_layout_run(KG_ROW_SHIFT + first, bits);
}

static kg_layout columns(int first, int bits) {
    return kg_layout_run(first, bits);
}

static kg_layout repeats(int bits) {
    return (kg_layout){.bits = bits};
}

static kg_fragments mfma_fragments(int size_bits, int k_bits) {
    int group_bits = 6 - size_bits, own_bits = k_bits - group_bits;
    kg_spread operand = {columns(0, own_bits),
                         kg_layout_join(rows(0, size_bits), columns(own_bits, group_bits))};
    kg_layout upper = rows(2 + group_bits, size_bits - 2 - group_bits);
    return (kg_fragments){operand,
                          operand,
                          {kg_layout_join(rows(0, 2), upper),
                           kg_layout_join(columns(0, size_bits), rows(2, group_bits))}};
}

static kg_fragments rdna4_fragments(bool is_byte) {
    kg_spread operand = {kg_layout_join(columns(0, 2), columns(is_byte ? 2 : 3, 1)),
                         kg_layout_join(rows(0, 4), columns(is_byte ? 3 : 2, 1))};
    return (kg_fragments){
        operand, operand, {rows(0, 3), kg_layout_join(columns(0, 4), rows(3, 1))}};
}

static kg_fragments mma_fragments(int word_bits) {
    kg_layout word = columns(0, word_bits), upper = columns(word_bits + 2, 1);
    kg_layout lanes = kg_layout_join(columns(word_bits, 2), rows(0, 3));
    return (kg_fragments){
        {kg_layout_join(kg_layout_join(word, rows(3, 1)), upper), lanes},
        {kg_layout_join(word, upper), lanes},
        {kg_layout_join(columns(0, 1), rows(3, 1)), kg_layout_join(columns(1, 2), rows(0, 3))}};
}

kg_fragments kg_intrinsic_fragments(const kg_intrinsic *intrinsic) {
    int m_bits = kg_log2(intrinsic->m), n_bits = kg_log2(intrinsic->n);
    bool is_byte = kg_dtype_size(intrinsic->dtype) == 1;
    kg_spread doubled = {columns(0, 4), kg_layout_join(rows(0, 4), repeats(1))};
    switch (intrinsic->form) {
    case KG_FORM_MFMA:
        return mfma_fragments(m_bits, kg_log2(intrinsic->k));
    case KG_FORM_RDNA3:
        return (kg_fragments){
            doubled, doubled, {rows(1, 3), kg_layout_join(columns(0, 4), rows(0, 1))}};
    case KG_FORM_RDNA4:
        return rdna4_fragments(is_byte);
    case KG_FORM_MMA:
        return mma_fragments(is_byte ? 2 : 1);
    default:
        return (kg_fragments){{.threads = kg_layout_join(repeats(n_bits), rows(0, m_bits))},
                              {.threads = kg_layout_join(rows(0, n_bits), repeats(m_bits))},
                              {.threads = kg_layout_join(columns(0, n_bits), rows(0, m_bits))}};
    }
}

void kg_intrinsic_define(kg_source *source, const kg_intrinsic *intrinsic, kg_dtype a, kg_dtype b) {
    kg_fragments fragments = kg_intrinsic_fragments(intrinsic);
    kg_source_define(source, intrinsic->form != KG_FORM_FMA, "MATRIX_CORES");
    kg_source_define(source, 1 << fragments.a.registers.bits, "A_MATRIX_ELEMENTS");
    kg_source_define(source, 1 << fragments.b.registers.bits, "B_MATRIX_ELEMENTS");
    kg_source_define(source, 1 << fragments.d.registers.bits, "MATRIX_SUMS");
    if (intrinsic->form == KG_FORM_FMA)
        return;
    bool is_ptx = intrinsic->form == KG_FORM_MMA;
    kg_source_macro(source, "MATRIX_ELEMENT");
    kg_source_print(source, "%s\n", intrinsic->element);
    kg_source_macro(source, is_ptx ? "MATRIX_PTX" : "MATRIX_BUILTIN(a, b, c)");
    kg_source_append(source, is_ptx ? "\"" : "__builtin_amdgcn_");
    kg_source_print(source, intrinsic->call, intrinsic->kinds[a != listed_as(a)],
                    intrinsic->kinds[b != listed_as(b)]);
    kg_source_append(source, is_ptx ? "\"\n" : "\n");
}
