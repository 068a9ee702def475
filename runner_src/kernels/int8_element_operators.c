/* Lite's adapters for the integer operators that keep their operands' shape, and for the one that pads it. */
#include <float.h>

#include "kernels/int8_arguments.h"
#include "kernels/kernels.h"
#include "kernels/walk.h"

typedef struct {
    kiln_walk rows;
    int8_t *out;
    const int8_t *first, *second;
} operands;

/* Readies a walk over the rows of the output, and gives the shape of one row. */
static kiln_int8_broadcast walk_operands(kiln_call *call, operands *to, uint32_t second_index) {
    const kiln_tensor first = kiln_tensor_argument(call, 0), second = kiln_tensor_argument(call, second_index);
    const kiln_tensor out = kiln_result(call);
    kiln_int8_check_tensor(call, &first, KILN_INT8);
    kiln_int8_check_tensor(call, &second, KILN_INT8);
    kiln_int8_check_tensor(call, &out, KILN_INT8);
    kiln_walk_rows(call, &to->rows, KILN_ALL_AXES, KILN_TENSORS(&out, &first, &second));
    to->out = out.data, to->first = first.data, to->second = second.data;
    const kiln_int8_broadcast row = {
        {1, 1, 1, (int32_t)to->rows.length},
        {0, 0, 0, (int32_t)to->rows.step[1]},
        {0, 0, 0, (int32_t)to->rows.step[2]},
    };
    return row;
}

static kiln_int8_addend read_addend(kiln_call *call, uint32_t index) {
    const kiln_int8_addend addend = {kiln_int8_level_argument(call, index), kiln_int8_scale_arguments(call, index + 1)};
    kiln_int8_bounded(call, addend.scale.shift, INT32_MIN, 0);
    return addend;
}

static void read_sum(kiln_call *call, kiln_int8_sum *layer, operands *at) {
    layer->first = read_addend(call, 1);
    layer->second = read_addend(call, 5);
    layer->scale = kiln_int8_scale_arguments(call, 9);
    layer->levels = kiln_int8_levels_arguments(call, 8, 11, 12);
    layer->broadcast = walk_operands(call, at, 4);
}

bool kiln_quantized_add(kiln_call *call) {
    kiln_int8_sum layer;
    operands at;
    read_sum(call, &layer, &at);
    while (kiln_next(&at.rows)) {
        kiln_int8_add(&layer, at.out + at.rows.at[0], at.first + at.rows.at[1], at.second + at.rows.at[2]);
    }
    return kiln_ok(call);
}

bool kiln_quantized_squared_difference(kiln_call *call) {
    kiln_int8_sum layer;
    operands at;
    read_sum(call, &layer, &at);
    while (kiln_next(&at.rows)) {
        kiln_int8_squared_difference(&layer, at.out + at.rows.at[0], at.first + at.rows.at[1],
                                     at.second + at.rows.at[2]);
    }
    return kiln_ok(call);
}

bool kiln_quantized_mul(kiln_call *call) {
    kiln_int8_product layer = {
        .first_zero_point = kiln_int8_level_argument(call, 1),
        .second_zero_point = kiln_int8_level_argument(call, 3),
        .requantization.scale = kiln_int8_scale_arguments(call, 5),
        .requantization.levels = {kiln_int8_level_argument(call, 4), INT8_MIN, INT8_MAX},
    };
    operands at;
    layer.broadcast = walk_operands(call, &at, 2);
    while (kiln_next(&at.rows)) {
        kiln_int8_multiply(&layer, at.out + at.rows.at[0], at.first + at.rows.at[1], at.second + at.rows.at[2]);
    }
    return kiln_ok(call);
}

static bool check_alike(kiln_call *call, const kiln_tensor *input, const kiln_tensor *out, kiln_dtype dtype) {
    return kiln_int8_check_tensor(call, input, dtype) && kiln_int8_check_tensor(call, out, dtype) &&
           kiln_check(call, kiln_same_layout(input, out), "an int8 operator's tensors differ in shape or dim order");
}

bool kiln_quantized_div(kiln_call *call) {
    const kiln_tensor first = kiln_tensor_argument(call, 0), second = kiln_tensor_argument(call, 2);
    const kiln_tensor out = kiln_result(call);
    const kiln_dtype dtype = out.dtype == KILN_INT16 ? KILN_INT16 : KILN_INT8;
    const int32_t max = dtype == KILN_INT16 ? INT16_MAX : INT8_MAX;
    const double scale = kiln_double_argument(call, 5);
    const kiln_int8_quotient layer = {
        .count = (int32_t)out.count,
        .first_zero_point = kiln_int8_bounded(call, kiln_int_argument(call, 1), -max - 1, max),
        .second_zero_point = kiln_int8_bounded(call, kiln_int_argument(call, 3), -max - 1, max),
        .output_zero_point = kiln_int8_bounded(call, kiln_int_argument(call, 4), -max - 1, max),
        .scale = kiln_check(call, -FLT_MAX <= scale && scale <= FLT_MAX, "a scale is not finite") ? (float)scale : 0,
    };
    if (!check_alike(call, &first, &out, dtype) || !check_alike(call, &second, &out, dtype)) {
        return false;
    }
    if (dtype == KILN_INT16) {
        kiln_int16_divide(&layer, out.data, first.data, second.data);
    } else {
        kiln_int8_divide(&layer, out.data, first.data, second.data);
    }
    return true;
}

bool kiln_quantized_activation(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), table = kiln_tensor_argument(call, 1);
    const kiln_tensor out = kiln_result(call);
    if (check_alike(call, &input, &out, KILN_INT8) && kiln_int8_check_stored(call, &table, 1, NULL) &&
        kiln_check(call, table.count == 256, "a table lacks one entry for each level")) {
        const kiln_int8_table layer = {(int32_t)out.count, table.data};
        kiln_int8_look_up(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}

bool kiln_quantized_softmax(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    const uint32_t axis = kiln_axis_argument(call, 1, input.rank);
    kiln_int8_shares layer;
    kiln_int8_bounded(call, kiln_int_argument(call, 3), INT8_MIN, INT8_MIN);
    layer.scale = kiln_int8_scale_arguments(call, 4);
    layer.least_difference = kiln_int8_bounded(call, kiln_int_argument(call, 6), INT32_MIN, 0);
    layer.length = kiln_int8_bounded(call, (int64_t)input.sizes[axis], 1, KILN_INT8_LONGEST_SOFTMAX);
    if (check_alike(call, &input, &out, KILN_INT8)) {
        layer.inner = layer.length > 1 ? (int32_t)input.strides[axis] : 1;
        layer.outer = (int32_t)input.count / layer.length / layer.inner;
        kiln_int8_softmax(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}

/* As the backend decides it, which is by the sizes where they leave the order open. */
static bool counts_as_channels_last(const kiln_tensor *tensor) {
    return tensor->rank == 4 &&
           (tensor->sizes[1] == 1 || tensor->sizes[2] * tensor->sizes[3] == 1 || tensor->strides[1] == 1);
}

/* The amounts are for four axes, in the order in which they are stored. */
bool kiln_quantized_pad(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    const uint8_t *order = counts_as_channels_last(&input) ? kiln_int8_nchw : kiln_int8_nhwc;
    const uint32_t rank = (uint32_t)kiln_int8_bounded(call, input.rank, 1, KILN_INT8_RANK);
    if (!kiln_int8_check_stored(call, &input, rank, order) || !kiln_int8_check_stored(call, &out, rank, order)) {
        return false;
    }
    kiln_int8_padding layer;
    layer.value = kiln_int8_level_argument(call, 3);
    for (uint32_t position = 0, missing = KILN_INT8_RANK - rank; position < KILN_INT8_RANK; ++position) {
        const size_t padded = position < missing ? 1 : out.sizes[order[position - missing]];
        layer.sizes[position] = position < missing ? 1 : (int32_t)input.sizes[order[position - missing]];
        layer.before[position] = kiln_int8_bounded(call, kiln_int_item(call, 1, position), 0, KILN_INT8_MOST_ELEMENTS);
        layer.after[position] = kiln_int8_bounded(call, kiln_int_item(call, 2, position), 0, KILN_INT8_MOST_ELEMENTS);
        kiln_check(call, layer.before[position] + layer.sizes[position] + layer.after[position] == (int32_t)padded,
                   "the output's size does not follow from the padding");
    }
    if (kiln_ok(call)) {
        kiln_int8_pad(&layer, out.data, input.data);
    }
    return kiln_ok(call);
}
