/* Between float32 and 8- or 16-bit integers, rounding at the same steps as PyTorch so that the bits are equal. */
#include "kernels/broadcast.h"
#include "kernels/kernels.h"
#include "kernels/levels.h"

static bool check_pair(kiln_call *call, const kiln_tensor *real, const kiln_tensor *integer) {
    const bool same_shape = kiln_broadcasts_to(real, integer) && kiln_broadcasts_to(integer, real);
    const bool narrow = integer->dtype == KILN_INT8 || integer->dtype == KILN_UINT8 || integer->dtype == KILN_INT16;
    return kiln_require(call->method, same_shape, "quantization: the shapes differ") &&
           kiln_require(call->method, real->dtype == KILN_FLOAT32 && narrow, "quantization: unsupported types");
}

static int32_t limit_argument(kiln_call *call, uint32_t index) {
    const int64_t value = kiln_int_argument(call, index);
    kiln_require(call->method, INT16_MIN <= value && value <= INT16_MAX, "quantization: a parameter is out of range");
    return (int16_t)value;
}

/* quantize_per_tensor.out(Tensor input, float scale, int zero_point, int quant_min, int quant_max, ...) */
bool kiln_quantize_per_tensor(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const kiln_tensor out = kiln_result_argument(call, call->arguments.count - 1);
    const kiln_levels levels = {out.dtype, (float)(1.0 / kiln_double_argument(call, 1)), limit_argument(call, 2),
                                limit_argument(call, 3), limit_argument(call, 4)};
    if (!check_pair(call, &input, &out)) {
        return false;
    }
    const size_t run = kiln_same_layout(&input, &out) ? out.count : 1;
    for (size_t i = 0; i < out.count; i += run) {
        const float *from = (const float *)input.data + kiln_broadcast_index(&input, &out, i);
        kiln_to_levels((char *)out.data + i * (out.bytes / out.count), from, run, &levels);
    }
    return true;
}

/* dequantize_per_tensor.out(Tensor input, float scale, int zero_point, ...) */
bool kiln_dequantize_per_tensor(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const kiln_tensor out = kiln_result_argument(call, call->arguments.count - 1);
    const kiln_levels levels = {input.dtype, (float)kiln_double_argument(call, 1), limit_argument(call, 2), 0, 0};
    if (!check_pair(call, &out, &input)) {
        return false;
    }
    const size_t run = kiln_same_layout(&input, &out) ? out.count : 1;
    for (size_t i = 0; i < out.count; i += run) {
        const size_t offset = kiln_broadcast_index(&input, &out, i) * (input.bytes / input.count);
        kiln_from_levels((float *)out.data + i, (const char *)input.data + offset, run, &levels);
    }
    return true;
}
