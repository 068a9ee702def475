/* The buffers that a model keeps between executions. A library whose model has none links none of this. */
#include "runtime/call.h"
#include "runtime/copy.h"
#include "runtime/values.h"

static void initialize(kiln_method *method, kiln_value value, bool writes) {
    kiln_fb *fb = &method->fb;
    const kiln_tensor state = kiln_read_tensor(method, value, true);
    if (state.bytes) {
        const kiln_fb_table extra = kiln_fb_child(fb, value.body, TENSOR_EXTRA);
        const uint32_t segment = (uint32_t)kiln_fb_scalar(fb, extra, EXTRA_MUTABLE_SEGMENT, sizeof(uint64_t));
        const kiln_fb_vector segments = kiln_fb_tables(fb, method->root, PROGRAM_MUTABLE_SEGMENTS);
        const void *initial = kiln_stored_data(method, kiln_fb_table_at(fb, segments, segment),
                                               kiln_data_index(method, value.body), state.bytes);
        if (initial && writes) {
            kiln_copy(state.data, initial, state.bytes);
        }
    }
}

static bool initialize_all(kiln_method *method, bool writes) {
    kiln_fb *fb = &method->fb;
    const bool has_state = kiln_fb_tables(fb, method->root, PROGRAM_MUTABLE_SEGMENTS).count;
    const uint32_t values = has_state ? kiln_fb_tables(fb, method->plan, PLAN_VALUES).count : 0;
    for (uint32_t number = 0; number < values; ++number) {
        const kiln_value value = kiln_numbered_value(method, number);
        if (value.type == VALUE_IS_TENSOR && kiln_data_index(method, value.body) &&
            kiln_fb_child(fb, value.body, TENSOR_ALLOCATION).at) {
            initialize(method, value, writes);
        }
    }
    return kiln_require(method, true, NULL);
}

bool kiln_reset_state(kiln_method *method) {
    return initialize_all(method, true);
}

bool kiln_can_reset_state(kiln_method *method) {
    return initialize_all(method, false);
}
