#include "kernels/move.h"

#include "runtime/copy.h"

static void move_row(const kiln_movement *movement, uint8_t *target, const uint8_t *source) {
    const uint32_t size = movement->sizes[0], from_step = movement->from_steps[0], to_step = movement->to_steps[0];
    if (movement->run == 1) {
        for (uint32_t index = 0; index < size; ++index) {
            target[index * to_step] = source[index * from_step];
        }
        return;
    }
    for (uint32_t index = 0; index < size; ++index) {
        kiln_copy(&target[index * to_step], &source[index * from_step], movement->run);
    }
}

void kiln_move(const kiln_movement *movement, void *target, const void *source) {
    uint32_t indices[KILN_MOVE_AXES] = {0}, from = movement->from, to = movement->to, axis;
    do {
        move_row(movement, (uint8_t *)target + to, (const uint8_t *)source + from);
        for (axis = 1; axis < movement->rank && ++indices[axis] == movement->sizes[axis]; ++axis) {
            indices[axis] = 0;
            from -= (movement->sizes[axis] - 1) * movement->from_steps[axis];
            to -= (movement->sizes[axis] - 1) * movement->to_steps[axis];
        }
        if (axis < movement->rank) {
            from += movement->from_steps[axis];
            to += movement->to_steps[axis];
        }
    } while (axis < movement->rank);
}
