/* SysTick, which every Cortex-M has. It starts at the first reading, so a run that times nothing is never
 * interrupted. */
#include "runner/clock.h"

#include "platform/cortex_m.h"
#include "platform/platform.h"

static volatile uint32_t periods;

void kiln_tick_handler(void) {
    ++periods;
}

uint64_t kiln_clock(void) {
    if (!(SYST_CSR & SYST_ENABLE)) {
        SYST_RVR = SYST_PERIOD - 1;
        SYST_CVR = 0;
        SYST_CSR = SYST_ENABLE | SYST_INTERRUPT | SYST_CPU_CLOCK;
    }
    uint32_t whole, part;
    do {
        whole = periods;
        part = (SYST_PERIOD - SYST_CVR) % SYST_PERIOD; /* it counts down, and interrupts at zero */
        __asm volatile("isb" ::: "memory");            /* so that an interrupt that is due is taken */
    } while (whole != periods);
    return (uint64_t)whole * SYST_PERIOD + part;
}
