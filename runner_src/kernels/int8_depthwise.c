/* Any depthwise convolution, on weights that are not packed, with no work memory. */
#include "kernels/int8_sums.h"
#include "kernels/int8_taps.h"

/* sums[c] = initial[c] + (input[c] + offset) * weights[c] */
KILN_INLINE void add_products(int32_t *sums, const int32_t *initial, const int8_t *input, int32_t offset,
                              const int8_t *weights, int32_t count) {
#if KILN_HELIUM
    __asm volatile(KILN_HELIUM_LOOP(32, "vldrb.s32 q0, [%[input]], #4\n"
                                        "vadd.i32 q0, q0, %[offset]\n"
                                        "vldrb.s32 q1, [%[weights]], #4\n"
                                        "vmul.i32 q0, q0, q1\n"
                                        "vldrw.32 q1, [%[initial]], #16\n"
                                        "vadd.i32 q0, q0, q1\n"
                                        "vstrw.32 q0, [%[sums]], #16\n")
                   : [sums] "+&r"(sums), [initial] "+&r"(initial), [input] "+&l"(input), [weights] "+&l"(weights)
                   : [offset] "r"(offset), [count] "r"(count)
                   : "q0", "q1", "lr", "memory");
#else
    for (const int8_t *const end = weights + count; weights != end;) {
        *sums++ = kiln_wrapping_add(*initial++, (*input++ + offset) * *weights++);
    }
#endif
}

/* sums[c] = initial[c] + value * weights[c] */
KILN_INLINE void add_multiples(int32_t *sums, const int32_t *initial, int32_t value, const int8_t *weights,
                               int32_t count) {
#if KILN_HELIUM
    __asm volatile(KILN_HELIUM_LOOP(32, "vldrb.s32 q1, [%[weights]], #4\n"
                                        "vldrw.32 q0, [%[initial]], #16\n"
                                        "vmla.s32 q0, q1, %[value]\n"
                                        "vstrw.32 q0, [%[sums]], #16\n")
                   : [sums] "+&r"(sums), [initial] "+&r"(initial), [weights] "+&l"(weights)
                   : [value] "r"(value), [count] "r"(count)
                   : "q0", "q1", "lr", "memory");
#else
    for (const int8_t *const end = weights + count; weights != end;) {
        *sums++ = kiln_wrapping_add(*initial++, value * *weights++);
    }
#endif
}

static void convolve_pixel(const kiln_int8_filter *layer, int8_t *out, const int8_t *image, kiln_int8_taps rows,
                           kiln_int8_taps columns) {
    const kiln_int8_window *window = &layer->window;
    const int32_t outputs = layer->output_channels, multiplier = outputs / window->channels;
    const int32_t offset = -layer->input_zero_point;
    int32_t sums[KILN_INT8_BLOCK];
    for (int32_t channel = 0, count; channel < outputs; channel += count) {
        /* With a multiplier, all channels of a block have the same input. */
        count = kiln_min32(multiplier == 1 ? outputs - channel : multiplier - channel % multiplier, KILN_INT8_BLOCK);
        const int32_t *so_far = kiln_int8_biases_from(layer->biases, channel);
        for (int32_t row = 0; row < rows.count; ++row) {
            const int32_t first_pixel = (rows.input + row * window->rows.dilation) * window->columns.input;
            const int32_t first_tap = (rows.first + row) * window->columns.kernel + columns.first;
            for (int32_t column = 0; column < columns.count; ++column, so_far = sums) {
                const int32_t pixel = first_pixel + columns.input + column * window->columns.dilation;
                const int8_t *input = image + pixel * window->channels + channel / multiplier;
                const int8_t *weights = layer->weights + (first_tap + column) * outputs + channel;
                if (multiplier == 1) {
                    add_products(sums, so_far, input, offset, weights, count);
                } else {
                    add_multiples(sums, so_far, *input + offset, weights, count);
                }
            }
        }
        kiln_int8_requantize(&layer->requantization, out + channel, so_far, channel, count);
    }
}

void kiln_int8_depthwise(const kiln_int8_filter *layer, int8_t *out, const int8_t *input) {
    const kiln_int8_window *window = &layer->window;
    for (int32_t batch = 0; batch < window->batches; ++batch, input += kiln_int8_image_size(window)) {
        for (int32_t y = 0; y < window->rows.output; ++y) {
            const kiln_int8_taps rows = kiln_int8_taps_at(&window->rows, y);
            for (int32_t x = 0; x < window->columns.output; ++x, out += layer->output_channels) {
                convolve_pixel(layer, out, input, rows, kiln_int8_taps_at(&window->columns, x));
            }
        }
    }
}
