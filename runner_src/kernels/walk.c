#include "kernels/walk.h"

#include <string.h>

static kiln_walk_axis read_axis(kiln_call *call, const kiln_tensor *const *tensors, uint32_t axis) {
    kiln_walk_axis result = {.size = tensors[0]->sizes[axis]};
    for (uint32_t k = 0; tensors[k]; ++k) {
        const uint32_t own = axis + tensors[k]->rank - tensors[0]->rank; /* wraps if the tensor lacks the axis */
        if (own < KILN_MAX_RANK && tensors[k]->sizes[own] != 1) {
            kiln_check(call, tensors[k]->sizes[own] == result.size, "the shapes do not broadcast");
            result.strides[k] = kiln_stride(tensors[k], own);
        }
    }
    return result;
}

static bool continues(const kiln_walk *walk, const kiln_walk_axis *inner, const kiln_walk_axis *outer) {
    bool adjacent = true;
    for (uint32_t k = 0; k < walk->tensors; ++k) {
        adjacent &= (size_t)inner->strides[k] * inner->size == (size_t)outer->strides[k];
    }
    return adjacent;
}

static uint32_t innermost(const kiln_tensor *tensor, uint32_t axes) {
    uint32_t found = KILN_MAX_RANK;
    for (uint32_t axis = 0; axis < tensor->rank; ++axis) {
        if (axes & KILN_AXIS(axis) && (found == KILN_MAX_RANK || tensor->strides[axis] <= tensor->strides[found])) {
            found = axis;
        }
    }
    return found;
}

void kiln_walk_elements(kiln_call *call, kiln_walk *walk, uint32_t axes, const kiln_tensor *const *tensors) {
    *walk = (kiln_walk){.length = 1, .count = 1};
    for (; tensors[walk->tensors]; ++walk->tensors) {
        kiln_check(call, tensors[walk->tensors]->rank <= tensors[0]->rank, "the shapes do not broadcast");
    }
    for (uint32_t axis; (axis = innermost(tensors[0], axes)) < KILN_MAX_RANK; axes &= ~KILN_AXIS(axis)) {
        const kiln_walk_axis next = read_axis(call, tensors, axis);
        walk->count *= next.size;
        if (walk->rank && continues(walk, &walk->axes[walk->rank - 1], &next)) {
            walk->axes[walk->rank - 1].size *= next.size;
        } else if (next.size != 1) {
            walk->axes[walk->rank++] = next;
        }
    }
    if (!kiln_ok(call)) {
        walk->count = 0;
    }
}

void kiln_walk_rows(kiln_call *call, kiln_walk *walk, uint32_t axes, const kiln_tensor *const *tensors) {
    kiln_walk_elements(call, walk, axes, tensors);
    if (walk->rank) {
        walk->length = (ptrdiff_t)walk->axes[0].size;
        memcpy(walk->step, walk->axes[0].strides, sizeof walk->step);
        walk->axes[0].size = 1;
    }
}

bool kiln_next(kiln_walk *walk) {
    if (!walk->started) {
        return walk->started = walk->count != 0;
    }
    for (kiln_walk_axis *axis = walk->axes; axis < walk->axes + walk->rank; ++axis) {
        const bool advances = axis->position + 1 < axis->size;
        const ptrdiff_t distance = advances ? 1 : -(ptrdiff_t)axis->position;
        axis->position += (size_t)distance;
        for (uint32_t k = 0; distance && k < walk->tensors; ++k) {
            walk->at[k] += distance * axis->strides[k];
        }
        if (advances) {
            return true;
        }
    }
    return walk->started = false;
}
