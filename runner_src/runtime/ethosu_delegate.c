/* Run one NPU partition: copy its inputs into scratch, run its command stream, and copy its outputs back. */
#include <string.h>

#include "runtime/cache.h"
#include "runtime/call.h"
#include "runtime/copy.h"
#include "runtime/npu_job.h"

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

#define UNUSED_PORT UINT32_MAX

static uint32_t word_at(kiln_fb *block, uint32_t index) {
    return (uint32_t)kiln_fb_read(block, index * WORD, WORD);
}

static kiln_fb find_block(kiln_call *call, const char *name) {
    kiln_fb *payload = &call->payload;
    const uint32_t end = payload->size / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT; /* the last block is padded too */
    for (uint32_t at = 0; end - at >= BLOCK_HEADER_SIZE;) {
        const uint32_t size = word_at(payload, (at + BLOCK_SIZE_AT) / WORD);
        const uint32_t data = at + BLOCK_HEADER_SIZE;
        if (size > end - data) {
            break;
        }
        if (!payload->data[at + BLOCK_EXTERNAL_AT] && memcmp(payload->data + at, name, strlen(name) + 1) == 0) {
            return (kiln_fb){payload->data + data, size, false};
        }
        at = data + (size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    }
    kiln_require(call->method, false, "the NPU payload lacks a block");
    return (kiln_fb){payload->data, 0, false};
}

/* Where the stream keeps this tensor. Null if it does not use it, or on an error. */
static uint8_t *port_data(kiln_call *call, kiln_fb *ports, uint32_t index, const kiln_tensor *tensor) {
    const kiln_config *config = &call->method->config;
    const uint32_t port = 1 + index * PORT_WORDS;
    const uint32_t offset = word_at(ports, port + PORT_OFFSET);
    if (offset == UNUSED_PORT) {
        return NULL;
    }
    uint64_t bytes = word_at(ports, port + PORT_ELEMENT_SIZE);
    for (uint32_t axis = 0; axis < PORT_RANK && bytes <= UINT32_MAX; ++axis) {
        bytes *= word_at(ports, port + axis);
    }
    const bool in_scratch =
        word_at(ports, port + PORT_REGION) == KILN_SCRATCH_REGION && offset + bytes <= config->scratch_size;
    kiln_require(call->method, !ports->corrupt && bytes == tensor->bytes, "a tensor's size differs from the NPU's");
    return kiln_require(call->method, in_scratch, "an NPU tensor lies outside scratch") ? config->scratch + offset
                                                                                        : NULL;
}

/* True if the job has neither failed nor to wait. */
static bool note(kiln_method *method, int status) {
    if (status < 0) {
        kiln_require_as(method, false, kiln_job_error(&method->job, status), status);
    }
    return status == KILN_OK;
}

static bool reserve(kiln_method *method, kiln_fb commands) {
    const uint32_t npu_config = word_at(&commands, KILN_NPU_CONFIG_AT / WORD);
    return !method->error && note(method, kiln_job_reserve(&method->job, npu_config));
}

static void launch(kiln_method *method, kiln_fb commands, kiln_fb weights, size_t scratch_size) {
    const kiln_config *config = &method->config;
    const kiln_partition partition = {
        commands.data, commands.size, weights.data, weights.size, scratch_size, config->fast_scratch_size,
    };
    if (!config->leaves_cache_alone) {
        kiln_cache_clean();
    }
    note(method, kiln_job_start(&method->job, &partition, config->scratch, config->fast_scratch));
}

bool kiln_npu_is_running(kiln_method *method) {
    note(method, kiln_job_poll(&method->job));
    return method->job.is_running;
}

static void start(kiln_call *call, kiln_fb *inputs, kiln_fb commands) {
    kiln_method *method = call->method;
    kiln_fb scratch_block = find_block(call, "scratch_size");
    const kiln_fb weights = find_block(call, "weight_data");
    const uint32_t scratch_size = word_at(&scratch_block, 0);
    kiln_require_room(method, scratch_size, method->config.scratch_size, "the NPU's scratch is too small");
    for (uint32_t index = 0; kiln_ok(call) && index < word_at(inputs, 0); ++index) {
        const kiln_tensor tensor = kiln_tensor_argument(call, index);
        uint8_t *data = port_data(call, inputs, index, &tensor);
        if (data) {
            kiln_copy(data, tensor.data, tensor.bytes);
        }
    }
    if (kiln_ok(call)) {
        KILN_IF_TRACED(const uint64_t began = kiln_trace_now());
        launch(method, commands, weights, scratch_size);
        KILN_IF_TRACED(kiln_trace_npu(&method->config, began, commands.size, weights.size, scratch_size));
    }
}

static void fetch_outputs(kiln_call *call, kiln_fb *outputs, uint32_t first_argument) {
    for (uint32_t index = 0; kiln_ok(call) && index < word_at(outputs, 0); ++index) {
        const kiln_tensor tensor = kiln_result_argument(call, first_argument + index);
        const uint8_t *data = port_data(call, outputs, index, &tensor);
        if (!kiln_check(call, data, "the NPU does not produce one of its outputs")) {
            return;
        }
        if (!call->method->config.leaves_cache_alone) {
            kiln_cache_refresh(data, tensor.bytes);
        }
        kiln_copy(tensor.data, data, tensor.bytes);
    }
}

/* Scratch is touched only while the NPU is reserved, so tasks that share an NPU can share scratch. */
bool kiln_ethosu_delegate(kiln_call *call) {
    kiln_method *method = call->method;
    kiln_fb inputs = find_block(call, "inputs");
    kiln_fb outputs = find_block(call, "outputs");
    const kiln_fb commands = find_block(call, "cmd_data");
    const uint32_t input_count = word_at(&inputs, 0);
    const uint32_t output_count = word_at(&outputs, 0);
    const bool counts_agree = (uint64_t)input_count + output_count == call->arguments.count;
    kiln_check(call, counts_agree, "the NPU payload has other tensors");
    if (!method->job.driver && reserve(method, commands)) {
        start(call, &inputs, commands);
    }
    method->is_paused = !method->job.driver || kiln_npu_is_running(method);
    if (!method->is_paused) {
        fetch_outputs(call, &outputs, input_count);
        kiln_job_release(&method->job);
        KILN_IF_TRACED(if (kiln_ok(call))
                           kiln_trace_tensors(KILN_NPU_EVENT, KILN_NO_ID, call, input_count, output_count));
    }
    return kiln_ok(call);
}
