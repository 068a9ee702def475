#include "runtime/arguments.h"

int64_t kiln_integer(kiln_call *call, kiln_value value) {
    if (!kiln_check(call, value.type == VALUE_IS_INT || value.type == VALUE_IS_BOOL, "a value is not an integer")) {
        return 0;
    }
    const uint32_t width = value.type == VALUE_IS_INT ? sizeof(int64_t) : 1;
    return (int64_t)kiln_fb_scalar(&call->method->fb, value.body, SCALAR_VALUE, width);
}

kiln_tensor kiln_tensor_argument(kiln_call *call, uint32_t index) {
    return kiln_listed_tensor(call->method, call->arguments, index, false);
}

kiln_tensor kiln_result_argument(kiln_call *call, uint32_t index) {
    return kiln_listed_tensor(call->method, call->arguments, index, true);
}

/* An instruction ends with what the operator returns. */
kiln_tensor kiln_result(kiln_call *call) {
    return kiln_result_argument(call, call->arguments.count - 1);
}

int64_t kiln_int_argument(kiln_call *call, uint32_t index) {
    return kiln_integer(call, kiln_argument(call, index));
}

double kiln_double_argument(kiln_call *call, uint32_t index) {
    const kiln_value value = kiln_argument(call, index);
    if (value.type != VALUE_IS_DOUBLE) {
        return (double)kiln_integer(call, value);
    }
    return kiln_from_bits(kiln_fb_scalar(&call->method->fb, value.body, SCALAR_VALUE, sizeof(double)));
}
