#include "runtime/values.h"

#include <string.h>

#include "runtime/call.h"
#include "runtime/schema.h"

uint64_t kiln_buffer_start(kiln_method *method, uint32_t buffer) {
    const kiln_fb_vector sizes = kiln_fb_scalars(&method->fb, method->plan, PLAN_BUFFER_SIZES, sizeof(int64_t));
    uint64_t start = 0;
    for (uint32_t earlier = 1; earlier < buffer; ++earlier) {
        const uint64_t size = kiln_fb_scalar_at(&method->fb, sizes, earlier);
        if (!kiln_require(method, size <= UINT32_MAX, "a buffer is over 4 GiB")) {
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

static bool read_layout(kiln_method *method, kiln_fb_table table, kiln_tensor *tensor) {
    kiln_fb *fb = &method->fb;
    const kiln_dtype dtype = (kiln_dtype)kiln_fb_scalar(fb, table, TENSOR_DTYPE, 1);
    const kiln_fb_vector sizes = kiln_fb_scalars(fb, table, TENSOR_SIZES, sizeof(int32_t));
    const kiln_fb_vector order = kiln_fb_scalars(fb, table, TENSOR_DIM_ORDER, 1);
    const size_t width = kiln_element_size(dtype);
    if (!kiln_require(method, width, "a tensor has an unsupported type") ||
        !kiln_require(method, sizes.count <= KILN_MAX_RANK, "a tensor has too many axes")) {
        return false;
    }
    uint32_t axes_seen = 0;
    uint64_t count = 1; /* leaves empty axes out, so that the others are bounded all the same */
    bool empty = false;
    for (uint32_t axis = sizes.count; axis < KILN_MAX_RANK; ++axis) {
        tensor->sizes[axis] = 1;
    }
    for (uint32_t position = sizes.count; position--;) {
        const uint32_t axis = (uint32_t)kiln_fb_scalar_at(fb, order, position);
        const uint64_t size = kiln_fb_scalar_at(fb, sizes, axis);
        if (!kiln_require(method, axis < sizes.count && !(axes_seen >> axis & 1), "a dim order repeats an axis") ||
            !kiln_require(method, size * count <= INT32_MAX / width, "a tensor is over 2 GiB")) {
            return false;
        }
        axes_seen |= 1u << axis;
        tensor->sizes[axis] = (size_t)size;
        tensor->strides[axis] = (size_t)count;
        count *= size ? size : 1;
        empty |= !size;
    }
    tensor->dtype = dtype;
    tensor->rank = sizes.count;
    tensor->count = empty ? 0 : (size_t)count;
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

void *kiln_stored_data(kiln_method *method, kiln_fb_table entries, uint32_t index, size_t bytes) {
    kiln_fb *fb = &method->fb;
    const kiln_fb_vector offsets = kiln_fb_scalars(fb, entries, SUBSEGMENT_OFFSETS, sizeof(uint64_t));
    const uint64_t offset = kiln_fb_scalar_at(fb, offsets, index);
    const kiln_fb segment = kiln_segment(method, (uint32_t)kiln_fb_scalar(fb, entries, SUBSEGMENT_SEGMENT, 4));
    const bool inside = offset <= segment.size && bytes <= segment.size - offset;
    return kiln_require(method, inside, "a constant lies outside its segment") ? (void *)(segment.data + offset) : NULL;
}

kiln_value kiln_numbered_value(kiln_method *method, uint32_t number) {
    kiln_fb *fb = &method->fb;
    const kiln_fb_table value = kiln_fb_table_at(fb, kiln_fb_tables(fb, method->plan, PLAN_VALUES), number);
    return (kiln_value){(uint32_t)kiln_fb_scalar(fb, value, VALUE_TYPE, 1), kiln_fb_child(fb, value, VALUE_BODY)};
}

kiln_value kiln_listed_value(kiln_method *method, kiln_fb_vector list, uint32_t index) {
    return kiln_numbered_value(method, (uint32_t)kiln_fb_scalar_at(&method->fb, list, index));
}

static bool locate(kiln_method *method, kiln_fb_table table, kiln_tensor *tensor, bool writable) {
    const kiln_fb_table allocation = kiln_fb_child(&method->fb, table, TENSOR_ALLOCATION);
    if (!tensor->count) {
        tensor->data = (void *)method->config.program; /* it needs no memory, and may have been given none */
    } else if (allocation.at) {
        tensor->data = planned_data(method, allocation, tensor->bytes);
    } else {
        const kiln_fb_table constants = kiln_fb_child(&method->fb, method->root, PROGRAM_CONSTANT_SEGMENT);
        const uint32_t index = kiln_data_index(method, table);
        kiln_require(method, index && !writable, "a tensor has no planned memory");
        tensor->data = kiln_stored_data(method, constants, index, tensor->bytes);
    }
    const bool aligned = (uintptr_t)tensor->data % kiln_element_size(tensor->dtype) == 0;
    return kiln_require(method, aligned, "a tensor is not aligned");
}

kiln_tensor kiln_read_tensor(kiln_method *method, kiln_value value, bool writable) {
    kiln_tensor tensor = {0};
    if (!kiln_require(method, value.type == VALUE_IS_TENSOR, "a value is not a tensor") ||
        !read_layout(method, value.body, &tensor) || !locate(method, value.body, &tensor, writable)) {
        memset(&tensor, 0, sizeof tensor);
    }
    return tensor;
}

kiln_tensor kiln_listed_tensor(kiln_method *method, kiln_fb_vector list, uint32_t index, bool writable) {
    return kiln_read_tensor(method, kiln_listed_value(method, list, index), writable);
}
