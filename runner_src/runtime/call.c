/* The parts of call.h that are the same under both runtimes. */
#include "runtime/call.h"

bool kiln_require(kiln_method *method, bool condition, const char *error) {
    if (!method->error && method->fb.corrupt) {
        method->error = "the program is damaged, cut short or larger than its room: an offset is out of range";
    }
    if (!method->error && !condition) {
        method->error = error;
    }
    return !method->error;
}

bool kiln_require_as(kiln_method *method, bool condition, const char *error, int status) {
    if (kiln_require(method, true, NULL) && !condition) {
        method->status = (int8_t)status;
    }
    return kiln_require(method, condition, error);
}

size_t kiln_element_size(kiln_dtype dtype) {
    switch (dtype) {
    case KILN_UINT8:
    case KILN_INT8:
    case KILN_BOOL:
        return 1;
    case KILN_INT16:
    case KILN_FLOAT16:
    case KILN_BFLOAT16:
        return 2;
    case KILN_INT32:
    case KILN_FLOAT32:
        return 4;
    case KILN_INT64:
    case KILN_FLOAT64:
        return 8;
    default:
        return 0;
    }
}

bool kiln_same_layout(const kiln_tensor *a, const kiln_tensor *b) {
    bool same = a->rank == b->rank;
    for (uint32_t axis = 0; same && axis < a->rank; ++axis) {
        same = a->sizes[axis] == b->sizes[axis] && (a->sizes[axis] == 1 || a->strides[axis] == b->strides[axis]);
    }
    return same;
}
