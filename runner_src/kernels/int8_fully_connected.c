/* Products of matrices, with the right one stored by its columns. */
#include "kernels/int8_arithmetic.h"
#include "kernels/int8_sums.h"

/* What the weights' zero point adds to every sum of a row. */
static int32_t zero_point_term(const kiln_int8_dense *layer, const int8_t *input) {
    int32_t term = 0;
    for (int32_t k = 0; k < layer->depth; ++k) {
        term = kiln_wrapping_add(term, (layer->input_zero_point - input[k]) * layer->weight_zero_point);
    }
    return term;
}

void kiln_int8_fully_connected(const kiln_int8_dense *layer, int8_t *out, const int8_t *input) {
    const int32_t depth = layer->depth, channels = layer->output_channels;
    int32_t sums[KILN_INT8_BLOCK];
    for (int32_t row = 0; row < layer->rows; ++row, input += depth, out += channels) {
        const int32_t term = layer->weight_zero_point ? zero_point_term(layer, input) : 0;
        for (int32_t channel = 0; channel < channels; channel += KILN_INT8_BLOCK) {
            const int32_t count = kiln_min32(channels - channel, KILN_INT8_BLOCK);
            const kiln_int8_rows rows = {layer->weights + channel * depth, count, depth, depth};
            kiln_int8_dots(sums, kiln_int8_biases_from(layer->biases, channel), input, layer->input_zero_point, &rows);
            for (int32_t i = 0; term && i < count; ++i) {
                sums[i] = kiln_wrapping_add(sums[i], term);
            }
            kiln_int8_requantize(&layer->requantization, out + channel, sums, channel, count);
        }
    }
}

void kiln_int8_batch_matmul(const kiln_int8_matrices *layer, int8_t *out, const int8_t *left,
                            const int8_t *right_transposed) {
    kiln_int8_dense each = layer->each;
    for (int32_t batch = 0; batch < layer->batches; ++batch) {
        each.weights = right_transposed + batch * each.output_channels * each.depth;
        kiln_int8_fully_connected(&each, out + batch * each.rows * each.output_channels,
                                  left + batch * each.rows * each.depth);
    }
}
