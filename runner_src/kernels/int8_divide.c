/* The quotient of two tensors. ExecuTorch defines it in float32, with ties to even, and as 0 for a divisor of 0. */
#include "kernels/int8_arithmetic.h"

#define BEYOND_ANY_LEVEL 131072.0f

static int32_t quotient(const kiln_int8_quotient *layer, int32_t first, int32_t second) {
    const int32_t divisor = second - layer->second_zero_point;
    if (!divisor) {
        return layer->output_zero_point;
    }
    const float real = (float)(first - layer->first_zero_point) / (float)divisor * layer->scale;
    const float magnitude = real < 0 ? -real : real,
                bounded = magnitude < BEYOND_ANY_LEVEL ? magnitude : BEYOND_ANY_LEVEL;
    const int32_t whole = (int32_t)bounded;
    const float fraction = bounded - (float)whole;
    const int32_t rounded = whole + (whole % 2 ? fraction >= 0.5f : fraction > 0.5f);
    return layer->output_zero_point + (real < 0 ? -rounded : rounded);
}

void kiln_int8_divide(const kiln_int8_quotient *layer, int8_t *out, const int8_t *first, const int8_t *second) {
    for (int32_t i = 0; i < layer->count; ++i) {
        out[i] = (int8_t)kiln_clamp32(quotient(layer, first[i], second[i]), INT8_MIN, INT8_MAX);
    }
}

void kiln_int16_divide(const kiln_int8_quotient *layer, int16_t *out, const int16_t *first, const int16_t *second) {
    for (int32_t i = 0; i < layer->count; ++i) {
        out[i] = (int16_t)kiln_clamp32(quotient(layer, first[i], second[i]), INT16_MIN, INT16_MAX);
    }
}
