/* Lists, strings and optional values. They are apart because a model that runs wholly on the NPU needs none. */
#include "runtime/arguments.h"

#define NONE_ITEM UINT32_MAX

kiln_kind kiln_argument_kind(kiln_call *call, uint32_t index) {
    switch (kiln_argument(call, index).type) {
    case VALUE_IS_NONE:
        return KILN_IS_NONE;
    case VALUE_IS_INT:
    case VALUE_IS_BOOL:
        return KILN_IS_INTEGER;
    case VALUE_IS_DOUBLE:
        return KILN_IS_DOUBLE;
    case VALUE_IS_TENSOR:
        return KILN_IS_TENSOR;
    default:
        return KILN_IS_OTHER;
    }
}

int64_t kiln_optional_int_argument(kiln_call *call, uint32_t index, int64_t if_none) {
    const kiln_value value = kiln_argument(call, index);
    return value.type == VALUE_IS_NONE ? if_none : kiln_integer(call, value);
}

bool kiln_argument_equals(kiln_call *call, uint32_t index, const char *text) {
    const kiln_value value = kiln_argument(call, index);
    return value.type == VALUE_IS_STRING && kiln_fb_string_equals(&call->method->fb, value.body, SCALAR_VALUE, text);
}

/* A list of doubles holds the doubles. The others hold value numbers. */
static kiln_fb_vector items(kiln_call *call, uint32_t index) {
    const kiln_value value = kiln_argument(call, index);
    const bool wide = value.type == VALUE_IS_INT_LIST || value.type == VALUE_IS_DOUBLE_LIST;
    const bool of_tensors = value.type == VALUE_IS_TENSOR_LIST || value.type == VALUE_IS_OPTIONAL_TENSOR_LIST;
    if (value.type == VALUE_IS_NONE || !kiln_check(call, wide || of_tensors, "a value is not a list")) {
        return (kiln_fb_vector){0, 0, 0};
    }
    return kiln_fb_scalars(&call->method->fb, value.body, LIST_ITEMS, wide ? sizeof(int64_t) : sizeof(int32_t));
}

uint32_t kiln_item_count(kiln_call *call, uint32_t index) {
    return items(call, index).count;
}

bool kiln_item_is_none(kiln_call *call, uint32_t index, uint32_t item) {
    const kiln_fb_vector list = items(call, index);
    return kiln_fb_scalar_at(&call->method->fb, list, item) == NONE_ITEM ||
           kiln_listed_value(call->method, list, item).type == VALUE_IS_NONE;
}

int64_t kiln_int_item(kiln_call *call, uint32_t index, uint32_t item) {
    return kiln_integer(call, kiln_listed_value(call->method, items(call, index), item));
}

double kiln_double_item(kiln_call *call, uint32_t index, uint32_t item) {
    kiln_check(call, kiln_argument(call, index).type == VALUE_IS_DOUBLE_LIST, "a value is not a list of floats");
    return kiln_from_bits(kiln_fb_scalar_at(&call->method->fb, items(call, index), item));
}

kiln_tensor kiln_tensor_item(kiln_call *call, uint32_t index, uint32_t item) {
    return kiln_listed_tensor(call->method, items(call, index), item, false);
}

kiln_tensor kiln_result_item(kiln_call *call, uint32_t index, uint32_t item) {
    return kiln_listed_tensor(call->method, items(call, index), item, true);
}
