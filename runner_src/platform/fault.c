/* Report a fault, or an interrupt that nothing handles, and stop. */
#include "platform/cortex_m.h"
#include "platform/platform.h"

enum {
    FRAME_LR = 5,
    FRAME_PC = 6,
};

static __attribute__((used)) void report_fault(uint32_t pc, uint32_t lr) {
    const uint32_t cfsr = SCB_CFSR;
    if (cfsr & CFSR_STACK_OVERFLOW) {
        pc = lr = 0; /* the CPU had no room to save them */
    }
    kiln_print("\nHard fault. PC=0x%x LR=0x%x CFSR=0x%x HFSR=0x%x BFAR=0x%x\n", pc, lr, cfsr, SCB_HFSR, SCB_BFAR);
    kiln_exit(1);
}

/* Starts the stack afresh, since it may be what overflowed. */
__attribute__((naked)) void kiln_fault_handler(void) {
    __asm volatile("ldr r0, [sp, %0]\n"
                   "ldr r1, [sp, %1]\n"
                   "ldr r2, =kiln_stack_top\n"
                   "mov sp, r2\n"
                   "bl report_fault\n" ::"i"(FRAME_PC * 4),
                   "i"(FRAME_LR * 4));
}
