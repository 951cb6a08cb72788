#include "kernels/prelude.h"

#include "core/util.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const index_names[] = {"BATCH", "M", "N", "K"};
static const char *const view_names[] = {"OUT", "A", "B", "BIAS", "C", "SCALE_A", "SCALE_B"};

static void write_digit(kg_source *source, const char *index, int digit, bool outermost) {
    kg_source_macro(source, "%s_DIGIT%d(i)", index, digit);
    kg_source_append(source, outermost ? "(" : "KG_MOD(");
    if (digit == 0) {
        kg_source_append(source, "(kg_int)(i)");
    } else {
        kg_source_append(source, "KG_DIV(i, (kg_int)1");
        for (int inner = 0; inner < digit; inner++)
            kg_source_print(source, " * %s_EXTENT%d", index, inner);
        kg_source_append(source, ")");
    }
    if (!outermost)
        kg_source_print(source, ", %s_EXTENT%d", index, digit);
    kg_source_append(source, ")\n");
}

void kg_prelude_indices(kg_source *source, const kg_contraction *contraction) {
    for (int index = 0; index < KG_INDICES; index++) {
        const char *name = index_names[index];
        int axes[KG_MAX_AXES];
        int count = kg_contraction_axes(contraction, index, axes);
        kg_source_define(source, count, "%s_AXES", name);
        if (count == 0)
            kg_source_define(source, 1, "%s_SIZE", name);
        else
            kg_source_size(source, kg_contraction_extent(contraction, index), "%s_SIZE", name);
        for (int digit = 0; digit < count; digit++) {
            if (count == 1) {
                kg_source_macro(source, "%s_EXTENT0", name);
                kg_source_print(source, "%s_SIZE\n", name);
            } else {
                kg_source_size(source, contraction->axes[axes[count - 1 - digit]].extent,
                               "%s_EXTENT%d", name, digit);
            }
            write_digit(source, name, digit, digit == count - 1);
        }
    }
}

static void write_factor(kg_source *source, int64_t value) {
    if (value == 0 || value == 1)
        kg_source_append(source, value ? "1" : "0");
    else
        kg_source_size_term(source, value);
}

/* Defines PREFIX_BASE, and PREFIX_X(i) for each index X. With `named_steps`, each step also gets
 * a macro of its own. */
static void write_affine(kg_source *source, const kg_contraction *contraction, const char *prefix,
                         const kg_affine *affine, bool named_steps) {
    kg_source_macro(source, "%s_BASE", prefix);
    write_factor(source, affine->base);
    kg_source_append(source, "\n");
    for (int index = 0; index < KG_INDICES; index++) {
        const char *name = index_names[index];
        int axes[KG_MAX_AXES];
        int count = kg_contraction_axes(contraction, index, axes);
        for (int digit = 0; named_steps && digit < kg_max(count, 1); digit++) {
            kg_source_macro(source, "%s_%s_STEP%d", prefix, name, digit);
            write_factor(source, count ? affine->steps[axes[count - 1 - digit]] : 0);
            kg_source_append(source, "\n");
        }
        kg_source_macro(source, "%s_%s(i)", prefix, name);
        kg_source_append(source, "((kg_int)0");
        for (int digit = 0; digit < count; digit++) {
            int64_t step = affine->steps[axes[count - 1 - digit]];
            if (step == 0)
                continue;
            kg_source_print(source, " + %s_DIGIT%d(i) * ", name, digit);
            if (named_steps)
                kg_source_print(source, "%s_%s_STEP%d", prefix, name, digit);
            else
                write_factor(source, step);
        }
        kg_source_append(source, ")\n");
    }
}

static void write_bounds(kg_source *source, const kg_contraction *contraction, kg_operand operand) {
    const kg_view *view = &contraction->views[operand];
    kg_source_define(source, view->bound_count, "%s_BOUNDS", view_names[operand]);
    for (int i = 0; i < KG_MAX_BOUNDS; i++) {
        char prefix[24];
        snprintf(prefix, sizeof prefix, "%s_BOUND%d", view_names[operand], i);
        if (i < view->bound_count) {
            write_affine(source, contraction, prefix, &view->bounds[i].position, false);
            kg_source_size(source, view->bounds[i].limit, "%s_LIMIT", prefix);
        } else {
            write_affine(source, contraction, prefix, &(kg_affine){0}, false);
            kg_source_define(source, 1, "%s_LIMIT", prefix);
        }
    }
}

void kg_prelude_views(kg_source *source, const kg_contraction *contraction) {
    for (int operand = 0; operand < KG_OPERANDS; operand++) {
        const kg_view *view = &contraction->views[operand];
        const char *name = view_names[operand];
        kg_source_define(source, view->present, "HAS_%s", name);
        if (!view->present)
            continue;
        kg_source_define(source, view->operand, "%s_OPERAND", name);
        kg_source_define(source, view->dtype, "%s_DTYPE", name);
        write_affine(source, contraction, name, &view->offset, true);
        if (operand <= KG_B)
            write_bounds(source, contraction, operand);
    }
}

void kg_prelude_epilogue(kg_source *source, const kg_problem *problem) {
    kg_source_define(source, problem->alpha != 1, "HAS_ALPHA");
    kg_source_define(source, problem->activation, "ACTIVATION");
}

/* The most that any partial sum of an affine's terms can be in magnitude. */
static double affine_reach(const kg_contraction *contraction, const kg_affine *affine,
                           const double extents[]) {
    double reach = (double)llabs(affine->base);
    for (int axis = 0; axis < contraction->axis_count; axis++)
        reach += (double)llabs(affine->steps[axis]) * extents[axis];
    return reach;
}

bool kg_needs_wide_offsets(const kg_contraction *contraction, int64_t slack) {
    double extents[KG_MAX_AXES] = {0};
    bool wide = false;
    for (int index = 0; index < KG_INDICES; index++) {
        int axes[KG_MAX_AXES];
        int64_t inner = 1;
        /* Padding past the end of an index shows only in its outermost digit. */
        for (int i = kg_contraction_axes(contraction, index, axes); i-- > 0;) {
            int64_t extent = contraction->axes[axes[i]].extent;
            extents[axes[i]] = (double)(i == 0 ? extent + kg_ceil_div(slack, inner) : extent);
            inner *= kg_max(extent, 1);
        }
        wide |= inner + slack > INT32_MAX;
    }
    for (const kg_view *view = contraction->views; view < contraction->views + KG_OPERANDS;
         view++) {
        wide |=
            view->span > INT32_MAX || affine_reach(contraction, &view->offset, extents) > INT32_MAX;
        for (int i = 0; i < view->bound_count; i++)
            wide |= view->bounds[i].limit > INT32_MAX ||
                    affine_reach(contraction, &view->bounds[i].position, extents) > INT32_MAX;
    }
    return wide;
}
