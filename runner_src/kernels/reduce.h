/* A reduction visits groups, one for each element of its result, and in each group the members. */
#ifndef KILN_REDUCE_H
#define KILN_REDUCE_H

#include "kernels/elements.h"

/* The axes that the dims in argument 1 name, or all of them for a result of one element. So overloads that have no
 * dims need no kernel of their own. */
uint32_t kiln_reduced_axes(kiln_call *call, const kiln_tensor *input, const kiln_tensor *out);

/* Checks a result's shape, and gives it the input's rank whatever `keepdim` was. */
void kiln_keep_axes(kiln_call *call, kiln_tensor *out, const kiln_tensor *input, uint32_t axes);

typedef struct {
    double mean;
    double squares; /* the sum of the squared deviations */
} kiln_moments;

/* Of the group at `data`, which is the first tensor of the walk over its rows. */
kiln_moments kiln_measure(const float *data, kiln_walk *members);

#endif
