#include "runner/bundle.h"

#include <math.h>
#include <string.h>

#include "runner/print.h"
#include "runtime/call.h"
#include "runtime/copy.h"

#define BUNDLE_IDENTIFIER "BP08"

/* From bundled_program_schema.fbs. */
enum {
    IDENTIFIER_AT = 4,
    BUNDLE_SUITES = 1,
    BUNDLE_PROGRAM = 2,
    SUITE_METHOD = 0,
    SUITE_CASES = 1,
    CASE_INPUTS = 0,
    CASE_OUTPUTS = 1,
    VALUE_TYPE = 0,
    VALUE_BODY = 1,
    VALUE_IS_TENSOR = 1,
    TENSOR_DTYPE = 0,
    TENSOR_DATA = 2,
};

bool kiln_bundle_open(kiln_bundle *bundle, kiln_config *config) {
    *bundle = (kiln_bundle){.fb = {config->program, (uint32_t)config->program_size, false}};
    kiln_fb *fb = &bundle->fb;
    if (fb->size < IDENTIFIER_AT + 4 || memcmp(fb->data + IDENTIFIER_AT, BUNDLE_IDENTIFIER, 4) != 0) {
        return true;
    }
    const kiln_fb_table root = kiln_fb_root(fb);
    const kiln_fb_vector suites = kiln_fb_tables(fb, root, BUNDLE_SUITES);
    for (uint32_t index = 0; index < suites.count; ++index) {
        const kiln_fb_table suite = kiln_fb_table_at(fb, suites, index);
        if (kiln_fb_string_equals(fb, suite, SUITE_METHOD, "forward")) {
            bundle->cases = kiln_fb_tables(fb, suite, SUITE_CASES);
        }
    }
    const kiln_fb_vector program = kiln_fb_scalars(fb, root, BUNDLE_PROGRAM, 1);
    config->program += program.at;
    config->program_size = program.count;
    return !fb->corrupt && bundle->cases.count;
}

/* The case's bytes for this tensor, or null. */
static const uint8_t *case_data(kiln_bundle *bundle, uint32_t index, unsigned side, uint32_t position,
                                const kiln_tensor *tensor, kiln_method *method) {
    kiln_fb *fb = &bundle->fb;
    const kiln_fb_vector values = kiln_fb_tables(fb, kiln_fb_table_at(fb, bundle->cases, index), side);
    const kiln_fb_table value = kiln_fb_table_at(fb, values, position);
    const kiln_fb_table body = kiln_fb_child(fb, value, VALUE_BODY);
    const kiln_fb_vector data = kiln_fb_scalars(fb, body, TENSOR_DATA, 1);
    const bool fits = kiln_fb_scalar(fb, value, VALUE_TYPE, 1) == VALUE_IS_TENSOR &&
                      kiln_fb_scalar(fb, body, TENSOR_DTYPE, 1) == tensor->dtype && data.count == tensor->bytes;
    const bool usable = kiln_require(method, fits && !fb->corrupt, "a test case does not fit the program's tensors");
    return usable ? fb->data + data.at : NULL;
}

bool kiln_bundle_set_inputs(kiln_bundle *bundle, uint32_t index, kiln_method *method) {
    kiln_tensor input;
    for (uint32_t at = 0; at < kiln_input_count(method) && kiln_input(method, at, &input); ++at) {
        const uint8_t *data = case_data(bundle, index, CASE_INPUTS, at, &input, method);
        if (data) {
            kiln_copy(input.data, data, input.bytes);
        }
    }
    return !method->error;
}

/* The bundle's data need not be aligned. */
static double number_at(const uint8_t *bytes, kiln_dtype dtype, size_t width) {
    union {
        float f32;
        double f64;
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
    } value = {.i64 = 0};
    memcpy(&value, bytes, width);
    switch (dtype) {
    case KILN_FLOAT32:
        return value.f32;
    case KILN_FLOAT64:
        return value.f64;
    case KILN_INT8:
        return value.i8;
    case KILN_INT16:
        return value.i16;
    case KILN_INT32:
        return value.i32;
    default:
        return (double)value.i64;
    }
}

static bool compare(uint32_t position, const kiln_tensor *output, const uint8_t *expected, double atol, double rtol) {
    const bool is_float = output->dtype == KILN_FLOAT32 || output->dtype == KILN_FLOAT64;
    const size_t width = output->count ? output->bytes / output->count : 0;
    uint32_t wrong = 0, worst = 0;
    double largest = 0;
    for (size_t i = 0; i < output->count; ++i) {
        const uint8_t *given_bytes = (const uint8_t *)output->data + i * width, *wanted_bytes = expected + i * width;
        const double given = number_at(given_bytes, output->dtype, width);
        const double wanted = number_at(wanted_bytes, output->dtype, width);
        if (memcmp(given_bytes, wanted_bytes, width) == 0 || (isnan(given) && isnan(wanted))) {
            continue;
        }
        const double error = isfinite(given) && isfinite(wanted) ? fabs(given - wanted) : INFINITY;
        wrong += !is_float || isinf(error) || error > atol + rtol * fabs(wanted);
        if (error > largest) {
            largest = error;
            worst = (uint32_t)i;
        }
    }
    kiln_print("%s test of output %u: %u of %u values out of tolerance; largest error ", wrong ? "E" : "I", position,
               wrong, (uint32_t)output->count);
    kiln_print_magnitude(largest);
    kiln_print(largest > 0 ? ", at element %u\n" : "\n", worst);
    return !wrong;
}

bool kiln_bundle_verify(kiln_bundle *bundle, uint32_t index, kiln_method *method, double atol, double rtol) {
    bool passed = true;
    kiln_tensor output;
    for (uint32_t at = 0; at < kiln_output_count(method) && kiln_output(method, at, &output); ++at) {
        const uint8_t *expected = case_data(bundle, index, CASE_OUTPUTS, at, &output, method);
        passed &= expected && compare(at, &output, expected, atol, rtol);
    }
    return passed && !method->error;
}
