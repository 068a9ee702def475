/* Lite's adapters for the `ptekiln::` operators. program/int8/own_operators.py has their schemas. */
#include <float.h>

#include "kernels/int8_arguments.h"
#include "kernels/kernels.h"
#include "kernels/views.h"

static bool check_fit(kiln_call *call, bool condition) {
    return kiln_check(call, condition, "an int8 operator's tensors do not fit together");
}

static bool has_shape(kiln_call *call, const kiln_tensor *tensor, uint32_t rank, size_t first, size_t second,
                      size_t third) {
    return kiln_int8_check_stored(call, tensor, rank, NULL) &&
           check_fit(call, tensor->sizes[0] == first && tensor->sizes[1] == second && tensor->sizes[2] == third);
}

/* A kernel trusts some of these values while it writes, so they must not lie under its output. */
static const void *array_argument(kiln_call *call, uint32_t index, kiln_dtype dtype, size_t count) {
    const kiln_tensor tensor = kiln_tensor_argument(call, index), out = kiln_result(call);
    const uintptr_t start = (uintptr_t)tensor.data, out_start = (uintptr_t)out.data;
    const bool is_apart = start + tensor.count * kiln_element_size(tensor.dtype) <= out_start ||
                          out_start + out.count * kiln_element_size(out.dtype) <= start;
    kiln_check_type(call, &tensor, dtype);
    check_fit(call, tensor.count == count && is_apart);
    return tensor.data;
}

bool kiln_quantized_from_float(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    const kiln_dtype dtype = out.dtype == KILN_INT16 ? KILN_INT16 : KILN_INT8;
    const int32_t max = dtype == KILN_INT16 ? INT16_MAX : INT8_MAX;
    const double scale = kiln_double_argument(call, 1);
    const kiln_int8_grid layer = {
        .count = (int32_t)out.count,
        .scale = kiln_check(call, 0 < scale && scale <= FLT_MAX, "a scale is not positive") ? (float)scale : 1,
        .zero_point = kiln_int8_bounded(call, kiln_int_argument(call, 2), -max - 1, max),
    };
    if (!kiln_int8_check_tensor(call, &input, KILN_FLOAT32) || !kiln_int8_check_tensor(call, &out, dtype) ||
        !check_fit(call, kiln_same_layout(&input, &out))) {
        return false;
    }
    if (dtype == KILN_INT16) {
        kiln_int16_quantize(&layer, out.data, input.data);
    } else {
        kiln_int8_quantize(&layer, out.data, input.data);
    }
    return true;
}

static bool check_bytes(kiln_call *call, const kiln_tensor *tensor) {
    return kiln_int8_check_tensor(call, tensor, tensor->dtype == KILN_UINT8 ? KILN_UINT8 : KILN_INT8);
}

bool kiln_quantized_recode(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    const kiln_int8_table layer = {(int32_t)out.count, array_argument(call, 1, out.dtype, 256)};
    if (check_bytes(call, &input) && check_bytes(call, &out) && check_fit(call, kiln_same_layout(&input, &out))) {
        kiln_int8_look_up(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}

bool kiln_quantized_arg_max(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    const kiln_int8_lanes layer = {(int32_t)input.sizes[0], (int32_t)input.sizes[1], (int32_t)input.sizes[2]};
    if (kiln_int8_check_stored(call, &input, 3, NULL) && kiln_int8_check_tensor(call, &out, KILN_INT32) &&
        check_fit(call, out.rank == 2 && out.sizes[0] == input.sizes[0] && out.sizes[1] == input.sizes[2] &&
                            (out.sizes[1] == 1 || out.strides[1] == 1))) {
        kiln_int8_arg_max(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}

/* The argument with an axis's positions has that axis's number. */
static kiln_int8_sampled_axis read_axis(kiln_call *call, uint32_t axis, size_t input, size_t output) {
    const kiln_int8_sampled_axis sampled = {
        kiln_int8_bounded(call, (int64_t)input, 1, KILN_INT8_LONGEST_RESAMPLED),
        (int32_t)output,
        array_argument(call, axis, KILN_INT32, output),
    };
    return sampled;
}

bool kiln_quantized_resample(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    const kiln_int8_sampling layer = {
        .batches = (int32_t)input.sizes[0],
        .rows = read_axis(call, 1, input.sizes[1], out.sizes[1]),
        .columns = read_axis(call, 2, input.sizes[2], out.sizes[2]),
        .channels = (int32_t)input.sizes[3],
    };
    if (kiln_int8_check_stored(call, &input, 4, NULL) && kiln_int8_check_stored(call, &out, 4, NULL) &&
        check_fit(call, out.sizes[0] == input.sizes[0] && out.sizes[3] == input.sizes[3])) {
        kiln_int8_resample(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}

static kiln_int8_gates read_gates(kiln_call *call, uint32_t first, size_t units, size_t depth) {
    const kiln_tensor weights = kiln_tensor_argument(call, first);
    const kiln_int8_gates gates = {
        .depth = (int32_t)depth,
        .zero_point = kiln_int8_level_argument(call, first + 1),
        .weights = weights.data,
        .multipliers = array_argument(call, first + 2, KILN_INT32, KILN_INT8_GATES),
        .shifts = array_argument(call, first + 3, KILN_INT32, KILN_INT8_GATES),
    };
    has_shape(call, &weights, 3, KILN_INT8_GATES, units, depth);
    for (int32_t gate = 0; kiln_ok(call) && gate < KILN_INT8_GATES; ++gate) {
        kiln_int8_checked_scale(call, gates.multipliers[gate], gates.shifts[gate]);
    }
    return gates;
}

bool kiln_quantized_lstm(kiln_call *call) {
    const kiln_tensor sequences = kiln_tensor_argument(call, 0), hidden = kiln_tensor_argument(call, 1);
    const kiln_tensor cells = kiln_tensor_argument(call, 2), out = kiln_result(call);
    const size_t batches = sequences.sizes[0], steps = sequences.sizes[1], units = hidden.sizes[1];
    kiln_int8_recurrence layer = {
        .batches = (int32_t)batches,
        .steps = (int32_t)steps,
        .units = (int32_t)units,
        .input = read_gates(call, 3, units, sequences.sizes[2]),
        .recurrent = read_gates(call, 7, units, units),
        .sigmoid = array_argument(call, 12, KILN_INT16, 256),
        .cell_bits = kiln_int8_bounded(call, kiln_int_argument(call, 13), 0, 15),
        .cell_limit = kiln_int8_bounded(call, kiln_int_argument(call, 14), 0, -INT16_MIN),
        .hidden_scale = kiln_int8_scale_arguments(call, 15),
    };
    layer.input.biases = array_argument(call, 11, KILN_INT32, KILN_INT8_GATES * units);
    if (kiln_int8_check_stored(call, &sequences, 3, NULL) && has_shape(call, &hidden, 2, batches, units, 1) &&
        has_shape(call, &cells, 2, batches, 2 * units, 1) && has_shape(call, &out, 3, batches, 2 + steps, units)) {
        kiln_int8_lstm(&layer, out.data, sequences.data, hidden.data, cells.data);
    }
    return kiln_ok(call);
}
