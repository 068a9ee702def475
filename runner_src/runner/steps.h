/* The time of each step of generated code that has kernels for the CPU. */
#ifndef KILN_STEPS_H
#define KILN_STEPS_H

#include <stdbool.h>
#include <stdint.h>

#include "runner/clock.h"

typedef struct {
    uint64_t *ends; /* 0 for a step that the memory plan has dropped */
    uint32_t count;
    bool are_timed;
} kiln_step_times;

extern kiln_step_times kiln_steps;

static inline void kiln_end_step(uint32_t step) {
    if (kiln_steps.are_timed) {
        kiln_steps.ends[step] = kiln_clock();
    }
}

#endif
