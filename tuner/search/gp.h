/* A Gaussian process over a finite set of points.
 *
 * The covariance of two points is exp(-weighted L1 distance) within a group, plus a constant and a
 * linear term in the trends. The posterior at every point is kept up to date as points are added,
 * for O(points * added) each time. */
#ifndef KG_TUNER_SEARCH_GP_H
#define KG_TUNER_SEARCH_GP_H

#include "core/error.h"

#include <stdbool.h>

enum { KG_GP_COLUMNS = 56, KG_GP_CAPACITY = 512 };

/* Tables are by column, then point. Trends are the last columns; they count in distances too. */
typedef struct {
    size_t count;
    int columns, trends;
    float *coordinates; /* within [0, 1] */
    int *groups;
} kg_points;

typedef struct {
    const kg_points *points;
    double weights[KG_GP_COLUMNS];
    int added;
    size_t order[KG_GP_CAPACITY];
    float *rows[KG_GP_CAPACITY]; /* the inverse Cholesky factor times the covariances */
    double pivots[KG_GP_CAPACITY];
    float *mean, *variance; /* the variance is in units of `scale` squared */
    double scale;
} kg_gp;

/* `points` must outlive it. Free it even after a failure. */
kgen_status kg_gp_init(kg_gp *gp, const kg_points *points);
void kg_gp_free(kg_gp *gp);

/* Lowers the variance around a point, whose value may come later. */
kgen_status kg_gp_add(kg_gp *gp, size_t point);

/* Both take one value per added point, in order; NaN where it is not yet known. */
void kg_gp_update_mean(kg_gp *gp, const double values[]);

/* Learns which columns matter, by the marginal likelihood. The mean needs updating afterwards. */
kgen_status kg_gp_fit(kg_gp *gp, const double values[]);

#endif
