/* A packed depthwise convolution in plain C, 4 channels and 2 taps at a time. */
#include "kernels/int8_packing.h"
#include "kernels/int8_ring.h"

enum {
    CHANNELS = 4,
};

KILN_INLINE void add_tap(int32_t *sums, const int8_t *input, const int8_t *weights) {
    sums[0] += input[0] * weights[0];
    sums[1] += input[1] * weights[1];
    KILN_SETTLE(sums[0], sums[1]);
    sums[2] += input[2] * weights[4];
    sums[3] += input[3] * weights[5];
    KILN_SETTLE(sums[2], sums[3]);
}

/* Gives the next group. On its own, the loop has all the registers. */
__attribute__((noinline)) static const int32_t *convolve_group(const kiln_int8_ring *ring, const int32_t *group,
                                                               const int8_t *input, int8_t *out,
                                                               const kiln_int8_levels *levels) {
    int32_t sums[CHANNELS] = {0, 0, 0, 0};
    const int32_t *offsets = ring->offsets, *const end = offsets + ring->taps;
    do {
        add_tap(sums, input + offsets[0], (const int8_t *)group);
        add_tap(sums, input + offsets[1], (const int8_t *)group + 2);
        offsets += 2, group += 2;
    } while (offsets < end);
    const kiln_int8_levels limits = *levels;
    out[0] = kiln_int8_packed_level(sums[0], group, CHANNELS, 0, &limits);
    out[1] = kiln_int8_packed_level(sums[1], group, CHANNELS, 1, &limits);
    out[2] = kiln_int8_packed_level(sums[2], group, CHANNELS, 2, &limits);
    out[3] = kiln_int8_packed_level(sums[3], group, CHANNELS, 3, &limits);
    return group + KILN_INT8_PARAMETER_WORDS(CHANNELS);
}

void kiln_int8_depthwise_plain(const kiln_int8_packed_depthwise *layer, int8_t *out, const int8_t *input, void *work) {
    const kiln_int8_window *window = &layer->window;
    const kiln_int8_ring ring = kiln_int8_ring_in(layer, work);
    const int32_t channels = layer->output_channels;
    for (int32_t line = 0; line < window->batches * window->rows.output; ++line) {
        kiln_int8_turn_ring(layer, &ring, input, line);
        for (int32_t x = 0; x < window->columns.output; ++x, out += channels) {
            const int8_t *pixel = ring.rows + x * window->columns.stride * channels;
            const int32_t *group = layer->filters;
            for (int32_t channel = 0; channel < channels; channel += CHANNELS) {
                const int32_t first = kiln_min32(channel, channels - CHANNELS);
                group = convolve_group(&ring, group, pixel + first, out + first, &layer->levels);
            }
        }
    }
}
