#include "kernels/broadcast.h"
#include "kernels/kernels.h"

/* Integers are added as unsigned, so that they wrap as PyTorch's do. */
#define ADD_ALL(element, scale)                                                                                        \
    do {                                                                                                               \
        const element *x = a.data, *y = b.data;                                                                        \
        element *sum = out.data;                                                                                       \
        const element alpha = (element)(scale);                                                                        \
        for (size_t i = 0; i < out.count; ++i) {                                                                       \
            const size_t x_at = in_step ? i : kiln_broadcast_index(&a, &out, i);                                       \
            const size_t y_at = in_step ? i : kiln_broadcast_index(&b, &out, i);                                       \
            sum[i] = (element)(x[x_at] + 1u * alpha * y[y_at]);                                                        \
        }                                                                                                              \
    } while (0)

/* aten::add.out(Tensor self, Tensor other, *, Scalar alpha, Tensor out) */
bool kiln_add(kiln_call *call) {
    const kiln_tensor a = kiln_tensor_argument(call, 0);
    const kiln_tensor b = kiln_tensor_argument(call, 1);
    const kiln_tensor out = kiln_result_argument(call, 3);
    const bool shapes_agree = kiln_broadcasts_to(&a, &out) && kiln_broadcasts_to(&b, &out);
    if (!kiln_require(call->method, shapes_agree, "add: the shapes do not broadcast") ||
        !kiln_require(call->method, a.dtype == out.dtype && b.dtype == out.dtype, "add: the types differ")) {
        return false;
    }
    const bool in_step = kiln_same_layout(&a, &out) && kiln_same_layout(&b, &out);
    switch (out.dtype) {
    case KILN_FLOAT32:
        ADD_ALL(float, kiln_double_argument(call, 2));
        return true;
    case KILN_UINT8:
    case KILN_INT8:
        ADD_ALL(uint8_t, kiln_int_argument(call, 2));
        return true;
    case KILN_INT16:
        ADD_ALL(uint16_t, kiln_int_argument(call, 2));
        return true;
    case KILN_INT32:
        ADD_ALL(uint32_t, kiln_int_argument(call, 2));
        return true;
    case KILN_INT64:
        ADD_ALL(uint64_t, kiln_int_argument(call, 2));
        return true;
    default:
        return kiln_require(call->method, false, "add: unsupported type");
    }
}
