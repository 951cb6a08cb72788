/* Winograd's method along one axis of a convolution, for two outputs at a time.
 *
 * The taps that are a stride apart form pieces of three, two or one, which take four, three and two
 * products where a plain sum takes six, four and two. Each product is at a "point", and the points
 * of all pieces are added into the sums of the first:
 *
 *     5 taps, stride 1    pieces {0 1 2} {3 4}    7 points into 4 sums, for 10 products
 *     3 taps, stride 2    pieces {0 2} {1}        5 points into 3 sums, for 6 products
 *
 * The only factor is a half, so small integers stay exact, and no output depends on a pixel outside
 * its own window. */
#ifndef KG_KERNELS_CPU_WINOGRAD_AXIS_H
#define KG_KERNELS_CPU_WINOGRAD_AXIS_H

#include "kernels/source.h"

/* The most pixels that two outputs read, which is the taps plus the stride. */
enum { KG_MAX_WINDOW = 8 };

typedef struct {
    int taps, stride, window, points, sums;
} kg_winograd_axis;

kg_winograd_axis kg_winograd_axis_of(int taps, int stride);

/* Defines these macros, each followed by `_name`: TAPS, STEP, WINDOW, POINTS, SUMS; SUM_OF, which
 * lists each point's sum; and the statements of the transforms, from FROM(i) to TO(i).
 *
 *     INPUT    window to points     FILTER     taps to points    OUTPUT   sums to outputs
 *                                   GRADIENT   outputs to sums   WEIGHTS  points to taps
 *
 * With `turned`, the taps come in reverse. */
void kg_emit_winograd_axis(kg_source *source, const kg_winograd_axis *axis, bool turned,
                           const char *name);

#endif
