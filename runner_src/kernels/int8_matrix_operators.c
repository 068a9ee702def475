/* Lite's adapters for the `cortex_m::` products of matrices. */
#include "kernels/int8_arguments.h"
#include "kernels/kernels.h"
#include "kernels/views.h"

static bool check_fit(kiln_call *call, bool condition) {
    return kiln_check(call, condition, "the matrices' sizes do not match");
}

bool kiln_quantized_linear(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), weights = kiln_tensor_argument(call, 1);
    const kiln_tensor out = kiln_result(call);
    const uint32_t rank = input.rank ? input.rank : 1, last = rank - 1;
    if (!kiln_int8_check_stored(call, &input, rank, NULL) || !kiln_int8_check_stored(call, &weights, 2, NULL) ||
        !kiln_int8_check_stored(call, &out, rank, NULL) || !kiln_check_sizes(call, &input, &out, KILN_AXIS(last) - 1) ||
        !check_fit(call, input.sizes[last] == weights.sizes[1] && out.sizes[last] == weights.sizes[0])) {
        return false;
    }
    /* A program for Helium has a kernel sum: the bias, with the input's zero point folded in. */
    const bool is_folded = kiln_argument_kind(call, 3) != KILN_IS_NONE;
    const int32_t channels = (int32_t)weights.sizes[0];
    const kiln_int8_dense layer = {
        .rows = (int32_t)(input.count / weights.sizes[1]),
        .depth = (int32_t)weights.sizes[1],
        .output_channels = channels,
        .input_zero_point = is_folded ? 0 : kiln_int8_offset_argument(call, 4),
        .weight_zero_point = kiln_int8_offset_argument(call, 5),
        .weights = weights.data,
        .biases = kiln_int8_channel_argument(call, is_folded ? 3 : 2, channels),
        .requantization.scale = kiln_int8_checked_scale(call, kiln_int_item(call, 7, 0), kiln_int_item(call, 8, 0)),
        .requantization.levels = kiln_int8_levels_arguments(call, 6, 10, 9),
    };
    if (kiln_check(call, kiln_item_count(call, 7) == 1 && kiln_item_count(call, 8) == 1,
                   "a linear layer has more than one scale")) {
        kiln_int8_fully_connected(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}

bool kiln_quantized_batch_matmul(kiln_call *call) {
    const kiln_tensor left = kiln_tensor_argument(call, 0), right = kiln_tensor_argument(call, 2);
    const kiln_tensor out = kiln_result(call);
    const kiln_int8_matrices layer = {
        .batches = (int32_t)left.sizes[0],
        .each.rows = (int32_t)left.sizes[1],
        .each.depth = (int32_t)left.sizes[2],
        .each.output_channels = (int32_t)right.sizes[1],
        .each.input_zero_point = kiln_int8_offset_argument(call, 1), /* named zero points, but negated */
        .each.weight_zero_point = kiln_int8_offset_argument(call, 3),
        .each.requantization.scale = kiln_int8_scale_arguments(call, 5),
        .each.requantization.levels = {kiln_int8_level_argument(call, 4), INT8_MIN, INT8_MAX},
    };
    if (kiln_int8_check_stored(call, &left, 3, NULL) && kiln_int8_check_stored(call, &right, 3, NULL) &&
        kiln_int8_check_stored(call, &out, 3, NULL) &&
        check_fit(call, right.sizes[0] == left.sizes[0] && right.sizes[2] == left.sizes[2] &&
                            out.sizes[0] == left.sizes[0] && out.sizes[1] == left.sizes[1] &&
                            out.sizes[2] == right.sizes[1])) {
        kiln_int8_batch_matmul(&layer, out.data, left.data, right.data);
    }
    return kiln_ok(call);
}
