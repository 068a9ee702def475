/* Any convolution, on weights that are not packed, with no work memory. */
#include "kernels/int8_sums.h"
#include "kernels/int8_taps.h"

static void convolve_pixel(const kiln_int8_filter *layer, int8_t *out, const int8_t *image, kiln_int8_taps rows,
                           kiln_int8_taps columns) {
    const kiln_int8_window *window = &layer->window;
    const int32_t inputs = window->channels / layer->groups, outputs = layer->output_channels / layer->groups;
    const int32_t width = window->columns.kernel, depth = window->rows.kernel * width * inputs;
    const int32_t taps_at_once = layer->groups == 1 && window->columns.dilation == 1 ? columns.count : 1;
    int32_t sums[KILN_INT8_BLOCK];
    for (int32_t channel = 0, count; channel < layer->output_channels; channel += count) {
        count = kiln_min32(outputs - channel % outputs, KILN_INT8_BLOCK);
        const int8_t *group = image + channel / outputs * inputs;
        const int32_t *so_far = kiln_int8_biases_from(layer->biases, channel);
        kiln_int8_rows weights = {NULL, count, taps_at_once * inputs, depth};
        for (int32_t row = 0; row < rows.count; ++row) {
            const int32_t y = rows.input + row * window->rows.dilation;
            for (int32_t column = 0; column < columns.count; column += taps_at_once, so_far = sums) {
                const int32_t pixel = y * window->columns.input + columns.input + column * window->columns.dilation;
                const int32_t tap = (rows.first + row) * width + columns.first + column;
                weights.weights = layer->weights + channel * depth + tap * inputs;
                kiln_int8_dots(sums, so_far, group + pixel * window->channels, layer->input_zero_point, &weights);
            }
        }
        kiln_int8_requantize(&layer->requantization, out + channel, so_far, channel, count);
    }
}

void kiln_int8_conv(const kiln_int8_filter *layer, int8_t *out, const int8_t *input) {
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
