#include "tuner/search/gp.h"

#include "core/util.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Variances, where that of the distance term is 1. */
static const double noise = 0.002, constant = 1, trend_weight = 4;

/* The weights' prior is log-normal around this, with a deviation of 1. */
static const double usual_weight = 0.12;

enum { FIT_POINTS = 128, FIT_STEPS = 16 };

static const float *column_of(const kg_points *points, int column) {
    return points->coordinates + column * points->count;
}

static double linear_part(const kg_points *points, size_t a, size_t b) {
    double sum = constant;
    for (int column = points->columns - points->trends; column < points->columns; column++)
        sum += trend_weight * column_of(points, column)[a] * column_of(points, column)[b];
    return sum;
}

static void covariances(const kg_gp *gp, size_t point, float *restrict row) {
    const kg_points *points = gp->points;
    size_t count = points->count;
    memset(row, 0, count * sizeof *row);
    for (int column = 0; column < points->columns; column++) {
        const float *x = column_of(points, column);
        float weight = (float)gp->weights[column], own = x[point];
        for (size_t i = 0; i < count; i++)
            row[i] -= weight * fabsf(x[i] - own);
    }
    for (size_t i = 0; i < count; i++)
        row[i] = (points->groups[i] == points->groups[point] ? expf(row[i]) : 0) +
                 (float)linear_part(points, i, point);
}

static void add_scaled(float *restrict to, const float *restrict from, float factor, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

static void compute_row(kg_gp *gp, int place) {
    size_t point = gp->order[place], count = gp->points->count;
    float *row = gp->rows[place];
    covariances(gp, point, row);
    for (int earlier = 0; earlier < place; earlier++)
        add_scaled(row, gp->rows[earlier], -gp->rows[earlier][point], count);
    gp->pivots[place] = sqrt(fmax(row[point], 0) + noise);
    float inverse = (float)(1 / gp->pivots[place]);
    for (size_t i = 0; i < count; i++) {
        row[i] *= inverse;
        gp->variance[i] -= row[i] * row[i];
    }
}

static void recompute(kg_gp *gp) {
    for (size_t i = 0; i < gp->points->count; i++)
        gp->variance[i] = (float)(1 + linear_part(gp->points, i, i));
    for (int place = 0; place < gp->added; place++)
        compute_row(gp, place);
}

kgen_status kg_gp_init(kg_gp *gp, const kg_points *points) {
    *gp = (kg_gp){.points = points,
                  .mean = calloc(points->count, sizeof(float)),
                  .variance = calloc(points->count, sizeof(float)),
                  .scale = 1};
    if (!gp->mean || !gp->variance)
        return kg_fail_memory();
    for (int column = 0; column < points->columns; column++)
        gp->weights[column] = usual_weight;
    recompute(gp);
    return KGEN_OK;
}

void kg_gp_free(kg_gp *gp) {
    for (int place = 0; place < gp->added; place++)
        free(gp->rows[place]);
    free(gp->mean);
    free(gp->variance);
}

kgen_status kg_gp_add(kg_gp *gp, size_t point) {
    if (gp->added == KG_GP_CAPACITY)
        return kg_fail(KGEN_LIMIT, "the search has tried as many tilings as it can");
    gp->rows[gp->added] = malloc(gp->points->count * sizeof(float));
    if (!gp->rows[gp->added])
        return kg_fail_memory();
    gp->order[gp->added] = point;
    compute_row(gp, gp->added++);
    return KGEN_OK;
}

static double mean_of(const double values[], int count) {
    double sum = 0;
    int known = 0;
    for (int i = 0; i < count; i++)
        if (!isnan(values[i])) {
            sum += values[i];
            known++;
        }
    return known ? sum / known : 0;
}

/* A value not yet known is taken to be just what was expected, so it moves nothing. */
void kg_gp_update_mean(kg_gp *gp, const double values[]) {
    size_t count = gp->points->count;
    float centre = (float)(mean_of(values, gp->added));
    for (size_t i = 0; i < count; i++)
        gp->mean[i] = centre;
    double squares = 0.01;
    int known = 1;
    for (int place = 0; place < gp->added; place++) {
        if (isnan(values[place]))
            continue;
        double surprise = (values[place] - gp->mean[gp->order[place]]) / gp->pivots[place];
        add_scaled(gp->mean, gp->rows[place], (float)surprise, count);
        squares += surprise * surprise;
        known++;
    }
    gp->scale = sqrt(squares / known);
}

typedef struct {
    int count;
    size_t points[FIT_POINTS];
    double values[FIT_POINTS], solved[FIT_POINTS];
    double near[FIT_POINTS][FIT_POINTS]; /* the part of the covariance that the weights shape */
    double inverse[FIT_POINTS][FIT_POINTS];
} fit;

static double column_gap(const kg_points *points, int column, size_t a, size_t b) {
    return fabsf(column_of(points, column)[a] - column_of(points, column)[b]);
}

static void fill_covariance(const kg_gp *gp, fit *f) {
    const kg_points *points = gp->points;
    for (int i = 0; i < f->count; i++)
        for (int j = 0; j <= i; j++) {
            size_t a = f->points[i], b = f->points[j];
            double distance = 0;
            for (int column = 0; column < points->columns; column++)
                distance += gp->weights[column] * column_gap(points, column, a, b);
            f->near[i][j] = points->groups[a] == points->groups[b] ? exp(-distance) : 0;
            f->inverse[i][j] = f->inverse[j][i] =
                f->near[i][j] + linear_part(points, a, b) + (i == j ? noise : 0);
        }
}

/* Gauss-Jordan in place; a positive definite matrix needs no pivoting. */
static void invert(double matrix[FIT_POINTS][FIT_POINTS], int count) {
    for (int pivot = 0; pivot < count; pivot++) {
        double inverse = 1 / matrix[pivot][pivot];
        matrix[pivot][pivot] = 1;
        for (int j = 0; j < count; j++)
            matrix[pivot][j] *= inverse;
        for (int i = 0; i < count; i++) {
            if (i == pivot)
                continue;
            double factor = matrix[i][pivot];
            matrix[i][pivot] = 0;
            for (int j = 0; j < count; j++)
                matrix[i][j] -= factor * matrix[pivot][j];
        }
    }
}

/* Of the log posterior by the log weights, with the scale at its likeliest. */
static void gradient(const kg_gp *gp, fit *f, double slopes[]) {
    const kg_points *points = gp->points;
    fill_covariance(gp, f);
    invert(f->inverse, f->count);
    double variance = 1e-9;
    for (int i = 0; i < f->count; i++) {
        f->solved[i] = 0;
        for (int j = 0; j < f->count; j++)
            f->solved[i] += f->inverse[i][j] * f->values[j];
        variance += f->solved[i] * f->values[i] / f->count;
    }
    for (int column = 0; column < points->columns; column++)
        slopes[column] = log(usual_weight / gp->weights[column]);
    for (int i = 0; i < f->count; i++)
        for (int j = 0; j < i; j++) {
            double pull =
                (f->inverse[i][j] - f->solved[i] * f->solved[j] / variance) * f->near[i][j];
            for (int column = 0; column < points->columns; column++)
                slopes[column] += pull * gp->weights[column] *
                                  column_gap(points, column, f->points[i], f->points[j]);
        }
}

kgen_status kg_gp_fit(kg_gp *gp, const double values[]) {
    fit *f = malloc(sizeof *f);
    if (!f)
        return kg_fail_memory();
    f->count = 0;
    double centre = mean_of(values, gp->added);
    for (int place = 0; place < gp->added && f->count < FIT_POINTS; place++)
        if (!isnan(values[place])) {
            f->points[f->count] = gp->order[place];
            f->values[f->count++] = values[place] - centre;
        }
    /* Steps by the gradient's sign alone, halved whenever it turns. */
    double steps[KG_GP_COLUMNS], slopes[KG_GP_COLUMNS];
    for (int round = 0; round < FIT_STEPS; round++) {
        gradient(gp, f, slopes);
        for (int column = 0; column < gp->points->columns; column++) {
            if (round == 0)
                steps[column] = copysign(0.3, slopes[column]);
            else if (steps[column] * slopes[column] < 0)
                steps[column] /= -2;
            gp->weights[column] *= exp(steps[column]);
        }
    }
    free(f);
    recompute(gp);
    return KGEN_OK;
}
