/* Operators that take tensors apart along an axis, put them together, or pad them. */
#include "kernels/elements.h"
#include "kernels/kernels.h"

static int64_t from_either_end(int64_t position, size_t size) {
    return position < 0 ? position + (int64_t)size : position;
}

static int64_t clamped(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

/* By the arguments (dim, start?, end?, step) from `first` on. */
static void slice(kiln_call *call, kiln_tensor *view, uint32_t first) {
    const uint32_t axis = kiln_axis_argument(call, first, view->rank);
    const size_t size = view->sizes[axis];
    const int64_t start = clamped(from_either_end(kiln_optional_int_argument(call, first + 1, 0), size), 0, size);
    const int64_t end = clamped(from_either_end(kiln_optional_int_argument(call, first + 2, size), size), start, size);
    const int64_t given_step = kiln_int_argument(call, first + 3);
    const size_t step = (size_t)clamped(given_step, 1, INT32_MAX);
    kiln_check(call, given_step > 0, "a slice's step is not positive");
    kiln_narrow(call, view, axis, start, end - start);
    kiln_set_axis(view, axis, (view->sizes[axis] + step - 1) / step, view->strides[axis] * step);
}

/* By the arguments (dim, index) from `first` on. */
static void select_one(kiln_call *call, kiln_tensor *view, uint32_t first) {
    const uint32_t axis = kiln_axis_argument(call, first, view->rank);
    kiln_narrow(call, view, axis, from_either_end(kiln_int_argument(call, first + 1), view->sizes[axis]), 1);
    kiln_remove_axis(view, axis);
}

/* By the arguments (dim, start, length) from `first` on. */
static void narrow(kiln_call *call, kiln_tensor *view, uint32_t first) {
    const uint32_t axis = kiln_axis_argument(call, first, view->rank);
    const int64_t start = from_either_end(kiln_int_argument(call, first + 1), view->sizes[axis]);
    kiln_narrow(call, view, axis, start, kiln_int_argument(call, first + 2));
}

typedef void part_function(kiln_call *call, kiln_tensor *view, uint32_t first);

/* (self, ...) */
static bool copy_part(kiln_call *call, part_function *take_part) {
    kiln_tensor view = kiln_tensor_argument(call, 0);
    const kiln_tensor out = kiln_result(call);
    take_part(call, &view, 1);
    return kiln_assign_same_shape(call, &out, &view);
}

/* (self, src, ...) */
static bool replace_part(kiln_call *call, part_function *take_part) {
    const kiln_tensor source = kiln_tensor_argument(call, 1);
    kiln_tensor view = kiln_result(call);
    take_part(call, &view, 2);
    return kiln_convert(call) && kiln_assign_same_shape(call, &view, &source);
}

bool kiln_slice_copy(kiln_call *call) {
    return copy_part(call, slice);
}

bool kiln_select_copy(kiln_call *call) {
    return copy_part(call, select_one);
}

bool kiln_narrow_copy(kiln_call *call) {
    return copy_part(call, narrow);
}

bool kiln_slice_scatter(kiln_call *call) {
    return replace_part(call, slice);
}

bool kiln_select_scatter(kiln_call *call) {
    return replace_part(call, select_one);
}

/* Copies between a tensor and the list of its pieces, which lack the axis if they are `stacked`. */
static bool copy_pieces(kiln_call *call, kiln_tensor whole, uint32_t list, uint32_t dim, bool stacked, bool joins) {
    const uint32_t pieces = kiln_item_count(call, list);
    if (!whole.count) {
        return kiln_ok(call);
    }
    const uint32_t axis = kiln_axis_argument(call, dim, whole.rank);
    size_t start = 0;
    for (uint32_t item = 0; item < pieces; ++item) {
        kiln_tensor part = whole, piece = (joins ? kiln_tensor_item : kiln_result_item)(call, list, item);
        if (piece.count) { /* cat takes an empty vector in place of any shape */
            kiln_insert_axes(call, &piece, stacked ? axis : 0, stacked);
            kiln_narrow(call, &part, axis, start, piece.sizes[axis]);
            kiln_assign_same_shape(call, joins ? &part : &piece, joins ? &piece : &part);
            start += piece.sizes[axis];
        }
    }
    return kiln_check(call, start == whole.sizes[axis], "the pieces do not add up to the tensor");
}

/* (tensors, dim) */
bool kiln_cat(kiln_call *call) {
    return copy_pieces(call, kiln_result(call), 0, 1, false, true);
}

bool kiln_stack(kiln_call *call) {
    return copy_pieces(call, kiln_result(call), 0, 1, true, true);
}

/* (self, size or sizes, dim, results) */
bool kiln_split(kiln_call *call) {
    return copy_pieces(call, kiln_tensor_argument(call, 0), 3, 2, false, false);
}

/* (self, dim, results) */
bool kiln_unbind(kiln_call *call) {
    return copy_pieces(call, kiln_tensor_argument(call, 0), 2, 1, true, false);
}

/* What argument 1 puts before this axis. It has a pair for each axis from the last one back, and may be negative. */
static int64_t padding_before(kiln_call *call, const kiln_tensor *input, const kiln_tensor *out, uint32_t axis) {
    const uint32_t item = 2 * (input->rank - 1 - axis);
    const bool padded = axis < input->rank && item < kiln_item_count(call, 1);
    const int64_t before = padded ? clamped(kiln_int_item(call, 1, item), INT32_MIN, INT32_MAX) : 0;
    const int64_t after = padded ? clamped(kiln_int_item(call, 1, item + 1), INT32_MIN, INT32_MAX) : 0;
    const bool agrees =
        input->rank == out->rank && before + (int64_t)input->sizes[axis] + after == (int64_t)out->sizes[axis];
    return kiln_check(call, agrees, "the output's size does not follow from the padding") ? before : 0;
}

/* (self, pad, value) */
bool kiln_constant_pad(kiln_call *call) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    kiln_tensor from = input, to = out;
    for (uint32_t axis = 0; axis < input.rank; ++axis) {
        const int64_t before = padding_before(call, &input, &out, axis);
        const int64_t start = clamped(before, 0, out.sizes[axis]);
        const int64_t length = clamped(before + (int64_t)input.sizes[axis], start, out.sizes[axis]) - start;
        kiln_narrow(call, &from, axis, length ? start - before : 0, length);
        kiln_narrow(call, &to, axis, start, length);
    }
    return kiln_fill_from_argument(call, &out, 2) && kiln_assign_same_shape(call, &to, &from);
}

/* (self, padding) */
static bool pad_from_edges(kiln_call *call, bool reflects) {
    const kiln_tensor input = kiln_tensor_argument(call, 0), out = kiln_result(call);
    int64_t before[KILN_MAX_RANK];
    for (uint32_t axis = 0; axis < KILN_MAX_RANK; ++axis) {
        before[axis] = padding_before(call, &input, &out, axis);
    }
    if (!kiln_check(call, input.count || !out.count, "an empty tensor has no edges")) {
        return false;
    }
    for (size_t i = 0; i < out.count; ++i) {
        size_t from = 0;
        for (uint32_t axis = 0; axis < out.rank; ++axis) {
            const int64_t last = (int64_t)input.sizes[axis] - 1;
            int64_t position = (int64_t)(i / out.strides[axis] % out.sizes[axis]) - before[axis];
            if (reflects) {
                position = position < 0 ? -position : position > last ? 2 * last - position : position;
            }
            from += (size_t)clamped(position, 0, last) * input.strides[axis];
        }
        kiln_move_element(&out, (ptrdiff_t)i, &input, (ptrdiff_t)from);
    }
    return true;
}

bool kiln_reflection_pad(kiln_call *call) {
    return pad_from_edges(call, true);
}

bool kiln_replication_pad(kiln_call *call) {
    return pad_from_edges(call, false);
}
