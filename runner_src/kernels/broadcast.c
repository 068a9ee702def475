#include "kernels/broadcast.h"

bool kiln_broadcasts_to(const kiln_tensor *operand, const kiln_tensor *result) {
    bool fits = operand->rank <= result->rank;
    for (uint32_t axis = 0; fits && axis < operand->rank; ++axis) {
        const size_t size = operand->sizes[axis];
        fits = size == 1 || size == result->sizes[result->rank - operand->rank + axis];
    }
    return fits;
}

size_t kiln_broadcast_index(const kiln_tensor *operand, const kiln_tensor *result, size_t index) {
    const size_t *result_strides = result->strides + (result->rank - operand->rank);
    size_t found = 0;
    for (uint32_t axis = 0; axis < operand->rank; ++axis) {
        /* On a broadcast axis the operand's size is 1, which makes the coordinate 0. */
        found += index / result_strides[axis] % operand->sizes[axis] * operand->strides[axis];
    }
    return found;
}
