/* Lite's events. Their names and their order are those of ExecuTorch's runtime. */
#include <string.h>

#include "runner/clock.h"
#include "runtime/call.h"
#include "runtime/schema.h"
#include "runtime/values.h"
#include "trace/records.h"

enum {
    LONGEST_NAME = 96
};

static bool is_loading;
static uint64_t block_start;
static uint64_t instruction_start;
static int32_t instruction = KILN_NO_INSTRUCTION;

static kiln_record here(kiln_record_kind kind, const char *name, int32_t id) {
    return (kiln_record){kind, instruction, name ? KILN_NO_ID : id, name};
}

static void record_span(const char *name, uint64_t start, uint64_t end) {
    kiln_record_span(here(KILN_RECORD_SPAN, name, KILN_NO_ID), start, end, NULL, 0);
}

static kiln_fb_vector items_of(kiln_method *method, kiln_value list) {
    return kiln_fb_scalars(&method->fb, list.body, LIST_ITEMS, sizeof(int32_t));
}

static void record_value(kiln_record_kind kind, kiln_method *method, kiln_fb_vector list, uint32_t index) {
    const kiln_record record = here(kind, NULL, KILN_NO_ID);
    const kiln_value value = kiln_listed_value(method, list, index);
    if (value.type == VALUE_IS_TENSOR) {
        kiln_record_tensors(record, KILN_TYPE_TENSOR, (kiln_tensor_range){method, list, index, 1});
    } else if (value.type == VALUE_IS_TENSOR_LIST) {
        const kiln_fb_vector items = items_of(method, value);
        kiln_record_tensors(record, KILN_TYPE_TENSOR_LIST, (kiln_tensor_range){method, items, 0, items.count});
    }
}

static void record_values(kiln_record_kind kind, kiln_method *method, kiln_fb_vector list) {
    for (uint32_t index = 0; index < list.count; ++index) {
        record_value(kind, method, list, index);
    }
}

uint64_t kiln_trace_now(void) {
    return kiln_clock();
}

void kiln_trace_begin_load(void) {
    kiln_records_begin("Default", KILN_NOT_BUNDLED, false);
    is_loading = true;
    block_start = kiln_trace_now();
}

void kiln_trace_begin_run(int32_t bundled_index, bool with_values) {
    kiln_records_begin("Execute", bundled_index, with_values);
    is_loading = false;
    instruction_start = block_start = kiln_trace_now();
}

static void record_load(kiln_method *method) {
    const uint64_t end = kiln_trace_now();
    record_span("Method::init", block_start, end);
    record_span("Program::load_method", block_start, end);
    const kiln_fb_vector sizes = kiln_fb_scalars(&method->fb, method->plan, PLAN_BUFFER_SIZES, sizeof(int64_t));
    for (uint32_t buffer = 1; buffer < sizes.count; ++buffer) {
        kiln_trace_allocation(KILN_ARENA, (size_t)kiln_fb_scalar_at(&method->fb, sizes, buffer));
    }
}

static void record_run(kiln_method *method) {
    record_span("Method::execute", block_start, instruction_start);
    if (kiln_block_has_values()) {
        record_values(KILN_RECORD_OUTPUT, method,
                      kiln_fb_scalars(&method->fb, method->plan, PLAN_OUTPUTS, sizeof(int32_t)));
    }
}

void kiln_trace_end(kiln_method *method) {
    (is_loading ? record_load : record_run)(method);
    kiln_records_end();
}

/* A kernel's last argument is what it returns. That is a list for several `out` tensors, as it is for an `out` list. */
static void record_results(kiln_call *call) {
    kiln_method *method = call->method;
    const uint32_t last = call->arguments.count - 1;
    const kiln_value result = kiln_listed_value(method, call->arguments, last);
    if (result.type == VALUE_IS_TENSOR_LIST && last && kiln_argument_kind(call, last - 1) == KILN_IS_TENSOR) {
        record_values(KILN_RECORD_VALUE, method, items_of(method, result));
    } else {
        record_value(KILN_RECORD_VALUE, method, call->arguments, last);
    }
}

static void append(char *name, const char *text) {
    strncat(name, text, LONGEST_NAME - strlen(name));
}

static void record_operator(const kiln_kernel *kernel, kiln_call *call, uint64_t start, uint64_t end) {
    char name[LONGEST_NAME + 1] = KILN_KERNEL_PREFIX;
    const char *colon = strrchr(kernel->name, ':');
    append(name, colon ? colon + 1 : kernel->name);
    append(name, *kernel->overload ? "." : "");
    append(name, kernel->overload);
    if (kiln_block_selects(name + strlen(KILN_KERNEL_PREFIX))) {
        record_results(call);
    }
    record_span(name, start, end);
    record_span("OPERATOR_CALL", instruction_start, end);
}

bool kiln_trace_kernel(const kiln_kernel *kernel, kiln_call *call) {
    instruction = (int32_t)call->method->instruction;
    const uint64_t start = kiln_trace_now();
    const bool succeeded = kernel->run(call);
    const uint64_t end = kiln_trace_now();
    if (succeeded && kernel->overload) {
        record_operator(kernel, call, start, end);
    } else if (succeeded) {
        if (kiln_block_selects("DELEGATE_CALL")) {
            record_values(KILN_RECORD_VALUE, call->method, call->arguments);
        }
        record_span("DELEGATE_CALL", instruction_start, end);
    }
    instruction = KILN_NO_INSTRUCTION;
    instruction_start = kiln_trace_now();
    return succeeded;
}

void kiln_trace_allocation(kiln_allocator allocator, size_t size) {
    kiln_record_allocation(here(KILN_RECORD_ALLOCATION, NULL, (int32_t)allocator), size);
}

void kiln_trace_span(const char *name, int32_t id, uint64_t start, const void *metadata, size_t size) {
    kiln_record_span(here(KILN_RECORD_DELEGATE_SPAN, name, id), start, kiln_trace_now(), metadata, size);
}

void kiln_trace_tensors(const char *name, int32_t id, kiln_call *call, uint32_t first, uint32_t count) {
    if (kiln_block_selects(name)) {
        kiln_record_tensors(here(KILN_RECORD_VALUE, name, id), count == 1 ? KILN_TYPE_TENSOR : KILN_TYPE_TENSOR_LIST,
                            (kiln_tensor_range){call->method, call->arguments, first, count});
    }
}

static void trace_number(const char *name, int32_t id, kiln_value_type type, uint64_t bits) {
    if (kiln_block_selects(name)) {
        kiln_record_number(here(KILN_RECORD_VALUE, name, id), type, bits);
    }
}

void kiln_trace_int(const char *name, int32_t id, int32_t value) {
    trace_number(name, id, KILN_TYPE_INT, (uint64_t)(int64_t)value);
}

void kiln_trace_bool(const char *name, int32_t id, bool value) {
    trace_number(name, id, KILN_TYPE_BOOL, value);
}

void kiln_trace_double(const char *name, int32_t id, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    trace_number(name, id, KILN_TYPE_DOUBLE, bits);
}
