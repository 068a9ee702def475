#include "kernels/int8_arguments.h"

#include "kernels/views.h"

kiln_int8_layout kiln_int8_nchw = {0, 2, 3, 1}, kiln_int8_nhwc = {0, 1, 2, 3};

int32_t kiln_int8_bounded(kiln_call *call, int64_t value, int32_t min, int32_t max) {
    return kiln_check(call, min <= value && value <= max, "an int8 operator's argument is out of range")
               ? (int32_t)value
               : min;
}

int32_t kiln_int8_level_argument(kiln_call *call, uint32_t index) {
    return kiln_int8_bounded(call, kiln_int_argument(call, index), INT8_MIN, INT8_MAX);
}

int32_t kiln_int8_offset_argument(kiln_call *call, uint32_t index) {
    return -kiln_int8_bounded(call, kiln_int_argument(call, index), -INT8_MAX, -INT8_MIN);
}

kiln_int8_scale kiln_int8_checked_scale(kiln_call *call, int64_t multiplier, int64_t shift) {
    const kiln_int8_scale scale = {
        kiln_int8_bounded(call, multiplier, -INT32_MAX, INT32_MAX),
        kiln_int8_bounded(call, shift, -127, 30),
    };
    return scale;
}

kiln_int8_scale kiln_int8_scale_arguments(kiln_call *call, uint32_t index) {
    return kiln_int8_checked_scale(call, kiln_int_argument(call, index), kiln_int_argument(call, index + 1));
}

kiln_int8_levels kiln_int8_levels_arguments(kiln_call *call, uint32_t zero_point, uint32_t min, uint32_t max) {
    kiln_int8_levels levels;
    levels.zero_point = kiln_int8_level_argument(call, zero_point);
    levels.min = kiln_int8_level_argument(call, min);
    levels.max = kiln_int8_bounded(call, kiln_int_argument(call, max), levels.min, INT8_MAX);
    return levels;
}

bool kiln_int8_check_tensor(kiln_call *call, const kiln_tensor *tensor, kiln_dtype dtype) {
    return kiln_check_type(call, tensor, dtype) &&
           kiln_check(call, tensor->count && tensor->count <= KILN_INT8_MOST_ELEMENTS,
                      "an int8 operator's tensor is empty or too large");
}

bool kiln_int8_check_stored(kiln_call *call, const kiln_tensor *tensor, uint32_t rank, const uint8_t *order) {
    bool in_order = tensor->rank == rank;
    size_t stride = 1;
    for (uint32_t position = rank; in_order && position--;) {
        const uint32_t axis = order ? order[position] : position;
        in_order = tensor->sizes[axis] == 1 || tensor->strides[axis] == stride;
        stride *= tensor->sizes[axis];
    }
    return kiln_int8_check_tensor(call, tensor, KILN_INT8) &&
           kiln_check(call, in_order, "an int8 operator's tensor has another rank or dim order");
}

const int32_t *kiln_int8_channel_argument(kiln_call *call, uint32_t index, int32_t channels) {
    if (kiln_argument_kind(call, index) == KILN_IS_NONE) {
        return NULL;
    }
    const kiln_tensor tensor = kiln_tensor_argument(call, index);
    kiln_check_type(call, &tensor, KILN_INT32);
    kiln_check(call, tensor.count == (size_t)channels, "an int8 operator lacks one value for each channel");
    return tensor.data;
}
