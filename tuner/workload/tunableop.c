/* PyTorch TunableOp's CSV rows, whose sizes are column-major:
 *
 *     GemmAndBiasTunableOp_float_TN,tn_3072_50_768_ld_768_768_3072,Gemm_Hipblaslt_1286,0.04 */
#include "tuner/workload/gemm_line.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { ROW_SIZE = 2048 };

/* A name comes before any that it starts with. */
static const kg_spelling types[] = {
    {"float8_e4m3fnuz", "f8e4m3fnuz"},
    {"float8_e5m2fnuz", "f8e5m2fnuz"},
    {"float8_e4m3fn", "f8e4m3"},
    {"float8_e5m2", "f8e5m2"},
    {"float", "f32"},
    {"tf32", "f32"}, /* f32 in memory, with leave to round that kgen does not take */
    {"half", "f16"},
    {"bfloat16", "bf16"},
    {0},
};

static bool take(const char **text, const char *wanted) {
    size_t length = strlen(wanted);
    if (strncasecmp(*text, wanted, length) != 0)
        return false;
    *text += length;
    return true;
}

static kgen_status take_type(const char **text, const char **dtype) {
    take(text, "_");
    for (const kg_spelling *type = types; type->theirs; type++) {
        const char *rest = *text;
        if (take(&rest, type->theirs) && (*rest == '_' || *rest == '\0')) {
            *text = rest;
            *dtype = type->ours;
            return KGEN_OK;
        }
    }
    return kg_fail(KGEN_UNSUPPORTED, "the type at \"%s\" is not supported", *text);
}

static bool take_size(const char **text, int64_t *size) {
    return take(text, "_") && kg_take_size(text, size);
}

static bool take_transposition(const char **text, bool *transposed) {
    *transposed = take(text, "t");
    return *transposed || take(text, "n");
}

static bool take_sizes(const char **text, bool batched, kg_gemm_line *gemm) {
    if (!take_transposition(text, &gemm->a.transposed) ||
        !take_transposition(text, &gemm->b.transposed) || !take_size(text, &gemm->m) ||
        !take_size(text, &gemm->n) || !take_size(text, &gemm->k))
        return false;
    if (batched && !(take(text, "_B") && take_size(text, &gemm->batch)))
        return false;
    return !take(text, "_ld") ||
           (take_size(text, &gemm->a.leading) && take_size(text, &gemm->b.leading) &&
            take_size(text, &gemm->out.leading));
}

static kgen_status take_scaling(const char **text, kg_gemm_line *gemm) {
    bool row_wise = take(text, "_rw_1");
    if (!row_wise)
        take(text, "_rw_0");
    gemm->a.scale = gemm->b.scale = row_wise ? "vector" : "tensor";
    if (!take(text, "_bias") || take(text, "_None"))
        return KGEN_OK;
    const char *dtype;
    KG_TRY(take_type(text, &dtype));
    gemm->bias = true;
    if (strcmp(dtype, gemm->out.dtype) != 0)
        return kg_fail(KGEN_UNSUPPORTED, "a %s bias on a %s result is not supported", dtype,
                       gemm->out.dtype);
    return KGEN_OK;
}

static kgen_status read_row(kg_reader *reader, const char *operation, const char *parameters) {
    kg_gemm_line gemm = kg_gemm_line_plain();
    gemm.column_major = true;
    const char *text = operation;
    gemm.bias = take(&text, "GemmAndBiasTunableOp");
    bool batched = !gemm.bias && take(&text, "GemmStridedBatchedTunableOp");
    bool scaled = text == operation && take(&text, "ScaledGemmTunableOp");
    if (text == operation && !take(&text, "GemmTunableOp"))
        return kg_fail(KGEN_UNSUPPORTED, "the operation %s is not supported", operation);
    KG_TRY(take_type(&text, &gemm.a.dtype));
    gemm.b.dtype = gemm.out.dtype = gemm.a.dtype;
    if (scaled) {
        KG_TRY(take_type(&text, &gemm.b.dtype));
        KG_TRY(take_type(&text, &gemm.out.dtype));
    }
    bool agree = take(&text, "_") && strlen(text) == 2 && strncasecmp(text, parameters, 2) == 0;

    text = parameters;
    bool readable = take_sizes(&text, batched, &gemm);
    if (readable && scaled)
        KG_TRY(take_scaling(&text, &gemm));
    if (!readable || *text != '\0')
        return kg_fail(KGEN_INVALID, "cannot read the parameters \"%s\" from \"%s\" on", parameters,
                       text);
    if (!agree)
        return kg_fail(KGEN_INVALID, "%s and %s differ in their transposes", operation, parameters);
    return kg_add_gemm_line(reader, gemm);
}

/* Spreadsheets quote the fields and separate them in their own ways; grep puts a name in front. */
bool kg_read_tunableop(kg_reader *reader, kg_words line) {
    static const char separators[] = ",;|:\" ";
    int first = 0;
    while (first < line.count && !strcasestr(line.words[first], "TunableOp_"))
        first++;
    if (first == line.count)
        return false;
    char row[ROW_SIZE] = "", *rest;
    for (int i = 0; i < line.count; i++)
        snprintf(row + strlen(row), sizeof row - strlen(row), "%s ", line.words[i]);
    bool after_prose = first > 0 && isalpha((unsigned char)*line.words[first - 1]);
    const char *operation = strtok_r(row, separators, &rest);
    while (operation && !(strcasestr(operation, "TunableOp_") && strcasestr(operation, "Gemm") &&
                          !strpbrk(operation, "/.=(")))
        operation = strtok_r(NULL, separators, &rest);
    if (!operation)
        return false;
    const char *parameters = strtok_r(NULL, separators, &rest);
    parameters = parameters ? parameters : "";
    /* Prose may mention an operation too. */
    if (after_prose && !(strspn(parameters, "ntNT") == 2 && parameters[2] == '_'))
        return false;
    return kg_reader_check(reader, read_row(reader, operation, parameters));
}
