/* For a program that the build has not seen. A library that holds its model links none of this. */
#include <string.h>

#include "runtime/call.h"
#include "runtime/method.h"
#include "runtime/schema.h"

static void note_missing(kiln_method *method, kiln_fb_table table, unsigned field) {
    const kiln_fb_vector text = kiln_fb_scalars(&method->fb, table, field, 1);
    size_t length = strlen(method->missing);
    if (length && text.count && length + 1 < sizeof method->missing) {
        method->missing[length++] = '.';
    }
    for (uint32_t index = 0; index < text.count && length + 1 < sizeof method->missing; ++index) {
        const uint8_t character = method->fb.data[text.at + index];
        method->missing[length++] = ' ' <= character && character <= '~' ? (char)character : '?';
    }
}

bool kiln_require_linked(kiln_method *method) {
    for (uint32_t index = 0; index < kiln_fb_tables(&method->fb, method->plan, PLAN_OPERATORS).count; ++index) {
        const kiln_fb_table operation = kiln_plan_entry(method, PLAN_OPERATORS, index);
        if (!kiln_find_kernel(method, operation)) {
            note_missing(method, operation, OPERATOR_NAME);
            note_missing(method, operation, OPERATOR_OVERLOAD);
            return kiln_require(method, false, "the program needs a kernel that is not linked");
        }
    }
    for (uint32_t index = 0; index < kiln_fb_tables(&method->fb, method->plan, PLAN_DELEGATES).count; ++index) {
        const kiln_fb_table delegate = kiln_plan_entry(method, PLAN_DELEGATES, index);
        if (!kiln_find_delegate(method, delegate)) {
            note_missing(method, delegate, DELEGATE_ID);
            return kiln_require(method, false, "the program needs a delegate that is not linked");
        }
    }
    return true;
}

bool kiln_load(kiln_method *method, const kiln_config *config) {
    return kiln_open(method, config) && kiln_require_linked(method) && kiln_reset_state(method);
}

uint32_t kiln_input_count(kiln_method *method) {
    return kiln_fb_scalars(&method->fb, method->plan, PLAN_INPUTS, sizeof(int32_t)).count;
}

uint32_t kiln_output_count(kiln_method *method) {
    return kiln_fb_scalars(&method->fb, method->plan, PLAN_OUTPUTS, sizeof(int32_t)).count;
}
