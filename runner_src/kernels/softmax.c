#include <math.h>

#include "kernels/broadcast.h"
#include "kernels/kernels.h"

static void softmax_row(const float *x, size_t x_stride, float *y, size_t y_stride, size_t length) {
    float largest = x[0];
    for (size_t i = 1; i < length; ++i) {
        largest = fmaxf(largest, x[i * x_stride]);
    }
    double sum = 0; /* a float would drift over a long row */
    for (size_t i = 0; i < length; ++i) {
        y[i * y_stride] = expf(x[i * x_stride] - largest);
        sum += y[i * y_stride];
    }
    for (size_t i = 0; i < length; ++i) {
        y[i * y_stride] /= (float)sum;
    }
}

/* aten::_softmax.out(Tensor self, int dim, bool half_to_float, *, Tensor out) */
bool kiln_softmax(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const int64_t dim = kiln_int_argument(call, 1);
    const kiln_tensor out = kiln_result_argument(call, 3);
    const int64_t rank = out.rank ? out.rank : 1; /* a scalar counts as a row of one */
    const bool same_shape = kiln_broadcasts_to(&input, &out) && kiln_broadcasts_to(&out, &input);
    const bool are_floats = input.dtype == KILN_FLOAT32 && out.dtype == KILN_FLOAT32;
    if (!kiln_require(call->method, same_shape && -rank <= dim && dim < rank, "softmax: bad shape or dim") ||
        !kiln_require(call->method, are_floats, "softmax: unsupported type")) {
        return false;
    }
    const size_t axis = (size_t)(dim < 0 ? dim + rank : dim);
    const size_t length = out.rank ? out.sizes[axis] : 1;
    const size_t stride = out.rank ? out.strides[axis] : 1;
    for (size_t block = 0; block < out.count; block += length * stride) {
        for (size_t row = block; row < block + stride; ++row) {
            const float *x = (const float *)input.data + kiln_broadcast_index(&input, &out, row);
            softmax_row(x, input.strides[axis], (float *)out.data + row, stride, length);
        }
    }
    return true;
}
