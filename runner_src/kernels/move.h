/* For generated code: a slice, a transpose, a repetition or a part of a concatenation. */
#ifndef KILN_MOVE_H
#define KILN_MOVE_H

#include <stdint.h>

#define KILN_MOVE_AXES 6

/* In bytes. The first axis is the innermost loop. */
typedef struct {
    uint32_t run; /* that lie together on both sides */
    uint32_t rank;
    uint32_t sizes[KILN_MOVE_AXES];
    uint32_t from, from_steps[KILN_MOVE_AXES];
    uint32_t to, to_steps[KILN_MOVE_AXES];
} kiln_movement;

void kiln_move(const kiln_movement *movement, void *target, const void *source);

#endif
