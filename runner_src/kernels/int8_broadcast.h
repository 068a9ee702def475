/* An elementwise kernel works through its output in runs along the last axis. */
#ifndef KILN_INT8_BROADCAST_H
#define KILN_INT8_BROADCAST_H

#include "kernels/int8_kernels.h"

#define KILN_INT8_LAST (KILN_INT8_RANK - 1)

static inline int32_t kiln_int8_run_count(const int32_t *sizes) {
    return sizes[0] * sizes[1] * sizes[2];
}

/* Where a run begins, in a tensor with these strides. */
static inline int32_t kiln_int8_run_start(const int32_t *sizes, const int32_t *strides, int32_t run) {
    const int32_t plane = run / sizes[2];
    return plane / sizes[1] * strides[0] + plane % sizes[1] * strides[1] + run % sizes[2] * strides[2];
}

#endif
