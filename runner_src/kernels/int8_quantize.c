/* From floats to levels as TFLite Micro does it. PyTorch multiplies by the reciprocal, and rounds ties to even. */
#include "kernels/int8_kernels.h"

/* The limits are whole numbers, so clamping before the rounding gives the same level. NaN gives the lowest. */
static inline int32_t level_of(const kiln_int8_grid *layer, float value, int32_t min, int32_t max) {
    const float steps = value / layer->scale;
    if (!(steps > (float)(min - layer->zero_point))) {
        return min;
    }
    if (steps > (float)(max - layer->zero_point)) {
        return max;
    }
    const int32_t halves = (int32_t)(2 * steps);
    return halves - halves / 2 + layer->zero_point;
}

void kiln_int8_quantize(const kiln_int8_grid *layer, int8_t *out, const float *input) {
    const kiln_int8_grid grid = *layer; /* which a store through `out` cannot change */
    for (int32_t i = 0; i < grid.count; ++i) {
        out[i] = (int8_t)level_of(&grid, input[i], INT8_MIN, INT8_MAX);
    }
}

void kiln_int16_quantize(const kiln_int8_grid *layer, int16_t *out, const float *input) {
    for (int32_t i = 0; i < layer->count; ++i) {
        out[i] = (int16_t)level_of(layer, input[i], INT16_MIN, INT16_MAX);
    }
}
