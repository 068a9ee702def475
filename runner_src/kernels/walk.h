/* Visit several tensors in step, whatever their dim orders. The others broadcast to the first, whose memory order
 * the walk follows.
 *
 *     kiln_walk rows;
 *     kiln_walk_rows(call, &rows, KILN_ALL_AXES, KILN_TENSORS(&out, &input));
 *     while (kiln_next(&rows)) {
 *         ... element i < rows.length of tensor k is at rows.at[k] + i * rows.step[k] ...
 *     }
 *
 * A walk visits nothing once the call has an error, and shapes that do not broadcast are one. Axes outside the set are
 * neither checked nor moved along. So offsets from a walk over some axes add to those from a walk over the others. */
#ifndef KILN_WALK_H
#define KILN_WALK_H

#include "kernels/views.h"

#define KILN_WALK_TENSORS 6
#define KILN_TENSORS(...) ((const kiln_tensor *const[]){__VA_ARGS__, NULL})

typedef struct {
    size_t size, position;
    ptrdiff_t strides[KILN_WALK_TENSORS];
} kiln_walk_axis;

typedef struct {
    ptrdiff_t at[KILN_WALK_TENSORS]; /* in elements */
    ptrdiff_t step[KILN_WALK_TENSORS];
    ptrdiff_t length;
    size_t count; /* of elements in the whole walk */

    uint32_t tensors, rank;
    bool started;
    kiln_walk_axis axes[KILN_MAX_RANK]; /* innermost first */
} kiln_walk;

/* Rows are as long as the layouts allow. */
void kiln_walk_rows(kiln_call *call, kiln_walk *walk, uint32_t axes, const kiln_tensor *const *tensors);
void kiln_walk_elements(kiln_call *call, kiln_walk *walk, uint32_t axes, const kiln_tensor *const *tensors);

/* False at the end, after which the walk starts again. */
bool kiln_next(kiln_walk *walk);

#endif
