/* A transposed convolution of one group. Each output collects its inputs, so that no image of sums is needed. */
#include "kernels/int8_sums.h"
#include "kernels/int8_taps.h"

enum {
    NO_INPUT = -1,
};

/* The input that reaches this output through this tap. */
static int32_t source(const kiln_int8_axis *axis, int32_t position, int32_t tap) {
    const int32_t spread = position + axis->padding - tap * axis->dilation, input = spread / axis->stride;
    return spread >= 0 && input * axis->stride == spread && input < axis->input ? input : NO_INPUT;
}

static void collect_pixel(const kiln_int8_filter *layer, int8_t *out, const int8_t *image, int32_t y, int32_t x) {
    const kiln_int8_window *window = &layer->window;
    const int32_t inputs = window->channels, width = window->columns.kernel;
    const int32_t depth = window->rows.kernel * width * inputs;
    int32_t sums[KILN_INT8_BLOCK];
    for (int32_t channel = 0; channel < layer->output_channels; channel += KILN_INT8_BLOCK) {
        const int32_t *so_far = kiln_int8_biases_from(layer->biases, channel);
        kiln_int8_rows weights = {NULL, kiln_min32(layer->output_channels - channel, KILN_INT8_BLOCK), inputs, depth};
        for (int32_t row = 0; row < window->rows.kernel; ++row) {
            const int32_t input_y = source(&window->rows, y, row);
            for (int32_t column = 0; input_y != NO_INPUT && column < width; ++column) {
                const int32_t input_x = source(&window->columns, x, column);
                if (input_x != NO_INPUT) {
                    const int8_t *pixel = image + (input_y * window->columns.input + input_x) * inputs;
                    weights.weights = layer->weights + channel * depth + (row * width + column) * inputs;
                    kiln_int8_dots(sums, so_far, pixel, layer->input_zero_point, &weights);
                    so_far = sums;
                }
            }
        }
        kiln_int8_requantize(&layer->requantization, out + channel, so_far, channel, weights.count);
    }
}

void kiln_int8_transposed_conv(const kiln_int8_filter *layer, int8_t *out, const int8_t *input) {
    const kiln_int8_window *window = &layer->window;
    for (int32_t batch = 0; batch < window->batches; ++batch, input += kiln_int8_image_size(window)) {
        for (int32_t y = 0; y < window->rows.output; ++y) {
            for (int32_t x = 0; x < window->columns.output; ++x, out += layer->output_channels) {
                collect_pixel(layer, out, input, y, x);
            }
        }
    }
}
