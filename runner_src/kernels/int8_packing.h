/* The filters that program/int8/packing.py writes.
 *
 * They are a series of groups of channels, in the order in which a kernel reads them. A group is its weights, then
 * a bias for each channel, a multiplier for each, and a byte for each shift, padded to a word.
 *
 *     Kernel                 Channels  The weights, with the last index counting fastest
 *     conv, plain and DSP    2         [depth / 4][k % 2][k / 2][channel], for k from 0 to 3
 *     conv, Helium           4         [depth / 16][channel][16]
 *     depthwise, plain, DSP  4         [taps / 2][channel / 2][tap % 2][channel % 2]
 *     depthwise, Helium      16        [tap][channel]
 *
 * If the groups do not come out even, the last one overlaps the one before it. A convolution with too few channels
 * for one group repeats them. Helium's depthwise kernel instead masks the lanes that are left over.
 *
 * The biases include the input's zero point. The build has made sure that no multiplier is negative, that every shift
 * is to the right by 1 to 22, and that twice a sum fits in 32 bits. Helium's filters hold the bias, and the shift as a
 * negative number. The others hold twice the bias and the shift less one, which save an instruction each. */
#ifndef KILN_INT8_PACKING_H
#define KILN_INT8_PACKING_H

#include "kernels/int8_arithmetic.h"

#define KILN_INT8_PARAMETER_WORDS(channels) (2 * (channels) + ((channels) + 3) / 4)

/* The level of a sum without its bias, from the parameters of a plain or DSP group of `channels`. */
KILN_INLINE int8_t kiln_int8_packed_level(int32_t sum, const int32_t *parameters, int32_t channels, int32_t channel,
                                          const kiln_int8_levels *levels) {
    const int32_t twice = 2 * sum + parameters[channel];
    const int32_t product = (int32_t)(((int64_t)twice * parameters[channels + channel] + 0x80000000) >> 32);
    const int32_t halves = (product + (product >> 31)) >> ((const uint8_t *)(parameters + 2 * channels))[channel];
    return (int8_t)kiln_clamp32(((halves + 1) >> 1) + levels->zero_point, levels->min, levels->max);
}

/* The same for a Helium group. */
KILN_INLINE int8_t kiln_int8_helium_level(int32_t sum, const int32_t *parameters, int32_t channels, int32_t channel,
                                          const kiln_int8_levels *levels) {
    const int32_t shift = ((const int8_t *)(parameters + 2 * channels))[channel];
    return kiln_int8_level(kiln_int8_scaled(sum + parameters[channel], parameters[channels + channel], shift), *levels);
}

#endif
