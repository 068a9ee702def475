/* What the runner needs from the board: a console, an NPU and a way to stop. */
#ifndef KILN_PLATFORM_H
#define KILN_PLATFORM_H

#include <stdbool.h>
#include <stdint.h>

void kiln_console_init(void);

/* Knows %s, %u and %x, the last two for uint32_t. The C library's printf would take a heap with it. */
void kiln_print(const char *format, ...);

/* Prints the status and the byte that ends a simulation, then sleeps. */
void kiln_exit(int status) __attribute__((noreturn));

bool kiln_npu_init(void);
void kiln_npu_print_error(void);

/* For the vector table. */
void kiln_reset_handler(void);
void kiln_fault_handler(void);
void kiln_npu_handler(void);

#endif
