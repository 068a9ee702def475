/* What runtime/call.h gives a kernel, from ExecuTorch's values. */
#include "adapter/adapter.h"

using executorch::runtime::EValue;

namespace {

const EValue &argument(kiln_call *call, uint32_t index) {
    static const EValue none;
    const auto values = static_cast<kiln::Call *>(call)->values;
    return index < values.size() ? *values[index] : none;
}

} // namespace

kiln_kind kiln_argument_kind(kiln_call *call, uint32_t index) {
    const EValue &value = argument(call, index);
    return value.isNone()                    ? KILN_IS_NONE
           : value.isInt() || value.isBool() ? KILN_IS_INTEGER
           : value.isDouble()                ? KILN_IS_DOUBLE
           : value.isTensor()                ? KILN_IS_TENSOR
                                             : KILN_IS_OTHER;
}

kiln_tensor kiln_tensor_argument(kiln_call *call, uint32_t index) {
    return kiln::view_of(call->method, argument(call, index));
}

kiln_tensor kiln_result_argument(kiln_call *call, uint32_t index) {
    return kiln_tensor_argument(call, index);
}

kiln_tensor kiln_result(kiln_call *call) {
    return kiln_result_argument(call, call->arguments.count - 1);
}

int64_t kiln_int_argument(kiln_call *call, uint32_t index) {
    const EValue &value = argument(call, index);
    if (!kiln_check(call, value.isInt() || value.isBool(), "a value is not an integer")) {
        return 0;
    }
    return value.isInt() ? value.toInt() : value.toBool();
}

double kiln_double_argument(kiln_call *call, uint32_t index) {
    const EValue &value = argument(call, index);
    return value.isDouble() ? value.toDouble() : static_cast<double>(kiln_int_argument(call, index));
}

uint32_t kiln_item_count(kiln_call *call, uint32_t index) {
    const EValue &value = argument(call, index);
    return value.isIntList() ? static_cast<uint32_t>(value.toIntList().size()) : 0;
}

int64_t kiln_int_item(kiln_call *call, uint32_t index, uint32_t item) {
    const bool exists = kiln_check(call, item < kiln_item_count(call, index), "a list is too short");
    return exists ? argument(call, index).toIntList()[item] : 0;
}
