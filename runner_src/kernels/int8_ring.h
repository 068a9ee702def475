/* A packed depthwise convolution reads a copy of the rows under its window, with their padding, so that its loop has
 * no edges. Each row is copied once, over the oldest.
 *
 * The work memory holds the offset of each tap in the ring, padded to an even count, and then the ring. */
#ifndef KILN_INT8_RING_H
#define KILN_INT8_RING_H

#include "kernels/int8_kernels.h"

typedef struct {
    int32_t *offsets;
    int8_t *rows;
    int32_t taps;
    int32_t row_count, row_size;
} kiln_int8_ring;

kiln_int8_ring kiln_int8_ring_in(const kiln_int8_packed_depthwise *layer, void *work);

/* Readies the ring for a row of the output, counted over all images. It must be called for each row in turn. */
void kiln_int8_turn_ring(const kiln_int8_packed_depthwise *layer, const kiln_int8_ring *ring, const int8_t *input,
                         int32_t line);

#endif
