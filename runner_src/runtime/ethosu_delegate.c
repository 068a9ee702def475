/* Run one NPU partition: copy its inputs into scratch, invoke the driver, and copy its outputs back.
 * It uses only the API of Arm's core driver. */
#include <string.h>

#include "driver/ethosu_driver.h"
#include "runtime/call.h"
#include "runtime/copy.h"

/* The payload is a sequence of named blocks. */
enum {
    WORD = 4,
    BLOCK_SIZE_AT = 16,
    BLOCK_EXTERNAL_AT = 20,
    BLOCK_HEADER_SIZE = 32,
    BLOCK_ALIGNMENT = 16,
};

/* The blocks "inputs" and "outputs" hold a count, then these words for each tensor. */
enum {
    PORT_RANK = 6,
    PORT_ELEMENT_SIZE = PORT_RANK,
    PORT_OFFSET,
    PORT_REGION,
    PORT_WORDS,
};

enum {
    REGION_WEIGHTS,
    REGION_SCRATCH,
    REGION_FAST_SCRATCH,
    REGION_COUNT,
};

#define UNUSED_PORT UINT32_MAX

static uint32_t word_at(kiln_fb *block, uint64_t index) {
    return (uint32_t)kiln_fb_read(block, index * WORD, WORD);
}

static kiln_fb find_block(kiln_call *call, const char *name) {
    kiln_fb *payload = &call->payload;
    for (uint64_t at = 0; at + BLOCK_HEADER_SIZE <= payload->size;) {
        const uint64_t size = kiln_fb_read(payload, at + BLOCK_SIZE_AT, WORD);
        const uint64_t data = at + BLOCK_HEADER_SIZE;
        const bool is_here = size <= payload->size - data && !kiln_fb_read(payload, at + BLOCK_EXTERNAL_AT, 1);
        if (is_here && memcmp(payload->data + at, name, strlen(name) + 1) == 0) {
            return (kiln_fb){payload->data + data, (uint32_t)size, false};
        }
        at = data + (size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    }
    kiln_require(call->method, false, "the NPU payload lacks a block");
    return (kiln_fb){payload->data, 0, false};
}

/* Where the stream keeps this tensor. Null if it does not use it, or on an error. */
static uint8_t *port_data(kiln_call *call, kiln_fb *ports, uint32_t index, const kiln_tensor *tensor) {
    const kiln_config *config = &call->method->config;
    const uint64_t port = 1 + (uint64_t)index * PORT_WORDS;
    const uint32_t offset = word_at(ports, port + PORT_OFFSET);
    if (offset == UNUSED_PORT) {
        return NULL;
    }
    uint64_t bytes = word_at(ports, port + PORT_ELEMENT_SIZE);
    for (uint32_t axis = 0; axis < PORT_RANK && bytes <= UINT32_MAX; ++axis) {
        bytes *= word_at(ports, port + axis);
    }
    const bool in_scratch =
        word_at(ports, port + PORT_REGION) == REGION_SCRATCH && offset + bytes <= config->scratch_size;
    kiln_require(call->method, !ports->corrupt && bytes == tensor->bytes, "a tensor's size differs from the NPU's");
    return kiln_require(call->method, in_scratch, "an NPU tensor lies outside scratch") ? config->scratch + offset
                                                                                        : NULL;
}

static bool invoke(kiln_call *call, uint32_t scratch_size) {
    const kiln_fb commands = find_block(call, "cmd_data");
    const kiln_fb weights = find_block(call, "weight_data");
    const kiln_config *config = &call->method->config;
    uint64_t bases[REGION_COUNT] = {(uintptr_t)weights.data, (uintptr_t)config->scratch,
                                    (uintptr_t)config->fast_scratch};
    const size_t sizes[REGION_COUNT] = {weights.size, scratch_size, config->fast_scratch_size};
    if (!kiln_require(call->method, commands.size <= INT32_MAX, "the command stream is too long")) {
        return false;
    }
    struct ethosu_driver *driver = ethosu_reserve_driver();
    if (!kiln_require(call->method, driver, "no NPU is available")) {
        return false;
    }
    KILN_IF_TRACED(const uint64_t start = kiln_trace_now());
    const int status = ethosu_invoke_v3(driver, commands.data, (int)commands.size, bases, sizes, REGION_COUNT, NULL);
    KILN_IF_TRACED(kiln_trace_npu(config, start, commands.size, weights.size, scratch_size));
    ethosu_release_driver(driver);
    return kiln_require(call->method, status == 0, "the NPU did not complete its command stream");
}

bool kiln_ethosu_delegate(kiln_call *call) {
    kiln_method *method = call->method;
    kiln_fb inputs = find_block(call, "inputs");
    kiln_fb outputs = find_block(call, "outputs");
    kiln_fb scratch_block = find_block(call, "scratch_size");
    const uint32_t input_count = word_at(&inputs, 0);
    const uint32_t output_count = word_at(&outputs, 0);
    const uint32_t scratch_size = word_at(&scratch_block, 0);
    const bool counts_agree = (uint64_t)input_count + output_count == call->arguments.count;
    if (!kiln_require(method, counts_agree, "the NPU payload expects another number of tensors") ||
        !kiln_require_room(method, scratch_size, method->config.scratch_size, "the NPU's scratch is too small")) {
        return false;
    }
    for (uint32_t index = 0; index < input_count; ++index) {
        const kiln_tensor tensor = kiln_tensor_argument(call, index);
        uint8_t *data = port_data(call, &inputs, index, &tensor);
        if (data) {
            kiln_copy(data, tensor.data, tensor.bytes);
        }
    }
    if (!invoke(call, scratch_size)) {
        return false;
    }
    for (uint32_t index = 0; index < output_count; ++index) {
        const kiln_tensor tensor = kiln_result_argument(call, input_count + index);
        const uint8_t *data = port_data(call, &outputs, index, &tensor);
        if (!kiln_require(method, data, "the NPU does not produce one of its outputs")) {
            return false;
        }
        kiln_copy(tensor.data, data, tensor.bytes);
    }
    KILN_IF_TRACED(kiln_trace_tensors(KILN_NPU_EVENT, KILN_NO_ID, call, input_count, output_count));
    return true;
}
