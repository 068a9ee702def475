#include "trace/records.h"

#include <string.h>

#include "runtime/values.h"

enum {
    BYTE = 1,
    WORD = 4,
    WIDE = 8,
    HEAD_SIZE = BYTE + WORD + WORD + BYTE,
};

static size_t written;

static void put_number(uint64_t value, size_t width) {
    for (; width--; value >>= 8) {
        kiln_trace_settings.buffer[written++] = (uint8_t)value;
    }
}

static void put_bytes(const void *data, size_t size) {
    if (size) {
        memcpy(kiln_trace_settings.buffer + written, data, size);
        written += size;
    }
}

/* Nothing may be put unless this is true, and then no more than `body_size`. */
static bool put_head(kiln_record record, size_t body_size, size_t value_bytes) {
    size_t length = record.name ? strlen(record.name) : 0;
    length = length < UINT8_MAX ? length : UINT8_MAX;
    if (!kiln_block_reserve(HEAD_SIZE + length + body_size, value_bytes)) {
        return false;
    }
    put_number(record.kind, BYTE);
    put_number((uint32_t)record.instruction, WORD);
    put_number((uint32_t)record.id, WORD);
    put_number(length, BYTE);
    put_bytes(record.name, length);
    return true;
}

void kiln_records_begin(const char *name, int32_t bundled_index, bool with_values) {
    static const char *const allocators[] = {KILN_ALLOCATOR_NAMES};
    kiln_block_begin(bundled_index, with_values);
    written = 0;
    put_head((kiln_record){KILN_RECORD_BLOCK, KILN_NO_INSTRUCTION, KILN_NO_ID, name}, 0, 0);
    for (size_t index = 0; index < sizeof allocators / sizeof *allocators; ++index) {
        put_head((kiln_record){KILN_RECORD_ALLOCATOR, KILN_NO_INSTRUCTION, KILN_NO_ID, allocators[index]}, 0, 0);
    }
}

void kiln_records_end(void) {
    kiln_block_end(KILN_LITE_RECORDS, kiln_trace_settings.buffer, written);
}

void kiln_record_allocation(kiln_record record, uint64_t size) {
    if (put_head(record, WIDE, 0)) {
        put_number(size, WIDE);
    }
}

void kiln_record_span(kiln_record record, uint64_t start, uint64_t end, const void *metadata, size_t size) {
    const bool has_metadata = record.kind == KILN_RECORD_DELEGATE_SPAN;
    if (put_head(record, 2 * WIDE + (has_metadata ? WORD + size : 0), 0)) {
        put_number(start, WIDE);
        put_number(end, WIDE);
        if (has_metadata) {
            put_number(size, WORD);
            put_bytes(metadata, size);
        }
    }
}

void kiln_record_number(kiln_record record, kiln_value_type type, uint64_t bits) {
    if (put_head(record, BYTE + WIDE, 0)) {
        put_number(type, BYTE);
        put_number(bits, WIDE);
    }
}

static void put_tensor(const kiln_tensor *tensor) {
    put_number(tensor->dtype, BYTE);
    put_number(tensor->rank, BYTE);
    put_number(kiln_block_store(tensor->data, tensor->bytes), WORD);
    for (uint32_t axis = 0; axis < tensor->rank; ++axis) {
        put_number(tensor->sizes[axis], WORD);
    }
    for (uint32_t axis = 0; axis < tensor->rank; ++axis) {
        put_number(tensor->strides[axis], WORD);
    }
}

void kiln_record_tensors(kiln_record record, kiln_value_type type, kiln_tensor_range range) {
    size_t body_size = BYTE + WORD, value_bytes = 0;
    for (uint32_t index = range.first; index < range.first + range.count; ++index) {
        const kiln_tensor tensor = kiln_listed_tensor(range.method, range.list, index, false);
        if (range.method->error || tensor.dtype == KILN_BFLOAT16) { /* which the Inspector refuses */
            return;
        }
        body_size += BYTE + BYTE + WORD + 2 * WORD * tensor.rank;
        value_bytes += tensor.bytes;
    }
    if (!put_head(record, body_size, value_bytes)) {
        return;
    }
    put_number(type, BYTE);
    put_number(range.count, WORD);
    for (uint32_t index = range.first; index < range.first + range.count; ++index) {
        const kiln_tensor tensor = kiln_listed_tensor(range.method, range.list, index, false);
        put_tensor(&tensor);
    }
}
