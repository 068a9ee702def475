/* Operators that copy one view of their input, or make a tensor from scalars. */
#include "kernels/elements.h"
#include "kernels/kernels.h"
#include "runtime/copy.h"

static bool give(kiln_call *call, const kiln_tensor *view) {
    const kiln_tensor out = kiln_result(call);
    return kiln_assign_same_shape(call, &out, view);
}

/* The result's own type and dim order say what is to change. */
bool kiln_convert(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    return give(call, &input);
}

bool kiln_expand_copy(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    return kiln_assign(call, &out, &input);
}

/* (self, src, non_blocking) */
bool kiln_copy_out(kiln_call *call) {
    const kiln_tensor source = kiln_tensor_argument(call, 1), out = kiln_result(call);
    return kiln_assign(call, &out, &source);
}

/* What it returns is a value of its own, which has no memory. */
bool kiln_copy_in_place(kiln_call *call) {
    const kiln_tensor self = kiln_result_argument(call, 0), source = kiln_tensor_argument(call, 1);
    return kiln_assign(call, &self, &source);
}

static bool is_row_major(const kiln_tensor *tensor) {
    size_t stride = 1;
    for (uint32_t axis = tensor->rank; axis--; stride *= tensor->sizes[axis]) {
        if (tensor->sizes[axis] != 1 && tensor->strides[axis] != stride) {
            return false;
        }
    }
    return true;
}

/* view, squeeze and unsqueeze */
bool kiln_reshape(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    if (!kiln_check_type(call, &out, input.dtype) ||
        !kiln_check(call, input.count == out.count, "a view has another number of elements")) {
        return false;
    }
    if (is_row_major(&input) && is_row_major(&out)) {
        kiln_copy(out.data, input.data, out.bytes);
        return true;
    }
    for (size_t i = 0; i < out.count; ++i) {
        kiln_move_element(&out, kiln_offset(&out, i), &input, kiln_offset(&input, i));
    }
    return true;
}

/* (self, dims) */
bool kiln_permute_copy(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    kiln_tensor view = input;
    uint32_t seen = 0;
    for (uint32_t axis = 0; axis < input.rank; ++axis) {
        const uint32_t from = kiln_axis(call, kiln_int_item(call, 1, axis), input.rank);
        kiln_set_axis(&view, axis, input.sizes[from], input.strides[from]);
        seen |= KILN_AXIS(from);
    }
    return kiln_check(call, seen == KILN_AXIS(input.rank) - 1, "permute: a dim is repeated") && give(call, &view);
}

static bool transpose(kiln_call *call, int64_t first_dim, int64_t second_dim) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    const uint32_t first = kiln_axis(call, first_dim, input.rank), second = kiln_axis(call, second_dim, input.rank);
    kiln_tensor view = input;
    kiln_set_axis(&view, first, input.sizes[second], input.strides[second]);
    kiln_set_axis(&view, second, input.sizes[first], input.strides[first]);
    return give(call, &view);
}

bool kiln_transpose_copy(kiln_call *call) {
    return transpose(call, kiln_int_argument(call, 1), kiln_int_argument(call, 2));
}

bool kiln_t_copy(kiln_call *call) {
    return transpose(call, 0, -1);
}

/* (self, dims) */
bool kiln_flip(kiln_call *call) {
    kiln_tensor view = kiln_tensor_argument(call, 0);
    const uint32_t axes = kiln_axes_argument(call, 1, view.rank);
    for (uint32_t axis = 0; view.count && axis < view.rank; ++axis) {
        const size_t size = view.sizes[axis];
        if (axes & KILN_AXIS(axis)) {
            kiln_narrow(call, &view, axis, (int64_t)size - 1, 1);
            kiln_set_axis(&view, axis, size, -view.strides[axis]);
        }
    }
    return give(call, &view);
}

/* (self, size, stride, storage_offset?). The strides count in the input's memory. */
bool kiln_as_strided_copy(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0);
    kiln_tensor view = kiln_result(call);
    const uint64_t offset = (uint64_t)kiln_optional_int_argument(call, 3, 0);
    uint64_t last = offset;
    bool inside = offset < input.count;
    for (uint32_t axis = 0; axis < view.rank; ++axis) {
        const uint64_t stride = view.sizes[axis] > 1 ? (uint64_t)kiln_int_item(call, 2, axis) : 0;
        view.strides[axis] = (size_t)stride;
        last += stride * (view.sizes[axis] - 1);
        inside &= stride < input.count && last < input.count;
    }
    if (!view.count || !kiln_check(call, inside, "as_strided: the view lies outside its tensor")) {
        return kiln_ok(call);
    }
    view.dtype = input.dtype;
    view.data = (char *)input.data + (size_t)offset * kiln_element_size(input.dtype);
    return give(call, &view);
}

/* (self, offset, dim1, dim2) */
bool kiln_diagonal_copy(kiln_call *call) {
    kiln_tensor view = kiln_tensor_argument(call, 0);
    const kiln_tensor out = kiln_result(call);
    const int64_t offset = kiln_int_argument(call, 1), length = (int64_t)out.sizes[kiln_axis(call, -1, out.rank)];
    const uint32_t row = kiln_axis_argument(call, 2, view.rank), column = kiln_axis_argument(call, 3, view.rank);
    if (!out.count || !kiln_check(call, row != column && offset > INT64_MIN, "diagonal: bad dims or offset")) {
        return kiln_ok(call);
    }
    kiln_narrow(call, &view, row, offset < 0 ? -offset : 0, length);
    kiln_narrow(call, &view, column, offset < 0 ? 0 : offset, length);
    const size_t stride = view.strides[row] + view.strides[column];
    kiln_remove_axis(&view, row > column ? row : column);
    kiln_remove_axis(&view, row > column ? column : row);
    kiln_set_axis(&view, view.rank++, (size_t)length, length > 1 ? stride : 0);
    return give(call, &view);
}

/* (self, dimension, size, step) */
bool kiln_unfold_copy(kiln_call *call) {
    kiln_tensor view = kiln_tensor_argument(call, 0);
    const uint32_t axis = kiln_axis_argument(call, 1, view.rank);
    const int64_t size = kiln_int_argument(call, 2), step = kiln_int_argument(call, 3);
    const size_t length = view.sizes[axis], stride = view.strides[axis];
    kiln_insert_axes(call, &view, view.rank, 1);
    if (!kiln_check(call, 0 <= size && size <= (int64_t)length && step > 0, "unfold: bad size or step")) {
        return false;
    }
    const size_t windows = (size_t)(((int64_t)length - size) / step) + 1;
    kiln_set_axis(&view, axis, windows, (size_t)step * stride);
    kiln_set_axis(&view, view.rank - 1, (size_t)size, stride);
    return give(call, &view);
}

/* (self, repeats). The part that is filled grows one axis at a time. */
bool kiln_repeat(kiln_call *call) {
    kiln_tensor input = kiln_tensor_argument(call, 0);
    const kiln_tensor out = kiln_result(call);
    kiln_tensor filled = out;
    kiln_insert_axes(call, &input, 0, out.rank - input.rank);
    for (uint32_t axis = 0; axis < out.rank; ++axis) {
        const uint64_t repeats = (uint64_t)kiln_int_item(call, 1, axis);
        kiln_check(call, repeats <= INT32_MAX && repeats * input.sizes[axis] == out.sizes[axis], "repeat: bad sizes");
        filled.sizes[axis] = input.sizes[axis];
    }
    if (!out.count || !kiln_assign(call, &filled, &input)) {
        return kiln_ok(call);
    }
    for (uint32_t axis = out.rank; axis--; filled.sizes[axis] = out.sizes[axis]) {
        for (size_t start = input.sizes[axis]; start < out.sizes[axis]; start += input.sizes[axis]) {
            kiln_tensor tile = filled;
            tile.data = (char *)out.data + start * out.strides[axis] * kiln_element_size(out.dtype);
            kiln_assign(call, &tile, &filled);
        }
    }
    return true;
}

/* full, full_like and fill: (size or self, value) */
bool kiln_full(kiln_call *call) {
    const kiln_tensor out = kiln_result(call);
    return kiln_fill_from_argument(call, &out, 1);
}

bool kiln_scalar_tensor(kiln_call *call) {
    const kiln_tensor out = kiln_result(call);
    return kiln_fill_from_argument(call, &out, 0);
}

static bool fill(kiln_call *call, uint8_t value) {
    const kiln_tensor out = kiln_result(call), scalar = kiln_scalar_view(&value, KILN_UINT8);
    return kiln_assign(call, &out, &scalar);
}

/* Also for `empty`, so that a result never depends on what the arena held. */
bool kiln_zeros(kiln_call *call) {
    return fill(call, 0);
}

bool kiln_ones(kiln_call *call) {
    return fill(call, 1);
}

static bool count_up(kiln_call *call, const kiln_tensor *start, const kiln_tensor *step) {
    const kiln_tensor out = kiln_result(call);
    if (!kiln_check(call, out.rank == 1 && start->count == 1 && step->count == 1, "arange: bad shapes")) {
        return false;
    }
    for (ptrdiff_t i = 0; i < (ptrdiff_t)out.count; ++i) {
        if (kiln_is_real(&out)) {
            kiln_set_real(&out, i, kiln_get_real(start, 0) + (double)i * kiln_get_real(step, 0));
        } else {
            const uint64_t distance = (uint64_t)i * (uint64_t)kiln_get_integer(step, 0);
            kiln_set_integer(&out, i, (int64_t)((uint64_t)kiln_get_integer(start, 0) + distance));
        }
    }
    return true;
}

bool kiln_arange(kiln_call *call) {
    uint8_t zero = 0, one = 1;
    const kiln_tensor start = kiln_scalar_view(&zero, KILN_UINT8), step = kiln_scalar_view(&one, KILN_UINT8);
    return count_up(call, &start, &step);
}

/* (start, end, step) */
bool kiln_arange_start(kiln_call *call) {
    kiln_number first, distance;
    const kiln_tensor start = kiln_operand_argument(call, 0, &first), step = kiln_operand_argument(call, 2, &distance);
    return count_up(call, &start, &step);
}
