/* What the runner needs from the board: a console, an NPU and a way to stop. */
#ifndef KILN_PLATFORM_H
#define KILN_PLATFORM_H

#include <stdbool.h>
#include <stdint.h>

#include "runner/print.h"

/* How a Corstone slows one of the NPU's ports down, to imitate a slower memory. Zero means no limit. */
typedef struct {
    uint32_t max_reads; /* outstanding */
    uint32_t max_writes;
    uint32_t read_latency; /* in cycles */
    uint32_t write_latency;
    uint32_t pulse_on; /* cycles in which addresses pass, then cycles in which they wait */
    uint32_t pulse_off;
    uint32_t bandwidth_cap; /* bus words in one such period */
} kiln_bus_timing;

void kiln_set_timing_adapter(uintptr_t base, const kiln_bus_timing *timing);

void kiln_console_init(void);

/* A debugger stops here to read kiln_console, and any outputs that its text points to. */
void kiln_console_flush(void);

/* Prints the status and the byte that ends a simulation, then sleeps. */
void kiln_exit(int status) __attribute__((noreturn));

/* The report is the reason for a failure, if there was one, and the NPU's counters. */
bool kiln_npu_start(void);
void kiln_npu_report(void);

/* For the vector table. */
void kiln_reset_handler(void);
void kiln_fault_handler(void);
void kiln_tick_handler(void);
void kiln_npu_handler(void);

#endif
