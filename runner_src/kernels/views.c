#include "kernels/views.h"

static void recount(kiln_tensor *view) {
    view->count = 1;
    for (uint32_t axis = 0; axis < KILN_MAX_RANK; ++axis) {
        view->count *= view->sizes[axis];
    }
    view->bytes = view->count * kiln_element_size(view->dtype);
}

kiln_tensor kiln_scalar_view(void *data, kiln_dtype dtype) {
    kiln_tensor view = {.data = data, .count = 1, .bytes = kiln_element_size(dtype), .dtype = dtype};
    for (uint32_t axis = 0; axis < KILN_MAX_RANK; ++axis) {
        view.sizes[axis] = 1;
    }
    return view;
}

uint32_t kiln_axis(kiln_call *call, int64_t dim, uint32_t rank) {
    const int64_t axes = rank ? rank : 1;
    const bool exists = -axes <= dim && dim < axes && axes <= KILN_MAX_RANK;
    return kiln_check(call, exists, "a dim is out of range") ? (uint32_t)(dim < 0 ? dim + axes : dim) : 0;
}

uint32_t kiln_axis_argument(kiln_call *call, uint32_t index, uint32_t rank) {
    return kiln_axis(call, kiln_int_argument(call, index), rank);
}

uint32_t kiln_axes_argument(kiln_call *call, uint32_t index, uint32_t rank) {
    if (kiln_argument_kind(call, index) == KILN_IS_INTEGER) {
        return KILN_AXIS(kiln_axis_argument(call, index, rank));
    }
    uint32_t axes = 0;
    for (uint32_t item = kiln_item_count(call, index); item--;) {
        axes |= KILN_AXIS(kiln_axis(call, kiln_int_item(call, index, item), rank));
    }
    return axes;
}

bool kiln_check_sizes(kiln_call *call, const kiln_tensor *a, const kiln_tensor *b, uint32_t axes) {
    bool same = a->rank == b->rank;
    for (uint32_t axis = 0; axis < a->rank; ++axis) {
        same &= !(axes & KILN_AXIS(axis)) || a->sizes[axis] == b->sizes[axis];
    }
    return kiln_check(call, same, "the shapes of a kernel's tensors do not agree");
}

bool kiln_check_shape(kiln_call *call, const kiln_tensor *a, const kiln_tensor *b) {
    return kiln_check_sizes(call, a, b, KILN_ALL_AXES);
}

bool kiln_check_type(kiln_call *call, const kiln_tensor *tensor, kiln_dtype dtype) {
    return kiln_check(call, tensor->dtype == dtype, "a kernel does not take this element type");
}

void kiln_set_axis(kiln_tensor *view, uint32_t axis, size_t size, size_t stride) {
    view->sizes[axis] = size;
    view->strides[axis] = stride;
    recount(view);
}

void kiln_narrow(kiln_call *call, kiln_tensor *view, uint32_t axis, int64_t start, int64_t length) {
    const bool inside = start >= 0 && length >= 0 && length <= (int64_t)view->sizes[axis] - start;
    if (kiln_check(call, inside, "a slice lies outside its tensor")) {
        kiln_set_axis(view, axis, (size_t)length, view->strides[axis]);
        if (view->count) {
            const ptrdiff_t step = kiln_stride(view, axis) * (ptrdiff_t)kiln_element_size(view->dtype);
            view->data = (char *)view->data + (ptrdiff_t)start * step;
        }
    }
}

void kiln_remove_axis(kiln_tensor *view, uint32_t axis) {
    view->rank -= axis < view->rank;
    for (; axis + 1 < KILN_MAX_RANK; ++axis) {
        view->sizes[axis] = view->sizes[axis + 1];
        view->strides[axis] = view->strides[axis + 1];
    }
    kiln_set_axis(view, axis, 1, 0);
}

void kiln_insert_axes(kiln_call *call, kiln_tensor *view, uint32_t axis, uint32_t count) {
    if (kiln_check(call, axis <= view->rank && count <= KILN_MAX_RANK - view->rank, "a tensor has the wrong rank")) {
        view->rank += count;
        for (uint32_t moved = view->rank; moved-- > axis;) {
            const bool is_new = moved < axis + count;
            view->sizes[moved] = is_new ? 1 : view->sizes[moved - count];
            view->strides[moved] = is_new ? 0 : view->strides[moved - count];
        }
    }
}

void kiln_expand(kiln_call *call, kiln_tensor *view, const kiln_tensor *shape) {
    kiln_insert_axes(call, view, 0, shape->rank - view->rank);
    for (uint32_t axis = 0; axis < view->rank; ++axis) {
        if (view->sizes[axis] == 1) {
            kiln_set_axis(view, axis, shape->sizes[axis], 0);
        }
    }
    kiln_check_shape(call, view, shape);
}

ptrdiff_t kiln_offset(const kiln_tensor *view, size_t index) {
    size_t offset = 0;
    for (uint32_t axis = view->rank; index && axis--; index /= view->sizes[axis]) {
        offset += index % view->sizes[axis] * view->strides[axis];
    }
    return (ptrdiff_t)offset;
}
