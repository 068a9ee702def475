/* What a kernel or a delegate sees of its instruction.
 *
 * Arguments are numbered as in the operator's schema. A getter that fails records the error and gives zero, or an
 * empty tensor. So a kernel fetches all of its arguments, then calls kiln_check before it uses any. */
#ifndef KILN_CALL_H
#define KILN_CALL_H

#include "runtime/lite.h"

/* For a statement that is compiled only with etdump=1. */
#ifdef KILN_TRACE
#include "trace/trace.h"
#define KILN_IF_TRACED(...) __VA_ARGS__
#else
#define KILN_IF_TRACED(...)
#endif

struct kiln_call {
    kiln_method *method;
    kiln_fb_vector arguments;
    kiln_fb payload; /* a delegate's data */
};

/* Begins a kernel in a file of the user's own. The build finds it there by this name. */
#define KILN_OPERATOR(function, operator_name) bool function(kiln_call *call)

typedef enum {
    KILN_IS_NONE,
    KILN_IS_INTEGER, /* or a bool */
    KILN_IS_DOUBLE,
    KILN_IS_TENSOR,
    KILN_IS_OTHER,
} kiln_kind;

kiln_kind kiln_argument_kind(kiln_call *call, uint32_t index);

/* A tensor's sizes past its rank are 1, so a scalar has an axis 0 as it does in PyTorch. */
kiln_tensor kiln_tensor_argument(kiln_call *call, uint32_t index);
kiln_tensor kiln_result_argument(kiln_call *call, uint32_t index);
/* The result of an operator that has only one, wherever its schema puts it. */
kiln_tensor kiln_result(kiln_call *call);

int64_t kiln_int_argument(kiln_call *call, uint32_t index);
int64_t kiln_optional_int_argument(kiln_call *call, uint32_t index, int64_t if_none);
double kiln_double_argument(kiln_call *call, uint32_t index);
bool kiln_argument_equals(kiln_call *call, uint32_t index, const char *text);

/* The items of a list. None counts as an empty one. */
uint32_t kiln_item_count(kiln_call *call, uint32_t index);
bool kiln_item_is_none(kiln_call *call, uint32_t index, uint32_t item);
int64_t kiln_int_item(kiln_call *call, uint32_t index, uint32_t item);
double kiln_double_item(kiln_call *call, uint32_t index, uint32_t item);
kiln_tensor kiln_tensor_item(kiln_call *call, uint32_t index, uint32_t item);
kiln_tensor kiln_result_item(kiln_call *call, uint32_t index, uint32_t item);

/* Records `error` unless the condition holds. True if the method has no error at all, from here or earlier. */
bool kiln_require(kiln_method *method, bool condition, const char *error);

/* The same for an error that is not the program's fault. */
bool kiln_require_as(kiln_method *method, bool condition, const char *error, int status);

static inline bool kiln_require_room(kiln_method *method, uint64_t needed, size_t available, const char *error) {
    if (kiln_require(method, true, NULL) && needed > available) {
        method->bytes_needed = needed;
    }
    return kiln_require(method, needed <= available, error);
}

static inline bool kiln_check(kiln_call *call, bool condition, const char *error) {
    return kiln_require(call->method, condition, error);
}

static inline bool kiln_ok(kiln_call *call) {
    return kiln_check(call, true, NULL);
}

/* In bytes. Zero for an unknown type. */
size_t kiln_element_size(kiln_dtype dtype);

/* Equal sizes, stored in the same order. */
bool kiln_same_layout(const kiln_tensor *a, const kiln_tensor *b);

bool kiln_ethosu_delegate(kiln_call *call);
bool kiln_npu_is_running(kiln_method *method);

#endif
