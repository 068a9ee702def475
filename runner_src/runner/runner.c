#include "runner/runner.h"

#include <string.h>

#include "platform/platform.h"
#include "runtime/call.h"

static void report(const char *side, uint32_t index, const kiln_tensor *tensor) {
    kiln_print("I %s %u: %u bytes at 0x%x\n", side, index, (uint32_t)tensor->bytes, (uint32_t)(uintptr_t)tensor->data);
}

static bool set_inputs(kiln_method *method, const uint8_t *inputs, size_t size) {
    const bool loaded = memcmp(inputs, KILN_INPUTS_MAGIC, KILN_INPUTS_MAGIC_SIZE) == 0;
    size_t offset = KILN_INPUTS_MAGIC_SIZE;
    kiln_print("I inputs: %s\n", loaded ? "from kiln_inputs" : "zeros");
    for (uint32_t index = 0; index < kiln_input_count(method); ++index) {
        kiln_tensor input;
        if (!kiln_input(method, index, &input) ||
            !kiln_require(method, input.bytes <= size - offset, "the inputs are larger than kiln_inputs")) {
            return false;
        }
        if (loaded) {
            memcpy(input.data, inputs + offset, input.bytes);
        } else {
            memset(input.data, 0, input.bytes);
        }
        offset += input.bytes;
        report("input", index, &input);
    }
    return true;
}

static bool report_outputs(kiln_method *method) {
    for (uint32_t index = 0; index < kiln_output_count(method); ++index) {
        kiln_tensor output;
        if (!kiln_output(method, index, &output)) {
            return false;
        }
        report("output", index, &output);
    }
    return true;
}

int kiln_run(const kiln_config *config, const uint8_t *inputs, size_t inputs_size) {
    kiln_method method;
    kiln_print("I program: %u bytes, arena: %u bytes, scratch: %u bytes\n", (uint32_t)config->program_size,
               (uint32_t)config->arena_size, (uint32_t)config->scratch_size);
    if (!kiln_load(&method, config) || !set_inputs(&method, inputs, inputs_size)) {
        kiln_print("E load: %s\n", method.error);
        return 1;
    }
    if (!kiln_execute(&method) || !report_outputs(&method)) {
        kiln_print("E instruction %u: %s\n", method.instruction, method.error);
        kiln_npu_print_error();
        return 1;
    }
    return 0;
}
