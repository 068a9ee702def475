/* Between float32 and 8- or 16-bit integers, rounding at the same steps as PyTorch so that the bits are equal. */
#include <math.h>

#include "kernels/broadcast.h"
#include "kernels/kernels.h"

static bool check_pair(kiln_call *call, const kiln_tensor *real, const kiln_tensor *integer) {
    const bool same_shape = kiln_broadcasts_to(real, integer) && kiln_broadcasts_to(integer, real);
    const bool narrow = integer->dtype == KILN_INT8 || integer->dtype == KILN_UINT8 || integer->dtype == KILN_INT16;
    return kiln_require(call->method, same_shape, "quantization: the shapes differ") &&
           kiln_require(call->method, real->dtype == KILN_FLOAT32 && narrow, "quantization: unsupported types");
}

static float limit_argument(kiln_call *call, uint32_t index) {
    const int64_t value = kiln_int_argument(call, index);
    kiln_require(call->method, INT16_MIN <= value && value <= INT16_MAX, "quantization: a parameter is out of range");
    return (float)(int16_t)value;
}

/* quantized_decomposed::quantize_per_tensor.out(Tensor input, float scale, int zero_point, int quant_min,
 *     int quant_max, ScalarType dtype, *, Tensor out) */
bool kiln_quantize_per_tensor(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const float inverse_scale = (float)(1.0 / kiln_double_argument(call, 1));
    const float zero_point = limit_argument(call, 2);
    const float lowest = limit_argument(call, 3);
    const float highest = limit_argument(call, 4);
    const kiln_tensor out = kiln_result_argument(call, 6);
    if (!check_pair(call, &input, &out)) {
        return false;
    }
    const bool in_step = kiln_same_layout(&input, &out);
    const float *reals = input.data;
    for (size_t i = 0; i < out.count; ++i) {
        const float real = reals[in_step ? i : kiln_broadcast_index(&input, &out, i)];
        const int32_t level = (int32_t)fminf(fmaxf(nearbyintf(real * inverse_scale) + zero_point, lowest), highest);
        if (out.dtype == KILN_INT16) {
            ((uint16_t *)out.data)[i] = (uint16_t)level;
        } else {
            ((uint8_t *)out.data)[i] = (uint8_t)level;
        }
    }
    return true;
}

static float level_at(const kiln_tensor *tensor, size_t index) {
    switch (tensor->dtype) {
    case KILN_INT8:
        return ((const int8_t *)tensor->data)[index];
    case KILN_UINT8:
        return ((const uint8_t *)tensor->data)[index];
    default:
        return ((const int16_t *)tensor->data)[index];
    }
}

/* quantized_decomposed::dequantize_per_tensor.out(Tensor input, float scale, int zero_point, int quant_min,
 *     int quant_max, ScalarType dtype, *, ScalarType? out_dtype, Tensor out) */
bool kiln_dequantize_per_tensor(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const float scale = (float)kiln_double_argument(call, 1);
    const float zero_point = limit_argument(call, 2);
    const kiln_tensor out = kiln_result_argument(call, 7);
    if (!check_pair(call, &out, &input)) {
        return false;
    }
    const bool in_step = kiln_same_layout(&input, &out);
    float *reals = out.data;
    for (size_t i = 0; i < out.count; ++i) {
        reals[i] = (level_at(&input, in_step ? i : kiln_broadcast_index(&input, &out, i)) - zero_point) * scale;
    }
    return true;
}
