/* Copies and fills, which a small C library would do byte by byte. */
#ifndef KILN_INT8_BYTES_H
#define KILN_INT8_BYTES_H

#include <stdint.h>

/* Copies `count` runs of `length` bytes. Both are at least 1. */
void kiln_int8_copy_runs(int8_t *to, const int8_t *from, int32_t length, int32_t count, int32_t to_stride,
                         int32_t from_stride);

void kiln_int8_fill(int8_t *to, int32_t value, int32_t length);

#endif
