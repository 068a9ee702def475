/* Which of a window's taps lie inside the input, along one axis. */
#ifndef KILN_INT8_TAPS_H
#define KILN_INT8_TAPS_H

#include "kernels/int8_arithmetic.h"

typedef struct {
    int32_t first, count; /* in the kernel */
    int32_t input;        /* where the first one lies, or 0 if there is none */
} kiln_int8_taps;

KILN_INLINE kiln_int8_taps kiln_int8_taps_at(const kiln_int8_axis *axis, int32_t position) {
    const int32_t start = position * axis->stride - axis->padding, dilation = axis->dilation;
    int32_t first = 0, end = axis->kernel;
    if (start < 0) {
        first = (dilation - 1 - start) / dilation;
    }
    if (start + (end - 1) * dilation >= axis->input) {
        end = (axis->input - start + dilation - 1) / dilation;
    }
    const kiln_int8_taps taps = {first, end - first, start + first * dilation}, none = {0, 0, 0};
    return first < end ? taps : none;
}

KILN_INLINE int32_t kiln_int8_image_size(const kiln_int8_window *window) {
    return window->rows.input * window->columns.input * window->channels;
}

#endif
