/* Bilinear interpolation at given positions. */
#include "kernels/int8_arithmetic.h"

enum {
    ONE = 1 << KILN_INT8_POSITION_BITS,
};

/* The offsets of the two inputs around a position, and the second one's weight. */
typedef struct {
    int32_t lower, upper, share;
} neighbours;

static neighbours around(const kiln_int8_sampled_axis *axis, int32_t output, int32_t stride) {
    const int32_t position = kiln_clamp32(axis->positions[output], 0, (axis->input - 1) * ONE);
    const neighbours found = {position / ONE * stride, (position + ONE - 1) / ONE * stride, position % ONE};
    return found;
}

KILN_INLINE int32_t blend(int32_t lower, int32_t upper, int32_t share) {
    return lower * ONE + (upper - lower) * share;
}

void kiln_int8_resample(const kiln_int8_sampling *layer, int8_t *out, const int8_t *input) {
    const int32_t channels = layer->channels, row_size = layer->columns.input * channels;
    for (int32_t batch = 0; batch < layer->batches; ++batch, input += layer->rows.input * row_size) {
        for (int32_t row = 0; row < layer->rows.output; ++row) {
            const neighbours y = around(&layer->rows, row, row_size);
            for (int32_t column = 0; column < layer->columns.output; ++column) {
                const neighbours x = around(&layer->columns, column, channels);
                for (const int8_t *at = input; at != input + channels; ++at) {
                    const int32_t above = blend(at[y.lower + x.lower], at[y.lower + x.upper], x.share);
                    const int32_t below = blend(at[y.upper + x.lower], at[y.upper + x.upper], x.share);
                    *out++ = (int8_t)kiln_rounding_shift(blend(above, below, y.share), 2 * KILN_INT8_POSITION_BITS);
                }
            }
        }
    }
}
