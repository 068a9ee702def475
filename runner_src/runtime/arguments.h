/* What lite's getters of arguments share. */
#ifndef KILN_ARGUMENTS_H
#define KILN_ARGUMENTS_H

#include <string.h>

#include "runtime/call.h"
#include "runtime/schema.h"
#include "runtime/values.h"

int64_t kiln_integer(kiln_call *call, kiln_value value);

static inline kiln_value kiln_argument(kiln_call *call, uint32_t index) {
    return kiln_listed_value(call->method, call->arguments, index);
}

static inline double kiln_from_bits(uint64_t bits) {
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

#endif
