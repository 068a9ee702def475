/* What a kernel or a delegate sees of its instruction.
 *
 * Arguments are numbered as in the operator's schema. A getter that fails records the error and gives zero, or an
 * empty tensor. So a kernel fetches all of its arguments, then calls kiln_require before it uses any. */
#ifndef KILN_CALL_H
#define KILN_CALL_H

#include "runtime/lite.h"

struct kiln_call {
    kiln_method *method;
    kiln_fb_vector arguments;
    kiln_fb payload; /* a delegate's data */
};

/* Begins a kernel in a file of the user's own, where the build finds it: KILN_KERNEL(my_erf, "aten::erf.out") { ... }
 */
#define KILN_KERNEL(function, operator_name) bool function(kiln_call *call)

kiln_tensor kiln_tensor_argument(kiln_call *call, uint32_t index);
kiln_tensor kiln_result_argument(kiln_call *call, uint32_t index);
int64_t kiln_int_argument(kiln_call *call, uint32_t index);
double kiln_double_argument(kiln_call *call, uint32_t index);

/* Records `error` unless the condition holds. True if the method has no error at all, from here or earlier. */
bool kiln_require(kiln_method *method, bool condition, const char *error);

static inline bool kiln_require_room(kiln_method *method, uint64_t needed, size_t available, const char *error) {
    if (kiln_require(method, true, NULL) && needed > available) {
        method->bytes_needed = needed;
    }
    return kiln_require(method, needed <= available, error);
}

/* Equal sizes, stored in the same order. */
bool kiln_same_layout(const kiln_tensor *a, const kiln_tensor *b);

bool kiln_ethosu_delegate(kiln_call *call);

#endif
