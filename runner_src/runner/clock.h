#ifndef KILN_CLOCK_H
#define KILN_CLOCK_H

#include <stdint.h>

/* The platform supplies it: the CPU's clock ticks on a board, and nanoseconds on the host. */
uint64_t kiln_clock(void);

#endif
