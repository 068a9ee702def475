#include "runtime/values.h"

#include <string.h>

#include "runtime/call.h"
#include "runtime/schema.h"

bool kiln_require(kiln_method *method, bool condition, const char *error) {
    if (!method->error && method->fb.corrupt) {
        method->error = "the program is damaged, cut short or larger than its room: an offset is out of range";
    }
    if (!method->error && !condition) {
        method->error = error;
    }
    return !method->error;
}

uint64_t kiln_buffer_start(kiln_method *method, uint32_t buffer) {
    const kiln_fb_vector sizes = kiln_fb_scalars(&method->fb, method->plan, PLAN_BUFFER_SIZES, sizeof(int64_t));
    uint64_t start = 0;
    for (uint32_t earlier = 1; earlier < buffer; ++earlier) {
        const uint64_t size = kiln_fb_scalar_at(&method->fb, sizes, earlier);
        if (!kiln_require(method, size <= UINT32_MAX, "a planned buffer is larger than 4 GiB")) {
            break;
        }
        start += (size + KILN_ALIGNMENT - 1) / KILN_ALIGNMENT * KILN_ALIGNMENT;
    }
    return start;
}

kiln_fb kiln_segment(kiln_method *method, uint32_t index) {
    kiln_fb *fb = &method->fb;
    const kiln_fb_table segment = kiln_fb_table_at(fb, kiln_fb_tables(fb, method->root, PROGRAM_SEGMENTS), index);
    const bool has_segments = memcmp(fb->data + EXTENDED_MAGIC_AT, EXTENDED_HEADER_MAGIC, 4) == 0;
    const uint64_t base = kiln_fb_read(fb, SEGMENTS_OFFSET_AT, sizeof(uint64_t));
    const uint64_t offset = kiln_fb_scalar(fb, segment, SEGMENT_OFFSET, sizeof(uint64_t));
    const uint64_t size = kiln_fb_scalar(fb, segment, SEGMENT_SIZE, sizeof(uint64_t));
    const bool inside = base <= fb->size && offset <= fb->size - base && size <= fb->size - base - offset;
    if (!kiln_require(method, has_segments && inside,
                      "the program is cut short or larger than its room: a segment lies outside it")) {
        return (kiln_fb){fb->data, 0, false};
    }
    return (kiln_fb){fb->data + base + offset, (uint32_t)size, false};
}

static size_t element_size(uint64_t dtype) {
    switch (dtype) {
    case KILN_UINT8:
    case KILN_INT8:
    case KILN_BOOL:
        return 1;
    case KILN_INT16:
        return 2;
    case KILN_INT32:
    case KILN_FLOAT32:
        return 4;
    case KILN_INT64:
    case KILN_FLOAT64:
        return 8;
    default:
        return 0;
    }
}

static bool read_layout(kiln_method *method, kiln_fb_table table, kiln_tensor *tensor) {
    kiln_fb *fb = &method->fb;
    const uint64_t dtype = kiln_fb_scalar(fb, table, TENSOR_DTYPE, 1);
    const kiln_fb_vector sizes = kiln_fb_scalars(fb, table, TENSOR_SIZES, sizeof(int32_t));
    const kiln_fb_vector order = kiln_fb_scalars(fb, table, TENSOR_DIM_ORDER, 1);
    const size_t width = element_size(dtype);
    if (!kiln_require(method, width, "a tensor has an unsupported element type") ||
        !kiln_require(method, sizes.count <= KILN_MAX_RANK, "a tensor has too many dimensions")) {
        return false;
    }
    uint32_t axes_seen = 0;
    uint64_t count = 1;
    for (uint32_t position = sizes.count; position--;) {
        const uint32_t axis = (uint32_t)kiln_fb_scalar_at(fb, order, position);
        const uint64_t size = kiln_fb_scalar_at(fb, sizes, axis);
        if (!kiln_require(method, axis < sizes.count && !(axes_seen >> axis & 1), "a dim order repeats an axis") ||
            !kiln_require(method, size * count <= INT32_MAX / width, "a tensor is larger than 2 GiB")) {
            return false;
        }
        axes_seen |= 1u << axis;
        tensor->sizes[axis] = (size_t)size;
        tensor->strides[axis] = (size_t)count;
        count *= size;
    }
    tensor->dtype = (kiln_dtype)dtype;
    tensor->rank = sizes.count;
    tensor->count = (size_t)count;
    tensor->bytes = tensor->count * width;
    return true;
}

static void *planned_data(kiln_method *method, kiln_fb_table allocation, size_t bytes) {
    kiln_fb *fb = &method->fb;
    const uint32_t buffer = (uint32_t)kiln_fb_scalar(fb, allocation, ALLOCATION_BUFFER, sizeof(uint32_t));
    const uint64_t offset = kiln_fb_scalar(fb, allocation, ALLOCATION_OFFSET_LOW, sizeof(uint32_t));
    const bool far = kiln_fb_scalar(fb, allocation, ALLOCATION_OFFSET_HIGH, sizeof(uint32_t));
    const uint64_t start = kiln_buffer_start(method, buffer) + offset;
    const bool inside = buffer && !far && start + bytes <= kiln_buffer_start(method, buffer + 1);
    return kiln_require(method, inside, "a tensor lies outside its buffer") ? method->config.arena + start : NULL;
}

static void *constant_data(kiln_method *method, uint32_t index, size_t bytes) {
    kiln_fb *fb = &method->fb;
    const kiln_fb_table constants = kiln_fb_child(fb, method->root, PROGRAM_CONSTANT_SEGMENT);
    const kiln_fb_vector offsets = kiln_fb_scalars(fb, constants, SUBSEGMENT_OFFSETS, sizeof(uint64_t));
    const uint64_t offset = kiln_fb_scalar_at(fb, offsets, index);
    const kiln_fb segment = kiln_segment(method, (uint32_t)kiln_fb_scalar(fb, constants, SUBSEGMENT_SEGMENT, 4));
    const bool inside = offset <= segment.size && bytes <= segment.size - offset;
    return kiln_require(method, inside, "a constant lies outside its segment") ? (void *)(segment.data + offset) : NULL;
}

static kiln_fb_table listed_value(kiln_method *method, kiln_fb_vector list, uint32_t index, uint64_t *type) {
    kiln_fb *fb = &method->fb;
    const uint32_t number = (uint32_t)kiln_fb_scalar_at(fb, list, index);
    const kiln_fb_table value = kiln_fb_table_at(fb, kiln_fb_tables(fb, method->plan, PLAN_VALUES), number);
    *type = kiln_fb_scalar(fb, value, VALUE_TYPE, 1);
    return kiln_fb_child(fb, value, VALUE_BODY);
}

kiln_tensor kiln_listed_tensor(kiln_method *method, kiln_fb_vector list, uint32_t index, bool writable) {
    static const kiln_tensor empty;
    kiln_tensor tensor = empty;
    uint64_t type;
    const kiln_fb_table table = listed_value(method, list, index, &type);
    if (!kiln_require(method, type == VALUE_IS_TENSOR, "a value is not a tensor") ||
        !read_layout(method, table, &tensor)) {
        return empty;
    }
    const kiln_fb_table allocation = kiln_fb_child(&method->fb, table, TENSOR_ALLOCATION);
    const uint32_t constant = (uint32_t)kiln_fb_scalar(&method->fb, table, TENSOR_CONSTANT_INDEX, sizeof(uint32_t));
    if (allocation.at) {
        kiln_require(method, !constant, "state with an initial value is not supported");
        tensor.data = planned_data(method, allocation, tensor.bytes);
    } else {
        kiln_require(method, constant && !writable, "a tensor has no planned memory");
        tensor.data = constant_data(method, constant, tensor.bytes);
    }
    const bool aligned = (uintptr_t)tensor.data % element_size(tensor.dtype) == 0;
    return kiln_require(method, aligned, "a tensor is not aligned") ? tensor : empty;
}

kiln_tensor kiln_tensor_argument(kiln_call *call, uint32_t index) {
    return kiln_listed_tensor(call->method, call->arguments, index, false);
}

kiln_tensor kiln_result_argument(kiln_call *call, uint32_t index) {
    return kiln_listed_tensor(call->method, call->arguments, index, true);
}

int64_t kiln_int_argument(kiln_call *call, uint32_t index) {
    uint64_t type;
    const kiln_fb_table value = listed_value(call->method, call->arguments, index, &type);
    if (!kiln_require(call->method, type == VALUE_IS_INT || type == VALUE_IS_BOOL, "a value is not an integer")) {
        return 0;
    }
    return (int64_t)kiln_fb_scalar(&call->method->fb, value, SCALAR_VALUE, type == VALUE_IS_INT ? sizeof(int64_t) : 1);
}

double kiln_double_argument(kiln_call *call, uint32_t index) {
    uint64_t type;
    const kiln_fb_table value = listed_value(call->method, call->arguments, index, &type);
    if (type != VALUE_IS_DOUBLE) {
        return (double)kiln_int_argument(call, index);
    }
    const uint64_t bits = kiln_fb_scalar(&call->method->fb, value, SCALAR_VALUE, sizeof(double));
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

bool kiln_same_layout(const kiln_tensor *a, const kiln_tensor *b) {
    bool same = a->rank == b->rank;
    for (uint32_t axis = 0; same && axis < a->rank; ++axis) {
        same = a->sizes[axis] == b->sizes[axis] && (a->sizes[axis] == 1 || a->strides[axis] == b->strides[axis]);
    }
    return same;
}
