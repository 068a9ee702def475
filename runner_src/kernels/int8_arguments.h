/* Reads the arguments of the `cortex_m::` operators into the kernels' records, and checks all that a kernel trusts.
 * As in call.h, a function that fails records the error, and its result is then not to be used. */
#ifndef KILN_INT8_ARGUMENTS_H
#define KILN_INT8_ARGUMENTS_H

#include "kernels/int8_kernels.h"
#include "runtime/call.h"

/* So that a sum of a few sizes fits in 32 bits. */
#define KILN_INT8_MOST_ELEMENTS (1 << 28)

/* Where an image's axes are among a tensor's: batch, rows, columns, channels. */
typedef const uint8_t kiln_int8_layout[4];
extern kiln_int8_layout kiln_int8_nchw, kiln_int8_nhwc;

int32_t kiln_int8_bounded(kiln_call *call, int64_t value, int32_t min, int32_t max);
int32_t kiln_int8_level_argument(kiln_call *call, uint32_t index);
/* The zero point, from an argument that is its negative. */
int32_t kiln_int8_offset_argument(kiln_call *call, uint32_t index);
kiln_int8_scale kiln_int8_checked_scale(kiln_call *call, int64_t multiplier, int64_t shift);
/* From this argument and the next. */
kiln_int8_scale kiln_int8_scale_arguments(kiln_call *call, uint32_t index);
kiln_int8_levels kiln_int8_levels_arguments(kiln_call *call, uint32_t zero_point, uint32_t min, uint32_t max);

/* That it has this type, and neither no elements nor too many. */
bool kiln_int8_check_tensor(kiln_call *call, const kiln_tensor *tensor, kiln_dtype dtype);
/* That it is int8, and stored with its axes in this order. Null stands for their own order. */
bool kiln_int8_check_stored(kiln_call *call, const kiln_tensor *tensor, uint32_t rank, const uint8_t *order);
/* An int32 for each channel, or null for None. */
const int32_t *kiln_int8_channel_argument(kiln_call *call, uint32_t index, int32_t channels);

#endif
