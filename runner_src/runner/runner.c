#include "runner/runner.h"

#include <string.h>

#include "runner/bundle.h"
#include "runner/clock.h"
#include "runner/print.h"
#include "runner/steps.h"
#include "runtime/call.h"
#include "runtime/copy.h"

typedef struct {
    const kiln_runner *runner;
    kiln_request request;
    kiln_bundle bundle;
    kiln_method method;
    uint32_t calls_made;
} session;

kiln_step_times kiln_steps;

static void print_place(const char *side, uint32_t index, const kiln_tensor *tensor) {
    kiln_print("I %s %u: %u bytes at 0x%x", side, index, (uint32_t)tensor->bytes, (uint32_t)(uintptr_t)tensor->data);
}

static void print_error(const kiln_method *method) {
    kiln_print("%s", method->error);
    if (method->missing[0]) {
        kiln_print(": %s", method->missing);
    }
    if (method->bytes_needed) {
        kiln_print(": it needs %U bytes", method->bytes_needed);
    }
    kiln_print("\n");
}

/* `iteration` counts from 1, and is 0 for an execution that is not timed. */
static bool execute(session *s, uint32_t iteration) {
    if (!iteration) {
        return kiln_execute(&s->method);
    }
    const uint64_t start = kiln_clock();
    const bool executed = kiln_execute(&s->method);
    kiln_print("I iteration %u: %U ticks\n", iteration, kiln_clock() - start);
    return executed;
}

#ifdef KILN_TRACE
/* A bundle's cases are the first calls. */
static int32_t bundled_index(const session *s) {
    return s->calls_made <= s->bundle.cases.count ? (int32_t)s->calls_made - 1 : KILN_NOT_BUNDLED;
}
#endif

static bool call(session *s, uint32_t iteration) {
    kiln_method *method = &s->method;
    kiln_tensor tensor;
    for (uint32_t index = 0; !s->calls_made && index < kiln_input_count(method); ++index) {
        if (kiln_input(method, index, &tensor)) {
            print_place("input", index, &tensor);
            kiln_print("\n");
        }
    }
    kiln_print("I call %u\n", s->calls_made++);
    KILN_IF_TRACED(kiln_trace_begin_run(bundled_index(s), true));
    if (method->error || !execute(s, iteration)) {
        return false;
    }
    KILN_IF_TRACED(kiln_trace_end(method));
    for (uint32_t index = 0; index < kiln_output_count(method) && kiln_output(method, index, &tensor); ++index) {
        print_place("output", index, &tensor);
        if (s->request.print_outputs) {
            kiln_print(" = ");
            kiln_print_base64(tensor.data, tensor.bytes);
        }
        kiln_print("\n");
    }
    if (s->runner->pause) {
        s->runner->pause();
    }
    return !method->error;
}

/* The verdict's line is that of ExecuTorch's runner. A case that fails does not stop the others. */
static bool run_test_cases(session *s) {
    bool all_passed = true;
    for (uint32_t index = 0; index < s->bundle.cases.count; ++index) {
        if (!kiln_bundle_set_inputs(&s->bundle, index, &s->method) || !call(s, 0)) {
            return false;
        }
        const bool passed = kiln_bundle_verify(&s->bundle, index, &s->method, s->runner->atol, s->runner->rtol);
        kiln_print("%s TEST: BundleIO index[%u] Test_result: %s\n", passed ? "I" : "E", index,
                   passed ? "PASS" : "FAIL");
        all_passed &= passed;
    }
    return all_passed;
}

/* From `*next`, which it advances, or zeros if that is null. */
static bool set_inputs(session *s, const uint8_t **next) {
    kiln_method *method = &s->method;
    kiln_tensor input;
    for (uint32_t index = 0; index < kiln_input_count(method) && kiln_input(method, index, &input); ++index) {
        if (!*next) {
            memset(input.data, 0, input.bytes);
        } else if (kiln_require(method, input.bytes <= (size_t)(s->runner->request_limit - *next),
                                "the inputs are larger than the room for them")) {
            kiln_copy(input.data, *next, input.bytes);
            *next += input.bytes;
        }
    }
    return !method->error;
}

/* In an inference of its own, so that reading the clock adds nothing to the others. */
static bool time_steps(session *s, const uint8_t *inputs) {
    if (!set_inputs(s, &inputs)) {
        return false;
    }
    kiln_steps.are_timed = true;
    uint64_t start = kiln_clock();
    const bool executed = kiln_execute(&s->method);
    kiln_steps.are_timed = false;
    for (uint32_t step = 0; step < kiln_steps.count; ++step) {
        if (kiln_steps.ends[step]) {
            kiln_print("I step %u: %U ticks\n", step, kiln_steps.ends[step] - start);
            start = kiln_steps.ends[step];
        }
    }
    return executed && kiln_reset_state(&s->method);
}

/* One warm-up, and all iterations but the last, which is the first call. Each gets its inputs and its state afresh. */
static bool rehearse(session *s, const uint8_t *inputs) {
    for (uint32_t iteration = 0; iteration < s->request.iterations; ++iteration) {
        const uint8_t *next = inputs;
        if (!set_inputs(s, &next)) {
            return false;
        }
        KILN_IF_TRACED(if (iteration) kiln_trace_begin_run(KILN_NOT_BUNDLED, false));
        if (!execute(s, iteration)) {
            return false;
        }
        KILN_IF_TRACED(if (iteration) kiln_trace_end(&s->method));
        if (!kiln_reset_state(&s->method)) {
            return false;
        }
    }
    return !s->request.iterations || !kiln_steps.count || time_steps(s, inputs);
}

static bool run_requested_calls(session *s, const uint8_t *inputs) {
    if (s->calls_made && s->request.calls) {
        kiln_reset_state(&s->method); /* the test cases have changed it */
    }
    if (s->request.calls && !rehearse(s, inputs)) {
        return false;
    }
    for (uint32_t index = 0; index < s->request.calls; ++index) {
        if (!set_inputs(s, &inputs) || !call(s, index ? 0 : s->request.iterations)) {
            return false;
        }
    }
    return true;
}

static bool load(session *s) {
    kiln_config config = s->runner->config;
    kiln_print("I program at 0x%x: up to %u bytes, arena: %u bytes, scratch: %u bytes\n",
               (uint32_t)(uintptr_t)config.program, (uint32_t)config.program_size, (uint32_t)config.arena_size,
               (uint32_t)config.scratch_size);
    if (!kiln_require_room(&s->method, s->request.program_size, config.program_size,
                           "the program is larger than its room")) {
        return false;
    }
    config.program_size = s->request.program_size ? s->request.program_size : config.program_size;
    if (!kiln_require(&s->method, kiln_bundle_open(&s->bundle, &config), "the bundle is damaged or cut short")) {
        return false;
    }
    KILN_IF_TRACED(kiln_trace_identify(config.program, config.program_size, s->request.program_size != 0));
    KILN_IF_TRACED(kiln_trace_begin_load());
    return kiln_load(&s->method, &config);
}

/* Returns where its inputs begin, or null if there is no request. */
static const uint8_t *read_request(session *s) {
    const uint8_t *request = s->runner->request;
    const bool is_benchmark = memcmp(request, KILN_BENCHMARK_MAGIC, sizeof s->request.magic) == 0;
    if (!is_benchmark && memcmp(request, KILN_REQUEST_MAGIC, sizeof s->request.magic) != 0) {
        s->request = (kiln_request){.print_outputs = true, .iterations = s->runner->iterations};
        return NULL;
    }
    const size_t size = is_benchmark ? sizeof s->request : offsetof(kiln_request, iterations);
    memcpy(&s->request, request, size);
    return request + size;
}

int kiln_run(const kiln_runner *runner) {
    session s = {.runner = runner};
    const uint8_t *inputs = read_request(&s);
    if (!load(&s)) {
        kiln_print("E load: ");
        print_error(&s.method);
        return 1;
    }
    KILN_IF_TRACED(kiln_trace_end(&s.method));
    if (!inputs && (!s.bundle.cases.count || s.request.iterations)) {
        kiln_print("I no inputs were loaded, so they are zeros\n");
        s.request.calls = 1;
    }
    const bool passed =
        (!runner->start_npu || runner->start_npu()) && run_test_cases(&s) && run_requested_calls(&s, inputs);
    if (s.method.error) {
        kiln_print(s.method.instruction == KILN_NO_INSTRUCTION ? "E run: " : "E instruction %u: ",
                   s.method.instruction);
        print_error(&s.method);
    }
    KILN_IF_TRACED(kiln_trace_finish());
    if (runner->report_npu) {
        runner->report_npu();
    }
    return !passed;
}
