#include "core/problem_op.h"

#include <stdlib.h>

static const char *const keys[] = {KG_COMMON_KEYS, "shape",       "perm",
                                   "a_strides",    "out_strides", NULL};

/* One axis as both tensors see it. */
typedef struct {
    int64_t extent, a_stride, out_stride;
    int out_place;
} paired_axis;

static int by_out_stride(const void *left, const void *right) {
    const paired_axis *a = left, *b = right;
    return (a->out_stride < b->out_stride) - (a->out_stride > b->out_stride);
}

static int by_a_stride(const void *left, const void *right) {
    const paired_axis *a = left, *b = right;
    int order = (a->a_stride < b->a_stride) - (a->a_stride > b->a_stride);
    return order ? order : by_out_stride(left, right);
}

/* Lists the axes longer than one, in the result's memory order and merged; there is at least one.
 */
static int merged_axes(const kg_problem *problem, paired_axis axes[KG_MAX_RANK]) {
    const kg_tensor *a = &problem->tensors[KG_A], *out = &problem->tensors[KG_OUT];
    int count = 0, kept = 0;
    if (kg_tensor_elements(out) <= 1) {
        axes[0] = (paired_axis){kg_tensor_elements(out), 1, 1, 0};
        return 1;
    }
    for (int i = 0; i < out->rank; i++)
        if (out->shape[i] > 1)
            axes[count++] =
                (paired_axis){out->shape[i], a->strides[problem->perm[i]], out->strides[i], 0};
    qsort(axes, count, sizeof *axes, by_out_stride);
    for (int i = 0; i < count; i++) {
        paired_axis axis = axes[i];
        if (kept > 0 && axes[kept - 1].a_stride == axis.a_stride * axis.extent &&
            axes[kept - 1].out_stride == axis.out_stride * axis.extent)
            axis.extent *= axes[--kept].extent;
        axis.out_place = kept;
        axes[kept++] = axis;
    }
    return kept;
}

/* Both tensors get their axes in memory order, so that equal work has one spelling. */
static void make_canonical(kg_problem *problem) {
    paired_axis axes[KG_MAX_RANK];
    int rank = merged_axes(problem, axes);
    qsort(axes, rank, sizeof *axes, by_a_stride);

    kg_tensor *a = &problem->tensors[KG_A], *out = &problem->tensors[KG_OUT];
    *a = *out = (kg_tensor){.present = true, .dtype = a->dtype, .rank = rank};
    for (int i = 0; i < KG_MAX_RANK; i++)
        problem->perm[i] = 0;
    for (int i = 0; i < rank; i++) {
        a->shape[i] = out->shape[axes[i].out_place] = axes[i].extent;
        a->strides[i] = axes[i].a_stride;
        out->strides[axes[i].out_place] = axes[i].out_stride;
        problem->perm[axes[i].out_place] = i;
    }
}

static kgen_status read_perm(const cJSON *json, int rank, int perm[KG_MAX_RANK]) {
    int64_t entries[KG_MAX_RANK] = {0};
    KG_TRY(kg_json_fixed_integers(json, "perm", -rank, rank - 1, rank, entries));
    unsigned seen = 0;
    for (int i = 0; i < rank; i++) {
        perm[i] = (int)(entries[i] < 0 ? entries[i] + rank : entries[i]);
        if (seen & 1U << perm[i])
            return kg_fail(KGEN_INVALID, "\"perm\" names axis %d twice", perm[i]);
        seen |= 1U << perm[i];
    }
    return KGEN_OK;
}

static kgen_status read_transpose(const cJSON *json, kg_problem *problem) {
    kg_tensor *a = &problem->tensors[KG_A], *out = &problem->tensors[KG_OUT];
    KG_TRY(kg_json_only(json, keys));
    KG_TRY(kg_json_require(json, (const char *[]){"shape", "perm", NULL}));
    KG_TRY(kg_json_integers(json, "shape", 0, KG_MAX_ELEMENTS, KG_MAX_RANK, a->shape, &a->rank));
    KG_TRY(read_perm(json, a->rank, problem->perm));
    out->rank = a->rank;
    for (int i = 0; i < a->rank; i++)
        out->shape[i] = a->shape[problem->perm[i]];
    KG_TRY(kg_read_strides(json, "a_strides", "shape", false, a));
    KG_TRY(kg_read_strides(json, "out_strides", "shape", false, out));
    KG_TRY(kg_tensor_check_distinct(out, "out_strides"));
    make_canonical(problem);
    return KGEN_OK;
}

static bool write_transpose(const kg_problem *problem, cJSON *json) {
    const kg_tensor *a = &problem->tensors[KG_A];
    return kg_json_add_integers(json, "shape", a->shape, a->rank) &&
           kg_json_add(json, "perm", cJSON_CreateIntArray(problem->perm, a->rank)) &&
           kg_write_strides(json, "a_strides", a) &&
           kg_write_strides(json, "out_strides", &problem->tensors[KG_OUT]);
}

static double no_flops(const kg_problem *problem) {
    (void)problem;
    return 0;
}

const kg_problem_op kg_transpose_op = {read_transpose, write_transpose, no_flops};
