/* A packed convolution is a product of matrices: its filters with the patches of some pixels at a time. */
#ifndef KILN_INT8_PATCHES_H
#define KILN_INT8_PATCHES_H

#include "kernels/int8_kernels.h"

static inline int32_t kiln_int8_pixel_count(const kiln_int8_window *window) {
    return window->batches * window->rows.output * window->columns.output;
}

/* The patches of `count` of the output's pixels, from number `first` on, each `depth` bytes after the one before.
 * They lie in the input, or else in `work`. The bytes that round a patch up are left as they are: their weights are 0.
 */
const int8_t *kiln_int8_patches(const kiln_int8_packed_conv *layer, int8_t *work, const int8_t *input, int32_t first,
                                int32_t count);

#endif
